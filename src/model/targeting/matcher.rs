//! Matches a cluster against `clusterName`, `clusterSelector`, `clusterGroup` and `clusterGroupSelector`.

use std::collections::BTreeMap;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::LabelSelector;
use kube::ResourceExt;
use kube::core::{Selector, SelectorExt};
use tidegate_api::{ClusterGroup, Matcher, labels};

use super::selector;
use crate::diagnostic::Diagnostic;

/// What targeting sees of a ClusterGroup.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Group {
    pub name: String,
    pub labels: BTreeMap<String, String>,
}

/// What targeting sees of a Cluster.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct ClusterFacts {
    pub name: String,
    pub labels: BTreeMap<String, String>,
    pub groups: Vec<Group>,
    /// The groups whose selector is invalid. The cluster may or may not be meant to be in them.
    pub unreadable_groups: Vec<Group>,
}

impl ClusterFacts {
    /// `groups` are all the ClusterGroups of the cluster's namespace.
    pub fn new<'a>(
        name: &str,
        labels: &BTreeMap<String, String>,
        groups: impl IntoIterator<Item = &'a ClusterGroup>,
    ) -> Self {
        let mut facts = Self { name: name.to_owned(), labels: labels.clone(), ..Self::default() };
        for group in groups {
            let list = match group.spec.selector.as_ref().map(selector::parse) {
                Some(Ok(selector)) if selector.matches(labels) => &mut facts.groups,
                Some(Err(_)) => &mut facts.unreadable_groups,
                _ => continue,
            };
            list.push(Group { name: group.name_any(), labels: group.labels().clone() });
        }
        facts
    }

    /// A cluster in no group is tried once, as if in a group with no name and no labels.
    pub(super) fn groups_to_try(&self) -> impl Iterator<Item = &Group> {
        static NONE: Group = Group { name: String::new(), labels: BTreeMap::new() };
        self.groups.iter().chain(self.groups.is_empty().then_some(&NONE))
    }
}

/// The target of a GitRepo that names none.
pub fn default_group() -> Matcher {
    Matcher { name: "default".into(), cluster_group: "default".into(), ..Matcher::default() }
}

/// The target that matches every cluster.
pub fn everyone() -> Matcher {
    Matcher { cluster_selector: Some(Default::default()), ..Matcher::default() }
}

/// Whether no criterion is set, so that no cluster matches.
pub fn is_blank(matcher: &Matcher) -> bool {
    *matcher == Matcher { name: matcher.name.clone(), ..Matcher::default() }
}

/// A [`Matcher`] whose selectors are valid.
pub struct Criteria {
    blank: bool,
    cluster_name: String,
    cluster_selector: Selector,
    group_name: String,
    group_selector: Selector,
}

impl std::fmt::Display for Criteria {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let parts = [
            ("clusterName", self.cluster_name.clone()),
            ("clusterSelector", self.cluster_selector.to_string()),
            ("clusterGroup", self.group_name.clone()),
            ("clusterGroupSelector", self.group_selector.to_string()),
        ];
        let set: Vec<String> = parts
            .iter()
            .filter(|(_, value)| !value.is_empty())
            .map(|(field, value)| format!("{field} {value}"))
            .collect();
        match &set[..] {
            [] => f.write_str(if self.blank { "no criterion, so no cluster" } else { "every cluster" }),
            set => f.write_str(&set.join(", ")),
        }
    }
}

impl Criteria {
    /// `noun` says what the matchers are, for errors.
    pub fn of_each<'a>(noun: &str, matchers: impl IntoIterator<Item = &'a Matcher>) -> Result<Vec<Self>, Diagnostic> {
        let of = |(index, matcher): (usize, &Matcher)| {
            let name = if matcher.name.is_empty() { index.to_string() } else { format!("{:?}", matcher.name) };
            let parse = |field: &str, written: &Option<LabelSelector>| {
                (written.as_ref().map_or(Ok(Selector::default()), selector::parse))
                    .map_err(|error| Diagnostic::new(format!("the {field} of {noun} {name} is invalid: {error}")))
            };
            Ok(Self {
                blank: is_blank(matcher),
                cluster_name: matcher.cluster_name.clone(),
                cluster_selector: parse("clusterSelector", &matcher.cluster_selector)?,
                group_name: matcher.cluster_group.clone(),
                group_selector: parse("clusterGroupSelector", &matcher.cluster_group_selector)?,
            })
        };
        matchers.into_iter().enumerate().map(of).collect()
    }

    pub fn matches(&self, cluster: &ClusterFacts) -> bool {
        cluster.groups_to_try().any(|group| self.holds(cluster, group))
    }

    /// Both group criteria must hold for one and the same group.
    pub(super) fn holds(&self, cluster: &ClusterFacts, group: &Group) -> bool {
        let name = &self.cluster_name;
        !self.blank
            && (name.is_empty()
                || *name == cluster.name
                || cluster.labels.get(labels::CLUSTER_DISPLAY_NAME) == Some(name))
            && self.cluster_selector.matches(&cluster.labels)
            && (self.group_name.is_empty() || self.group_name == group.name)
            && self.group_selector.matches(&group.labels)
    }
}

//! Picks the entries of a Bundle's `targets` that apply to a cluster.
//!
//! That list holds two kinds of entry. A GitRepo's targets select clusters. The `targetCustomizations` of a fleet.yaml
//! only change the options of clusters that are selected.

use tidegate_api::{BundleSpec, CustomizationMode, Options};

use super::matcher::{ClusterFacts, Criteria};
use super::merge;
use crate::diagnostic::Diagnostic;

/// The entries of `targets` whose options a cluster gets, in order. Equal choices give equal options.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Choice(pub Vec<usize>);

/// A bundle's targets and restrictions, with their selectors checked.
pub struct Targeting<'a> {
    pub(super) spec: &'a BundleSpec,
    pub(super) targets: Vec<Criteria>,
    restrictions: Vec<Criteria>,
    /// The indexes in `targets` of the entries that only change options.
    pub(super) customizations: Vec<usize>,
    /// The indexes of the other entries.
    pub(super) selecting: Vec<usize>,
}

impl<'a> Targeting<'a> {
    pub fn new(spec: &'a BundleSpec) -> Result<Self, Diagnostic> {
        let targets = spec.targets.iter().map(|target| &target.matcher);
        let targets = Criteria::of_each("target", targets)?;
        let restrictions = Criteria::of_each("restriction", &spec.target_restrictions)?;
        let marked = spec.targets.iter().any(|target| target.customization);
        // Fleet marks no entry. It puts the customizations first, and repeats the rest in `targetRestrictions`.
        let leading =
            if marked || restrictions.is_empty() { 0 } else { targets.len().saturating_sub(restrictions.len()) };
        let (customizations, selecting) =
            (0..targets.len()).partition(|index| *index < leading || spec.targets[*index].customization);
        Ok(Self { spec, targets, restrictions, customizations, selecting })
    }

    /// `None` if the bundle is not for the cluster. An error if a group with an invalid selector could change the
    /// answer, since reading that group as empty could remove the bundle.
    pub fn choose(&self, cluster: &ClusterFacts) -> Result<Option<Choice>, Diagnostic> {
        let choice = self.choose_by_known_groups(cluster);
        for group in &cluster.unreadable_groups {
            let mut member = cluster.clone();
            member.groups.push(group.clone());
            if self.choose_by_known_groups(&member) != choice {
                return Err(Diagnostic::new(format!("the selector of ClusterGroup {} is invalid; fix it", group.name)));
            }
        }
        Ok(choice)
    }

    fn choose_by_known_groups(&self, cluster: &ClusterFacts) -> Option<Choice> {
        let allowed = |index: &usize| {
            cluster.groups_to_try().any(|group| {
                self.targets[*index].holds(cluster, group)
                    && (self.restrictions.is_empty() || self.restrictions.iter().any(|rule| rule.holds(cluster, group)))
            })
        };
        let excludes = |index: &usize| self.spec.targets[*index].do_not_deploy;
        // `tidegate apply` may name no targets. The customizations then pick the clusters, as with `fleet apply`.
        let selecting = match &self.selecting[..] {
            [] => self.customizations.iter().copied().find(allowed).map(|_| None)?,
            selecting => Some(selecting.iter().copied().find(allowed).filter(|index| !excludes(index))?),
        };
        let entries = self.entries(cluster, selecting);
        if entries.iter().any(excludes) { None } else { Some(Choice(entries)) }
    }

    fn entries(&self, cluster: &ClusterFacts, selecting: Option<usize>) -> Vec<usize> {
        let mut customizations = self.customizations.iter().copied().filter(|at| self.targets[*at].matches(cluster));
        match self.spec.target_customization_mode {
            CustomizationMode::FirstMatch => customizations.next().or(selecting).into_iter().collect(),
            CustomizationMode::AllMatches => selecting.into_iter().chain(customizations).collect(),
        }
    }

    /// The options for a cluster that the bundle is leaving. Its customization still has its window.
    pub fn options_on_leaving(&self, cluster: &ClusterFacts) -> Options {
        let selecting = self.selecting.iter().copied().find(|at| self.targets[*at].matches(cluster));
        self.options(&Choice(self.entries(cluster, selecting)))
    }

    /// The bundle's options with those of each chosen entry merged over them.
    pub fn options(&self, choice: &Choice) -> Options {
        merge::options(&self.spec.options, choice.0.iter().map(|index| &self.spec.targets[*index].options))
    }
}

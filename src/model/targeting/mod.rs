//! Decides whether a bundle is for a cluster, and with which options.

mod explain;
mod matcher;
pub mod merge;
pub mod policy;
pub mod selector;
#[cfg(test)]
mod tests;

pub use matcher::{ClusterFacts, Criteria, Group, default_group, everyone, is_blank};
use tidegate_api::{BundleSpec, CustomizationMode, Options};

use crate::base::diagnostic::Diagnostic;

/// The entries of `targets` whose options a cluster gets, in order. Equal choices give equal options.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Choice(pub Vec<usize>);

/// A bundle's targets and restrictions, with their selectors checked.
pub struct Targeting<'a> {
    spec: &'a BundleSpec,
    targets: Vec<Criteria>,
    restrictions: Vec<Criteria>,
    customizations: Vec<usize>,
    real: Vec<usize>,
}

impl<'a> Targeting<'a> {
    pub fn new(spec: &'a BundleSpec) -> Result<Self, Diagnostic> {
        let targets = spec.targets.iter().map(|target| &target.matcher);
        let targets = Criteria::of_each("target", targets)?;
        let restrictions = Criteria::of_each("restriction", &spec.target_restrictions)?;
        let marked = spec.targets.iter().any(|target| target.customization);
        let leading =
            if marked || restrictions.is_empty() { 0 } else { targets.len().saturating_sub(restrictions.len()) };
        let (customizations, real) =
            (0..targets.len()).partition(|index| *index < leading || spec.targets[*index].customization);
        Ok(Self { spec, targets, restrictions, customizations, real })
    }

    /// `None` if the bundle is not for the cluster. An error if a group with an invalid selector could change the
    /// answer, since reading that group as empty could remove the bundle.
    pub fn choose(&self, cluster: &ClusterFacts) -> Result<Option<Choice>, Diagnostic> {
        let choice = self.choose_plainly(cluster);
        for group in &cluster.unreadable_groups {
            let mut member = cluster.clone();
            member.groups.push(group.clone());
            if self.choose_plainly(&member) != choice {
                return Err(Diagnostic::new(format!(
                    "the selector of ClusterGroup {} is invalid; mend it",
                    group.name
                )));
            }
        }
        Ok(choice)
    }

    fn choose_plainly(&self, cluster: &ClusterFacts) -> Option<Choice> {
        let matches = |index: &usize| self.targets[*index].matches(cluster);
        let allowed = |index: &usize| {
            cluster.groups_to_try().any(|group| {
                self.targets[*index].holds(cluster, group)
                    && (self.restrictions.is_empty() || self.restrictions.iter().any(|rule| rule.holds(cluster, group)))
            })
        };
        let excludes = |index: &usize| self.spec.targets[*index].do_not_deploy;
        // `tidegate apply` may name no targets. The customizations then pick the clusters, as with `fleet apply`.
        let real = match &self.real[..] {
            [] => self.customizations.iter().copied().find(allowed).map(|_| None)?,
            real => Some(real.iter().copied().find(allowed).filter(|index| !excludes(index))?),
        };
        let mut customizations = self.customizations.iter().copied().filter(matches);
        let entries: Vec<usize> = match self.spec.target_customization_mode {
            CustomizationMode::FirstMatch => customizations.next().or(real).into_iter().collect(),
            CustomizationMode::AllMatches => real.into_iter().chain(customizations).collect(),
        };
        (!entries.iter().any(excludes)).then_some(Choice(entries))
    }

    /// The bundle's options with those of each chosen entry merged over them.
    pub fn options(&self, choice: &Choice) -> Options {
        merge::options(&self.spec.options, choice.0.iter().map(|index| &self.spec.targets[*index].options))
    }
}

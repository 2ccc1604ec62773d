//! Checks the parts of a Bundle's spec that are the same for all its clusters.

use tidegate_api::{BundleSpec, Options};

use super::validate;
use crate::base::diagnostic::Diagnostic;
use crate::strategy::Strategy;
use crate::targeting::{Choice, Criteria, Targeting, selector};

/// A bundle whose spec is valid as far as that can be known without its files.
pub struct Checked<'a> {
    pub targeting: Targeting<'a>,
    pub strategy: Strategy,
    /// Which clusters each manual partition holds.
    pub partitions: Vec<Criteria>,
}

impl<'a> Checked<'a> {
    pub fn new(spec: &'a BundleSpec) -> Result<Self, Diagnostic> {
        for (index, entry) in spec.depends_on.iter().enumerate() {
            let checked = match &entry.selector {
                Some(selector) => selector::parse(selector).map(drop),
                None if entry.name.is_empty() => Err("give a name or a selector".into()),
                None => Ok(()),
            };
            checked.map_err(|error| error.prefixed(format!("dependsOn[{index}]")).about("/dependsOn"))?;
        }
        let targeting = Targeting::new(spec)?;
        let all_options = spec.targets.iter().map(|target| &target.options).chain([&spec.options]);
        let helm_seconds = all_options.map(|options| options.helm.timeout_seconds).max().unwrap_or_default();
        let strategy = Strategy::parse(&spec.rollout_strategy, helm_seconds.try_into().unwrap_or_default())
            .map_err(|error| Diagnostic::new(format!("rolloutStrategy.{error}")).about("/rolloutStrategy"))?;
        let matchers = spec.rollout_strategy.partitions.iter().map(|partition| &partition.matcher);
        Ok(Self { targeting, strategy, partitions: Criteria::of_each("partition", matchers)? })
    }

    /// The merged options of one choice of targets, if they are valid.
    pub fn options(&self, choice: &Choice) -> Result<Options, Diagnostic> {
        let options = self.targeting.options(choice);
        validate::options(&options)?;
        Ok(options)
    }
}

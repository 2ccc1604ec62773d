//! What a bundle comes to for one choice of targets. The controller and the CLI both go through here.

use crate::api::{BundleSpec, Options};
use crate::diagnostic::Diagnostic;
use crate::render::{self, Rendered};
use crate::source::resources::{self, Files};
use crate::targeting::{Choice, Targeting};
use crate::{compare, rollout, support, syntax};

/// A bundle whose spec is valid as far as that can be told without a cluster.
pub struct Checked<'a> {
    pub targeting: Targeting<'a>,
    pub budget: rollout::Limit,
    pub warnings: Vec<Diagnostic>,
    files: Files,
}

pub struct Variant {
    /// The options that the agent acts on.
    pub options: Options,
    pub rendered: Rendered,
}

impl<'a> Checked<'a> {
    pub fn new(spec: &'a BundleSpec) -> Result<Self, Diagnostic> {
        Ok(Self {
            targeting: Targeting::new(spec)?,
            budget: rollout::Limit::parse(spec.rollout_strategy.max_unavailable.as_ref())
                .map_err(|error| Diagnostic::new(format!("rolloutStrategy.maxUnavailable: {error}")))?,
            warnings: support::bundle(spec)?,
            files: resources::decode(&spec.resources)?,
        })
    }

    pub fn variant(&self, choice: &Choice) -> Result<Variant, Diagnostic> {
        let mut options = self.targeting.options(choice);
        let warnings = support::options(&options)?;
        syntax::dns_label(options.target_namespace())
            .map_err(|error| Diagnostic::new(format!("the namespace {error}")))?;
        compare::Exemptions::new(&options.diff)?;
        let mut rendered = render::render(&self.files, &options)?;
        rendered.warnings.extend(warnings);
        // What only the hub uses stays off the deployment, so that changing it writes to none.
        options.yaml = Default::default();
        options.allow_empty = options.allow_empty.filter(|allowed| *allowed);
        options.helm = crate::api::HelmOptions { take_ownership: options.helm.take_ownership, ..Default::default() };
        Ok(Variant { options, rendered })
    }
}

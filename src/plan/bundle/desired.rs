//! The result of matching and rendering a Bundle: which clusters it targets, and what each should run.

use std::sync::Arc;

use tidegate_api::{Bundle, Options, ResourceKey};
use tidegate_model::features::Features;
use tidegate_model::stored::DeploymentId;
use tidegate_model::stored::values::PackedValues;
use tidegate_model::strategy::Strategy;
use tidegate_model::targeting::Choice;
use tidegate_model::targeting::policy::Rules;
use tidegate_model::variant::ClusterTemplates;
use tidegate_model::window::Window;
use tidegate_model::{ApiError, Diagnostic, Key};

use crate::rollout::RETIRED_INPUTS;

/// Why the hub cannot work out what a cluster should run. The cluster keeps what it has.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum ResolveError {
    #[error("{0}")]
    Invalid(#[from] Diagnostic),
    /// A call to the hub failed, and may succeed later.
    #[error("a call to the hub failed: {0}")]
    Transient(ApiError),
    #[error("the cluster has a deployment of this name from the Bundle {0}; rename one of them")]
    NameTaken(Key),
    #[error("the cluster has a deployment of this name from another source; rename one of them")]
    NameTakenByUnknown,
    #[error("the bundle has no objects left, so nothing is changed; to prune them all, set `allowEmpty: true`")]
    Empty,
}

/// Which objects a variant has.
#[derive(Debug, Default)]
pub enum Objects {
    /// It stands in for a render, and the controller has judged it already.
    #[default]
    NotRendered,
    Rendered(Vec<ResourceKey>),
    /// Only the agent can tell, as for a chart or for names that are encrypted.
    OnMember,
}

impl Objects {
    /// Those that the hub knows.
    pub fn keys(&self) -> &[ResourceKey] {
        if let Self::Rendered(keys) = self { keys } else { &[] }
    }
}

/// A rendered variant whose Content is stored on the hub.
#[derive(Debug, Default)]
pub struct StoredVariant {
    /// The targets that it was rendered for.
    pub choice: Choice,
    /// The name of the Content.
    pub content: String,
    pub chunks: usize,
    /// It has no objects and no chart.
    pub is_empty: bool,
    pub options: Options,
    /// The templates that are evaluated for each cluster.
    pub templates: ClusterTemplates,
    /// The same as they are stored, unless they are empty.
    pub stored_templates: Option<PackedValues>,
    /// What an agent needs to read the Content and the options.
    pub needs: Features,
    pub objects: Objects,
    pub warnings: Vec<Diagnostic>,
}

/// What one cluster should run.
#[derive(Debug)]
pub struct DesiredDeployment {
    pub id: DeploymentId,
    pub variant: Arc<StoredVariant>,
    pub values: Option<PackedValues>,
    /// What an agent needs to read the variant and the values.
    pub needs: Features,
}

pub type Desired = Result<Arc<DesiredDeployment>, ResolveError>;

/// All the windows and freezes of one cluster. Clusters with equal ones share them.
pub type Windows = Arc<Vec<Window>>;

/// A cluster that a Bundle targets.
pub struct Target {
    pub cluster: Key,
    /// The cluster's namespace on the hub.
    pub namespace: String,
    pub desired: Desired,
    /// The indexes of the manual partitions that it is in.
    pub partitions: Vec<usize>,
    /// `None` if one of them is invalid.
    pub windows: Option<Windows>,
}

#[derive(Default)]
pub struct Resolved {
    /// Sorted as the rollout takes them.
    pub targets: Vec<Target>,
    /// Why `targets` may be incomplete. No cluster then counts as untargeted.
    pub unresolved: Option<ResolveError>,
    pub strategy: Strategy,
    pub rules: Rules,
    /// The hash of what a revision is made from, if all of that could be read.
    pub inputs: Option<String>,
    pub warnings: Vec<Diagnostic>,
    pub keys: Vec<ResourceKey>,
}

impl Resolved {
    /// A Bundle whose folder is gone targets no cluster, and still has its gates and its limit on removals.
    pub fn retired(bundle: &Bundle, rules: Rules) -> Self {
        let strategy = Strategy::parse(&bundle.spec.rollout_strategy, 0).unwrap_or_default();
        Self { strategy, rules, inputs: Some(RETIRED_INPUTS.into()), ..Self::default() }
    }

    pub fn failed(error: ResolveError) -> Self {
        Self { unresolved: Some(error), ..Self::default() }
    }

    fn errors(&self) -> impl Iterator<Item = &ResolveError> {
        self.unresolved.iter().chain(self.targets.iter().filter_map(|target| target.desired.as_ref().err()))
    }

    pub fn first_error(&self) -> Option<&ResolveError> {
        self.errors().next()
    }

    pub fn transient_error(&self) -> Option<&ApiError> {
        self.errors().find_map(|error| if let ResolveError::Transient(cause) = error { Some(cause) } else { None })
    }
}

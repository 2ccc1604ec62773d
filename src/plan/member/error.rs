//! Why a deployment could not be applied or removed, and how soon to try again.

use std::fmt::Display;
use std::time::Duration;

use tidegate_api::{BundleDeploymentSpec, ResourceKey};
use tidegate_model::base::secrets::Masker;
use tidegate_model::{ApiError, Diagnostic};

pub type Result<T, E = DeployError> = std::result::Result<T, E>;

#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum DeployError {
    /// A call to the member or the hub failed.
    #[error("{0}")]
    Api(#[from] ApiError),
    /// A run of `helm` against the member failed, perhaps after it had run hooks and written objects.
    #[error("{0}")]
    Helm(String),
    /// The same, because of one of the chart's hooks. Helm runs those again at each attempt.
    #[error("{0}")]
    HelmHook(String),
    /// Any other hook has failed.
    #[error("{0}")]
    Hook(String),
    /// A Job that a wave waits for has failed.
    #[error("{0}")]
    Job(String),
    /// A hook or a wave has yet to finish. It is reported as work under way.
    #[error("{}", .0.message)]
    Waiting(Box<Awaited>),
    /// A `valuesFrom` source is absent or is not valid YAML, or an encrypted file cannot be opened.
    #[error("{0}")]
    Values(String),
    /// An object or a Helm release belongs to someone else.
    #[error("{message}")]
    Conflict { reason: ConflictReason, message: String },
    /// The bundle, or the member's set-up for it, must be corrected.
    #[error("{0}")]
    Invalid(#[from] Diagnostic),
    /// The bundle as a whole must be corrected, as when it is too large. The message quotes nothing that was rendered.
    #[error("{0}")]
    Bundle(String),
    /// Something on the member is not in the state that the next step needs, such as an object that is terminating.
    #[error("{0}")]
    Member(String),
    /// The work was dropped halfway, because the deployment spec changed. This is not reported.
    #[error("the deployment spec has changed")]
    Superseded,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Awaited {
    pub key: ResourceKey,
    /// Its `resourceVersion` when it was last judged.
    pub version: String,
    pub message: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ConflictReason {
    /// Another bundle holds it, and its newest revision still has it.
    HeldByBundle,
    /// Another bundle is giving it up, but is suspended.
    HolderSuspended,
    /// A hook has the name of another bundle's object.
    HookCollision,
    /// Tidegate did not deploy it.
    Foreign,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Retry {
    /// A server was unreachable or failing. The back-off ends early when the connection to the hub returns.
    Transient,
    Usual,
    /// Each attempt disturbs the workloads.
    Costly,
    /// Nothing has failed. Each look costs one read.
    Waiting,
}

impl Retry {
    /// The longest back-off, except for a costly retry.
    pub const LONGEST: Duration = Duration::from_secs(60);

    /// The time until the next attempt, given the usual back-off.
    pub fn delay(self, backoff: Duration) -> Duration {
        match self {
            Self::Transient | Self::Usual => backoff,
            Self::Waiting => backoff.min(Duration::from_secs(3)),
            Self::Costly => (backoff * 30).max(Self::LONGEST),
        }
    }
}

impl DeployError {
    pub fn invalid(message: impl Into<String>) -> Self {
        Self::Invalid(Diagnostic::new(message))
    }

    pub fn is_transient(&self) -> bool {
        matches!(self, Self::Api(error) if error.is_transient())
    }

    /// Whether `tidegate retry` would run something again.
    pub fn is_failed_job(&self) -> bool {
        matches!(self, Self::HelmHook(_) | Self::Hook(_) | Self::Job(_))
    }

    /// Whether no later attempt can clear it.
    pub fn is_final(&self) -> bool {
        matches!(self, Self::Hook(_) | Self::Job(_))
    }

    /// Whether a change to another deployment's spec may clear it.
    pub fn waits_for_other_bundle(&self) -> bool {
        matches!(self, Self::Conflict { reason: ConflictReason::HeldByBundle | ConflictReason::HolderSuspended, .. })
    }

    pub fn retry(&self, spec: &BundleDeploymentSpec) -> Retry {
        match self {
            // Each attempt at an atomic chart runs its hooks, and rolls its workloads forward and back.
            Self::Helm(_) | Self::HelmHook(_) if spec.options.helm.atomic == Some(true) && !spec.remove => {
                Retry::Costly
            }
            Self::Waiting(_) => Retry::Waiting,
            _ if self.is_transient() => Retry::Transient,
            _ => Retry::Usual,
        }
    }

    /// The same kind of error, with secret values hidden.
    pub fn masked(self, masker: &Masker) -> Self {
        let message = match &self {
            Self::Api(ApiError::Status { .. })
            | Self::Helm(_)
            | Self::HelmHook(_)
            | Self::Hook(_)
            | Self::Invalid(_) => masker.mask_rendered(&self.to_string()),
            _ => masker.mask(&self.to_string()),
        };
        self.with_message(message)
    }

    fn with_message(self, message: String) -> Self {
        match self {
            Self::Api(error) => match error.code() {
                Some(code) => Self::Api(ApiError::Status { code, message }),
                None => Self::Api(ApiError::NoAnswer(message)),
            },
            Self::Helm(_) => Self::Helm(message),
            Self::HelmHook(_) => Self::HelmHook(message),
            Self::Hook(_) => Self::Hook(message),
            Self::Job(_) => Self::Job(message),
            Self::Waiting(awaited) => Self::Waiting(Box::new(Awaited { message, ..*awaited })),
            Self::Values(_) => Self::Values(message),
            Self::Conflict { reason, .. } => Self::Conflict { reason, message },
            Self::Invalid(_) => Self::invalid(message),
            Self::Bundle(_) => Self::Bundle(message),
            Self::Member(_) => Self::Member(message),
            Self::Superseded => Self::Superseded,
        }
    }

    /// The same kind of error, with `context: ` before its message.
    pub fn context(self, context: impl Display) -> Self {
        let message = format!("{context}: {self}");
        self.with_message(message)
    }
}

impl From<kube::Error> for DeployError {
    fn from(error: kube::Error) -> Self {
        Self::Api(error.into())
    }
}

/// [`DeployError::context`] for a result.
pub trait WithContext<T> {
    fn context(self, context: impl Display) -> Result<T>;
}

impl<T, E: Into<DeployError>> WithContext<T> for Result<T, E> {
    fn context(self, context: impl Display) -> Result<T> {
        self.map_err(|error| error.into().context(context))
    }
}

//! Why a Cluster, a token or a request to enrol could not be reconciled.

use tidegate_model::base::diagnostic::Diagnostic;
use tidegate_model::error::ApiError;

/// The queue retries every one of these with back-off, and a status shows the message meanwhile.
#[derive(Debug, thiserror::Error)]
pub enum ClusterError {
    /// A call to the hub failed. [`ApiError`] says whether that is transient.
    #[error("{0}")]
    Api(#[from] ApiError),
    /// Not transient: a user must change the object or a Secret.
    #[error("{0}")]
    Invalid(#[from] Diagnostic),
    /// Transient.
    #[error("waiting for the old namespace {0} to finish being deleted")]
    NamespaceTerminating(String),
    /// May be transient. Secrets are masked in the cause.
    #[error("cannot reach the member: {0}")]
    MemberUnreachable(String),
    /// May be transient. Secrets are masked in Helm's output.
    #[error("cannot install the agent: {0}")]
    Helm(String),
}

impl From<kube::Error> for ClusterError {
    fn from(error: kube::Error) -> Self {
        Self::Api(error.into())
    }
}

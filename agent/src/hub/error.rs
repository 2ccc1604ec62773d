//! Why the agent cannot register with the hub, or renew its tokens.

use tidegate_model::{ApiError, Diagnostic};
use tidegate_runtime::hub::join::JoinError;

const REGISTER_AGAIN: &str =
    "run `tidegate cluster add` for this cluster, and pass its output with --bootstrap-kubeconfig";

#[derive(Debug, thiserror::Error)]
pub enum HubError {
    /// A call to the hub or to the member failed.
    #[error("{0}")]
    Api(#[from] ApiError),
    /// A stored Secret, a token or a kubeconfig cannot be used.
    #[error("{0}")]
    Invalid(#[from] Diagnostic),
    #[error("this agent has not registered; {REGISTER_AGAIN}")]
    NotRegistered(#[source] Option<Diagnostic>),
    /// The hub's answer is not a source, so that the failure is final and start-up does not retry it.
    #[error("the hub refuses the bootstrap kubeconfig, which may have expired or been used ({0}); {REGISTER_AGAIN}")]
    BootstrapRefused(String),
    #[error("cannot store the credential on the member")]
    NotStored(#[source] ApiError),
    #[error("cannot join this cluster to itself; it must run tidegate-controller")]
    LocalJoin(#[source] JoinError),
    #[error("the hub refuses to enrol this cluster: {0}")]
    EnrolmentRefused(String),
    #[error("the hub has not answered the request to enrol; check that tidegate-controller runs")]
    EnrolmentTimedOut,
    #[error("the hub has not answered")]
    Unreachable(#[source] ApiError),
    #[error("the hub has revoked it; {REGISTER_AGAIN}")]
    Revoked,
    #[error("registered as another cluster, or at another address; start the agent again to serve it")]
    IdentityChanged,
}

impl HubError {
    pub fn is_transient(&self) -> bool {
        ApiError::find(self).is_some_and(|cause| cause.is_transient())
    }

    /// Whether the hub no longer accepts the token, or no longer has its account.
    pub fn is_denied(&self) -> bool {
        let is_from_member = matches!(self, Self::NotStored(_));
        !is_from_member && ApiError::find(self).is_some_and(|cause| matches!(cause.code(), Some(401 | 403 | 404)))
    }
}

impl From<kube::Error> for HubError {
    fn from(error: kube::Error) -> Self {
        Self::Api(error.into())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_failure_is_classified_by_the_call_that_caused_it() {
        let status = |code| ApiError::Status { code, message: String::new() };
        for (error, is_transient, is_denied) in [
            (HubError::Api(status(503)), true, false),
            (HubError::Api(status(401)), false, true),
            (HubError::LocalJoin(JoinError::Token(status(503))), true, false),
            (HubError::LocalJoin(JoinError::NotPrepared), false, false),
            (HubError::BootstrapRefused("Unauthorized".into()), false, false),
            (HubError::NotStored(status(403)), false, false),
            (HubError::NotStored(status(503)), true, false),
            (HubError::Revoked, false, false),
        ] {
            assert_eq!(error.is_transient(), is_transient, "{error:?}");
            assert_eq!(error.is_denied(), is_denied, "{error:?}");
        }
    }
}

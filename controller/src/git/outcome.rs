//! The ways in which one poll of a GitRepo can end.

use tidegate_fetch::git::GitError;
use tidegate_model::source::Scan;
use tidegate_model::{ApiError, Diagnostic};
use tidegate_runtime::hub::publish::Published;
use tidegate_signature::Refusal;

pub enum Outcome {
    /// The spec is invalid, or breaks a rule of its namespace.
    Refused(Diagnostic),
    NoChartCredentials(Diagnostic),
    NoGitCredentials(Diagnostic),
    FetchFailed {
        /// The commit that the server named, if the poll came that far.
        head: Option<String>,
        error: GitError,
        /// Why the default Secret was not used, which may be the cause.
        ignored_secret: Option<Diagnostic>,
    },
    /// No listed key has signed this commit, so it was not read.
    Unverified {
        head: String,
        /// The commit or its tag.
        subject: String,
        refusal: Refusal,
    },
    /// The Bundles of this commit are on the hub already.
    Unchanged {
        head: String,
        /// With `spec.verify`, who has signed what.
        signer: Option<String>,
    },
    PublishFailed {
        head: String,
        error: ApiError,
    },
    /// Single folders may still have failed: see the errors of `scan` and `published`.
    Published {
        commit: String,
        scan: Box<Scan>,
        published: Published,
        signer: Option<String>,
    },
}

impl Outcome {
    /// Why nothing was read.
    pub fn error(&self) -> String {
        match self {
            Self::Refused(error) | Self::NoChartCredentials(error) | Self::NoGitCredentials(error) => error.to_string(),
            Self::FetchFailed { error, .. } => error.to_string(),
            Self::Unverified { subject, refusal, .. } => format!("{subject} {refusal}"),
            Self::PublishFailed { error, .. } => error.to_string(),
            Self::Unchanged { .. } | Self::Published { .. } => String::new(),
        }
    }
}

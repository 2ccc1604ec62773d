//! The ways in which one poll of a GitRepo can end.

use tidegate_fetch::git::GitError;
use tidegate_model::source::Scan;
use tidegate_model::{ApiError, Diagnostic};
use tidegate_runtime::hub::publish::Published;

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
    /// The Bundles of this commit are on the hub already.
    Unchanged {
        head: String,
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
    },
}

impl Outcome {
    /// Why nothing was read.
    pub fn error(&self) -> String {
        match self {
            Self::Refused(error) | Self::NoChartCredentials(error) | Self::NoGitCredentials(error) => error.to_string(),
            Self::FetchFailed { error, .. } => error.to_string(),
            Self::PublishFailed { error, .. } => error.to_string(),
            Self::Unchanged { .. } | Self::Published { .. } => String::new(),
        }
    }
}

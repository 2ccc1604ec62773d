//! The ways in which one poll of a source can end.

use tidegate_model::source::Scan;
use tidegate_model::{ApiError, Diagnostic};
use tidegate_render::scan::FolderIndex;
use tidegate_runtime::hub::publish::Published;
use tidegate_signature::Refusal;

pub enum Outcome {
    /// The spec is invalid, or breaks a rule of its namespace.
    Refused(Diagnostic),
    /// Those for the charts that a repository names.
    NoChartCredentials(Diagnostic),
    /// Those for the source's own server.
    NoCredentials(String),
    FetchFailed {
        /// The commit that the server named, if the poll came that far.
        head: Option<String>,
        message: String,
    },
    /// No listed key has signed this commit, so it was not read.
    Unverified {
        head: String,
        /// The commit, its tag, or the artifact.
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
        scanned: Scanned,
        published: Published,
    },
}

/// What was read from a source.
#[derive(Default)]
pub struct Scanned {
    pub commit: String,
    pub scan: Box<Scan>,
    pub folders: FolderIndex,
    pub signer: Option<String>,
    /// Why the server could not be asked for anything newer. A HelmOp's edit is then made with the chart that it had.
    pub fetch_error: Option<String>,
}

impl Outcome {
    pub fn is_fetch_failure(&self) -> bool {
        matches!(self, Self::FetchFailed { .. } | Self::Published { scanned: Scanned { fetch_error: Some(_), .. }, .. })
    }

    /// Why nothing was read.
    pub fn error(&self) -> String {
        match self {
            Self::Refused(error) | Self::NoChartCredentials(error) => error.to_string(),
            Self::NoCredentials(message) | Self::FetchFailed { message, .. } => message.clone(),
            Self::Unverified { subject, refusal, .. } => format!("{subject} {refusal}"),
            Self::PublishFailed { error, .. } => error.to_string(),
            Self::Unchanged { .. } | Self::Published { .. } => String::new(),
        }
    }
}

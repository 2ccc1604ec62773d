//! The output of the publisher's planner: the steps, and the reasons for which a Bundle is left as it is.

use k8s_openapi::jiff::Timestamp;
use tidegate_model::source::{Source, Unpublished};
use tidegate_model::stored::Parts;
use tidegate_model::{ApiError, Diagnostic};

/// One step on one Bundle. A step on an annotation makes no request if the annotation is already as wanted.
pub enum PublishStep {
    /// Stores the Contents and the values Secret, and then applies the Bundle that refers to them.
    Write(Box<Parts>),
    /// Reports a Bundle of the scan that the hub already has.
    Skip { name: String },
    /// Sets or removes the annotation `tidegate.io/behind`.
    SetBehind { name: String, is_behind: bool },
    /// Reports a Bundle of the scan that cannot be written.
    Refuse { name: String, folder: String, error: PublishError },
    /// Annotates a Bundle whose folder has been gone since this time, and since this commit if the source has any.
    Retire { name: String, since: Timestamp, commit: Option<String> },
    /// Takes that annotation off a Bundle whose folder is back.
    Unretire { name: String },
    /// Reports a Bundle that the scan lacks, and that is not retired.
    Keep { name: String, folder: String, reason: KeepReason },
    /// Sets or removes the annotation `tidegate.io/unpublished`.
    SetUnpublished { name: String, value: Option<Unpublished> },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum KeepReason {
    /// Its folder exists but has no files, which is more often a mistake than a request to remove everything.
    FolderEmpty,
    FolderUnreadable,
    /// The search for bundles failed somewhere, and may have missed its folder.
    SearchIncomplete,
    /// No Bundle is written, so none could carry the annotation which says that a folder is missing.
    NothingWritten,
    /// It has a chart, and a folder that could not be read may be that chart under a new name.
    MayBeRenamed,
    /// See [`SourceState::protected`](super::SourceState::protected).
    Protected,
}

/// Why one Bundle was not written.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum PublishError {
    #[error("the Bundle {name} belongs to {}; set another `name` in fleet.yaml, or rename the HelmOp if one makes it", describe_owner(.owner))]
    OwnedBy { name: String, owner: Option<Source> },
    #[error("the Bundle {name} is being deleted, and can be made again once it is gone")]
    BeingDeleted { name: String },
    /// The API server, or an admission webhook, rejected the Bundle.
    #[error("the hub refuses the Bundle {name}: {cause}")]
    Refused { name: String, cause: ApiError },
    /// The Bundle cannot be put into its stored form, as when its values are too large.
    #[error(transparent)]
    Invalid(Diagnostic),
}

impl PublishError {
    /// Whether publishing the same scan again may succeed.
    pub fn is_transient(&self) -> bool {
        !matches!(self, Self::Invalid(_))
    }

    /// Tells a rejection of the Bundle itself, after which the others can still be written, from a failing hub. etcd's
    /// refusal of a large object arrives as a 500.
    pub fn of_apply(name: &str, cause: ApiError) -> Result<Self, ApiError> {
        match cause.code() {
            Some(400 | 413 | 422 | 500) => Ok(Self::Refused { name: name.into(), cause }),
            _ => Err(cause),
        }
    }
}

fn describe_owner(owner: &Option<Source>) -> String {
    owner.as_ref().map_or("someone else".into(), Source::to_string)
}

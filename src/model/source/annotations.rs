//! Reads the annotations that the publisher puts on the Bundles of a source.

use k8s_openapi::jiff::Timestamp;
use kube::ResourceExt;
use tidegate_api::{Bundle, labels};

/// The folder that a Bundle was read from, relative to the folder in which the scan began.
pub fn folder_of(bundle: &Bundle) -> &str {
    bundle.annotations().get(labels::FOLDER).map_or("", String::as_str)
}

/// When the Bundle's present content was first read from its source. A Bundle written by hand has no such time.
pub fn read_time(bundle: &Bundle) -> Option<Timestamp> {
    let (time, _hash) = bundle.annotations().get(labels::READ)?.split_once(' ')?;
    time.parse().ok()
}

/// Whether the Bundle's folder is gone from its source. The controller deletes it once its removal is allowed.
pub fn is_retired(bundle: &Bundle) -> bool {
    bundle.annotations().contains_key(labels::RETIRED)
}

/// Whether the latest commit of the Bundle's source could not be published for it, as when its folder has an error.
pub fn is_behind(bundle: &Bundle) -> bool {
    bundle.annotations().contains_key(labels::BEHIND)
}

/// When the Bundle's folder was found gone.
pub fn retired_time(bundle: &Bundle) -> Option<Timestamp> {
    bundle.annotations().get(labels::RETIRED)?.parse().ok()
}

/// The annotation `tidegate.io/unpublished`. On any one Bundle, it says that the hub has only part of that Bundle's
/// source, so an object that leaves one Bundle may yet turn up in another.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Unpublished {
    /// The Bundles of a commit are still being written.
    InProgress,
    /// Some folder could not be published. The text names it for users.
    Unread(String),
}

impl Unpublished {
    pub fn of(bundle: &Bundle) -> Option<Self> {
        match bundle.annotations().get(labels::UNPUBLISHED)?.as_str() {
            "" => Some(Self::InProgress),
            what => Some(Self::Unread(what.into())),
        }
    }

    pub fn into_annotation(self) -> String {
        match self {
            Self::InProgress => String::new(),
            Self::Unread(what) => what,
        }
    }
}

/// The commit that last changed a Bundle or, once it is retired, the one that dropped its folder.
pub fn commit_of(bundle: &Bundle) -> &str {
    let retired_by = bundle.annotations().get(labels::RETIRED_BY).filter(|_| is_retired(bundle));
    retired_by.or(bundle.labels().get(labels::COMMIT)).map_or("", String::as_str)
}

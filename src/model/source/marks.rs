//! What a Bundle's annotations tell of the source that it was read from.

use kube::ResourceExt;
use tidegate_api::{Bundle, labels};

/// The folder that a Bundle was read from, relative to the request's base.
pub fn folder_of(bundle: &Bundle) -> &str {
    bundle.annotations().get(labels::FOLDER).map_or("", String::as_str)
}

/// When a Bundle was last read with another content, if it comes from a source.
pub fn read_at(bundle: &Bundle) -> Option<&str> {
    Some(bundle.annotations().get(labels::READ)?.split_once(' ')?.0)
}

/// Whether its folder is gone.
pub fn is_retired(bundle: &Bundle) -> bool {
    bundle.annotations().contains_key(labels::RETIRED)
}

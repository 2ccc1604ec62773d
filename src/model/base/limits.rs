//! The limits on users' input, and on the size of a status.

/// The bytes of one bundle, unpacked. Also bounds what its YAML may expand to.
pub const BUNDLE_BYTES: usize = 64 << 20;
/// The files of one bundle.
pub const BUNDLE_FILES: usize = 20_000;
/// The nesting of folders within a bundle.
pub const FOLDER_DEPTH: usize = 100;
/// The folders and files that one search for bundles may visit. Links can make a small tree endless.
pub const SCAN_ENTRIES: usize = 1_000_000;
/// The JSON that a bundle's files or objects are stored as, with their encoding.
pub const PAYLOAD_BYTES: usize = 2 * BUNDLE_BYTES;
/// What one stored object holds. A Secret takes 1 MiB, and etcd 1.5 MiB after base64.
pub const CHUNK_BYTES: usize = 900_000;
/// The versions of charts that one bundle may name.
pub const CHARTS: usize = 32;
/// The URLs that the kustomizations of one bundle may name, with those of their bases.
pub const REMOTE_BASES: usize = 100;
/// The longest `helm.timeoutSeconds`.
pub const HELM_TIMEOUT: std::time::Duration = std::time::Duration::from_secs(3600);
/// How long `kustomize`, or `helm` without a cluster, may run.
pub const RENDER_TIME: std::time::Duration = std::time::Duration::from_secs(120);
/// The nesting of a YAML document.
/// JSON is read up to a depth of 128, with the wrapping of a list.
pub const YAML_DEPTH: usize = 100;
/// The size of one YAML or JSON document, in keys and values. It bounds the memory for reading one.
pub const YAML_DOCUMENT_SIZE: usize = 2_000_000;
/// What a map counts for there.
pub const YAML_MAP_SIZE: usize = 16;
/// The JSON of one object. An API server takes no larger request.
pub const OBJECT_BYTES: usize = 3 << 20;
/// The data of a ConfigMap or a Secret.
pub const DATA_BYTES: usize = 1 << 20;
/// The Bundles in one page of a list. Each can be as large as a chunk.
pub const BUNDLE_PAGE: u32 = 50;
/// The nodes that aliases may add to one YAML file.
pub const YAML_ALIAS_NODES: usize = 500_000;

/// The entries of each list of examples in a status.
pub const STATUS_ENTRIES: usize = 10;
/// The objects named for each of those entries in a summary.
pub const STATUS_OBJECTS: usize = 4;
/// The objects in a Bundle's `resourceKey`.
pub const RESOURCE_KEYS: usize = 1_000;
/// The objects in the `resources` of a deployment.
pub const STATUS_RESOURCES: usize = 200;
/// The orphaned deployments that a Cluster lists, and likewise Fleet's releases that no bundle takes over.
pub const ORPHANS: usize = 20;
/// The kept volumes that one deployment or one Cluster lists. Further ones are listed once those are gone.
pub const KEPT_VOLUMES: usize = 50;
/// The commits before its own that a GitRepo lists.
pub const ANCESTORS: usize = 20;
/// The entries of `readBack`.
pub const READ_BACK_ENTRIES: usize = 20;
/// The JSON of all the objects that a deployment reads back.
pub const READ_BACK_BYTES: usize = 32 << 10;
/// The bytes that are kept of the first line of a commit's message.
pub const SUBJECT_BYTES: usize = 200;
/// The bytes of a message or patch about one object.
pub const DETAIL_BYTES: usize = 1_024;
/// The bytes of a condition's message.
pub const MESSAGE_BYTES: usize = 4_096;

/// `text`, cut to at most `bytes` with an ellipsis.
pub fn cut(text: &str, bytes: usize) -> String {
    if text.len() <= bytes {
        return text.to_owned();
    }
    format!("{}…", &text[..text.floor_char_boundary(bytes.saturating_sub('…'.len_utf8()))])
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_cut_never_splits_a_character() {
        assert_eq!(super::cut("äöüäöü", 8), "äö…");
        assert_eq!(super::cut("äöüä", 8), "äöüä");
    }
}

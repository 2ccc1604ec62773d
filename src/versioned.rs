//! Reads stored JSON that carries a format version.

use serde::Deserialize;
use serde::de::DeserializeOwned;

/// Refuses a format newer than `newest`, which this release would misread. The error completes a sentence.
pub fn read<T: DeserializeOwned>(json: &[u8], newest: u32) -> Result<T, String> {
    #[derive(Deserialize)]
    struct Header {
        version: u32,
    }
    let damaged = |error: serde_json::Error| format!("is damaged at byte {}", error.column());
    match serde_json::from_slice::<Header>(json).map_err(damaged)?.version {
        version if version > newest => {
            Err(format!("has format version {version}, and this release reads {newest}; upgrade it"))
        }
        _ => serde_json::from_slice(json).map_err(damaged),
    }
}

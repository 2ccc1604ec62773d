//! Stored JSON that carries a format version.

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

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

/// `value`, which is a map, with `version` as its first key.
pub fn write<T: Serialize>(value: &T, version: u32) -> Vec<u8> {
    #[derive(Serialize)]
    struct Versioned<'a, T> {
        version: u32,
        #[serde(flatten)]
        value: &'a T,
    }
    serde_json::to_vec(&Versioned { version, value }).expect("stored values are JSON")
}

//! Stored JSON that carries a format version.

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

/// A type that is stored as a JSON map, with `version` as its first key.
pub trait Format: Serialize + DeserializeOwned {
    /// The highest version that this release reads.
    const NEWEST: u32;

    /// The lowest version that holds this value, and so the one in which it is written.
    ///
    /// A value that uses no newer key thus keeps its bytes, and with them its hash, so an upgrade redeploys nothing.
    /// A value that uses one is refused by an older program, which would otherwise skip the key.
    fn lowest_version(&self) -> u32;
}

/// Why stored bytes cannot be used. Neither cause is transient. The text completes a sentence.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum ReadError {
    #[error("is damaged at byte {byte}")]
    Damaged { byte: usize },
    #[error("has format version {version}, and this release reads {newest}; upgrade it")]
    TooNew { version: u32, newest: u32 },
}

/// Refuses a version that this release would misread.
pub fn read<T: Format>(json: &[u8]) -> Result<T, ReadError> {
    #[derive(Deserialize)]
    struct Header {
        version: u32,
    }
    let damaged = |error: serde_json::Error| ReadError::Damaged { byte: error.column() };
    let Header { version } = serde_json::from_slice(json).map_err(damaged)?;
    if version > T::NEWEST {
        return Err(ReadError::TooNew { version, newest: T::NEWEST });
    }
    serde_json::from_slice(json).map_err(damaged)
}

pub fn write<T: Format>(value: &T) -> Vec<u8> {
    #[derive(Serialize)]
    struct Versioned<'a, T> {
        version: u32,
        #[serde(flatten)]
        value: &'a T,
    }
    serde_json::to_vec(&Versioned { version: value.lowest_version(), value }).expect("stored values are JSON")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[derive(Debug, PartialEq, Serialize, Deserialize)]
    struct Old {
        objects: u8,
    }

    /// The same format, one release later.
    #[derive(Debug, PartialEq, Serialize, Deserialize)]
    struct New {
        objects: u8,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        encrypted: Option<u8>,
    }

    impl Format for Old {
        const NEWEST: u32 = 1;

        fn lowest_version(&self) -> u32 {
            1
        }
    }

    impl Format for New {
        const NEWEST: u32 = 2;

        fn lowest_version(&self) -> u32 {
            if self.encrypted.is_some() { 2 } else { 1 }
        }
    }

    #[test]
    fn a_value_that_uses_no_new_key_keeps_its_bytes() {
        let new = New { objects: 1, encrypted: None };
        assert_eq!(write(&new), write(&Old { objects: 1 }));
        assert_eq!(read(&write(&Old { objects: 1 })), Ok(new));
    }

    #[test]
    fn an_older_release_refuses_a_new_key() {
        let json = write(&New { objects: 1, encrypted: Some(1) });
        assert_eq!(read::<Old>(&json), Err(ReadError::TooNew { version: 2, newest: 1 }));
    }
}

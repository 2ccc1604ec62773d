//! The folder that holds the clones while the controller runs.

use std::fs::File;
use std::path::Path;

use tempfile::TempDir;
use tidegate_model::Diagnostic;

const PREFIX: &str = "tidegate-clones-";
const LOCK: &str = "lock";

/// Deleted when dropped. Its file lock tells other controllers on this machine that it is in use.
pub struct CacheFolder {
    folder: TempDir,
    _lock: File,
}

impl CacheFolder {
    /// Also deletes those that killed controllers have left, as a pod's volume outlives its container.
    pub fn within(parent: &Path) -> Result<Self, Diagnostic> {
        let make = || {
            std::fs::create_dir_all(parent)?;
            for old in parent.read_dir()?.flatten().filter(|old| old.file_name().to_string_lossy().starts_with(PREFIX))
            {
                if File::open(old.path().join(LOCK)).is_ok_and(|lock| lock.try_lock().is_ok()) {
                    let _ = std::fs::remove_dir_all(old.path());
                }
            }
            let folder = tempfile::Builder::new().prefix(PREFIX).tempdir_in(parent)?;
            // The lock file gets its name only once it is locked, or another controller could delete the folder.
            let lock = tempfile::NamedTempFile::new_in(&folder)?;
            lock.as_file().lock()?;
            std::io::Result::Ok(Self { _lock: lock.persist(folder.path().join(LOCK))?, folder })
        };
        make()
            .map_err(|error| format!("cannot write to {}; pass another --cache-dir: {error}", parent.display()).into())
    }

    pub fn path(&self) -> &Path {
        self.folder.path()
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn only_a_folder_that_nobody_holds_is_deleted() {
        let parent = tempfile::tempdir().unwrap();
        let held = super::CacheFolder::within(parent.path()).unwrap();
        let left = super::CacheFolder::within(parent.path()).unwrap().folder.keep();
        drop(super::CacheFolder::within(parent.path()).unwrap());
        assert!(held.path().exists() && !left.exists());
    }
}

//! A working tree as it would be pushed: without the files that git ignores and does not track.

use std::io;

use git2::{Index, Repository};
use tidegate_render::scan::{Entry, Folder, Tree};

use super::error::GitError;

pub struct Checkout<'a> {
    folder: &'a Folder,
    repository: Repository,
    index: Index,
}

impl<'a> Checkout<'a> {
    pub fn open(folder: &'a Folder) -> Result<Self, GitError> {
        let repository = Repository::open(&folder.0)?;
        Ok(Self { folder, index: repository.index()?, repository })
    }

    /// The URLs of its remotes.
    pub fn remotes(&self) -> Vec<String> {
        let Ok(names) = self.repository.remotes() else { return Vec::new() };
        let remotes =
            names.iter_bytes().filter_map(|name| self.repository.find_remote(str::from_utf8(name).ok()?).ok());
        remotes.map(|remote| String::from_utf8_lossy(remote.url_bytes()).into_owned()).collect()
    }

    /// The default branch of the remote `origin`, if git has recorded it.
    pub fn default_branch(&self) -> Option<String> {
        let head = self.repository.find_reference("refs/remotes/origin/HEAD").ok()?;
        Some(str::from_utf8(head.symbolic_target_bytes()?).ok()?.strip_prefix("refs/remotes/origin/")?.into())
    }

    /// Whether a push would include the path.
    fn has(&self, path: &str) -> bool {
        // A folder above it that is tracked as one entry is a submodule, which has rules of its own.
        let mut above = std::path::Path::new(path).ancestors().filter(|part| !part.as_os_str().is_empty());
        path.is_empty()
            || above.any(|part| self.index.get_path(part, 0).is_some())
            || self.index.find_prefix(format!("{path}/")).is_ok()
            // This comes last, as it reads the ignore files of each folder above the path.
            || !self.repository.is_path_ignored(path).unwrap_or(false)
    }
}

impl Tree for Checkout<'_> {
    fn list(&self, folder: &str) -> io::Result<Vec<String>> {
        let mut names = self.folder.list(folder)?;
        names.retain(|name| self.has(format!("{folder}/{name}").trim_start_matches('/')));
        Ok(names)
    }

    fn entry(&self, path: &str) -> io::Result<Option<Entry>> {
        Ok(self.folder.entry(path)?.filter(|_| self.has(path)))
    }

    fn read(&self, file: &str) -> io::Result<Vec<u8>> {
        self.folder.read(file)
    }
}

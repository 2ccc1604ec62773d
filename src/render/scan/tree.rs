//! The interface to a repository's files, and the resolution of paths in it. No path or link can leave the repository.
//!
//! A *real* path is one in which every link has been followed.

use std::io;

use tidegate_model::Diagnostic;
use tidegate_model::base::paths::{clean, join};
use tidegate_model::base::resources::too_large;

const MAX_LINK_HOPS: usize = 40;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Entry {
    File { bytes: usize },
    Folder,
    Link { target: String },
}

/// A commit or a folder on disk. Paths are relative, free of links and of `..`, and empty for the root.
pub trait Tree {
    /// The names in a folder, in any order.
    fn list(&self, folder: &str) -> io::Result<Vec<String>>;
    /// What is at a path, without following a link.
    fn entry(&self, path: &str) -> io::Result<Option<Entry>>;
    fn read(&self, file: &str) -> io::Result<Vec<u8>>;

    /// The same as [`Self::entry`] tells, for a tree that finds this out faster than a file's size.
    fn is_folder(&self, path: &str) -> io::Result<bool> {
        Ok(self.entry(path)? == Some(Entry::Folder))
    }

    /// A text that changes whenever anything at or below the path does, such as git's object ID. `None` if it has none.
    fn content_id(&self, _path: &str) -> Option<String> {
        None
    }
}

pub fn unreadable(error: io::Error) -> Diagnostic {
    Diagnostic::new(format!("cannot be read: {error}"))
}

/// The names in a folder, sorted, without `.git`.
pub fn names(tree: &dyn Tree, folder: &str) -> Result<Vec<String>, Diagnostic> {
    let mut names = tree.list(folder).map_err(unreadable)?;
    names.retain(|name| !matches!(name.as_str(), ".git" | "." | ".."));
    names.sort();
    Ok(names)
}

/// Follows `path` from the real folder `from`. Gives the real path and what is there, which is never a link.
pub fn resolve(tree: &dyn Tree, from: &str, path: &str) -> Result<Option<(String, Entry)>, Diagnostic> {
    let leaves = || Diagnostic::new("leads out of the repository; keep links and paths within it");
    let mut pending: Vec<String> = path.rsplit('/').map(str::to_owned).collect();
    let mut real = from.to_owned();
    let mut entry = Entry::Folder;
    let mut hops = 0;
    while let Some(part) = pending.pop() {
        match (&entry, part.as_str()) {
            (Entry::File { .. }, _) => return Ok(None),
            (_, "" | ".") => {}
            (_, ".git") => return Err(leaves()),
            (_, "..") => real = clean(&join(&real, "..")).ok_or_else(leaves)?,
            (_, name) => match tree.entry(&join(&real, name)).map_err(unreadable)? {
                None => return Ok(None),
                Some(Entry::Link { target }) if target.starts_with('/') => return Err(leaves()),
                Some(Entry::Link { .. }) if hops == MAX_LINK_HOPS => return Err(Diagnostic::new("is a loop of links")),
                Some(Entry::Link { target }) => {
                    hops += 1;
                    pending.extend(target.rsplit('/').map(str::to_owned));
                }
                Some(found) => {
                    real = join(&real, name);
                    entry = found;
                }
            },
        }
    }
    Ok(Some((real, entry)))
}

/// The bytes of the file at `path` from the real folder `from`, or `None` if no file is there.
pub fn read(tree: &dyn Tree, from: &str, path: &str) -> Result<Option<Vec<u8>>, Diagnostic> {
    let read = || match resolve(tree, from, path)? {
        Some((_, Entry::File { bytes })) if bytes > tidegate_model::base::limits::BUNDLE_BYTES => Err(too_large()),
        Some((real, Entry::File { .. })) => tree.read(&real).map(Some).map_err(unreadable),
        None if tree.entry(&join(from, path)).is_ok_and(|entry| entry.is_some()) => Err(dangling()),
        _ => Ok(None),
    };
    read().map_err(|error| error.in_file(path))
}

pub fn dangling() -> Diagnostic {
    Diagnostic::new("is a link to nothing; correct it, or list it in .fleetignore")
}

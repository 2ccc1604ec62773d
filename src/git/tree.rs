//! A commit as a [`Tree`], read straight from the object store.

use std::io;
use std::path::Path;

use git2::{ErrorCode, FileMode, Odb, Oid, Repository, TreeEntry};

use crate::source::{Entry, Tree};

pub struct Commit<'a> {
    repository: &'a Repository,
    objects: Odb<'a>,
    root: git2::Tree<'a>,
}

impl<'a> Commit<'a> {
    pub fn new(repository: &'a Repository, commit: Oid) -> Result<Self, git2::Error> {
        Ok(Self { repository, objects: repository.odb()?, root: repository.find_commit(commit)?.tree()? })
    }

    fn find(&self, path: &str) -> Result<TreeEntry<'static>, git2::Error> {
        self.root.get_path(Path::new(path))
    }
}

fn failed(error: git2::Error) -> io::Error {
    io::Error::other(error.message().to_owned())
}

impl Tree for Commit<'_> {
    fn list(&self, folder: &str) -> io::Result<Vec<String>> {
        let id = if folder.is_empty() { self.root.id() } else { self.find(folder).map_err(failed)?.id() };
        let tree = self.repository.find_tree(id).map_err(failed)?;
        Ok(tree.iter().map(|entry| String::from_utf8_lossy(entry.name_bytes()).into_owned()).collect())
    }

    fn entry(&self, path: &str) -> io::Result<Option<Entry>> {
        let entry = match self.find(path) {
            Err(error) if error.code() == ErrorCode::NotFound => return Ok(None),
            other => other.map_err(failed)?,
        };
        let is = |mode: FileMode| entry.filemode() == i32::from(mode);
        Ok(Some(if is(FileMode::Tree) {
            Entry::Folder
        } else if is(FileMode::Commit) {
            Entry::Submodule
        } else {
            match self.objects.read_header(entry.id()).map_err(failed)?.0 {
                // No file system has a longer link.
                ..=4096 if is(FileMode::Link) => {
                    Entry::Link { target: String::from_utf8_lossy(&self.read(path)?).into_owned() }
                }
                bytes => Entry::File { bytes },
            }
        }))
    }

    fn read(&self, file: &str) -> io::Result<Vec<u8>> {
        let blob = self.find(file).and_then(|entry| self.repository.find_blob(entry.id())).map_err(failed)?;
        Ok(blob.content().to_vec())
    }
}

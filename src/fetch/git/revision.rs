//! A revision of a checkout on this machine as a [`Tree`].

use std::cell::RefCell;
use std::collections::{BTreeMap, HashMap};
use std::io;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use git2::{FileMode, Oid, Repository};
use tidegate_render::scan::{Entry, Tree};

use super::error::{GitError, to_io};

/// What a name in a folder stands for.
#[derive(Clone, Copy)]
struct Object {
    id: Oid,
    mode: i32,
}

type Listing = BTreeMap<String, Object>;

pub struct Revision {
    repository: Repository,
    checkout: PathBuf,
    root: Oid,
    /// libgit2 caches no large folder, and would unpack it again for each path through it.
    listings: RefCell<HashMap<Oid, Rc<Listing>>>,
    pub name: String,
    /// It stands for a later commit, which the checkout's branch lacks.
    pub is_behind: bool,
}

impl Revision {
    pub fn open(checkout: &Path, name: &str) -> Result<Self, GitError> {
        let shown = checkout.display();
        let repository = Repository::open(checkout)
            .map_err(|error| GitError::from(error).about(format!("{shown} is not a git checkout")))?;
        let root = repository.revparse_single(name).and_then(|found| found.peel_to_tree()).map(|tree| tree.id());
        let root = root.map_err(|_| {
            GitError::Failed(format!("{shown} has no revision {name:?}; check its spelling, or fetch it"))
        })?;
        Ok(Self {
            repository,
            checkout: checkout.into(),
            root,
            listings: RefCell::default(),
            name: name.into(),
            is_behind: false,
        })
    }

    /// The same, or the commit at which the checkout's branch left it, if it has moved on since. Other people's work
    /// would otherwise look reverted.
    pub fn fork_point(checkout: &Path, name: &str) -> Result<Self, GitError> {
        let base = Self::open(checkout, name)?;
        let commit =
            |name: &str| base.repository.revparse_single(name).and_then(|it| it.peel_to_commit()).map(|it| it.id());
        let fork = commit(name).and_then(|id| Ok((id, base.repository.merge_base(id, commit("HEAD")?)?)));
        match fork {
            Ok((id, fork)) if id != fork => Ok(Self { is_behind: true, ..Self::open(checkout, &fork.to_string())? }),
            // A shallow clone may not know it.
            _ => Ok(base),
        }
    }

    fn listing(&self, id: Oid) -> io::Result<Rc<Listing>> {
        if let Some(known) = self.listings.borrow().get(&id) {
            return Ok(known.clone());
        }
        // A folder that a damaged or partial clone lacks must not look like one that was deleted.
        let tree = self.repository.find_tree(id).map_err(io::Error::other)?;
        let name = |entry: &git2::TreeEntry| String::from_utf8_lossy(entry.name_bytes()).into_owned();
        let listing: Rc<Listing> = Rc::new(
            tree.iter().map(|entry| (name(&entry), Object { id: entry.id(), mode: entry.filemode() })).collect(),
        );
        self.listings.borrow_mut().insert(id, listing.clone());
        Ok(listing)
    }

    /// Calls `read_object` with the object and the mode at a path, which may lead into a submodule.
    fn at<T>(
        &self,
        path: &str,
        read_object: &dyn Fn(&Repository, Oid, i32) -> Result<T, git2::Error>,
    ) -> io::Result<Option<T>> {
        let mut object = Object { id: self.root, mode: FileMode::Tree.into() };
        let mut rest = path;
        while !rest.is_empty() {
            let (name, below) = rest.split_once('/').unwrap_or((rest, ""));
            if object.mode != i32::from(FileMode::Tree) {
                return Ok(None);
            }
            let Some(&child) = self.listing(object.id)?.get(name) else { return Ok(None) };
            object = child;
            rest = below;
            if object.mode == i32::from(FileMode::Commit) {
                let folder = path[..path.len() - rest.len()].trim_end_matches('/');
                return Self::open(&self.checkout.join(folder), &object.id.to_string())
                    .map_err(io::Error::other)?
                    .at(rest, read_object);
            }
        }
        read_object(&self.repository, object.id, object.mode).map(Some).map_err(to_io)
    }
}

impl Tree for Revision {
    fn list(&self, folder: &str) -> io::Result<Vec<String>> {
        let names = self.at(folder, &|repository, id, _| {
            Ok(repository
                .find_tree(id)?
                .iter()
                .map(|entry| String::from_utf8_lossy(entry.name_bytes()).into_owned())
                .collect())
        });
        names?.ok_or(io::ErrorKind::NotFound.into())
    }

    fn entry(&self, path: &str) -> io::Result<Option<Entry>> {
        self.at(path, &|repository, id, mode| match mode {
            _ if mode == i32::from(FileMode::Tree) => Ok(Entry::Folder),
            _ if mode == i32::from(FileMode::Link) => {
                Ok(Entry::Link { target: String::from_utf8_lossy(repository.find_blob(id)?.content()).into_owned() })
            }
            _ => Ok(Entry::File { bytes: repository.odb()?.read_header(id)?.0 }),
        })
    }

    fn read(&self, file: &str) -> io::Result<Vec<u8>> {
        self.at(file, &|repository, id, _| Ok(repository.find_blob(id)?.content().to_vec()))?
            .ok_or(io::ErrorKind::NotFound.into())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_folder_that_cannot_be_read_is_an_error_and_not_absent() {
        let checkout = tempfile::tempdir().unwrap();
        let repository = Repository::init(checkout.path()).unwrap();
        let tree = |name: &str, id, mode: FileMode| {
            let mut builder = repository.treebuilder(None).unwrap();
            builder.insert(name, id, mode.into()).unwrap();
            builder.write().unwrap()
        };
        let folder = tree("a.yaml", repository.blob(b"a").unwrap(), FileMode::Blob);
        let root = tree("web", folder, FileMode::Tree).to_string();
        let entry = |path| Revision::open(checkout.path(), &root).unwrap().entry(path);
        assert!(entry("web/a.yaml").unwrap().is_some());
        assert!(entry("web/b.yaml").unwrap().is_none());
        assert!(entry("web/a.yaml/b").unwrap().is_none());

        let folder = folder.to_string();
        std::fs::remove_file(repository.path().join("objects").join(&folder[..2]).join(&folder[2..])).unwrap();
        assert!(entry("web/a.yaml").is_err());
    }
}

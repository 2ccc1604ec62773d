//! A revision of a checkout on this machine as a [`Tree`].

use std::cell::RefCell;
use std::collections::{BTreeMap, HashMap};
use std::io;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use git2::{FileMode, Oid, Repository};
use tidegate_render::scan::{Entry, Tree};

use super::error::{GitError, to_io};

/// The object and the mode of each name in a folder.
type Listing = BTreeMap<String, (Oid, i32)>;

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

    /// `None` if the object is no folder.
    fn listing(&self, id: Oid) -> Option<Rc<Listing>> {
        if let Some(known) = self.listings.borrow().get(&id) {
            return Some(known.clone());
        }
        let tree = self.repository.find_tree(id).ok()?;
        let name = |entry: &git2::TreeEntry| String::from_utf8_lossy(entry.name_bytes()).into_owned();
        let listing: Rc<Listing> =
            Rc::new(tree.iter().map(|entry| (name(&entry), (entry.id(), entry.filemode()))).collect());
        self.listings.borrow_mut().insert(id, listing.clone());
        Some(listing)
    }

    /// Calls `read_object` with the object and the mode at a path, which may lead into a submodule.
    fn at<T>(
        &self,
        path: &str,
        read_object: &dyn Fn(&Repository, Oid, i32) -> Result<T, git2::Error>,
    ) -> io::Result<Option<T>> {
        let mut id = self.root;
        let mut mode = i32::from(FileMode::Tree);
        let mut rest = path;
        while !rest.is_empty() {
            let (name, below) = rest.split_once('/').unwrap_or((rest, ""));
            let Some(entry) = self.listing(id).and_then(|listing| listing.get(name).copied()) else { return Ok(None) };
            (id, mode) = entry;
            rest = below;
            if mode == i32::from(FileMode::Commit) {
                let folder = path[..path.len() - rest.len()].trim_end_matches('/');
                return Self::open(&self.checkout.join(folder), &id.to_string())
                    .map_err(io::Error::other)?
                    .at(rest, read_object);
            }
        }
        read_object(&self.repository, id, mode).map(Some).map_err(to_io)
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

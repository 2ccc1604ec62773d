//! A revision of a checkout on this machine as a [`Tree`].

use std::io;
use std::path::{Path, PathBuf};

use anyhow::{Context, anyhow};
use git2::{FileMode, Oid, Repository};
use tidegate_render::scan::{Entry, Tree};

use super::transport::plain;

pub struct Revision {
    repository: Repository,
    checkout: PathBuf,
    root: Oid,
}

impl Revision {
    pub fn open(checkout: &Path, name: &str) -> anyhow::Result<Self> {
        let repository = Repository::open(checkout)
            .map_err(plain)
            .with_context(|| format!("{} is not a git checkout", checkout.display()))?;
        let root = repository.revparse_single(name).and_then(|found| found.peel_to_tree()).map(|tree| tree.id());
        let root = root
            .map_err(|_| anyhow!("{} has no revision {name:?}; check its spelling, or fetch it", checkout.display()))?;
        Ok(Self { repository, checkout: checkout.into(), root })
    }

    /// Calls `look` with the object and the mode at a path, which may lead into a submodule.
    fn at<T>(
        &self,
        path: &str,
        look: &dyn Fn(&Repository, Oid, i32) -> Result<T, git2::Error>,
    ) -> io::Result<Option<T>> {
        let failed = |error: git2::Error| io::Error::other(error.message().to_owned());
        let (mut id, mut mode, mut rest) = (self.root, i32::from(FileMode::Tree), path);
        while !rest.is_empty() {
            let (name, below) = rest.split_once('/').unwrap_or((rest, ""));
            let tree = self.repository.find_tree(id).ok();
            let Some(entry) = tree.as_ref().and_then(|tree| tree.get_name(name)) else { return Ok(None) };
            (id, mode, rest) = (entry.id(), entry.filemode(), below);
            if mode == i32::from(FileMode::Commit) {
                let folder = path[..path.len() - rest.len()].trim_end_matches('/');
                return Self::open(&self.checkout.join(folder), &id.to_string())
                    .map_err(io::Error::other)?
                    .at(rest, look);
            }
        }
        look(&self.repository, id, mode).map(Some).map_err(failed)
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

//! Keeps a bare clone of each repository, so that a fetch downloads only what is new.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::time::Instant;

use git2::{AutotagOption, FetchOptions, Oid, RemoteCallbacks, Repository};
use tempfile::TempDir;
use tidegate_model::base::limits;

use super::address::Address;
use super::error::GitError;
use super::origin::Origin;
use super::remote::Head;
use super::{ancestry, timeouts, transport};

const FETCHED: &str = "refs/tidegate/fetched";
/// Each fetch leaves a pack behind, and libgit2 collects none, so the clone starts afresh after this many.
const FETCHES_PER_CLONE: usize = 50;

/// The clones of one repository and its submodules, by their folder in it. Dropping this deletes them.
pub struct Mirrors {
    cache: PathBuf,
    by_folder: BTreeMap<String, Mirror>,
}

impl Mirrors {
    pub fn new(cache: &Path) -> Self {
        Self { cache: cache.into(), by_folder: BTreeMap::new() }
    }

    /// Returns the commit that was fetched, which is newer than `head` if its branch has moved on meanwhile. After a
    /// failure the clone is dropped, in case the clone was the cause.
    pub(super) fn fetch(&mut self, folder: &str, origin: &Origin, head: &Head) -> Result<(Repository, Oid), GitError> {
        let is_reusable = |mirror: &Mirror| mirror.address == origin.address && mirror.fetches < FETCHES_PER_CLONE;
        let mut mirror = match self.by_folder.remove(folder).filter(is_reusable) {
            Some(mirror) => mirror,
            None => Mirror::empty(&self.cache, origin)?,
        };
        let deadline = Instant::now() + timeouts::fetch();
        let mut name = head.commit.as_str();
        let lacks_tag = |clone: &Repository| head.tag.as_ref().is_some_and(|(id, _)| clone.find_tag(*id).is_err());
        if mirror.open().map(|clone| clone.find_commit_by_prefix(name).is_err() || lacks_tag(&clone))? {
            let refspec = format!("+{}:{FETCHED}", head.reference.as_ref().unwrap_or(&head.commit));
            let is_abbreviated = head.reference.is_none() && name.len() < 40;
            // Not every server and transport can do a shallow fetch, or one by commit ID.
            let shallow_has_worked = mirror.open()?.is_shallow() && head.reference.is_some();
            let shallow = (!is_abbreviated).then(|| mirror.download(origin, &[&refspec], 1, deadline));
            if shallow_has_worked {
                shallow.transpose()?;
                if folder.is_empty() {
                    mirror.close_gap(origin, &refspec, deadline)?;
                }
            } else if shallow.is_none_or(|fetched| fetched.is_err()) {
                mirror = Mirror::empty(&self.cache, origin)?;
                let everything = ["+refs/heads/*:refs/heads/*", "+refs/tags/*:refs/tags/*"];
                let one = [refspec.as_str()];
                mirror.download(origin, if head.reference.is_some() { &one } else { &everything }, 0, deadline)?;
            }
            if head.reference.is_some() {
                name = FETCHED;
            }
        }
        let repository = mirror.open()?;
        let commit = repository.revparse_single(name).and_then(|found| Ok(found.peel_to_commit()?.id()));
        let commit = commit.map_err(|_| GitError::Failed(format!("it has no commit {}", head.commit)))?;
        self.by_folder.insert(folder.into(), mirror);
        Ok((repository, commit))
    }

    pub(super) fn retain(&mut self, is_used: impl Fn(&str) -> bool) {
        self.by_folder.retain(|folder, _| is_used(folder));
    }
}

struct Mirror {
    folder: TempDir,
    address: Address,
    fetches: usize,
}

impl Mirror {
    fn empty(cache: &Path, origin: &Origin) -> Result<Self, GitError> {
        std::fs::create_dir_all(cache).map_err(|error| GitError::from(error).about("cannot make the cache folder"))?;
        let folder = tempfile::tempdir_in(cache);
        let folder = folder.map_err(|error| GitError::from(error).about("cannot write to the cache folder"))?;
        Repository::init_bare(folder.path())?;
        Ok(Self { folder, address: origin.address.clone(), fetches: 0 })
    }

    fn open(&self) -> Result<Repository, GitError> {
        Ok(Repository::open_bare(self.folder.path())?)
    }

    /// Fetches the commits between the last fetch and this one, since someone may wait for one of them.
    fn close_gap(&mut self, origin: &Origin, refspec: &str, deadline: Instant) -> Result<(), GitError> {
        let repository = self.open()?;
        let fetched = repository.revparse_single(FETCHED)?.peel_to_commit()?.id();
        let depth = limits::ANCESTORS as i32;
        if ancestry::has_gap(&repository, fetched) && self.download(origin, &[refspec], depth, deadline).is_err() {
            // The commit itself is there. The clone is made anew next time, in case this has damaged it.
            self.fetches = FETCHES_PER_CLONE;
        }
        Ok(())
    }

    fn download(&mut self, origin: &Origin, refspecs: &[&str], depth: i32, deadline: Instant) -> Result<(), GitError> {
        let mut callbacks = RemoteCallbacks::new();
        callbacks.transfer_progress(|_| Instant::now() < deadline).sideband_progress(|_| Instant::now() < deadline);
        let mut options = FetchOptions::new();
        options.remote_callbacks(callbacks).download_tags(AutotagOption::None).update_fetchhead(false).depth(depth);
        self.fetches += 1;
        transport::with(origin, deadline, |url| {
            let repository = self.open()?;
            let mut remote = repository.remote_anonymous(url)?;
            Ok(remote.fetch(refspecs, Some(&mut options), None)?)
        })
    }
}

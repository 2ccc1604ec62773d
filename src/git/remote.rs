//! Asks a git server for a commit, and fetches it into a bare clone. Every call here blocks.

use std::path::Path;
use std::time::{Duration, Instant};

use anyhow::{Context, anyhow, bail};
use git2::{AutotagOption, Direction, FetchOptions, Oid, ProxyOptions, Remote, RemoteCallbacks, Repository};
use tempfile::TempDir;

use crate::api::GitRepoSpec;
use crate::diagnostic::suggestion;

const FETCHED: &str = "refs/tidegate/fetched";
/// Each fetch leaves a pack behind, and libgit2 collects none, so the clone starts afresh after this many.
const FETCHES_PER_CLONE: usize = 50;

/// Must be called before the process has a second thread.
#[expect(unsafe_code, reason = "libgit2 has only process-wide timeouts, and no other thread exists yet")]
pub fn set_timeouts(timeout: Duration) -> anyhow::Result<()> {
    let millis = i32::try_from(timeout.as_millis())
        .ok()
        .filter(|millis| *millis > 0)
        .context("--git-timeout is out of range")?;
    // SAFETY: these write globals that nothing else can be reading.
    unsafe {
        git2::opts::set_server_connect_timeout_in_milliseconds(millis)?;
        git2::opts::set_server_timeout_in_milliseconds(millis)?;
    }
    Ok(())
}

/// A commit on the remote, and the ref that leads to it, unless it was asked for by its ID.
pub struct Head {
    pub commit: Oid,
    reference: Option<String>,
}

pub fn resolve(spec: &GitRepoSpec) -> anyhow::Result<Head> {
    if spec.revision.len() == 40
        && let Ok(commit) = Oid::from_str(&spec.revision)
    {
        return Ok(Head { commit, reference: None });
    }
    let mut remote = Remote::create_detached(spec.repo.as_str()).map_err(plain)?;
    let connection = remote.connect_auth(Direction::Fetch, None, Some(proxy())).map_err(plain)?;
    let heads = connection.list().map_err(plain)?;
    let find = |name: &str| heads.iter().find(|head| head.name() == name);
    let (prefix, name, noun) = match (spec.revision.as_str(), spec.branch.as_str()) {
        ("", "") => {
            let head = find("HEAD").context("it has no default branch; push to it, or set spec.branch")?;
            return Ok(Head { commit: head.oid(), reference: Some(head.symref_target().unwrap_or("HEAD").into()) });
        }
        ("", branch) => ("refs/heads/", branch, "branch"),
        (tag, _) => ("refs/tags/", tag, "tag"),
    };
    let reference = format!("{prefix}{}", name.strip_prefix(prefix).unwrap_or(name));
    match find(&format!("{reference}^{{}}")).or(find(&reference)) {
        Some(head) => Ok(Head { commit: head.oid(), reference: Some(reference) }),
        None => {
            let hint = if noun == "tag" { " (spec.revision takes a tag, or a commit ID of all 40 digits)" } else { "" };
            let mend = suggestion(name, heads.iter().filter_map(|head| head.name().strip_prefix(prefix)));
            bail!("it has no {noun} {name:?}{hint}{mend}")
        }
    }
}

/// The bare clone of one GitRepo.
pub struct Mirror {
    folder: TempDir,
    url: String,
    fetches: usize,
}

impl Mirror {
    /// Gives the commit that was fetched, which is newer than `head` if its branch has moved on meanwhile. After a
    /// failure the clone is dropped, in case the clone was the cause.
    pub fn fetch(
        slot: &mut Option<Self>,
        cache: &Path,
        url: &str,
        head: &Head,
        timeout: Duration,
    ) -> anyhow::Result<(Repository, Oid)> {
        let mut mirror = match slot.take().filter(|mirror| mirror.url == url && mirror.fetches < FETCHES_PER_CLONE) {
            Some(mirror) => mirror,
            None => Self::empty(cache, url)?,
        };
        let deadline = Instant::now() + timeout * 10;
        let mut commit = head.commit;
        if mirror.open()?.find_commit(commit).is_err() {
            let source = head.reference.clone().unwrap_or_else(|| commit.to_string());
            let refspec = format!("+{source}:{FETCHED}");
            // Not every server and transport can do a shallow fetch, or one by commit ID.
            if mirror.download(&[&refspec], 1, deadline).is_err() {
                mirror = Self::empty(cache, url)?;
                let everything = ["+refs/heads/*:refs/heads/*", "+refs/tags/*:refs/tags/*"];
                let one = [refspec.as_str()];
                mirror.download(if head.reference.is_some() { &one } else { &everything }, 0, deadline)?;
            }
            if head.reference.is_some() {
                commit = mirror
                    .open()?
                    .find_reference(FETCHED)
                    .and_then(|fetched| fetched.peel_to_commit())
                    .map_err(plain)?
                    .id();
            }
        }
        let repository = mirror.open()?;
        repository.find_commit(commit).map_err(|_| anyhow!("it has no commit {commit}"))?;
        *slot = Some(mirror);
        Ok((repository, commit))
    }

    fn empty(cache: &Path, url: &str) -> anyhow::Result<Self> {
        std::fs::create_dir_all(cache).context("cannot make the cache folder")?;
        let folder = tempfile::tempdir_in(cache).context("cannot write to the cache folder")?;
        Repository::init_bare(folder.path()).map_err(plain)?;
        Ok(Self { folder, url: url.into(), fetches: 0 })
    }

    fn open(&self) -> anyhow::Result<Repository> {
        Repository::open_bare(self.folder.path()).map_err(plain)
    }

    fn download(&mut self, refspecs: &[&str], depth: i32, deadline: Instant) -> anyhow::Result<()> {
        let mut callbacks = RemoteCallbacks::new();
        callbacks.transfer_progress(|_| Instant::now() < deadline).sideband_progress(|_| Instant::now() < deadline);
        let mut options = FetchOptions::new();
        options
            .remote_callbacks(callbacks)
            .proxy_options(proxy())
            .download_tags(AutotagOption::None)
            .update_fetchhead(false)
            .depth(depth);
        self.fetches += 1;
        let fetched = self
            .open()?
            .remote_anonymous(&self.url)
            .and_then(|mut remote| remote.fetch(refspecs, Some(&mut options), None));
        fetched.map_err(|error| {
            if Instant::now() < deadline {
                plain(error)
            } else {
                anyhow!("it took too long; raise the controller's --git-timeout")
            }
        })
    }
}

fn proxy() -> ProxyOptions<'static> {
    let mut options = ProxyOptions::new();
    options.auto();
    options
}

/// libgit2's message, without its class and code.
fn plain(error: git2::Error) -> anyhow::Error {
    match error.code() {
        git2::ErrorCode::Auth => anyhow!("it asks for credentials, and private repositories are not supported"),
        _ => anyhow!("{}", error.message().trim()),
    }
}

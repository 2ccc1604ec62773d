//! Asks a git server which commit a name stands for.

use std::time::Instant;

use anyhow::{Context, bail};
use git2::{Direction, Remote, RemoteHead};
use tidegate_api::GitRepoSpec;
use tidegate_model::base::diagnostic::suggestion;

use super::transport::plain;
use super::{Origin, transport};

const BRANCHES: &str = "refs/heads/";
const TAGS: &str = "refs/tags/";

#[derive(Clone, Copy)]
pub enum GitRef<'a> {
    DefaultBranch,
    Branch(&'a str),
    /// A tag, or a whole commit ID.
    Revision(&'a str),
    /// A branch, else a tag, else a commit ID, which may be abbreviated.
    Any(&'a str),
}

impl<'a> GitRef<'a> {
    pub fn of(spec: &'a GitRepoSpec) -> Self {
        match (spec.revision.as_str(), spec.branch.as_str()) {
            ("", "") => Self::DefaultBranch,
            ("", branch) => Self::Branch(branch),
            (revision, _) => Self::Revision(revision),
        }
    }
}

/// A commit on the remote, and the ref that leads to it, unless it was asked for by its ID.
pub struct Head {
    pub commit: String,
    pub(super) reference: Option<String>,
}

/// Asks the server even for a commit ID. A clone is read only by way of a `Head`, and so only while the server
/// takes the credentials.
pub fn resolve(origin: &Origin, wanted: GitRef) -> anyhow::Result<Head> {
    transport::with(origin, Instant::now() + transport::longest_fetch(), |url| {
        let mut remote = Remote::create_detached(url).map_err(plain)?;
        let connection = remote.connect_auth(Direction::Fetch, None, None).map_err(plain)?;
        choose(connection.list().map_err(plain)?, wanted)
    })
}

fn choose(heads: &[RemoteHead], wanted: GitRef) -> anyhow::Result<Head> {
    let find = |name: &str| heads.iter().find(|head| head.name() == name);
    let named = |prefix: &str, name: &str| {
        let reference = format!("{prefix}{}", name.strip_prefix(prefix).unwrap_or(name));
        let head = find(&format!("{reference}^{{}}")).or(find(&reference))?;
        Some(Head { commit: head.oid().to_string(), reference: Some(reference) })
    };
    let by_id = |id: &str, shortest| {
        let is_id = (shortest..=40).contains(&id.len()) && id.bytes().all(|byte| byte.is_ascii_hexdigit());
        is_id.then(|| Head { commit: id.to_ascii_lowercase(), reference: None })
    };
    let (found, name, prefix, noun, hint) = match wanted {
        GitRef::DefaultBranch | GitRef::Any("" | "HEAD") => {
            let head = find("HEAD").context("it has no default branch; push to it, or name a branch")?;
            let reference = Some(head.symref_target().unwrap_or("HEAD").into());
            return Ok(Head { commit: head.oid().to_string(), reference });
        }
        GitRef::Branch(name) => (named(BRANCHES, name), name, BRANCHES, "branch", ""),
        GitRef::Revision(name) => {
            let hint = " (spec.revision takes a tag, or a commit ID of all 40 digits)";
            (by_id(name, 40).or_else(|| named(TAGS, name)), name, TAGS, "tag", hint)
        }
        GitRef::Any(name) => {
            let found = named(BRANCHES, name).or_else(|| named(TAGS, name)).or_else(|| by_id(name, 7));
            (found, name, BRANCHES, "branch, tag or commit", "")
        }
    };
    let Some(head) = found else {
        let mend = suggestion(name, heads.iter().filter_map(|head| head.name().strip_prefix(prefix)));
        bail!("it has no {noun} {name:?}{hint}{mend}")
    };
    Ok(head)
}

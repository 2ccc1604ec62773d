//! Asks a git server which commit a name stands for.

use std::time::Instant;

use git2::{Direction, Oid, Remote, RemoteHead};
use tidegate_api::GitRepoSpec;
use tidegate_model::suggestion;

use super::error::GitError;
use super::origin::Origin;
use super::{timeouts, transport};

const BRANCHES: &str = "refs/heads/";
const TAGS: &str = "refs/tags/";

/// What to look for on a server.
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
    /// The object and the name of that ref, if it is an annotated tag.
    pub(super) tag: Option<(Oid, String)>,
}

/// Asks the server even for a commit ID. A cached clone can only be read with a `Head`, so it is out of reach
/// once the server refuses the credentials.
pub fn resolve(origin: &Origin, wanted: GitRef) -> Result<Head, GitError> {
    transport::with(origin, Instant::now() + timeouts::fetch(), |url| {
        let mut remote = Remote::create_detached(url)?;
        let connection = remote.connect_auth(Direction::Fetch, None, None)?;
        choose(connection.list()?, wanted)
    })
}

fn choose(heads: &[RemoteHead], wanted: GitRef) -> Result<Head, GitError> {
    let find = |name: &str| heads.iter().find(|head| head.name() == name);
    let named = |prefix: &str, name: &str| {
        let reference = format!("{prefix}{}", name.strip_prefix(prefix).unwrap_or(name));
        let own = find(&reference)?;
        let peeled = find(&format!("{reference}^{{}}"));
        let tag = peeled.map(|_| (own.oid(), reference[prefix.len()..].to_owned()));
        Some(Head { commit: peeled.unwrap_or(own).oid().to_string(), reference: Some(reference), tag })
    };
    let by_id = |id: &str, shortest| {
        let is_id = (shortest..=40).contains(&id.len()) && id.bytes().all(|byte| byte.is_ascii_hexdigit());
        is_id.then(|| Head { commit: id.to_ascii_lowercase(), reference: None, tag: None })
    };
    let missing = |what: String, name: &str, prefix: &str| {
        let hint = suggestion(name, heads.iter().filter_map(|head| head.name().strip_prefix(prefix)));
        GitError::Failed(format!("it has no {what}{hint}"))
    };
    match wanted {
        GitRef::DefaultBranch | GitRef::Any("" | "HEAD") => {
            let none = || GitError::Failed("it has no default branch; push to it, or name a branch".into());
            let head = find("HEAD").ok_or_else(none)?;
            Ok(Head {
                commit: head.oid().to_string(),
                reference: Some(head.symref_target().unwrap_or("HEAD").into()),
                tag: None,
            })
        }
        GitRef::Branch(name) => {
            named(BRANCHES, name).ok_or_else(|| missing(format!("branch {name:?}"), name, BRANCHES))
        }
        GitRef::Revision(name) => {
            let what = format!("tag {name:?} (spec.revision takes a tag, or a commit ID of all 40 digits)");
            by_id(name, 40).or_else(|| named(TAGS, name)).ok_or_else(|| missing(what, name, TAGS))
        }
        GitRef::Any(name) => {
            let found = named(BRANCHES, name).or_else(|| named(TAGS, name)).or_else(|| by_id(name, 7));
            found.ok_or_else(|| missing(format!("branch, tag or commit {name:?}"), name, BRANCHES))
        }
    }
}

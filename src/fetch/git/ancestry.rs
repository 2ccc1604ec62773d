//! Lists the commits before one, as far as a shallow clone knows them.

use git2::{Oid, Repository};
use tidegate_model::base::limits::ANCESTORS;

/// The parents that a commit names. libgit2 hides those that lie beyond the edge of a shallow clone.
fn parents(repository: &Repository, id: Oid) -> Vec<Oid> {
    let Ok(commit) = repository.find_commit(id) else { return Vec::new() };
    let header = String::from_utf8_lossy(commit.raw_header_bytes());
    header.lines().filter_map(|line| Oid::from_str(line.strip_prefix("parent ")?).ok()).collect()
}

/// Whether the clone lacks a parent of the commit, as when a push brought several.
pub(super) fn has_gap(repository: &Repository, id: Oid) -> bool {
    parents(repository, id).into_iter().any(|parent| repository.find_commit(parent).is_err())
}

/// The nearest ancestors first.
pub(super) fn ancestors(repository: &Repository, id: Oid) -> Vec<String> {
    let mut found = vec![id];
    let mut next = 0;
    while next < found.len() && found.len() <= ANCESTORS {
        let mut new = parents(repository, found[next]);
        new.retain(|parent| !found.contains(parent));
        found.extend(new);
        next += 1;
    }
    found.iter().skip(1).take(ANCESTORS).map(Oid::to_string).collect()
}

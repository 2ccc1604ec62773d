//! Keeps the list of a source's commits that could not be read or rendered, for `tidegate wait`.

use std::collections::BTreeSet;

use tidegate_model::Key;
use tidegate_model::source::{SourceObject, commit_of};
use tidegate_model::status::Cause;
use tidegate_plan::bundle::{BundleReport, Version};
use tidegate_runtime::{Caches, snapshot};

use crate::hub::state::Reading;

/// The newest commit is judged anew each time, until [`was_broken`] has given its last verdict.
pub fn commits(caches: &Caches, repo: &SourceObject, reading: &Reading) -> Vec<String> {
    let newest: Vec<&String> = [&reading.commit].into_iter().chain(&reading.made_from).collect();
    let is_broken = reading.broken_commits.contains(&reading.commit) || is_unrendered(caches, repo, &reading.commit);
    let is_listed = |commit: &&String| reading.broken_commits.contains(commit) || stored(repo).contains(commit);
    let ancestors = reading.ancestors.iter().filter(|commit| !newest.contains(commit)).filter(is_listed);
    newest.iter().copied().filter(|_| is_broken).chain(ancestors).cloned().collect()
}

/// The last verdict on the newest commit. Ask for it before the next commit replaces the Bundles that show it.
pub fn was_broken(caches: &Caches, repo: &SourceObject, commit: &String) -> bool {
    stored(repo).contains(commit) || is_unrendered(caches, repo, commit)
}

fn stored(repo: &SourceObject) -> &[String] {
    repo.status().map_or(&[], |status| &status.broken_commits)
}

/// Whether the commit has changed a Bundle that now renders for no cluster. With stages, only the first counts: the
/// others still have earlier commits.
fn is_unrendered(caches: &Caches, repo: &SourceObject, commit: &str) -> bool {
    let layout = snapshot::stages::layout(caches, repo);
    let first = layout.as_ref().and_then(|layout| layout.stages.iter().find(|stage| !stage.is_pin));
    let clusters = match first.and_then(|stage| Some((stage, stage.commit()?))) {
        Some((_, own)) if own.assigned.commit != commit => return false,
        Some((stage, _)) => Some(&stage.clusters),
        None => None,
    };
    let bundles = caches.bundles_of(&repo.key());
    let changed = bundles.iter().filter(|bundle| commit_of(bundle) == commit);
    let mut reports = changed
        .filter_map(|bundle| caches.reports.get(&Key::of(&**bundle)).filter(|it| it.version == Version::of(&**bundle)));
    reports.any(|report| renders_for_none(&report, clusters))
}

/// `among` limits the clusters that count.
fn renders_for_none(report: &BundleReport, among: Option<&BTreeSet<Key>>) -> bool {
    let counts = |cluster: &Key| among.is_none_or(|among| among.contains(cluster));
    let mut own = report.clusters.iter().filter(|(cluster, it)| counts(cluster) && !it.removing).peekable();
    // A Bundle that has no cluster there has its error from another stage.
    report.problem.as_ref().is_some_and(|problem| problem.cause == Cause::Render)
        && (among.is_none() || own.peek().is_some())
        && own.all(|(_, it)| !it.staged)
}

#[cfg(test)]
mod tests {
    use tidegate_model::status::{Notice, Report};

    use super::*;

    #[test]
    fn an_error_counts_only_if_it_keeps_the_commit_from_all_the_clusters() {
        let key = |name: char| Key::new("fleet", &name.to_string());
        // Of the clusters `a` and `b`, those that have the newest revision, and those that count.
        for (cause, staged, among, want) in [
            (Cause::Render, "", None, true),
            (Cause::Render, "a", None, false),
            (Cause::Render, "b", Some("a"), true),
            (Cause::Render, "a", Some("a"), false),
            (Cause::Render, "", Some("c"), false),
            (Cause::Stages, "", None, false),
        ] {
            let cluster = |name| (key(name), Report { staged: staged.contains(name), ..Report::default() });
            let problem = Some(Notice::new(cause, "wrong"));
            let report = BundleReport { problem, clusters: ['a', 'b'].map(cluster).into(), ..BundleReport::default() };
            let among = among.map(|names: &str| names.chars().map(key).collect());
            assert_eq!(renders_for_none(&report, among.as_ref()), want, "{cause:?} {staged} {among:?}");
        }
    }
}

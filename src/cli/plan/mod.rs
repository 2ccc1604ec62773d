//! `tidegate plan`: what the changes in a working tree will do to a fleet.

mod bundle;
mod difference;
mod groups;
mod inputs;
mod print;
mod waves;

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::ensure;
use kube::ResourceExt;
use serde::Serialize;
use tidegate::api::{Bundle, labels};
use tidegate::charts::Fetcher;
use tidegate::fleet::Caches;
use tidegate::git::Revision;
use tidegate::source::{self, Request, Scan, Tree, folder_of, succession};

use super::offline::Repository;
use super::view::load;
use super::workdir::Workdir;
use super::{CHANGES, Hub, output};

#[derive(clap::Args)]
pub struct Arguments {
    /// The revision to compare the working tree with, such as origin/main
    #[arg(long, value_name = "REV")]
    base: String,
    /// In place of a hub: `kubectl get -o yaml` of Clusters, and optionally groups, Schedules and GitRepos
    #[arg(long, value_name = "FILE")]
    clusters: Option<PathBuf>,
    /// The GitRepos that deploy this checkout; can be repeated [default: those with the URL of one of its remotes]
    #[arg(long = "gitrepo", value_name = "NAME")]
    gitrepos: Vec<String>,
    /// The format
    #[arg(short, long, default_value = "text")]
    output: Format,
    #[command(flatten)]
    repository: Repository,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Format {
    Text,
    Json,
    /// For a comment on a pull request
    Markdown,
}

#[derive(Default, Serialize)]
struct Plan {
    groups: Vec<groups::Group>,
    rollouts: Vec<waves::Rollout>,
    /// What will wait for a person, or changes without a rollout.
    notes: BTreeSet<String>,
    /// Where a cluster could come to another result.
    uncertain: BTreeSet<String>,
    errors: BTreeSet<String>,
}

pub async fn run(arguments: &Arguments, hub: &Hub) -> anyhow::Result<ExitCode> {
    let workdir = Workdir::new(std::slice::from_ref(&arguments.repository.path))?;
    let base = Revision::open(&workdir.tree.0, &arguments.base)?;
    let caches = match &arguments.clusters {
        Some(file) => inputs::read(file, &hub.namespace)?,
        None => load::snapshot(&hub.connection.client().await?, &hub.namespace, None).await?,
    };
    let (mut plan, mut changes, fetcher) = (Plan::default(), groups::Changes::default(), Fetcher::default());
    for (request, within) in inputs::requests(arguments, hub, &caches, &workdir, &base, &mut plan)? {
        let scan = |tree: &dyn Tree| {
            anyhow::Ok(source::scan(tree, &fetcher.reader(arguments.repository.charts.access()?), &request))
        };
        let [before, after] = [scan(&base)?, scan(&workdir.tree)?];
        plan.errors.extend(after.errors().map(ToString::to_string));
        let source = Source { arguments, caches: &caches, request: &request, within: &within };
        source.compare(before, after, &mut plan, &mut changes);
    }
    let is_mixed = caches.clusters.all().iter().map(|cluster| cluster.namespace()).collect::<BTreeSet<_>>().len() > 1;
    changes.conclude(&mut plan, &|cluster| if is_mixed { hub.shown(cluster) } else { cluster.name.clone() });

    output::result(&match arguments.output {
        Format::Text => print::text(&plan),
        Format::Json => output::json(&serde_json::json!(plan)),
        Format::Markdown => print::markdown(&plan),
    })?;
    plan.errors.iter().for_each(|error| output::note(format_args!("error: {error}")));
    ensure!(plan.errors.is_empty(), "the hub would meet the same errors, and leave what they concern as it is");
    Ok(if plan.groups.is_empty() { ExitCode::SUCCESS } else { CHANGES.into() })
}

/// One GitRepo.
struct Source<'a> {
    arguments: &'a Arguments,
    caches: &'a Caches,
    request: &'a Request,
    /// The folder that the plan is limited to.
    within: &'a str,
}

impl Source<'_> {
    fn compare(&self, mut before: Scan, mut after: Scan, plan: &mut Plan, changes: &mut groups::Changes) {
        for bundle in before.bundles.iter_mut().chain(&mut after.bundles) {
            let marks = succession::chart_marks(&bundle.spec);
            bundle.annotations_mut().extend(marks.map(|marks| (labels::CHART.into(), marks)));
        }
        plan.uncertain.extend(
            before
                .failures
                .iter()
                .map(|(folder, _)| format!("{folder} cannot be read at the base, so all of it is shown as new")),
        );
        let mut old: BTreeMap<String, &Bundle> =
            before.bundles.iter().map(|bundle| (bundle.name_any(), bundle)).collect();
        let pairs: Vec<_> = after.bundles.iter().map(|new| [old.remove(&new.name_any()), Some(new)]).collect();
        let is_emptied = |bundle: &Bundle| after.empty.iter().any(|folder| folder == folder_of(bundle));
        for bundle in old.values().filter(|bundle| is_emptied(bundle)) {
            plan.errors.insert(format!(
                "{} has no files left; delete the folder, or set `allowEmpty: true`",
                folder_of(bundle)
            ));
        }
        // The hub removes nothing that it is in doubt about.
        let is_unread = |bundle: &Bundle| after.failures.iter().any(|(folder, _)| folder == folder_of(bundle));
        let left: Vec<&Bundle> =
            old.into_values().filter(|old| after.doubts.is_empty() && !is_unread(old) && !is_emptied(old)).collect();
        for new in pairs.iter().filter_map(|[old, new]| new.filter(|_| old.is_none())) {
            for old in succession::predecessors(new, &after.bundles, &left) {
                let (old, new) = (old.name_any(), new.name_any());
                plan.notes.insert(format!("{new} would replace the Helm release of {old}, so both wait for `tidegate approve`; set helm.releaseName to keep it"));
            }
        }
        for pair in pairs.iter().copied().chain(left.iter().map(|old| [Some(*old), None])) {
            let is_meant =
                pair.iter().flatten().any(|bundle| std::path::Path::new(folder_of(bundle)).starts_with(self.within));
            let [old, new] = pair.map(|side| side.map(|bundle| (&bundle.spec, bundle.labels())));
            if is_meant
                && old != new
                && let (Err(error), Some(bundle)) = (bundle::compare(self, pair, plan, changes), pair[1].or(pair[0]))
            {
                plan.errors.insert(after.locate(bundle, error, None).to_string());
            }
        }
    }
}

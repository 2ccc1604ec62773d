//! `tidegate plan`: what the changes in a working tree will do to a fleet.

mod bundle;
mod difference;
mod groups;
mod immutable;
mod inputs;
mod print;
mod waves;

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::ensure;
use kube::ResourceExt;
use serde::Serialize;
use tidegate_api::{Bundle, Cluster, labels};
use tidegate_fetch::charts::Fetcher;
use tidegate_fetch::git::{Checkout, Revision};
use tidegate_model::Key;
use tidegate_model::base::diagnostic::Diagnostic;
use tidegate_model::source::{Scan, folder_of, succession};
use tidegate_render::scan;
use tidegate_render::scan::{Request, Tree};
use tidegate_runtime::dispatch::Caches;
use tidegate_view::load;

use crate::cli::offline::Repository;
use crate::cli::workdir::Workdir;
use crate::cli::{CHANGES, Hub, output};

/// How many commits before the base are searched for a folder that cannot be read there.
const LOOK_BACK: usize = 20;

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
    /// There may be changes that it does not show.
    #[serde(skip)]
    is_blind: bool,
}

impl Plan {
    fn cannot_tell(&mut self, why: &str) {
        self.is_blind = true;
        self.uncertain.insert(why.into());
    }
}

pub async fn run(arguments: &Arguments, hub: &Hub) -> anyhow::Result<ExitCode> {
    let workdir = Workdir::new(std::slice::from_ref(&arguments.repository.path))?;
    let base = Revision::open(&workdir.tree.0, &arguments.base)?;
    let checkout = Checkout::open(&workdir.tree)?;
    let caches = match &arguments.clusters {
        Some(file) => inputs::read(file, &hub.namespace)?,
        None => load::snapshot(&hub.connection.client().await?, &hub.namespace, None).await?,
    };
    let (mut plan, mut changes, fetcher) = (Plan::default(), groups::Changes::default(), Fetcher::default());
    for (request, within) in inputs::requests(arguments, hub, &caches, &workdir, &checkout, &mut plan)? {
        let scan = |tree: &dyn Tree| {
            anyhow::Ok(scan::scan(tree, &fetcher.reader(arguments.repository.charts.access()?), &request))
        };
        let is_there = |tree: &dyn Tree| tree.entry(&within).is_ok_and(|entry| entry.is_some());
        ensure!(
            is_there(&base) || is_there(&checkout),
            "{within} is neither in the working tree nor in {}",
            arguments.base
        );
        let [mut before, after] = [scan(&base)?, scan(&checkout)?];
        let earlier = (1..=LOOK_BACK)
            .map_while(|back| Revision::open(&workdir.tree.0, &format!("{}~{back}", arguments.base)).ok());
        fill_in(&mut before, earlier.map_while(|revision| scan(&revision).ok()), &mut plan);
        plan.errors.extend(after.errors().map(ToString::to_string));
        let is_known =
            |new: &Diagnostic| before.warnings.iter().any(|old| (&old.file, &old.message) == (&new.file, &new.message));
        plan.notes.extend(after.warnings.iter().filter(|new| !is_known(new)).map(|new| format!("warning: {new}")));
        let source = Source { arguments, caches: &caches, request: &request, within: &within };
        source.compare(before, after, &mut plan, &mut changes);
    }
    let is_mixed = caches.clusters.all().iter().map(|cluster| cluster.namespace()).collect::<BTreeSet<_>>().len() > 1;
    changes.conclude(&mut plan, &|cluster| if is_mixed { hub.shown(cluster) } else { cluster.name.clone() });

    if !plan.errors.is_empty()
        && plan.groups.iter().flat_map(|group| &group.objects).any(|object| object.action == "delete")
    {
        plan.notes.insert("deletions may wait until the errors are mended".into());
    }
    output::result(&match arguments.output {
        Format::Text => print::text(&plan),
        Format::Json => output::json(&serde_json::json!(plan)),
        Format::Markdown => print::markdown(&plan),
    })?;
    plan.errors.iter().for_each(|error| output::note(format_args!("error: {error}")));
    ensure!(plan.errors.is_empty(), "the hub would meet the same errors, and leave what they concern as it is");
    Ok(if plan.groups.is_empty() && !plan.is_blind { ExitCode::SUCCESS } else { CHANGES.into() })
}

/// Of a folder that cannot be read, or has no files, the hub keeps the last Bundle that it had.
fn fill_in(base: &mut Scan, mut earlier: impl Iterator<Item = Scan>, plan: &mut Plan) {
    let unread = |scan: &Scan| scan.failures.iter().map(|(folder, _)| folder).chain(&scan.empty).cloned().collect();
    let mut folders: BTreeSet<String> = unread(base);
    while !folders.is_empty()
        && let Some(mut scan) = earlier.next()
    {
        base.bundles.extend(scan.bundles.extract_if(.., |bundle| folders.contains(folder_of(bundle))));
        folders = &folders & &unread(&scan);
    }
    for (folder, _) in base.failures.iter().filter(|(folder, _)| folders.contains(folder)) {
        plan.cannot_tell(&format!(
            "{folder} cannot be read at the base, so what it runs now, and may lose, is not known"
        ));
    }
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
    fn is_paused(&self, bundle: &Bundle, cluster: &Cluster) -> bool {
        let key = |name: &str| Key::new(&self.request.namespace, name);
        let by_hand = self
            .caches
            .bundles
            .get(&key(&bundle.name_any()))
            .is_some_and(|live| live.annotations().contains_key(labels::PAUSED));
        by_hand || bundle.spec.paused || cluster.spec.paused || self.request.spec.paused
    }

    fn compare(&self, mut before: Scan, mut after: Scan, plan: &mut Plan, changes: &mut groups::Changes) {
        for bundle in before.bundles.iter_mut().chain(&mut after.bundles) {
            let marks = succession::chart_marks(&bundle.spec);
            bundle.annotations_mut().extend(marks.map(|marks| (labels::CHART.into(), marks)));
        }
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
            if !is_meant && old != new {
                plan.notes.insert(format!("this plan is limited to {}, and other bundles change too", self.within));
            } else if old != new
                && let (Err(error), Some(bundle)) = (bundle::compare(self, pair, plan, changes), pair[1].or(pair[0]))
            {
                plan.errors.insert(after.locate(bundle, error, None).to_string());
            }
        }
    }
}

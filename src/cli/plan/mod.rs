//! `tidegate plan`: what the changes in a working tree will do to a fleet.
//!
//! `inputs` finds the fleet and the GitRepos. For each GitRepo, `scans` pairs the Bundles of the two revisions, and
//! `bundle` compares each pair cluster by cluster. `groups` merges equal changes, and `print` shows the `result`.
//! `waiting` adds what has yet to reach each cluster, and `relabel` compares two sets of labels. `commits`
//! compares two commits that the hub keeps, for the commands that steer stages.

mod arguments;
mod bundle;
mod commits;
mod difference;
mod groups;
mod immutable;
mod inputs;
mod print;
mod relabel;
mod result;
mod scans;
mod scope;
mod stages;
mod waiting;
mod waves;

use std::collections::BTreeSet;
use std::process::ExitCode;

use anyhow::{Context, ensure};
pub use arguments::Arguments;
use arguments::Format;
pub use commits::{Preview, Running, preview};
use kube::ResourceExt;
pub use print::waiting_text;
use result::Plan;
pub use result::Waiting;
use scope::Scope;
use tidegate_api::labels;
use tidegate_fetch::Reach;
use tidegate_fetch::charts::Fetcher;
use tidegate_fetch::git::{Checkout, Revision};
use tidegate_model::source::Source;
use tidegate_model::{Diagnostic, Key, describe};
use tidegate_render::scan::{self, Tree};
use tidegate_runtime::Caches;
use tidegate_view::load;
pub use waiting::{of_caches as waiting_in, of_hub as waiting_changes};

use crate::cli::workdir::Workdir;
use crate::cli::{CHANGES, Hub, output};

/// How many commits before the base are searched for a folder that cannot be read there.
const LOOK_BACK: usize = 20;

pub async fn run(arguments: &Arguments, hub: &Hub) -> anyhow::Result<ExitCode> {
    let checkout = match (&arguments.base, &arguments.clusters) {
        (None, None) => None,
        _ => Some(Workdir::new(std::slice::from_ref(&arguments.repository.path))?),
    };
    let base = checkout.as_ref().map(|workdir| Revision::fork_point(&workdir.tree.0, arguments.base())).transpose()?;
    let client = if arguments.clusters.is_none() { Some(hub.connection.client().await?) } else { None };
    let selector = format!("{}={}", labels::BUNDLE_NAMESPACE, hub.namespace);
    let read_fleet = async || match (&client, &arguments.clusters) {
        (Some(client), _) => match load::snapshot(client, &hub.namespace, Some(&selector)).await {
            Ok(caches) => Ok(caches),
            // A plan needs no right to list deployments, and then cannot show what still waits.
            Err(error) => {
                let caches = load::snapshot(client, &hub.namespace, None).await?;
                output::note(format_args!(
                    "warning: cannot show what the clusters still wait for: {}",
                    describe(&error)
                ));
                Ok(caches)
            }
        },
        (None, file) => inputs::read(file.as_deref().context("there is neither a hub nor --clusters")?, &hub.namespace),
    };
    let caches = read_fleet().await?;
    let unlabelled = if arguments.relabel.is_empty() { None } else { Some(read_fleet().await?) };
    relabel::apply(arguments, hub, &caches)?;
    let fleets = [unlabelled.as_ref().unwrap_or(&caches), &caches];
    let mut plan = Plan::default();
    let mut changes = groups::Changes::default();
    if let Some((workdir, base)) = checkout.as_ref().zip(base) {
        if base.is_behind {
            let name = arguments.base();
            plan.notes.insert(format!("this branch lacks commits of {name}, so it is compared with where it left {name}; merge or rebase to see the two together"));
        }
        let bundles = compare_checkout(arguments, hub, fleets, workdir, base, &mut plan, &mut changes)?;
        if let Some(client) = &client {
            plan.from_running = waiting::changes(client, hub, &caches, &bundles, Some(&changes), &|_| true).await;
        }
    } else if let Some(client) = &client {
        relabel::compare(client, arguments, hub, fleets, &mut plan, &mut changes).await;
    }
    let has_several_namespaces =
        caches.clusters.all().iter().map(|cluster| cluster.namespace()).collect::<BTreeSet<_>>().len() > 1;
    changes
        .add_to(&mut plan, &|cluster| if has_several_namespaces { hub.shown(cluster) } else { cluster.name.clone() });

    for group in &plan.groups {
        let advice = "take the change back, give the object a new name, or set helm.force to have it replaced";
        let refused = group.objects.iter().filter(|object| object.is_refused());
        plan.errors
            .extend(refused.map(|it| format!("{}: an immutable field of {} changes; {advice}", group.bundle, it.key)));
    }
    if !plan.errors.is_empty()
        && plan.groups.iter().flat_map(|group| &group.objects).any(|object| object.action == "delete")
    {
        plan.notes.insert("deletions may wait until the errors are fixed".into());
    }
    output::result(&match arguments.output {
        Format::Text => print::text(&plan),
        Format::Json => output::json(&serde_json::json!(plan)),
        Format::Markdown => print::markdown(&plan),
    })?;
    plan.errors.iter().for_each(|error| output::note(format_args!("error: {error}")));
    ensure!(plan.errors.is_empty(), "the hub would meet the same errors, and leave what they concern as it is");
    Ok(if plan.groups.is_empty() && !plan.is_incomplete { ExitCode::SUCCESS } else { CHANGES.into() })
}

/// Compares the working tree with the base, for each GitRepo. Returns the Bundles of the base.
fn compare_checkout(
    arguments: &Arguments,
    hub: &Hub,
    [base_caches, caches]: [&Caches; 2],
    workdir: &Workdir,
    base: Revision,
    plan: &mut Plan,
    changes: &mut groups::Changes,
) -> anyhow::Result<Vec<Key>> {
    let checkout = Checkout::open(&workdir.tree)?;
    let mut bundles = Vec::new();
    let fetcher = Fetcher::default();
    for (request, within) in inputs::requests(arguments, hub, caches, workdir, &checkout, plan)? {
        let reach = Reach { patterns: caches.rules(&request.namespace).repo_patterns(), ..Reach::default() };
        let scan = |tree: &dyn Tree| {
            let access = arguments.repository.charts.access()?.within(reach.clone());
            anyhow::Ok(scan::scan(tree, &fetcher.reader(access), &request))
        };
        let is_there = |tree: &dyn Tree| tree.entry(&within).is_ok_and(|entry| entry.is_some());
        ensure!(
            is_there(&base) || is_there(&checkout),
            "{within} is neither in the working tree nor in {}",
            arguments.base()
        );
        let mut before = scan(&base)?;
        let mut after = scan(&checkout)?;
        let earlier =
            (1..=LOOK_BACK).map_while(|back| Revision::open(&workdir.tree.0, &format!("{}~{back}", base.name)).ok());
        scans::add_last_readable(&mut before, earlier.map_while(|revision| scan(&revision).ok()), plan);
        plan.errors.extend(after.errors().map(ToString::to_string));
        let is_known =
            |new: &Diagnostic| before.warnings.iter().any(|old| (&old.file, &old.message) == (&new.file, &new.message));
        plan.notes.extend(after.warnings.iter().filter(|new| !is_known(new)).map(|new| format!("warning: {new}")));
        let stages = tidegate_model::stages::parse(&request.spec.stages)?;
        let scope = Scope {
            stages: &stages,
            is_source_paused: request.spec.paused,
            within: &within,
            ..Scope::of(caches, &request.namespace).with(arguments, base_caches)
        };
        let source = Source::GitRepo(Key::new(&request.namespace, &request.name));
        let (label, value) = source.label();
        for bundle in before.bundles.iter_mut().chain(&mut after.bundles) {
            bundle.labels_mut().insert(label.into(), value.into());
        }
        plan.notes.extend(waiting::behind_head(caches, source.key()));
        bundles.extend(before.bundles.iter().map(|bundle| Key::new(&request.namespace, &bundle.name_any())));
        scans::compare(&scope, before, after, plan, changes);
    }
    Ok(bundles)
}

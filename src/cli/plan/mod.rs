//! `tidegate plan`: what the changes in a working tree will do to a fleet.
//!
//! `inputs` finds the fleet and the GitRepos. For each GitRepo, `scans` pairs the Bundles of the two revisions, and
//! `bundle` compares each pair cluster by cluster. `groups` merges equal changes, and `print` shows the `result`.

mod arguments;
mod bundle;
mod difference;
mod groups;
mod immutable;
mod inputs;
mod print;
mod result;
mod scans;
mod scope;
mod waves;

use std::collections::BTreeSet;
use std::process::ExitCode;

use anyhow::ensure;
pub use arguments::Arguments;
use arguments::Format;
use kube::ResourceExt;
use result::Plan;
use scope::Scope;
use tidegate_fetch::charts::Fetcher;
use tidegate_fetch::git::{Checkout, Revision};
use tidegate_model::Diagnostic;
use tidegate_render::scan::{self, Tree};
use tidegate_view::load;

use crate::cli::workdir::Workdir;
use crate::cli::{CHANGES, Hub, output};

/// How many commits before the base are searched for a folder that cannot be read there.
const LOOK_BACK: usize = 20;

pub async fn run(arguments: &Arguments, hub: &Hub) -> anyhow::Result<ExitCode> {
    let workdir = Workdir::new(std::slice::from_ref(&arguments.repository.path))?;
    let base = Revision::open(&workdir.tree.0, &arguments.base)?;
    let checkout = Checkout::open(&workdir.tree)?;
    let caches = match &arguments.clusters {
        Some(file) => inputs::read(file, &hub.namespace)?,
        None => load::snapshot(&hub.connection.client().await?, &hub.namespace, None).await?,
    };
    let mut plan = Plan::default();
    let mut changes = groups::Changes::default();
    let fetcher = Fetcher::default();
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
        let mut before = scan(&base)?;
        let after = scan(&checkout)?;
        let earlier = (1..=LOOK_BACK)
            .map_while(|back| Revision::open(&workdir.tree.0, &format!("{}~{back}", arguments.base)).ok());
        scans::add_last_readable(&mut before, earlier.map_while(|revision| scan(&revision).ok()), &mut plan);
        plan.errors.extend(after.errors().map(ToString::to_string));
        let is_known =
            |new: &Diagnostic| before.warnings.iter().any(|old| (&old.file, &old.message) == (&new.file, &new.message));
        plan.notes.extend(after.warnings.iter().filter(|new| !is_known(new)).map(|new| format!("warning: {new}")));
        let scope = Scope { arguments, caches: &caches, request: &request, within: &within };
        scans::compare(&scope, before, after, &mut plan, &mut changes);
    }
    let has_several_namespaces =
        caches.clusters.all().iter().map(|cluster| cluster.namespace()).collect::<BTreeSet<_>>().len() > 1;
    changes
        .add_to(&mut plan, &|cluster| if has_several_namespaces { hub.shown(cluster) } else { cluster.name.clone() });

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

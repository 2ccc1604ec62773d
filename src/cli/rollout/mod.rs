//! `tidegate approve`, `rollback`, `retry` and `history`: the commands that act on a Bundle's rollout.
//!
//! The first three only write a request to an annotation of the Bundle. The controller carries it out.

mod annotate;
mod decide;
mod select;
#[cfg(test)]
mod tests;
mod volumes;

use std::collections::BTreeMap;

use anyhow::{Context, ensure};
use decide::{Action, Refusal, rollout_of};
use k8s_openapi::jiff::Timestamp;
use kube::{Api, Client, ResourceExt};
pub use select::Selection;
use serde_json::{Value, json};
use tidegate_api::{Bundle, Cluster};
use tidegate_model::Key;
use tidegate_model::source::renames;
use tidegate_view::text::plain;

use crate::cli::output::ReportFormat;
use crate::cli::{Hub, output};

#[derive(clap::Args)]
pub struct Approve {
    #[command(flatten)]
    selection: Selection,
    /// For an emergency: let this revision past all gates, windows and freezes, and past a halt. It leaves an Event
    #[arg(long)]
    now: bool,
    /// Only for this cluster; can be repeated
    #[arg(long = "cluster", value_name = "NAME", requires = "now")]
    clusters: Vec<String>,
    /// Approve the removals that wait, even if a gate waits too
    #[arg(long, conflicts_with = "now")]
    removal: bool,
    /// List the claims and volumes that were kept, and delete them with all that they hold
    #[arg(long, conflicts_with_all = ["now", "removal"])]
    volumes: bool,
}

pub async fn approve(arguments: &Approve, hub: &Hub) -> anyhow::Result<()> {
    let client = hub.connection.client().await?;
    let bundles = arguments.selection.bundles(&client, &hub.namespace).await?;
    if arguments.volumes {
        let (text, items) = volumes::approve(&client, &hub.namespace, &bundles).await?;
        return print(arguments.selection.output, &text, &items);
    }
    let removals = with_held_removals(&client, &hub.namespace, &bundles).await?;
    // Someone who means a gate must not approve a removal by accident.
    let means_gate = arguments.now || bundles.iter().any(decide::waits_at_gate);
    if arguments.removal || (!means_gate && !removals.is_empty()) {
        return approve_removals(&client, &removals, arguments.selection.output).await;
    }
    if !removals.is_empty() {
        output::note("note: a removal waits too; to approve it, pass --removal");
    }
    let mut clusters = Vec::new();
    for cluster in &arguments.clusters {
        let Key { namespace, name } = &hub.cluster(cluster);
        let found = Api::<Cluster>::namespaced(client.clone(), namespace).get_metadata_opt(name).await?;
        let hint = "for one in another namespace, write NAMESPACE/NAME";
        ensure!(found.is_some(), "{namespace} has no Cluster {name}; {hint}");
        clusters.push(format!("{namespace}/{name}"));
    }
    let action = if arguments.now { Action::Bypass { clusters } } else { Action::Approve };
    request(&client, &bundles, &action, arguments.selection.output).await
}

pub async fn rollback(selection: &Selection, hub: &Hub) -> anyhow::Result<()> {
    let client = hub.connection.client().await?;
    let bundles = selection.bundles(&client, &hub.namespace).await?;
    request(&client, &bundles, &Action::Rollback { commit: latest_commit(&bundles) }, selection.output).await
}

pub async fn retry(selection: &Selection, hub: &Hub) -> anyhow::Result<()> {
    let client = hub.connection.client().await?;
    let bundles = selection.bundles(&client, &hub.namespace).await?;
    request(&client, &bundles, &Action::Retry { commit: latest_commit(&bundles) }, selection.output).await
}

pub async fn history(selection: &Selection, hub: &Hub) -> anyhow::Result<()> {
    let bundles = selection.bundles(&hub.connection.client().await?, &hub.namespace).await?;
    let mut rows = Vec::new();
    let mut items = Vec::new();
    for bundle in &bundles {
        let history = rollout_of(bundle).history;
        items.push(json!({"name": bundle.name_any(), "history": history}));
        for entry in history {
            let commit = format!("{:.12}", entry.commit);
            rows.push([bundle.name_any(), entry.revision, commit, entry.started_at, entry.outcome, entry.cause]);
        }
    }
    let table = output::table(["BUNDLE", "REVISION", "COMMIT", "STARTED", "OUTCOME", "CAUSE"], rows.into_iter());
    print(selection.output, &table, &items)
}

/// The commit of the rollout that started last. Of a GitRepo, only what that brought is rolled back or tried again.
fn latest_commit(bundles: &[Bundle]) -> String {
    let entries = bundles.iter().filter_map(|bundle| bundle.status.as_ref()?.rollout.history.first());
    let latest = entries.max_by_key(|entry| entry.started_at.parse::<Timestamp>().ok());
    latest.map(|entry| entry.commit.clone()).unwrap_or_default()
}

/// Makes the request of each Bundle that it applies to, and prints what became of each.
async fn request(client: &Client, bundles: &[Bundle], action: &Action, format: ReportFormat) -> anyhow::Result<()> {
    let mut text = String::new();
    let mut items = Vec::new();
    let mut lost_race = false;
    for bundle in bundles {
        let name = bundle.name_any();
        let revision = rollout_of(bundle).revision;
        match annotate::request(client, bundle, action).await {
            Ok(result) => {
                text += &format!("{name}: revision {revision} {}\n", plain(&result));
                items.push(json!({"name": name, "revision": revision, "result": result}));
            }
            Err(error) => {
                let refusal = error.downcast::<Refusal>()?;
                output::note(format_args!("{name}: {refusal}"));
                lost_race |= refusal.is_lost_race();
            }
        }
    }
    ensure!(!items.is_empty(), "nothing was done");
    print(format, &text, &items)?;
    ensure!(!lost_race, "it was not done for every Bundle");
    Ok(())
}

/// The Bundles whose removals wait for approval, by name. A renamed chart waits with the Bundle that it came from.
async fn with_held_removals(
    client: &Client,
    namespace: &str,
    bundles: &[Bundle],
) -> kube::Result<BTreeMap<String, Bundle>> {
    let api = Api::<Bundle>::namespaced(client.clone(), namespace);
    let mut all = bundles.to_vec();
    for bundle in bundles {
        for earlier in renames::renamed_from(bundle) {
            all.extend(api.get_opt(earlier).await?);
        }
    }
    Ok(all.into_iter().filter(|bundle| held_count(bundle) > 0).map(|bundle| (bundle.name_any(), bundle)).collect())
}

fn held_count(bundle: &Bundle) -> i64 {
    bundle.status.as_ref().map_or(0, |status| status.held_removals.count)
}

async fn approve_removals(
    client: &Client,
    bundles: &BTreeMap<String, Bundle>,
    format: ReportFormat,
) -> anyhow::Result<()> {
    ensure!(!bundles.is_empty(), "no removal waits for approval");
    let mut text = String::new();
    let mut items = Vec::new();
    for (name, bundle) in bundles {
        annotate::approve_removals(client, bundle).await.with_context(|| name.clone())?;
        let result = format!("may delete what waits on {} of its clusters", held_count(bundle));
        text += &format!("{name}: {result}\n");
        items.push(json!({"name": name, "revision": rollout_of(bundle).revision, "result": result}));
    }
    print(format, &text, &items)
}

fn print(format: ReportFormat, text: &str, items: &[Value]) -> anyhow::Result<()> {
    Ok(match format {
        ReportFormat::Text => output::result(text),
        ReportFormat::Json => output::result(&output::json(&json!({"bundles": items}))),
    }?)
}

//! `tidegate approve`, `rollback`, `retry` and `history`: the commands that act on a Bundle's rollout.
//!
//! The first three only write a request to an annotation of the Bundle. The controller carries it out.

mod annotate;
mod decide;
mod in_stage;
mod latest;
pub mod offer;
mod select;
#[cfg(test)]
mod tests;
mod volumes;

use std::collections::BTreeMap;

use anyhow::{Context, bail, ensure};
use decide::{Action, Change, Refusal, rollout_of};
use kube::{Api, Client, ResourceExt};
pub use select::Selection;
use serde_json::{Value, json};
use tidegate_api::{Bundle, Cluster};
use tidegate_model::Key;
use tidegate_model::base::syntax;
use tidegate_model::source::Source;
use tidegate_model::source::renames;
use tidegate_runtime::hub::read;
use tidegate_view::load;
use tidegate_view::text::{check_text, plain};

use crate::cli::author::{Author, Reason};
use crate::cli::output::ReportFormat;
use crate::cli::{Hub, output, plan, promotion};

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
    /// Let weaker gates and health rules replace the old ones, although no revision has passed those
    #[arg(long, conflicts_with_all = ["now", "removal", "volumes"])]
    loosen: bool,
    #[command(flatten)]
    reason: Reason,
}

#[derive(clap::Args)]
pub struct Retry {
    #[command(flatten)]
    selection: Selection,
    #[command(flatten)]
    reason: Reason,
}

impl Approve {
    /// Whether a rollout has something that this could approve.
    fn applies_to(&self, bundle: &Bundle) -> bool {
        let rollout = rollout_of(bundle);
        match self {
            Self { loosen: true, .. } => !rollout.loosened.is_empty(),
            Self { now: true, .. } => !rollout.complete,
            Self { removal: true, .. } => held_count(bundle) > 0,
            _ => held_count(bundle) > 0 || decide::waits_at_gate(bundle),
        }
    }
}

#[derive(clap::Args)]
pub struct Rollback {
    #[command(flatten)]
    selection: Selection,
    /// Go back to this commit, with all bundles, and stay there until `tidegate promote`
    #[arg(long, value_name = "SHA", requires = "gitrepo", value_parser = syntax::commit_flag)]
    to: Option<String>,
    /// Go to that commit even if it has failed, or has not reached some clusters yet. Those clusters get it without passing their gates
    #[arg(long, requires = "to")]
    now: bool,
    #[command(flatten)]
    confirmation: promotion::Confirmation,
}

pub async fn approve(arguments: &Approve, hub: &Hub) -> anyhow::Result<()> {
    let client = hub.connection.client().await?;
    let mut bundles = arguments.selection.bundles(&client, hub).await?;
    let author = &Author::new(&client, &arguments.reason).await;
    if arguments.volumes {
        let (text, items) = volumes::approve(&client, author, &hub.namespace, &bundles).await?;
        return print(arguments.selection.output, &text, &items);
    }
    let named: Vec<Key> = arguments.clusters.iter().map(|cluster| hub.cluster(cluster)).collect();
    if named.is_empty() {
        bundles = in_stage::only_one(bundles, |bundle| arguments.applies_to(bundle))?;
    } else if bundles.iter().any(|bundle| in_stage::name(bundle).is_some()) {
        let caches = load::snapshot(&client, &hub.namespace, None).await?;
        bundles.retain(|bundle| named.iter().any(|cluster| in_stage::has(&caches, bundle, cluster)));
    }
    if arguments.loosen {
        return request(&client, author, &bundles, &Action::Loosen, arguments.selection.output, None).await;
    }
    let removals = with_held_removals(&client, &hub.namespace, &bundles).await?;
    // Someone who means a gate must not approve a removal by accident.
    let means_gate = arguments.now || bundles.iter().any(decide::waits_at_gate);
    if arguments.removal || (!means_gate && !removals.is_empty()) {
        return approve_removals(&client, author, &removals, arguments.selection.output).await;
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
    if !arguments.now {
        return request(&client, author, &bundles, &Action::Approve, arguments.selection.output, None).await;
    }
    // It is read first, since the clusters change as soon as the request is made.
    let shipped = plan::waiting_changes(&client, hub, &bundles, &clusters).await;
    request(&client, author, &bundles, &Action::Bypass { clusters }, arguments.selection.output, Some(shipped)).await
}

pub async fn rollback(Rollback { selection, to, now, confirmation }: &Rollback, hub: &Hub) -> anyhow::Result<()> {
    let client = hub.connection.client().await?;
    let staged = selection.staged_repo(&client, hub).await;
    if selection.gitrepo && (staged.is_some() || to.is_some() || selection.stage.is_some()) {
        let Selection { name, stage, revision, output, .. } = selection;
        let stage = stage.as_deref();
        let from = revision.as_deref();
        let to = to.as_deref();
        let rollback = promotion::Rollback { gitrepo: name, stage, from, to, now: *now, confirmation, output: *output };
        return promotion::rollback(rollback, hub).await;
    }
    ensure!(!confirmation.is_dry_run(), "--dry-run is for a whole commit; pass --gitrepo and --to");
    let author = &Author::new(&client, &confirmation.reason).await;
    let bundles = selection.bundles(&client, hub).await?;
    let change = selection.named_change(&bundles).unwrap_or_else(|| latest::change(&bundles));
    if let (Some(repo), Change::Commit(_)) = (&staged, &change) {
        bail!("a stage goes back with all its bundles; run `tidegate rollback {} --gitrepo --stage STAGE`", repo.name);
    }
    // A pin is no part of the branch's rollout.
    let is_pin = |bundle: &Bundle| in_stage::name(bundle).is_some() && matches!(change, Change::Commit(_));
    let bundles: Vec<Bundle> = bundles.into_iter().filter(|bundle| !is_pin(bundle)).collect();
    if selection.revision.is_none() && matches!(change, Change::Commit(_)) {
        let repo = match bundles.first().and_then(Source::of_bundle) {
            // Whoever may not read the source can still roll back.
            Some(source) => read::source_object(&client, &source).await.ok().flatten(),
            None => None,
        };
        if let Some(broken) = latest::undeployed_commit(&bundles, repo.as_ref()) {
            bail!(
                "{broken} has an error and reached no cluster; push a fix, or name an earlier revision with --revision"
            );
        }
    }
    request(&client, author, &bundles, &Action::Rollback(change), selection.output, None).await
}

pub async fn retry(Retry { selection, reason }: &Retry, hub: &Hub) -> anyhow::Result<()> {
    let client = hub.connection.client().await?;
    if let Some(repo) = selection.staged_repo(&client, hub).await
        && promotion::retry(&repo, selection.stage.as_deref(), reason, selection.output, hub).await?
    {
        return Ok(());
    }
    let bundles = selection.bundles(&client, hub).await?;
    let author = &Author::new(&client, reason).await;
    request(&client, author, &bundles, &Action::Retry { commit: latest::commit(&bundles) }, selection.output, None)
        .await
}

pub async fn history(selection: &Selection, hub: &Hub) -> anyhow::Result<()> {
    let client = hub.connection.client().await?;
    let bundles = selection.bundles_ever_changed(&client, hub).await?;
    let mut rows = Vec::new();
    let mut checks = Vec::new();
    let mut items = Vec::new();
    for bundle in &bundles {
        let history = in_stage::history(&client, bundle).await?;
        items.push(in_stage::item(bundle, json!({"history": history})));
        for entry in history {
            checks.extend(
                entry.checks.iter().map(|it| [in_stage::label(bundle), entry.revision.clone(), check_text(it)]),
            );
            let commit = format!("{:.12}", entry.commit);
            let ready = if entry.desired_ready > 0 {
                format!("{}/{}", entry.ready, entry.desired_ready)
            } else {
                String::new()
            };
            let origin =
                (!entry.clusters.is_empty()).then(|| format!("a change to {}", output::some_of(&entry.clusters)));
            let cause = origin.into_iter().chain([entry.cause]).filter(|part| !part.is_empty()).collect::<Vec<_>>();
            rows.push([
                in_stage::label(bundle),
                entry.revision,
                commit,
                entry.started_at,
                entry.outcome,
                ready,
                cause.join(": "),
            ]);
        }
    }
    let mut table =
        output::table(["BUNDLE", "REVISION", "COMMIT", "STARTED", "OUTCOME", "READY", "CAUSE"], rows.into_iter());
    if !checks.is_empty() {
        table += &format!("\n{}", output::table(["BUNDLE", "REVISION", "CHECK"], checks.into_iter()));
    }
    print(selection.output, &table, &items)
}

/// Makes the request of each Bundle that it applies to, and prints what became of each, with what that `ships`.
async fn request(
    client: &Client,
    author: &Author,
    bundles: &[Bundle],
    action: &Action,
    format: ReportFormat,
    ships: Option<Vec<plan::Waiting>>,
) -> anyhow::Result<()> {
    let mut text = String::new();
    let mut items = Vec::new();
    let mut lost_race = false;
    for bundle in bundles {
        let name = bundle.name_any();
        let label = in_stage::label(bundle);
        let revision = rollout_of(bundle).revision;
        match annotate::request(client, author, bundle, action).await {
            Ok(result) => {
                text += &format!("{label}: revision {revision} {}\n", plain(&result));
                let mut item = in_stage::item(bundle, json!({"revision": revision, "result": result}));
                if let Some(ships) = &ships {
                    let own: Vec<_> = ships.iter().filter(|waiting| waiting.bundle == name).collect();
                    text.extend(own.iter().map(|waiting| plan::waiting_text(waiting)));
                    item["fromRunning"] = json!(own);
                }
                items.push(item);
            }
            Err(error) => {
                let refusal = error.downcast::<Refusal>()?;
                output::note(format_args!("{label}: {refusal}"));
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
            all.extend(api.get_opt(earlier).await?.map(|earlier| in_stage::like(bundle, &earlier)));
        }
    }
    Ok(all.into_iter().filter(|bundle| held_count(bundle) > 0).map(|bundle| (bundle.name_any(), bundle)).collect())
}

fn held_count(bundle: &Bundle) -> i64 {
    bundle.status.as_ref().map_or(0, |status| status.held_removals.count)
}

async fn approve_removals(
    client: &Client,
    author: &Author,
    bundles: &BTreeMap<String, Bundle>,
    format: ReportFormat,
) -> anyhow::Result<()> {
    ensure!(!bundles.is_empty(), "no removal waits for approval");
    let mut text = String::new();
    let mut items = Vec::new();
    for (name, bundle) in bundles {
        annotate::approve_removals(client, author, bundle).await.with_context(|| name.clone())?;
        let result =
            format!("is approved to delete the objects that await approval on {} of its clusters", held_count(bundle));
        text += &format!("{}: {result}\n", in_stage::label(bundle));
        items.push(in_stage::item(bundle, json!({"revision": rollout_of(bundle).revision, "result": result})));
    }
    print(format, &text, &items)
}

fn print(format: ReportFormat, text: &str, items: &[Value]) -> anyhow::Result<()> {
    Ok(match format {
        ReportFormat::Text => output::result(text),
        ReportFormat::Json => output::result(&output::json(&json!({"bundles": items}))),
    }?)
}

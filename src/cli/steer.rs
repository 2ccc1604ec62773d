//! `tidegate approve`, `rollback`, `retry` and `history`

use std::collections::BTreeMap;

use anyhow::{Context, bail, ensure};
use kube::api::Patch;
use kube::{Api, Client, ResourceExt};
use serde_json::json;
use tidegate_api::{Bundle, Cluster, HeldRemovals, Requests, RolloutStatus, labels};
use tidegate_model::Key;
use tidegate_runtime::hub::publish::Owner;
use tidegate_runtime::write;

use crate::cli::output::Shape;
use crate::cli::{Hub, output};

const UNTOUCHED: &str = "the latest change did not touch it";

#[derive(clap::Args)]
pub struct Subject {
    /// The Bundle, or with --gitrepo the GitRepo
    #[arg(value_name = "BUNDLE")]
    name: String,
    /// Act on all the Bundles of a GitRepo
    #[arg(long)]
    gitrepo: bool,
    /// Only if this is the current revision, or the start of its commit
    #[arg(long, value_name = "REVISION")]
    revision: Option<String>,
    /// The format
    #[arg(short, long, default_value = "text")]
    output: Shape,
}

#[derive(clap::Args)]
pub struct Approve {
    #[command(flatten)]
    subject: Subject,
    /// For an emergency: let this revision past all gates, windows and freezes, and past a halt. It leaves an Event
    #[arg(long)]
    now: bool,
    /// Only for this cluster; can be repeated
    #[arg(long = "cluster", value_name = "NAME", requires = "now")]
    clusters: Vec<String>,
    /// Approve the removals that wait, even if a gate waits too
    #[arg(long, conflicts_with = "now")]
    removal: bool,
}

impl Subject {
    async fn bundles(&self, client: &Client, namespace: &str) -> anyhow::Result<Vec<(Bundle, RolloutStatus)>> {
        let (name, api) = (&self.name, Api::<Bundle>::namespaced(client.clone(), namespace));
        let of_repo = Owner { namespace, label: labels::REPO_NAME, name };
        let bundles = match self.gitrepo {
            true => of_repo.bundles(client).await?,
            false => api.get_opt(name).await?.into_iter().collect(),
        };
        if bundles.is_empty() {
            let is_gitrepo = !self.gitrepo && of_repo.bundles(client).await.is_ok_and(|found| !found.is_empty());
            let mend =
                if is_gitrepo { "for those of that GitRepo, pass --gitrepo" } else { "`tidegate status` lists them" };
            bail!(
                "{namespace} has no Bundle {} {name}; {mend}",
                if self.gitrepo { "of the GitRepo" } else { "called" }
            );
        }
        let with_rollout = |bundle: Bundle| {
            let status =
                bundle.status.clone().filter(|status| Some(status.observed_generation) == bundle.metadata.generation);
            let rollout = status
                .with_context(|| {
                    format!("the controller has not seen the latest change to {}; try again", bundle.name_any())
                })?
                .rollout;
            let commit = commit_of(&rollout);
            let is_meant = self
                .revision
                .as_ref()
                .is_none_or(|meant| *meant == rollout.revision || (meant.len() >= 7 && commit.starts_with(meant)));
            ensure!(is_meant, "{} is at the revision {} of the commit {commit}", bundle.name_any(), rollout.revision);
            Ok((bundle, rollout))
        };
        bundles.into_iter().map(with_rollout).collect()
    }

    /// Of a GitRepo, only what its latest change brought goes back or is tried again.
    async fn latest_commit(&self, client: &Client, namespace: &str) -> anyhow::Result<String> {
        let bundles = self.bundles(client, namespace).await?;
        let entries = bundles.iter().filter_map(|(_, rollout)| rollout.history.first());
        Ok(entries.max_by_key(|entry| &entry.started_at).map(|entry| entry.commit.clone()).unwrap_or_default())
    }

    /// Adds to what is asked of each Bundle's current revision. `ask` says what it did, or why it did nothing.
    async fn request(
        &self,
        client: &Client,
        namespace: &str,
        ask: impl Fn(&Bundle, &RolloutStatus, &mut Requests) -> Result<String, &'static str>,
    ) -> anyhow::Result<()> {
        let (mut results, mut text) = (Vec::new(), String::new());
        for (bundle, rollout) in self.bundles(client, namespace).await? {
            let earlier =
                bundle.annotations().get(labels::REQUESTS).and_then(|json| serde_json::from_str::<Requests>(json).ok());
            let fresh = Requests { revision: rollout.revision.clone(), ..Requests::default() };
            let (mut requests, name) =
                (earlier.filter(|earlier| earlier.revision == rollout.revision).unwrap_or(fresh), bundle.name_any());
            match ask(&bundle, &rollout, &mut requests) {
                Ok(done) => {
                    let patch = Patch::Merge(
                        json!({"metadata": {"annotations": {labels::REQUESTS: json!(requests).to_string()}}}),
                    );
                    write::api_of(client, &bundle).patch(&name, &write::patch_params(), &patch).await?;
                    text += &format!("{name}: revision {} {}\n", rollout.revision, tidegate_view::text::plain(&done));
                    results.push(json!({"name": name, "revision": rollout.revision, "result": done}));
                }
                Err(why) => output::note(format_args!("{name}: {why}")),
            }
        }
        ensure!(!results.is_empty(), "nothing was done");
        Ok(output::result(&if matches!(self.output, Shape::Json) {
            output::json(&json!({"bundles": results}))
        } else {
            text
        })?)
    }
}

fn commit_of(rollout: &RolloutStatus) -> &str {
    rollout.history.first().map_or("", |entry| &entry.commit)
}

pub async fn approve(arguments: &Approve, hub: &Hub) -> anyhow::Result<()> {
    let client = hub.connection.client().await?;
    let bundles = arguments.subject.bundles(&client, &hub.namespace).await?;
    // Someone who means a gate must not let a removal through unawares.
    let at_gate = bundles.iter().any(|(bundle, rollout)| {
        let has_targets = bundle.status.as_ref().is_some_and(|status| status.summary.desired_ready > 0);
        has_targets && !rollout.complete && rollout.halted.is_empty() && next_gate(bundle, rollout).is_some()
    });
    let removals = held_removals(&client, &hub.namespace, bundles).await?;
    if arguments.removal || (!arguments.now && !at_gate && !removals.is_empty()) {
        return approve_removals(&client, &removals, arguments.subject.output).await;
    } else if !removals.is_empty() {
        output::note("note: a removal waits too; to approve it, pass --removal");
    }
    let mut clusters = Vec::new();
    for cluster in &arguments.clusters {
        let Key { namespace, name } = &hub.cluster(cluster);
        let found = Api::<Cluster>::namespaced(client.clone(), namespace).get_metadata_opt(name).await?;
        ensure!(
            found.is_some(),
            "{namespace} has no Cluster {name}; for one in another namespace, write NAMESPACE/NAME"
        );
        clusters.push(format!("{namespace}/{name}"));
    }
    let ask = |bundle: &Bundle, rollout: &RolloutStatus, requests: &mut Requests| {
        if rollout.rolled_back {
            return Err("this revision was rolled back; push a fix, or run `tidegate retry`");
        }
        if arguments.now && clusters.is_empty() && rollout.complete {
            return Err("the rollout is complete; name a cluster that trails with --cluster");
        }
        if arguments.now {
            // One that found nothing to take back has only halted the rollout.
            requests.rollback &= !clusters.is_empty();
            requests.now.extend(if arguments.clusters.is_empty() { vec!["*".into()] } else { clusters.clone() });
            return Ok("goes past gates and windows".into());
        }
        if !rollout.halted.is_empty() {
            return Err("the rollout has halted; push a fix, run `tidegate retry`, or go past the gates with --now");
        }
        let next = next_gate(bundle, rollout).ok_or("no gate and no removal waits for approval")?;
        requests.approved.retain(|name| *name != next);
        requests.approved.push(next.clone());
        let reach = if rollout.complete { ", for the clusters that get it from now on" } else { "" };
        Ok(format!("is approved at the gate of {next}{reach}"))
    };
    arguments.subject.request(&client, &hub.namespace, ask).await
}

fn next_gate(bundle: &Bundle, rollout: &RolloutStatus) -> Option<String> {
    let partitions = bundle.spec.rollout_strategy.partitions.iter().enumerate();
    let mut waiting = partitions
        .filter(|(_, partition)| partition.gate.as_ref().is_some_and(|gate| gate.approval))
        .map(|(index, partition)| partition.name(index));
    waiting.find(|name| !rollout.gates.iter().any(|gate| gate.name == *name && gate.passed))
}

/// The Bundles whose removals wait. A renamed chart waits with the Bundle that it came from.
async fn held_removals(
    client: &Client,
    namespace: &str,
    bundles: Vec<(Bundle, RolloutStatus)>,
) -> kube::Result<BTreeMap<String, (Bundle, HeldRemovals)>> {
    let (api, mut all) = (Api::<Bundle>::namespaced(client.clone(), namespace), Vec::new());
    for (bundle, _) in bundles {
        for earlier in tidegate_model::source::succession::renamed_from(&bundle) {
            all.extend(api.get_opt(earlier).await?);
        }
        all.push(bundle);
    }
    let held = |bundle: Bundle| {
        let held = bundle.status.as_ref()?.held_removals.clone();
        (held.count > 0).then(|| (bundle.name_any(), (bundle, held)))
    };
    Ok(all.into_iter().filter_map(held).collect())
}

/// The approval names the latest removal that the status showed, so it lets no later one through.
async fn approve_removals(
    client: &Client,
    removals: &BTreeMap<String, (Bundle, HeldRemovals)>,
    shape: Shape,
) -> anyhow::Result<()> {
    ensure!(!removals.is_empty(), "no removal waits for approval");
    let (mut results, mut text) = (Vec::new(), String::new());
    for (name, (bundle, HeldRemovals { count, latest })) in removals {
        let patch = Patch::Merge(json!({"metadata": {"annotations": {labels::REMOVALS_APPROVED: latest}}}));
        write::api_of(client, bundle).patch(name, &write::patch_params(), &patch).await?;
        let done = format!("may delete what waits on {count} of its clusters");
        text += &format!("{name}: {done}\n");
        results.push(json!({"name": name, "revision": bundle.status.as_ref().map(|status| &status.rollout.revision), "result": done}));
    }
    Ok(output::result(&if shape == Shape::Json { output::json(&json!({"bundles": results})) } else { text })?)
}

pub async fn rollback(subject: &Subject, hub: &Hub) -> anyhow::Result<()> {
    let client = hub.connection.client().await?;
    let latest = subject.latest_commit(&client, &hub.namespace).await?;
    let ask = |_: &Bundle, rollout: &RolloutStatus, requests: &mut Requests| match &rollout.history[..] {
        [] | [_] => Err("there is no earlier revision to return to"),
        _ if commit_of(rollout) != latest => Err(UNTOUCHED),
        _ if rollout.rolled_back => Ok("is rolled back already".into()),
        _ if rollout.irreversible => {
            Err("no cluster has an earlier Ready deployment that it may return to; push a fix")
        }
        _ => {
            requests.rollback = true;
            Ok("will be rolled back".into())
        }
    };
    subject.request(&client, &hub.namespace, ask).await
}

/// Approvals are asked for again, as the first attempt has failed since they were given.
pub async fn retry(subject: &Subject, hub: &Hub) -> anyhow::Result<()> {
    let client = hub.connection.client().await?;
    let latest = subject.latest_commit(&client, &hub.namespace).await?;
    let ask = |_: &Bundle, rollout: &RolloutStatus, requests: &mut Requests| {
        if rollout.halted.is_empty() {
            return Err("its rollout has neither halted nor been rolled back");
        } else if commit_of(rollout) != latest {
            return Err(UNTOUCHED);
        }
        let (revision, retries) = (rollout.revision.clone(), rollout.retries.saturating_add(1));
        *requests = Requests { revision, retries, ..Requests::default() };
        Ok("starts again from the first partition".into())
    };
    subject.request(&client, &hub.namespace, ask).await
}

pub async fn history(subject: &Subject, hub: &Hub) -> anyhow::Result<()> {
    let bundles = subject.bundles(&hub.connection.client().await?, &hub.namespace).await?;
    let entries = bundles
        .iter()
        .flat_map(|(bundle, rollout)| rollout.history.iter().map(|entry| (bundle.name_any(), entry.clone())));
    Ok(output::result(&match subject.output {
        Shape::Text => {
            let cells = entries.map(|(name, entry)| {
                [name, entry.revision, format!("{:.12}", entry.commit), entry.started_at, entry.outcome, entry.cause]
            });
            output::table(["BUNDLE", "REVISION", "COMMIT", "STARTED", "OUTCOME", "CAUSE"], cells)
        }
        Shape::Json => {
            let items: Vec<_> = bundles
                .iter()
                .map(|(bundle, rollout)| json!({"name": bundle.name_any(), "history": rollout.history}))
                .collect();
            output::json(&json!({"bundles": items}))
        }
    })?)
}

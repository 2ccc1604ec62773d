//! `tidegate adoption`: shows, for each cluster, what taking its bundles over from Rancher Fleet will change.
//!
//! The agents work that out and report it in each deployment's status. This only reads it.

use std::process::ExitCode;

use anyhow::{Context, ensure};
use kube::ResourceExt;
use serde::Serialize;
use serde_json::json;
use tidegate_api::{Adoption, Cluster, State};
use tidegate_model::Key;
use tidegate_model::status::Report;
use tidegate_plan::bundle::Deployment;
use tidegate_runtime::Caches;
use tidegate_view::load;
use tidegate_view::text::plain;

use crate::cli::output::ReportFormat;
use crate::cli::style::{BAD, BUSY, GOOD, STRONG};
use crate::cli::{CHANGES, Hub, output, style};

#[derive(clap::Args)]
pub struct Arguments {
    /// The clusters, as NAME or NAMESPACE/NAME [default: those of the namespace]
    #[arg(value_name = "CLUSTER")]
    clusters: Vec<String>,
    /// The format
    #[arg(short, long, default_value = "text")]
    output: ReportFormat,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "camelCase")]
enum Verdict {
    /// The agent cannot take it over.
    Blocked,
    Changes,
    /// Fleet has not deployed it on the cluster.
    New,
    /// The agent has not reported yet.
    Unknown,
    Unchanged,
    /// Tidegate has it already.
    Deployed,
}

#[derive(Serialize)]
struct Bundle {
    name: String,
    verdict: Verdict,
    state: State,
    message: String,
    adoption: Adoption,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Member {
    name: String,
    is_offline: bool,
    /// Fleet's agent still runs there, so nothing is changed yet.
    awaits_fleet: bool,
    bundles: Vec<Bundle>,
    /// Fleet's Helm releases that no bundle takes over.
    unclaimed: Vec<String>,
}

pub async fn run(arguments: &Arguments, hub: &Hub) -> anyhow::Result<ExitCode> {
    let caches = load::snapshot(&hub.connection.client().await?, &hub.namespace, Some("")).await?;
    let mut clusters =
        if arguments.clusters.is_empty() { caches.clusters.in_namespace(&hub.namespace) } else { Vec::new() };
    for key in arguments.clusters.iter().map(|name| hub.cluster(name)) {
        clusters.push(
            caches
                .clusters
                .get(&key)
                .with_context(|| format!("there is no Cluster {key}; `tidegate status` lists them"))?,
        );
    }
    ensure!(!clusters.is_empty(), "{} has no Clusters; apply what `tidegate import` wrote", hub.namespace);
    for cluster in &clusters {
        let agent = cluster.status.clone().unwrap_or_default().agent;
        ensure!(
            agent.last_seen.is_empty() || !agent.version.is_empty(),
            "the agent of {} is Fleet's; point --kubeconfig at Tidegate's hub",
            cluster.name_any()
        );
    }
    let members: Vec<Member> = clusters.iter().map(|cluster| member(&caches, cluster, hub)).collect();
    output::result(&match arguments.output {
        ReportFormat::Json => output::json(&json!({"clusters": members})),
        ReportFormat::Text => {
            let (offline, online): (Vec<_>, Vec<_>) = members.iter().partition(|member| member.is_offline);
            let offline: Vec<String> = offline.iter().map(|member| member.name.clone()).collect();
            let rest = (!offline.is_empty()).then(|| format!("No agent is online on {}\n", output::some_of(&offline)));
            online.into_iter().map(text).chain(rest).collect::<Vec<_>>().join("\n")
        }
    })?;
    let stays_the_same = |bundle: &Bundle| {
        (bundle.verdict == Verdict::Unchanged || bundle.state == State::Ready) && bundle.adoption.unclaimed.is_empty()
    };
    let has_no_findings = |member: &Member| {
        !member.is_offline && member.unclaimed.is_empty() && member.bundles.iter().all(stays_the_same)
    };
    Ok(if members.iter().all(has_no_findings) { ExitCode::SUCCESS } else { CHANGES.into() })
}

fn member(caches: &Caches, cluster: &Cluster, hub: &Hub) -> Member {
    let key = Key::of(cluster);
    let status = cluster.status.clone().unwrap_or_default();
    let mut deployments = caches.deployments.in_namespace(&status.namespace);
    deployments.retain(|one| !one.spec.remove && one.cluster().as_ref() == Some(&key));
    let mut bundles: Vec<Bundle> = deployments.iter().map(|deployment| bundle(deployment)).collect();
    bundles.sort_by_key(|bundle| bundle.verdict);
    Member {
        name: hub.shown(&key),
        is_offline: status.agent.offline || status.agent.last_seen.is_empty(),
        awaits_fleet: bundles.iter().any(|bundle| bundle.adoption.waiting),
        bundles,
        unclaimed: status.unclaimed,
    }
}

fn bundle(deployment: &Deployment) -> Bundle {
    let status = deployment.status.as_deref().cloned().unwrap_or_default();
    let report = Report::new(&deployment.spec, &status);
    let adoption = status.adoption.clone().unwrap_or_default();
    let Adoption { changed, unchanged, .. } = adoption;
    let objects = |count: i64| format!("{count} object{}", if count == 1 { "" } else { "s" });
    let (verdict, message) = if !status.applied_deployment_id.is_empty() {
        (Verdict::Deployed, [report.state.to_string(), report.notice].join("; ").trim_end_matches("; ").into())
    } else if report.state == State::ErrApplied {
        (Verdict::Blocked, report.message)
    } else if adoption.deployment_id != deployment.spec.staged_deployment_id {
        (Verdict::Unknown, "the agent has not reported on the newest revision".into())
    } else if !adoption.obstacle.is_empty() {
        (Verdict::Blocked, adoption.obstacle.clone())
    } else if adoption.release.is_empty() {
        (Verdict::New, format!("Fleet has not deployed it; {}", objects(changed + unchanged)))
    } else if changed == 0 && !adoption.upgrades {
        (Verdict::Unchanged, objects(unchanged))
    } else {
        let hooks = if adoption.upgrades { "; Helm upgrades the release, and runs its upgrade hooks" } else { "" };
        (Verdict::Changes, format!("{changed} of {}{hooks}", objects(changed + unchanged)))
    };
    let is_held = (deployment.spec.deployment_id.is_empty() || deployment.spec.paused) && !adoption.waiting;
    let hold =
        if is_held && verdict != Verdict::Deployed { "; the rollout holds it, as `tidegate why` explains" } else { "" };
    Bundle { name: deployment.name_any(), verdict, state: report.state, message: message + hold, adoption }
}

fn text(member: &Member) -> String {
    let state = if member.awaits_fleet { ": Fleet's agent runs, so nothing is changed yet" } else { "" };
    let mut lines = vec![format!("{}{state}", style::paint(STRONG, &member.name))];
    let word = |colour, word: &str| style::paint(colour, &format!("{word:9}"));
    for Bundle { name, verdict, message, adoption, .. } in &member.bundles {
        let colour = match verdict {
            Verdict::Blocked => BAD,
            Verdict::Unchanged | Verdict::Deployed => GOOD,
            _ => BUSY,
        };
        lines.push(format!(
            "  {}  {name}: {}",
            word(colour, json!(verdict).as_str().unwrap_or_default()),
            plain(message)
        ));
        let changes =
            adoption.changes.iter().filter(|change| *verdict != Verdict::New || !change.missing).map(|change| {
                let what = match (change.missing, change.paths.join(", ")) {
                    (true, _) => "would be created".into(),
                    (false, paths) if paths.is_empty() => "differs".into(),
                    (false, paths) => format!("would change at {paths}"),
                };
                format!("{} {what}{}{}", change.key, if change.note.is_empty() { "" } else { "; " }, change.note)
            });
        let left = adoption.unclaimed.iter().map(|key| format!("{key} is not in the bundle, and is left alone"));
        lines.extend(changes.chain(left).map(|line| format!("{:15}{}", "", plain(&line))));
    }
    for release in &member.unclaimed {
        lines.push(format!("  {}  the Helm release {}, which is left alone", word(BUSY, "unclaimed"), plain(release)));
    }
    lines.join("\n") + "\n"
}

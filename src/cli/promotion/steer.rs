//! Shows what some requests will change, asks, and makes them.

use std::collections::BTreeSet;
use std::io::{IsTerminal, Write};

use anyhow::{Context, ensure};
use kube::ResourceExt;
use serde::Serialize;
use serde_json::json;
use tidegate_api::{PromotionAction, PromotionSpec, SourceRevision, StageOutcome};
use tidegate_plan::promotion::{Effect, Refusal, Versions};
use tidegate_view::text::plain;

use super::source::Source;
use super::{caveats, submit};
use crate::cli::author::{Author, Reason};
use crate::cli::output::{self, ReportFormat};
use crate::cli::{Hub, plan};

#[derive(clap::Args)]
pub struct Confirmation {
    #[command(flatten)]
    pub reason: Reason,
    /// Do not ask on a terminal
    #[arg(short, long)]
    yes: bool,
    /// Only show what would change
    #[arg(long)]
    dry_run: bool,
}

impl Confirmation {
    pub fn given(reason: &Reason) -> Self {
        Self { yes: true, reason: reason.clone(), dry_run: false }
    }

    pub fn is_dry_run(&self) -> bool {
        self.dry_run
    }
}

/// What one request does.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Change {
    pub stage: String,
    /// Set for a pin.
    cluster: String,
    pub from: String,
    pub to: String,
    /// For the user: what happens, and when.
    pub summary: String,
    #[serde(flatten)]
    pub preview: plan::Preview,
    /// It names the very revision that is shown.
    #[serde(skip)]
    pub request: PromotionSpec,
}

pub async fn run(
    mut source: Source,
    hub: &Hub,
    requests: Vec<(String, PromotionSpec)>,
    confirmation: &Confirmation,
    format: ReportFormat,
) -> anyhow::Result<()> {
    let repo = source.key();
    let author = &Author::new(&source.client, &confirmation.reason).await;
    let mut changes = Vec::new();
    for (stage, request) in requests {
        if let Err(Refusal::NotFetched(commit)) = source.decide(&stage, &request) {
            let fetch = PromotionSpec { action: Some(PromotionAction::Fetch), commit, ..PromotionSpec::default() };
            submit::request(&source.client, author, &repo, &stage, &fetch).await?;
            source = Source::load(hub, &repo.name).await?;
        }
        changes.push(change(&source, hub, stage, request).await?);
    }
    let text: String = changes.iter().map(|it| format!("{}\n{}", plain(&it.summary), it.preview.text())).collect();
    let asks = !confirmation.yes && !confirmation.dry_run && std::io::stdin().is_terminal();
    match format {
        ReportFormat::Text => output::result(&text)?,
        ReportFormat::Json if asks => output::note(&text),
        ReportFormat::Json => {}
    }
    ensure!(!asks || is_confirmed()?, "nothing was done");

    let mut records = Vec::new();
    for Change { stage, request, .. } in changes.iter().filter(|_| !confirmation.dry_run) {
        let record = submit::request(&source.client, author, &repo, stage, request).await?;
        if format == ReportFormat::Text {
            let unverified = if record.verified { "" } else { ", unverified" };
            output::result(&format!(
                "Recorded for {stage}, as {}{unverified}.\n",
                plain(&record.request.requested_by)
            ))?;
        }
        records.push(record);
    }
    if format == ReportFormat::Json {
        let result =
            json!({"gitRepo": repo.name, "dryRun": confirmation.dry_run, "changes": changes, "requests": records});
        output::result(&output::json(&result))?;
    }
    Ok(())
}

fn is_confirmed() -> std::io::Result<bool> {
    write!(std::io::stderr(), "Go ahead? [y/N] ")?;
    let mut answer = String::new();
    std::io::stdin().read_line(&mut answer)?;
    Ok(matches!(answer.trim().to_lowercase().as_str(), "y" | "yes"))
}

pub async fn change(source: &Source, hub: &Hub, stage: String, request: PromotionSpec) -> anyhow::Result<Change> {
    let effect = source.decide(&stage, &request).with_context(|| format!("the stage {stage}"))?;
    let cluster = request.cluster.clone();
    let (from, clusters) = match cluster.as_str() {
        "" => (source.current(&stage), source.clusters_of(&stage)),
        cluster => (source.assigned_to(cluster), BTreeSet::from([cluster.to_owned()])),
    };
    let from = from.or_else(|| source.oldest_on(&clusters));
    let to = match effect {
        Effect::Approve(_) if source.rules.is_empty() => source.state.revisions.head(),
        _ => effect.revision().or(source.current(&stage)),
    };
    let commit = |revision: Option<&SourceRevision>| revision.map(|it| it.spec.commit.clone()).unwrap_or_default();
    // The controller must act on the commit that was shown, even if a newer one comes meanwhile.
    let named = effect.revision().map_or(request.commit.clone(), |revision| revision.spec.commit.clone());
    let mut lines = vec![summary(source, &stage, &cluster, &effect, [from, to])];
    lines.extend(caveats::of(source, &stage, &effect, [from, to]));
    let running = |cluster: String| plan::Running {
        assigned: source.assigned_to(&cluster),
        deployed: source.deployed_on(&cluster),
        cluster,
    };
    let clusters = Vec::from_iter(clusters.into_iter().map(running));
    let versions = Versions::new(&source.state.revisions);
    let preview = plan::preview(
        source.reads_files.then_some(&source.client),
        hub,
        &source.caches,
        &versions,
        &clusters,
        [from, to],
    )
    .await;
    if let Effect::RollBack(to) = effect
        && !request.now
        && source.pipeline().outcome(&stage, to) != Some(StageOutcome::Passed)
    {
        ensure_nothing_is_released(hub, &versions, &clusters, to, &preview)?;
    }
    Ok(Change {
        summary: lines.join(" "),
        preview,
        from: commit(from),
        to: commit(to),
        request: PromotionSpec {
            commit: named,
            revision: effect.revision().map(ResourceExt::name_any).unwrap_or_default(),
            ..request
        },
        stage,
        cluster,
    })
}

/// A rollback passes all gates, so it must not be the way by which a held change arrives.
fn ensure_nothing_is_released<'a>(
    hub: &Hub,
    versions: &Versions<'a>,
    clusters: &[plan::Running<'a>],
    to: &SourceRevision,
    preview: &plan::Preview,
) -> anyhow::Result<()> {
    for plan::Running { cluster, assigned, deployed } in clusters {
        let cluster = hub.shown(&hub.cluster(cluster));
        for deployed in deployed.iter().filter(|it| versions.releases(*assigned, it, to)) {
            ensure!(
                !preview.may_change(&deployed.bundle, &cluster),
                "{:.12} has a change of {} that still waits for {cluster}, and a rollback would take it past its gates; \
                 name an earlier commit with --to, or pass --now",
                to.spec.commit,
                deployed.bundle
            );
        }
    }
    Ok(())
}

fn summary(
    source: &Source,
    stage: &str,
    cluster: &str,
    effect: &Effect,
    [from, to]: [Option<&SourceRevision>; 2],
) -> String {
    let short = |it: Option<&SourceRevision>| it.map_or("no commit".into(), |it| source.shown(&it.spec.commit));
    let who = if source.rules.is_empty() { "Every cluster".into() } else { format!("The stage {stage}") };
    let change = if from == to {
        format!("stays at {}", short(to))
    } else {
        format!("goes from {} to {}", short(from), short(to))
    };
    match effect {
        Effect::Approve(revision) => match awaited(source, stage, revision) {
            Some(what) => format!("{who} {change} once {what}."),
            None => format!("{who} {change}."),
        },
        Effect::Promote(_) | Effect::Fetched(_) => {
            format!("{who} {change} now, without waiting for the earlier stages.")
        }
        Effect::Retry(_) => format!("{who} tries {} again.", short(to)),
        Effect::RollBack(_) => {
            format!(
                "{who} {change}, past gates, budgets and windows, and takes no other commit until `tidegate promote`."
            )
        }
        Effect::Pin(_) => format!("{cluster} {change}, and takes no other commit until `tidegate unpin`."),
        Effect::Unpin => format!("{cluster} {change}, and follows its stage again."),
    }
}

/// What must happen before a stage takes a revision that is promoted to it.
fn awaited(source: &Source, stage: &str, revision: &SourceRevision) -> Option<String> {
    let assigned = |name: &str| source.assignment.spec.stages.iter().find(|own| own.name == name);
    let previous =
        source.rules.iter().take_while(|rule| rule.name != stage).last().filter(|_| !source.rules.is_empty());
    let has_passed = |name: &str| {
        let mut history = assigned(name).into_iter().flat_map(|own| &own.history);
        history.any(|it| Some(&it.revision) == revision.metadata.name.as_ref() && it.outcome == StageOutcome::Passed)
    };
    match previous {
        Some(previous) if !has_passed(&previous.name) => Some(format!("that has passed the stage {}", previous.name)),
        _ => {
            assigned(stage).filter(|own| !own.gate.ready_since.is_empty()).map(|_| "its running soak has ended".into())
        }
    }
}

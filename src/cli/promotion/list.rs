//! `tidegate stages`: which commit is where, what waits, and who has asked for what.

use kube::ResourceExt;
use serde::Serialize;
use serde_json::json;
use tidegate_api::{CheckResult, HandledRequest, PromotionAction, StageOutcome, StageStatus};
use tidegate_model::base::syntax;
use tidegate_plan::promotion;
use tidegate_view::stages;
use tidegate_view::text::{check_text, commit_text};

use tidegate_api::AuditEntry;
use tidegate_model::audit::user_of;

use super::source::Source;
use crate::cli::Hub;
use crate::cli::output::{self, ReportFormat};

#[derive(clap::Args)]
pub struct Stages {
    /// The GitRepo or the HelmOp
    #[arg(value_parser = syntax::short_name_flag)]
    gitrepo: String,
    /// The format
    #[arg(short, long, default_value = "text")]
    output: ReportFormat,
}

/// A commit that a stage can go to with no git server.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Kept {
    commit: String,
    version: String,
    read_at: String,
    hotfix: bool,
    error: String,
    /// Why `verify` refuses it.
    unverified: String,
    /// In the order of the stages.
    stages: Vec<InStage>,
}

#[derive(Serialize)]
struct InStage {
    name: String,
    outcome: StageOutcome,
    cause: String,
    checks: Vec<CheckResult>,
}

pub async fn stages(arguments: &Stages, hub: &Hub) -> anyhow::Result<()> {
    let source = Source::load(hub, &arguments.gitrepo).await?;
    let assignment = &source.assignment.spec;
    let described = promotion::describe(&source.key().name, &source.rules, assignment, &source.state);
    // Only the controller knows how far the clusters are. Its status may still be of the commit before.
    let with_progress = |own: StageStatus| {
        let mut reported = source.repo.status().into_iter().flat_map(|status| &status.stages);
        reported
            .find(|it| (&it.name, &it.commit, it.held) == (&own.name, &own.commit, own.held))
            .cloned()
            .unwrap_or(own)
    };
    let all: Vec<StageStatus> = described.stages.into_iter().map(with_progress).collect();
    let mut requests = assignment.requests.clone();
    requests.retain(|handled| handled.request.action != Some(PromotionAction::Fetch));
    let kept = kept(&source);
    if arguments.output == ReportFormat::Json {
        let head = source.state.revisions.head().map_or("", |head| &head.spec.commit);
        let result = json!({"gitRepo": arguments.gitrepo, "head": head, "stages": all, "pins": described.pins, "commits": kept, "requests": requests});
        return Ok(output::result(&output::json(&result))?);
    }

    let mut parts = vec![match &all[..] {
        [] => format!("{} has no stages, so its clusters follow its newest commit.\n", arguments.gitrepo),
        all => output::table(
            ["STAGE", "COMMIT", "READY", "STATE", "NEXT"],
            all.iter().map(|stage| stage_row(&source, stage)),
        ),
    }];
    let check_rows =
        |stage: &StageStatus| Vec::from_iter(stage.checks.iter().map(|it| [stage.name.clone(), check_text(it)]));
    if all.iter().any(|stage| !stage.checks.is_empty()) {
        parts.push(output::table(["STAGE", "CHECK"], all.iter().flat_map(check_rows)));
    }
    if !described.pins.is_empty() {
        let rows = described.pins.iter().map(|pin| [pin.cluster.clone(), source.shown(&pin.commit)]);
        parts.push(output::table(["PINNED CLUSTER", "COMMIT"], rows));
    }
    parts.push(output::table(["KEPT COMMIT", "READ", "STAGES"], kept.iter().map(kept_row)));
    if !requests.is_empty() {
        parts.push(output::table(
            ["REQUEST", "STAGE", "COMMIT", "BY", "AT", "REASON"],
            requests.iter().map(request_row),
        ));
    }
    Ok(output::result(&parts.join("\n"))?)
}

fn kept(source: &Source) -> Vec<Kept> {
    let of_revision = |revision: &tidegate_api::SourceRevision| {
        let in_stage = |name: String| {
            let stage = source.assignment.spec.stages.iter().find(|stage| stage.name == name)?;
            let entry = stage.history.iter().find(|entry| entry.revision == revision.name_any())?;
            Some(InStage { name, outcome: entry.outcome, cause: entry.cause.clone(), checks: entry.checks.clone() })
        };
        let spec = &revision.spec;
        Kept {
            commit: spec.commit.clone(),
            version: spec.version.clone(),
            read_at: spec.read_at.clone(),
            hotfix: spec.hotfix,
            error: spec.error.clone(),
            unverified: revision.unverified().unwrap_or_default().into(),
            stages: source.rules.iter().map(|rule| rule.name.clone()).filter_map(in_stage).collect(),
        }
    };
    source.state.revisions.iter().map(of_revision).collect()
}

fn stage_row(source: &Source, stage: &StageStatus) -> [String; 5] {
    let ready = format!("{}/{}", stage.ready_clusters, stage.desired_ready_clusters);
    [stage.name.clone(), source.shown(&stage.commit), ready, stages::state_text(stage), stages::next_text(stage)]
}

fn kept_row(kept: &Kept) -> [String; 3] {
    let outcomes = kept.stages.iter().map(|stage| format!("{}: {:?}", stage.name, stage.outcome));
    let notes = [
        kept.hotfix.then_some("hotfix"),
        (!kept.error.is_empty()).then_some("a part cannot be read"),
        (!kept.unverified.is_empty()).then_some("not verified"),
    ];
    let all: Vec<String> = notes.into_iter().flatten().map(String::from).chain(outcomes).collect();
    [commit_text(&kept.commit, &kept.version), format!("{:.19}Z", kept.read_at), all.join(", ")]
}

fn request_row(handled: &HandledRequest) -> [String; 6] {
    let request = &handled.request;
    let action = request.action.map(|action| format!("{action:?}")).unwrap_or_default();
    let refusal = Some(&handled.refusal).filter(|it| !it.is_empty()).map(|refusal| format!(" (refused: {refusal})"));
    [
        format!("{action} {}{}", request.cluster, if request.now { "--now" } else { "" }),
        handled.stage.clone(),
        format!("{:.12}", handled.commit),
        user_of(&AuditEntry {
            user: request.requested_by.clone(),
            via: request.via.clone(),
            verified: handled.verified,
            ..AuditEntry::default()
        }),
        handled.time.clone(),
        format!("{}{}", request.reason, refusal.unwrap_or_default()),
    ]
}

//! `tidegate promote`, `pin`, `unpin` and `stages`, and `rollback` and `retry` for a whole commit.
//!
//! They only write a request to a stage's Promotion. The controller carries it out.

mod caveats;
mod list;
mod source;
mod steer;
mod submit;

use anyhow::{Context, bail, ensure};
use kube::ResourceExt;
pub use list::{Stages, stages};
pub use source::Source;
pub use steer::{Change, Confirmation, change};
pub use submit::request as submit;
use tidegate_api::{PromotionAction, PromotionSpec};
use tidegate_model::Key;
use tidegate_model::base::syntax;
use tidegate_model::stages::ALL;

use crate::cli::Hub;
use crate::cli::author::Reason;
use crate::cli::output::ReportFormat;

#[derive(clap::Args)]
pub struct Promote {
    #[command(flatten)]
    common: Common,
    /// The stage. A GitRepo with no stages needs none: it then follows its branch again after a rollback
    #[arg(long, value_name = "STAGE")]
    to: Option<String>,
    /// The commit, or the version of a chart or an artifact. If it has not passed the previous stage yet, the promotion waits for that [default: the newest commit that has passed the previous stage]
    #[arg(long, value_name = "SHA", value_parser = syntax::commit_flag)]
    commit: Option<String>,
    /// Do not wait for the stage before or for a running soak, and take any commit of the remote, such as a hotfix
    #[arg(long)]
    now: bool,
}

#[derive(clap::Args)]
pub struct Pin {
    #[command(flatten)]
    cluster: Unpin,
    /// The commit, or the version of a chart or an artifact [default: the one that the cluster runs]
    #[arg(long, value_name = "SHA", value_parser = syntax::commit_flag)]
    commit: Option<String>,
    /// Take the commit even if it has failed in some stage
    #[arg(long)]
    now: bool,
}

#[derive(clap::Args)]
pub struct Unpin {
    #[command(flatten)]
    common: Common,
    /// The Cluster, as NAME or NAMESPACE/NAME
    #[arg(long, value_name = "NAME")]
    cluster: String,
}

#[derive(clap::Args)]
struct Common {
    /// The GitRepo or the HelmOp
    #[arg(value_parser = syntax::short_name_flag)]
    gitrepo: String,
    #[command(flatten)]
    confirmation: Confirmation,
    /// The format
    #[arg(short, long, default_value = "text")]
    output: ReportFormat,
}

pub fn request(action: PromotionAction, commit: Option<&str>) -> PromotionSpec {
    PromotionSpec { action: Some(action), commit: commit.unwrap_or_default().into(), ..PromotionSpec::default() }
}

pub async fn promote(Promote { common, to, commit, now }: &Promote, hub: &Hub) -> anyhow::Result<()> {
    let source = Source::load(hub, &common.gitrepo).await?;
    let stage = match to {
        Some(stage) => source.checked(stage)?,
        None if source.rules.is_empty() => ALL.into(),
        None => bail!("say which stage with --to: {}", source.stage_names().join(", ")),
    };
    let request = PromotionSpec { now: *now, ..request(PromotionAction::Promote, commit.as_deref()) };
    steer::run(source, hub, vec![(stage, request)], &common.confirmation, common.output).await
}

pub async fn pin(Pin { cluster: Unpin { common, cluster }, commit, now }: &Pin, hub: &Hub) -> anyhow::Result<()> {
    let source = Source::load(hub, &common.gitrepo).await?;
    let (stage, request) = pin_request(&source, &hub.cluster(cluster), commit.as_deref())?;
    steer::run(source, hub, vec![(stage, PromotionSpec { now: *now, ..request })], &common.confirmation, common.output)
        .await
}

/// With the stage to ask.
pub fn pin_request(source: &Source, cluster: &Key, commit: Option<&str>) -> anyhow::Result<(String, PromotionSpec)> {
    let stage = source.stage_of(cluster)?;
    let mut request = PromotionSpec { cluster: cluster.to_string(), ..request(PromotionAction::Pin, commit) };
    if commit.is_none() {
        // A pinned cluster waits for no gate, so any other commit would release what a gate holds.
        let running = source.revision_on(cluster).with_context(|| {
            format!(
                "a change waits for {cluster}, and no kept commit has just what it runs now; to keep that, run \
                 `tidegate pause cluster {}`, or name a commit with --commit and --dry-run to see what it would change",
                cluster.name
            )
        })?;
        request.commit = running.spec.commit.clone();
        request.revision = running.name_any();
    }
    Ok((stage, request))
}

pub async fn unpin(Unpin { common, cluster }: &Unpin, hub: &Hub) -> anyhow::Result<()> {
    let source = Source::load(hub, &common.gitrepo).await?;
    let request = unpin_request(&source, &hub.cluster(cluster));
    steer::run(source, hub, vec![request], &common.confirmation, common.output).await
}

pub fn unpin_request(source: &Source, cluster: &Key) -> (String, PromotionSpec) {
    let stage = source.stage_of(cluster).unwrap_or_else(|_| source.stage_names().remove(0));
    (stage, PromotionSpec { cluster: cluster.to_string(), ..request(PromotionAction::Unpin, None) })
}

/// What `tidegate rollback` asks of whole commits.
pub struct Rollback<'a> {
    pub gitrepo: &'a str,
    pub stage: Option<&'a str>,
    /// Only the stages that have this commit.
    pub from: Option<&'a str>,
    pub to: Option<&'a str>,
    /// Even if `to` has a change that still waits for a cluster.
    pub now: bool,
    pub confirmation: &'a Confirmation,
    pub output: ReportFormat,
}

pub async fn rollback(rollback: Rollback<'_>, hub: &Hub) -> anyhow::Result<()> {
    let Rollback { gitrepo, stage, from, to, now, confirmation, output } = rollback;
    let source = Source::load(hub, gitrepo).await?;
    let mut stages = match stage {
        Some(stage) => vec![source.checked(stage)?],
        None => source.stages_to_roll_back(from, to),
    };
    stages.retain(|stage| {
        from.is_none_or(|from| {
            source.current(stage).is_some_and(|it| syntax::names_commit(from, &it.spec.commit, &it.spec.version))
        })
    });
    ensure!(
        !stages.is_empty(),
        "no stage has a commit to go back from; `tidegate stages {gitrepo}` shows which is where"
    );
    // Production matters most, and may be the only one that the user has the right for.
    let requests =
        stages.into_iter().rev().map(|stage| (stage, PromotionSpec { now, ..request(PromotionAction::Rollback, to) }));
    steer::run(source, hub, requests.collect(), confirmation, output).await
}

/// Tries the commit again in each stage where it has failed. Returns whether there was any.
pub async fn retry(
    repo: &Key,
    stage: Option<&str>,
    reason: &Reason,
    output: ReportFormat,
    hub: &Hub,
) -> anyhow::Result<bool> {
    let source = Source::load(hub, &repo.name).await?;
    let request = request(PromotionAction::Retry, None);
    let mut stages = source.stage_names();
    stages.retain(|name| stage.is_none_or(|stage| stage == name) && source.decide(name, &request).is_ok());
    if stages.is_empty() {
        return Ok(false);
    }
    let requests = stages.into_iter().map(|stage| (stage, request.clone())).collect();
    steer::run(source, hub, requests, &Confirmation::given(reason), output).await.map(|()| true)
}

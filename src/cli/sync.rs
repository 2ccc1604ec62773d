//! `tidegate sync`: asks the controller to poll GitRepos and HelmOps now, and with `--force` to deploy them again.

use anyhow::{bail, ensure};
use k8s_openapi::jiff::Timestamp;
use kube::api::{ApiResource, DynamicObject, ListParams, Patch};
use kube::{Api, ResourceExt};
use serde_json::json;
use tidegate_api::{Bundle, GitRepo, HelmOp, labels};
use tidegate_model::base::syntax;
use tidegate_model::source::Source;
use tidegate_model::status::conditions::exact_time;
use tidegate_runtime::hub::read;
use tidegate_runtime::write;

use crate::cli::output::ReportFormat;
use crate::cli::{Hub, output, reapply};

#[derive(clap::Args)]
pub struct Arguments {
    /// The GitRepo or the HelmOp, or with --bundle the Bundle [default: all GitRepos of the namespace]
    #[arg(value_name = "GITREPO", value_parser = syntax::short_name_flag)]
    name: Option<String>,
    /// Also deploy everything again, through its gates and windows. That undoes drift, and runs upgrade hooks. Refused while a rollout is halted
    #[arg(long, requires = "name")]
    force: bool,
    /// Apply the Bundle again on the clusters that --cluster names, as they run it now. That undoes drift, runs upgrade hooks, and starts no rollout
    #[arg(long, requires_all = ["name", "clusters"], conflicts_with = "force")]
    bundle: bool,
    /// With --bundle: the cluster; can be repeated
    #[arg(long = "cluster", value_name = "NAME", requires = "bundle")]
    clusters: Vec<String>,
    /// The format
    #[arg(short, long, default_value = "text")]
    output: ReportFormat,
}

pub async fn run(Arguments { name, force, bundle, clusters, output }: &Arguments, hub: &Hub) -> anyhow::Result<()> {
    if let Some(name) = name.as_ref().filter(|_| *bundle) {
        return reapply::run(name, clusters, *output, hub).await;
    }
    let client = hub.connection.client().await?;
    let source = match name {
        Some(name) => Some(hub.source(&client, name).await.0),
        None => None,
    };
    if let Some(source) = source.as_ref().filter(|_| *force) {
        let has_halted =
            |bundle: &Bundle| bundle.status.as_ref().is_some_and(|status| !status.rollout.halted.is_empty());
        if let Some(halted) = read::bundles(&client, source).await?.into_iter().find(has_halted) {
            bail!(
                "that would send the halted revision of {0} out again; push a fix, or run `tidegate retry {0}`",
                halted.name_any()
            );
        }
    }
    let kind = match source {
        Some(Source::HelmOp(_)) => ApiResource::erase::<HelmOp>(&()),
        _ => ApiResource::erase::<GitRepo>(&()),
    };
    let api = Api::<DynamicObject>::namespaced_with(client, &hub.namespace, &kind);
    let named = source.map(|source| format!("metadata.name={}", source.key().name)).unwrap_or_default();
    let repos = api.list(&ListParams::default().fields(&named)).await?.items;
    ensure!(
        !repos.is_empty(),
        "{} has no GitRepo {}; `tidegate status` lists them",
        hub.namespace,
        name.as_deref().unwrap_or("at all")
    );
    for repo in &repos {
        let poll = json!({"metadata": {"annotations": {labels::POLL: exact_time(Timestamp::now())}}});
        if *force {
            let patch = |current: &DynamicObject| {
                let generation = current.data["spec"]["forceSyncGeneration"].as_i64().unwrap_or_default();
                let mut patch = poll.clone();
                patch["spec"] = json!({"forceSyncGeneration": generation.saturating_add(1)});
                anyhow::Ok(patch)
            };
            write::read_modify_write(&api, repo.clone(), patch).await?;
        } else {
            api.patch(&repo.name_any(), &write::patch_params(), &Patch::Merge(poll)).await?;
        }
    }
    let names = repos.iter().map(ResourceExt::name_any);
    let done = if *force { "polled and deployed again" } else { "polled" };
    Ok(output::result(&match output {
        ReportFormat::Text => {
            names.map(|name| format!("{} {name} will be {done}\n", kind.kind.to_lowercase())).collect()
        }
        ReportFormat::Json => output::json(&json!({kind.plural: names.collect::<Vec<_>>(), "force": force})),
    })?)
}

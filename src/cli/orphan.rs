//! `tidegate cluster remove-orphan`: has an agent remove a deployment that it still runs and the hub no longer has.
//!
//! An agent removes nothing just because it is absent on the hub, so this writes a BundleDeployment with `spec.remove`.

use anyhow::{Context, ensure};
use kube::{Api, ResourceExt};
use serde_json::json;
use tidegate_api::{BundleDeployment, BundleDeploymentSpec, Cluster, ClusterStatus, Options, labels};
use tidegate_model::base::{names, syntax};
use tidegate_model::features::{Feature, Features};
use tidegate_runtime::write;
use tidegate_view::text::plain;

use crate::cli::output::ReportFormat;
use crate::cli::{Hub, output};

#[derive(clap::Args)]
pub struct Arguments {
    /// The Cluster
    #[arg(value_parser = syntax::dns_label_flag)]
    cluster: String,
    /// The deployments, as the Cluster's status.orphans lists them; or ones whose removal is held up
    #[arg(required = true, value_name = "NAME")]
    orphans: Vec<String>,
    /// Run no delete hooks
    #[arg(long)]
    no_hooks: bool,
    /// Delete nothing; only have the agent forget them
    #[arg(long)]
    keep: bool,
    /// Also delete their claims and volumes, as the Cluster's status.keptVolumes lists them
    #[arg(long, conflicts_with = "keep")]
    volumes: bool,
    /// The format
    #[arg(short, long, default_value = "text")]
    output: ReportFormat,
}

pub async fn run(arguments: &Arguments, hub: &Hub) -> anyhow::Result<()> {
    let Arguments { cluster, orphans, no_hooks, keep, volumes, output } = arguments;
    let client = hub.connection.client().await?;
    let found = Api::<Cluster>::namespaced(client.clone(), &hub.namespace).get_opt(cluster).await?;
    let found =
        found.with_context(|| format!("{} has no Cluster {cluster}; `tidegate status` lists them", hub.namespace))?;
    let ClusterStatus { orphans: listed, mut kept_volumes, agent, .. } = found.status.unwrap_or_default();
    kept_volumes.retain(|volume| *volumes && orphans.contains(&volume.orphan));
    let keeps_volumes = Features::parse(&agent.features).has(Feature::KEEPS_VOLUMES);
    let api = Api::<BundleDeployment>::namespaced(client, &names::cluster_namespace(&hub.namespace, cluster));
    let mut checked = Vec::new();
    for name in orphans {
        let deployment = api.get_opt(name).await?;
        let is_being_removed = deployment.as_ref().is_some_and(|deployment| deployment.spec.remove);
        let has = if listed.is_empty() { "none".into() } else { listed.join(", ") };
        ensure!(listed.contains(name) || is_being_removed, "{name} is not an orphan on {cluster}, which has {has}");
        ensure!(
            keeps_volumes || *volumes || *keep || is_being_removed,
            "the agent of {cluster} is too old to keep the volumes of {name}; upgrade it, or pass --volumes"
        );
        checked.push(deployment);
    }
    let options = Options { keep_resources: keep.then_some(true), ..Options::default() };
    let approved_volumes = kept_volumes.iter().map(|volume| volume.uid.clone()).collect();
    let removal =
        BundleDeploymentSpec { remove: true, skip_hooks: *no_hooks, options, approved_volumes, ..Default::default() };
    for (name, checked) in orphans.iter().zip(checked) {
        let spec = BundleDeploymentSpec { deployment_id: names::ORPHAN.into(), ..removal.clone() };
        let mut deployment = BundleDeployment::new(name, spec);
        deployment.labels_mut().extend([
            (labels::BUNDLE_NAMESPACE.into(), hub.namespace.clone()),
            (labels::BUNDLE_NAME.into(), name.clone()),
            (labels::CLUSTER_NAMESPACE.into(), hub.namespace.clone()),
            (labels::CLUSTER.into(), cluster.clone()),
        ]);
        // An orphan whose Bundle was deleted with its namespace or CRD still has a BundleDeployment.
        if write::create_if_absent(&api, &deployment).await?.is_none() {
            let patch = |current: &BundleDeployment| {
                ensure!(
                    may_remove(checked.as_ref(), current),
                    "{name} was deployed to {cluster} while this command ran, and is left alone"
                );
                Ok(json!({"spec": removal}))
            };
            write::read_modify_write(&api, api.get(name).await?, patch).await?;
        }
    }
    Ok(output::result(&match output {
        ReportFormat::Text => {
            let volumes = kept_volumes.iter().map(|volume| plain(&volume.key.to_string()));
            let all = orphans.iter().cloned().chain(volumes);
            all.map(|name| format!("{name} will be removed from {cluster}\n")).collect()
        }
        ReportFormat::Json => output::json(&json!({"cluster": cluster, "removing": orphans, "volumes": kept_volumes})),
    })?)
}

/// Whether `current` is being removed already, or is still the deployment that was checked to be an orphan.
fn may_remove(checked: Option<&BundleDeployment>, current: &BundleDeployment) -> bool {
    current.spec.remove || checked.is_some_and(|checked| checked.uid() == current.uid() && checked.spec == current.spec)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_was_deployed_since_the_check_is_not_removed() {
        let deployment = |id: &str, remove| {
            BundleDeployment::new(
                "web",
                BundleDeploymentSpec { deployment_id: id.into(), remove, ..Default::default() },
            )
        };
        for (checked, current, want) in [
            (Some(deployment("old", false)), deployment("old", false), true),
            (None, deployment("old", true), true),
            (None, deployment("new", false), false),
            (Some(deployment("old", false)), deployment("new", false), false),
            (Some(deployment("old", true)), deployment("old", false), false),
        ] {
            assert_eq!(may_remove(checked.as_ref(), &current), want, "{checked:?} {current:?}");
        }
    }
}

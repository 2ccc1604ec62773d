//! `tidegate cluster remove-orphan`

use anyhow::{Context, ensure};
use kube::api::Patch;
use kube::{Api, ResourceExt};
use serde_json::json;
use tidegate_api::{BundleDeployment, BundleDeploymentSpec, Cluster, Options, labels};
use tidegate_model::base::{names, syntax};
use tidegate_runtime::write;

use crate::cli::output::Shape;
use crate::cli::{Hub, output};

#[derive(clap::Args)]
pub struct Arguments {
    /// The Cluster
    #[arg(value_parser = syntax::dns_label_flag)]
    cluster: String,
    /// The deployments, as the Cluster's status.orphans lists them; or ones whose removal is held up
    #[arg(required = true, value_name = "NAME")]
    orphans: Vec<String>,
    /// Run none of a chart's delete hooks
    #[arg(long)]
    no_hooks: bool,
    /// Delete nothing; only have the agent forget them
    #[arg(long)]
    keep: bool,
    /// The format
    #[arg(short, long, default_value = "text")]
    output: Shape,
}

pub async fn run(Arguments { cluster, orphans, no_hooks, keep, output }: &Arguments, hub: &Hub) -> anyhow::Result<()> {
    let client = hub.connection.client().await?;
    let found = Api::<Cluster>::namespaced(client.clone(), &hub.namespace).get_opt(cluster).await?;
    let found =
        found.with_context(|| format!("{} has no Cluster {cluster}; `tidegate status` lists them", hub.namespace))?;
    let listed = found.status.unwrap_or_default().orphans;
    let api = Api::<BundleDeployment>::namespaced(client, &names::cluster_namespace(&hub.namespace, cluster));
    for name in orphans {
        let is_ordered = api.get_opt(name).await?.is_some_and(|order| order.spec.remove);
        let has = if listed.is_empty() { "none".into() } else { listed.join(", ") };
        ensure!(listed.contains(name) || is_ordered, "{name} is not an orphan on {cluster}, which has {has}");
    }
    let options = Options { keep_resources: keep.then_some(true), ..Options::default() };
    let removal = BundleDeploymentSpec { remove: true, skip_hooks: *no_hooks, options, ..Default::default() };
    for name in orphans {
        let spec = BundleDeploymentSpec { deployment_id: names::ORPHAN.into(), ..removal.clone() };
        let mut order = BundleDeployment::new(name, spec);
        let (namespace, marks) = (&hub.namespace, order.labels_mut());
        marks.extend([labels::BUNDLE_NAMESPACE, labels::CLUSTER_NAMESPACE].map(|key| (key.into(), namespace.clone())));
        marks.extend([(labels::BUNDLE_NAME.into(), name.clone()), (labels::CLUSTER.into(), cluster.clone())]);
        // One whose Bundle went with its namespace or CRD still has a BundleDeployment.
        if write::create_if_absent(&api, &order).await?.is_none() {
            api.patch(name, &write::patch_params(), &Patch::Merge(json!({"spec": removal}))).await?;
        }
    }
    Ok(output::result(&match output {
        Shape::Text => orphans.iter().map(|name| format!("{name} will be removed from {cluster}\n")).collect(),
        Shape::Json => output::json(&json!({"cluster": cluster, "removing": orphans})),
    })?)
}

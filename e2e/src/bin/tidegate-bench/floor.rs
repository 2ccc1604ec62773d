//! The least that the hub can be asked: one write of the spec and one of the status of each deployment, with nobody
//! watching or reading.

use std::time::Instant;

use kube::{Api, ResourceExt};
use serde_json::json;
use tidegate_api::{BundleDeployment, labels};
use tidegate_e2e::Lab;
use tidegate_model::base::names::{self, DEFAULT_WORKSPACE, sha256_hex};
use tidegate_runtime::write;

use crate::input::{Size, bundle_name, cluster_name};
use crate::meter::{Asked, line};
use crate::{meter, simulated};

pub fn run(size: Size) -> anyhow::Result<()> {
    meter::heading(format_args!("The floor: {size}"));
    let lab = Lab::start(&[])?;
    let client = &lab.hub.client;
    let home = |index| names::cluster_namespace(DEFAULT_WORKSPACE, &cluster_name(index));
    meter::each(size.clusters, async |index| Ok(write::ensure_namespace(client, &home(index)).await?))?;
    let mut versions = Vec::new();
    for (round, title) in [(1, "First install"), (2, "Update")] {
        let asked = Asked::of(&lab.hub)?;
        let start = Instant::now();
        versions = meter::each(size.deployments(), async |index| {
            let name = bundle_name(index / size.clusters);
            let cluster = index % size.clusters;
            let api = Api::namespaced(client.clone(), &home(cluster));
            let mut deployment = deployment(&name, cluster, round)?;
            let stored = match versions.get(index).cloned() {
                None => api.create(&write::post_params(), &deployment).await?,
                Some(version) => {
                    deployment.metadata.resource_version = version;
                    deployment.metadata.managed_fields = Some(vec![Default::default()]);
                    api.replace(&name, &write::post_params(), &deployment).await?
                }
            };
            let status = simulated::status(&name, &deployment.spec.deployment_id, size.objects());
            Ok(write::replace_status(client, &stored, &status).await?.and_then(|stored| stored.resource_version()))
        })?;
        line(title, format_args!("{:.1} s", start.elapsed().as_secs_f64()));
        asked.report(&lab.hub, size.deployments())?;
    }
    Ok(())
}

/// With the fields that Tidegate's controller writes.
fn deployment(name: &str, cluster: usize, round: usize) -> serde_json::Result<BundleDeployment> {
    let content = |round: usize| format!("s-{:.61}", sha256_hex(format!("{name} {round}")));
    let id = |round| format!("{}:{}", content(round), sha256_hex(name));
    let options = json!({"defaultNamespace": "default"});
    serde_json::from_value(json!({
        "metadata": {"name": name, "labels": {
            labels::BUNDLE_NAME: name, labels::BUNDLE_NAMESPACE: DEFAULT_WORKSPACE, labels::MANAGED: "true",
            labels::CLUSTER: cluster_name(cluster), labels::CLUSTER_NAMESPACE: DEFAULT_WORKSPACE, labels::CONTENT_NAME: content(round),
        }},
        "spec": {
            "deploymentID": id(round), "stagedDeploymentID": id(round), "options": options, "stagedOptions": options,
            "revision": &content(round)[2..14], "promotedAt": "2026-01-01T00:00:00Z", "stamp": {"time": "2026-01-01T00:00:00.000Z"},
            "lastReady": (round > 1).then(|| json!({"deploymentID": id(round - 1), "options": options})),
        },
    }))
}

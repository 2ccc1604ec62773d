//! The least that the hub can be asked: one write of the spec and one of the status of each deployment, with nobody
//! watching or reading.

use std::time::Instant;

use kube::{Api, ResourceExt};
use serde_json::json;
use tidegate_api::{BundleDeployment, labels};
use tidegate_e2e::Lab;
use tidegate_model::base::names::{self, DEFAULT_WORKSPACE, sha256_hex};
use tidegate_runtime::write;

use crate::contender::SERVER_FLAGS;
use crate::figures::Figures;
use crate::input::{Size, bundle_name, cluster_name};
use crate::meter::Load;
use crate::{meter, simulated};

pub const INSTALL: &str = "First install, s";
pub const UPDATE: &str = "Update, s";
/// Each round's number, its name, and the name of its time.
pub const ROUNDS: [(usize, &str, &str); 2] = [(1, "First install", INSTALL), (2, "Update", UPDATE)];

pub fn title(size: Size) -> String {
    format!("the floor: {size}")
}

pub fn run(size: Size, figures: &mut Figures) -> anyhow::Result<()> {
    let mut section = figures.section(title(size));
    let lab = Lab::with_flags(&[], &SERVER_FLAGS)?;
    let client = &lab.hub.client;
    let home = |index| names::cluster_namespace(DEFAULT_WORKSPACE, &cluster_name(index));
    meter::each(size.clusters, async |index| Ok(write::ensure_namespace(client, &home(index)).await?))?;
    let mut versions = Vec::new();
    for (round, title, time) in ROUNDS {
        meter::until_quiet(&lab.hub)?;
        let before = Load::of(&lab.hub)?;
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
        section.add(time, start.elapsed().as_secs_f64());
        section.add_load(title, Load::of(&lab.hub)?.since(before), size.deployments());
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

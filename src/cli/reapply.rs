//! `tidegate sync BUNDLE --bundle --cluster NAME`: has some clusters apply again what they run already.

use std::collections::BTreeMap;

use anyhow::{Context, ensure};
use k8s_openapi::jiff::Timestamp;
use kube::Api;
use serde_json::json;
use tidegate_api::{Bundle, BundleDeployment, Cluster, labels};
use tidegate_model::Key;
use tidegate_model::base::names;
use tidegate_model::features::{Feature, Features};
use tidegate_model::status::conditions::exact_time;
use tidegate_runtime::connect::code;
use tidegate_runtime::write;

use crate::cli::output::ReportFormat;
use crate::cli::{Hub, output};

/// How many requests the annotation keeps. A deployment keeps its own once the controller has seen it.
const KEPT: usize = 50;

pub async fn run(bundle: &str, clusters: &[String], format: ReportFormat, hub: &Hub) -> anyhow::Result<()> {
    ensure!(clusters.len() <= KEPT, "name at most {KEPT} clusters; for all, run `tidegate sync GITREPO --force`");
    let client = hub.connection.client().await?;
    let api = Api::<Bundle>::namespaced(client.clone(), &hub.namespace);
    let found = api.get_opt(bundle).await?;
    let found =
        found.with_context(|| format!("{} has no Bundle {bundle}; `tidegate status` lists them", hub.namespace))?;
    let clusters: Vec<Key> = clusters.iter().map(|name| hub.cluster(name)).collect();
    for cluster in &clusters {
        check(&client, bundle, cluster).await?;
    }
    let now = exact_time(Timestamp::now());
    let patch = |current: &Bundle| {
        let stored = current.metadata.annotations.as_ref().and_then(|all| all.get(labels::REAPPLY));
        let mut requests: BTreeMap<String, String> =
            stored.and_then(|it| serde_json::from_str(it).ok()).unwrap_or_default();
        requests.extend(clusters.iter().map(|cluster| (cluster.to_string(), now.clone())));
        while let Some(oldest) = requests.values().min().filter(|time| requests.len() > KEPT && **time != now).cloned()
        {
            requests.retain(|_, time| *time != oldest);
        }
        anyhow::Ok(json!({"metadata": {"annotations": {labels::REAPPLY: json!(requests).to_string()}}}))
    };
    write::read_modify_write(&api, found, patch).await?;
    let shown: Vec<String> = clusters.iter().map(|cluster| hub.shown(cluster)).collect();
    Ok(output::result(&match format {
        ReportFormat::Text => {
            shown.iter().map(|name| format!("bundle {bundle} will be applied again on {name}\n")).collect()
        }
        ReportFormat::Json => output::json(&json!({"bundle": bundle, "clusters": shown})),
    })?)
}

/// Fails if the request would do nothing there.
async fn check(client: &kube::Client, bundle: &str, key: &Key) -> anyhow::Result<()> {
    let cluster = Api::<Cluster>::namespaced(client.clone(), &key.namespace).get_opt(&key.name).await?;
    let cluster = cluster.with_context(|| format!("there is no Cluster {key}; `tidegate status` lists them"))?;
    let features = Features::parse(&cluster.status.unwrap_or_default().agent.features);
    ensure!(
        features.has(Feature::ORDERS_OBJECTS),
        "the agent of {key} is too old for this, or has yet to join; upgrade it"
    );
    let api = Api::<BundleDeployment>::namespaced(client.clone(), &names::cluster_namespace(&key.namespace, &key.name));
    let spec = match api.get_opt(bundle).await {
        // A tenant may steer its Bundles without the right to read their deployments.
        Err(error) if code(&error) == Some(403) => return Ok(()),
        found => found?.map(|deployment| deployment.spec).unwrap_or_default(),
    };
    ensure!(!spec.deployment_id.is_empty() && !spec.remove, "{key} does not run {bundle}; `tidegate why` says why");
    ensure!(!spec.paused, "{bundle} is paused on {key}; run `tidegate resume` first");
    Ok(())
}

//! Installs the agent's chart on a Cluster that has a `kubeConfigSecret`.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, anyhow, ensure};
use k8s_openapi::api::core::v1::Secret;
use kube::api::ListParams;
use kube::{Api, ResourceExt};
use serde_json::{Value, json};
use tidegate_api::{Cluster, ClusterSpec, Options, labels};
use tidegate_model::Key;
use tidegate_model::base::names::{BOOTSTRAP, SYSTEM_NAMESPACE, sha256_hex};
use tidegate_model::base::secrets::Masker;
use tidegate_model::base::{names, syntax};
use tidegate_model::error::describe;
use tidegate_model::relations::is_deleted;
use tidegate_render::helm::Helm;
use tidegate_runtime::connect;
use tidegate_runtime::hub::join::BOOTSTRAP_LIFETIME;
use tidegate_runtime::kubeconfig::request_token;
use tokio::time::Instant;

use super::kubeconfig;
use crate::hub::Hub;
use crate::hub::state::Install;

/// Most of the time is spent waiting for members, of which some are out of reach.
pub const WORKERS: usize = 4;
pub const LONGEST_RETRY: Duration = Duration::from_secs(300);

const RELEASE: &str = "tidegate-agent";

macro_rules! chart {
    ($($name:literal),*) => { [$(($name, include_bytes!(concat!("../../agent-chart/", $name)))),*] };
}

const CHART: [(&str, &[u8]); 7] = chart![
    "Chart.yaml",
    "values.yaml",
    "values.schema.json",
    "templates/_agent.tpl",
    "templates/_daemon.tpl",
    "templates/agent.yaml",
    "templates/rbac.yaml"
];

pub fn secret_of(cluster: &Cluster) -> Option<Key> {
    let (spec, own) = (&cluster.spec, cluster.namespace()?);
    let namespace =
        if spec.kube_config_secret_namespace.is_empty() { &own } else { &spec.kube_config_secret_namespace };
    (!spec.kube_config_secret.is_empty()).then(|| Key::new(namespace, &spec.kube_config_secret))
}

pub async fn reconcile(hub: Arc<Hub>, key: Key) -> anyhow::Result<Option<Duration>> {
    let cluster = hub.caches.clusters.get(&key).filter(|cluster| hub.owns(&**cluster) && !is_deleted(&**cluster));
    let Some((secret, cluster)) = cluster.and_then(|cluster| Some((secret_of(&cluster)?, cluster))) else {
        hub.state.installs.write().remove(&key);
        return Ok(None);
    };
    let status = cluster.status.clone().unwrap_or_default();
    let known = hub.state.installs.read().get(&key).filter(|known| known.cluster_uid == cluster.uid()).cloned();
    let mut install =
        known.unwrap_or(Install { cluster_uid: cluster.uid(), inputs: status.agent_install, ..Install::default() });
    // An agent that has not come up before its bootstrap kubeconfig ran out needs another.
    let is_waiting = status.agent.last_seen.is_empty();
    if is_waiting && install.at.is_none_or(|at| at.elapsed() >= BOOTSTRAP_LIFETIME) {
        install.inputs.clear();
    }
    let result = run(&hub, &cluster, &secret, &mut install).await;
    install.error = result.as_ref().err().map(|error| describe(&**error));
    hub.state.installs.write().insert(key.clone(), install);
    hub.queues.cluster_status.wake(key);
    result.map(|()| is_waiting.then_some(BOOTSTRAP_LIFETIME))
}

/// The agent's image is no input, so that an upgrade of the hub does not upgrade the whole fleet at once.
async fn run(hub: &Hub, cluster: &Cluster, name: &Key, install: &mut Install) -> anyhow::Result<()> {
    let (spec, key) = (&cluster.spec, Key::of(cluster));
    let secret = Api::<Secret>::namespaced(hub.client.clone(), &name.namespace).get_opt(&name.name).await?;
    // Otherwise anyone who may create a Cluster could get at another's member.
    let is_shared = |secret: &Secret| {
        secret
            .annotations()
            .get(labels::SHARED_WITH)
            .is_some_and(|all| all.split(',').any(|one| one.trim() == key.namespace))
    };
    let secret = secret.filter(|secret| name.namespace == key.namespace || is_shared(secret)).with_context(|| {
        let mend = if name.namespace == key.namespace {
            String::new()
        } else {
            format!(", annotated {}={}", labels::SHARED_WITH, key.namespace)
        };
        format!("spec.kubeConfigSecret: create the Secret {name}{mend}")
    })?;
    let data = |key: &str| secret.data.as_ref()?.get(key).map(|bytes| String::from_utf8_lossy(&bytes.0).into_owned());
    let member =
        data("value").with_context(|| format!("the Secret {name} has no key `value`; put the kubeconfig there"))?;
    let member = kubeconfig::flatten(member.as_bytes())
        .map_err(|error| anyhow!("the kubeconfig in the Secret {name} {error}"))?;
    let address = hub.address.get(data("apiServerURL"), data("apiServerCA"))?;
    let home = if spec.agent_namespace.is_empty() { SYSTEM_NAMESPACE } else { &spec.agent_namespace };
    syntax::dns_label(home).map_err(|error| anyhow!("spec.agentNamespace: {error}"))?;
    let running_in =
        cluster.status.as_ref().filter(|status| !status.agent.offline).map_or(home, |status| &status.agent.namespace);
    ensure!(running_in == home, "an agent runs in {running_in}, with its inventory; set spec.agentNamespace to that");

    let inputs = inputs_hash(spec, &member, home, &address.to_json());
    if install.inputs == inputs {
        return Ok(());
    }
    let namespace = names::cluster_namespace(&key.namespace, &key.name);
    let (token, _) = request_token(&hub.client, &namespace, BOOTSTRAP, BOOTSTRAP_LIFETIME).await?;
    let mut values = values(spec);
    values["bootstrap"] = address.into_namespace(&namespace, token).to_yaml().into();
    values["image"] = image(&hub.agent_image, &spec.private_repo_url);
    let (mut masker, helm) = (Masker::default(), Helm::of_release(RELEASE, home)?);
    [&values["bootstrap"], &member["users"][0]["user"]].into_iter().for_each(|secret| masker.learn_strings(secret));
    forget_interrupted(&member, home)
        .await
        .map_err(|error| anyhow!("cannot reach the member: {}", masker.mask(&describe(&*error))))?;
    let upgrade = move || {
        let files = CHART.iter().map(|(name, bytes)| (name.to_string(), bytes.to_vec())).collect();
        helm.scratch.write("kubeconfig", member.to_string().as_bytes())?;
        let values = values.as_object().cloned().unwrap_or_default();
        let mut command = helm.with_chart("upgrade", "chart", &files, &values, &Options::default())?;
        command.args([
            "--install",
            "--create-namespace",
            "--reset-values",
            "--force-conflicts",
            "--server-side=true",
            "--history-max=2",
        ]);
        helm.scratch.run(&mut command)
    };
    tokio::task::spawn_blocking(upgrade)
        .await?
        .map_err(|error| anyhow!("cannot install the agent: {}", masker.mask(&error.message)))?;
    tracing::info!("installed the agent");
    (install.inputs, install.at) = (inputs, Some(Instant::now()));
    Ok(())
}

/// It is stored in the Cluster's status. A change to what is hashed would install every agent again.
fn inputs_hash(spec: &ClusterSpec, member: &Value, home: &str, hub: &Value) -> String {
    let inputs =
        json!([member["clusters"], values(spec), home, spec.private_repo_url, spec.redeploy_agent_generation, hub]);
    sha256_hex(inputs.to_string())[..16].to_owned()
}

/// A run that was killed leaves a revision behind which Helm takes for one that is still going on.
async fn forget_interrupted(member: &Value, home: &str) -> anyhow::Result<()> {
    let config =
        kube::Config::from_custom_kubeconfig(serde_json::from_value(member.clone())?, &Default::default()).await?;
    let revisions = Api::<Secret>::namespaced(connect::client(config)?, home);
    let pending = format!("owner=helm,name={RELEASE},status in (pending-install,pending-upgrade,pending-rollback)");
    Ok(revisions.delete_collection(&Default::default(), &ListParams::default().labels(&pending)).await.map(drop)?)
}

fn values(spec: &ClusterSpec) -> Value {
    let scheduling = &spec.agent_scheduling_customization;
    let mut values = json!({
        "env": spec.agent_env_vars,
        "tolerations": spec.agent_tolerations,
        "affinity": spec.agent_affinity,
        "resources": spec.agent_resources,
        "imagePullSecrets": spec.agent_pull_secrets,
        "hostNetwork": spec.host_network,
        "priorityClass": scheduling.priority_class,
        "podDisruptionBudget": scheduling.pod_disruption_budget,
    });
    // To Helm, null would take out the chart's default.
    values.as_object_mut().into_iter().for_each(|values| values.retain(|_, value| !value.is_null()));
    values
}

/// `registry` replaces the one that the image names, if it names one.
fn image(reference: &str, registry: &str) -> Value {
    let colon =
        reference.split('@').next().and_then(|name| name.rfind(':')).filter(|colon| !reference[*colon..].contains('/'));
    let (repository, tag) = colon.map_or((reference, ""), |colon| (&reference[..colon], &reference[colon + 1..]));
    let path =
        repository.split_once('/').filter(|(host, _)| host.contains(['.', ':'])).map_or(repository, |(_, path)| path);
    let repository =
        if registry.is_empty() { repository.into() } else { format!("{}/{path}", registry.trim_end_matches('/')) };
    json!({"repository": repository, "tag": tag})
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_hash_of_an_install_never_changes() {
        let spec = json!({"agentEnvVars": [{"name": "A"}], "hostNetwork": true, "privateRepoURL": "r", "redeployAgentGeneration": 1});
        let (spec, member) = (serde_json::from_value(spec).unwrap(), json!({"clusters": ["member"]}));
        assert_eq!(inputs_hash(&spec, &member, "home", &json!("hub")), "8207425c90d93c1e");
    }

    #[test]
    fn the_chart_that_is_built_in_lacks_no_template() {
        for entry in std::fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/agent-chart/templates")).unwrap() {
            let name = format!("templates/{}", entry.unwrap().file_name().display());
            assert!(name.ends_with("NOTES.txt") || super::CHART.iter().any(|(known, _)| *known == name), "{name}");
        }
    }

    #[test]
    fn a_private_registry_replaces_the_images_own() {
        for (reference, registry, want) in [
            ("tidegate", "", ["tidegate", ""]),
            ("example.com:5000/a/tidegate:1@sha256:2", "", ["example.com:5000/a/tidegate", "1@sha256:2"]),
            ("example.com:5000/a/tidegate", "mirror.example/", ["mirror.example/a/tidegate", ""]),
            ("a/tidegate:1", "mirror.example", ["mirror.example/a/tidegate", "1"]),
        ] {
            let image = image(reference, registry);
            assert_eq!([&image["repository"], &image["tag"]], want, "{reference}");
        }
    }
}

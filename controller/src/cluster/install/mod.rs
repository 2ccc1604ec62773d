//! Installs the agent's chart on a Cluster that has a `kubeConfigSecret`.

mod decide;
mod helm;
mod kubeconfig;

use std::sync::Arc;
use std::time::Duration;

pub use decide::secret_of;
use k8s_openapi::api::core::v1::Secret;
use kube::{Api, ResourceExt};
use tidegate_api::Cluster;
use tidegate_model::base::names;
use tidegate_model::relations::is_deleted;
use tidegate_model::{BoxError, Diagnostic, Key, describe};
use tidegate_runtime::hub::join::BOOTSTRAP_LIFETIME;
use tidegate_runtime::kubeconfig::request_token;
use tokio::time::Instant;

use crate::hub::Hub;
use crate::hub::state::Install;

/// Most of the time is spent waiting for members, of which some are unreachable.
pub const WORKERS: usize = 4;
pub const LONGEST_RETRY: Duration = Duration::from_secs(300);

/// Returns when to run again, which is needed only until the agent has checked in.
pub async fn reconcile(hub: Arc<Hub>, key: Key) -> Result<Option<Duration>, BoxError> {
    let cluster = hub.caches.clusters.get(&key).filter(|cluster| hub.owns(&**cluster) && !is_deleted(&**cluster));
    let Some((secret, cluster)) = cluster.as_deref().and_then(secret_of).zip(cluster) else {
        hub.state.installs.write().remove(&key);
        return Ok(None);
    };
    let last = hub.state.installs.read().get(&key).filter(|last| last.cluster_uid == cluster.uid()).cloned();
    // After a restart, only the status knows what was installed.
    let inputs = cluster.status.clone().unwrap_or_default().agent_install;
    let mut install = last.unwrap_or(Install { cluster_uid: cluster.uid(), inputs, ..Install::default() });
    if decide::needs_new_token(&cluster, install.at.map(|at| at.elapsed())) {
        install.inputs.clear();
    }
    let result = install_if_changed(&hub, &cluster, &secret, &mut install).await;
    install.error = result.as_ref().err().map(|error| describe(&**error));
    hub.state.installs.write().insert(key.clone(), install);
    hub.queues.cluster_status.wake(key);
    result?;
    Ok(if decide::has_checked_in(&cluster) { None } else { Some(BOOTSTRAP_LIFETIME) })
}

/// Runs Helm unless `install` has the same inputs, and then updates `install`.
async fn install_if_changed(hub: &Hub, cluster: &Cluster, name: &Key, install: &mut Install) -> Result<(), BoxError> {
    let key = Key::of(cluster);
    let secret = Api::<Secret>::namespaced(hub.client.clone(), &name.namespace).get_opt(&name.name).await?;
    let secret = decide::permitted_secret(name, secret, &key.namespace)?;
    let data = |key: &str| secret.data.as_ref()?.get(key).map(|bytes| String::from_utf8_lossy(&bytes.0).into_owned());
    let member = data("value")
        .ok_or_else(|| Diagnostic::new(format!("the Secret {name} has no key `value`; put the kubeconfig there")))?;
    let member = kubeconfig::flatten(member.as_bytes())
        .map_err(|error| Diagnostic::new(format!("the kubeconfig in the Secret {name} {error}")))?;
    let address = hub.address.get(data("apiServerURL"), data("apiServerCA"))?;
    let agent_namespace = decide::agent_namespace(cluster)?;
    let inputs = decide::inputs_hash(&cluster.spec, &member, agent_namespace, &address.to_json());
    if install.inputs == inputs {
        return Ok(());
    }

    let namespace = names::cluster_namespace(&key.namespace, &key.name);
    let (token, _) = request_token(&hub.client, &namespace, names::BOOTSTRAP, BOOTSTRAP_LIFETIME).await?;
    let mut values = decide::values(&cluster.spec);
    values["bootstrap"] = address.into_namespace(&namespace, token).to_yaml().into();
    values["image"] = decide::image(&hub.agent_image, &cluster.spec.private_repo_url);
    helm::upgrade(member, agent_namespace, values).await?;
    tracing::info!("installed the agent");
    install.inputs = inputs;
    install.at = Some(Instant::now());
    Ok(())
}

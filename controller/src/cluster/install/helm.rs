//! Runs Helm on a member with the agent's chart, which is built into the controller.

use k8s_openapi::api::core::v1::Secret;
use kube::Api;
use kube::api::ListParams;
use serde_json::Value;
use tidegate_api::Options;
use tidegate_model::base::secrets::Masker;
use tidegate_model::{BoxError, describe};
use tidegate_render::helm::Helm;
use tidegate_runtime::connect;

const RELEASE: &str = "tidegate-agent";
const FLAGS: [&str; 6] =
    ["--install", "--create-namespace", "--reset-values", "--force-conflicts", "--server-side=true", "--history-max=2"];

macro_rules! chart {
    ($($name:literal),*) => { [$(($name, include_bytes!(concat!("../../../agent-chart/", $name)))),*] };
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

/// Installs or upgrades the agent. No error shows the member's credentials or the bootstrap token.
pub async fn upgrade(kubeconfig: Value, namespace: &str, values: Value) -> Result<(), BoxError> {
    let mut masker = Masker::default();
    masker.learn_strings(&values["bootstrap"]);
    masker.learn_strings(&kubeconfig["users"][0]["user"]);
    let helm = Helm::of_release(RELEASE, namespace)?;
    if let Err(error) = delete_pending_revisions(&kubeconfig, namespace).await {
        return Err(format!("cannot reach the member: {}", masker.mask(&describe(&*error))).into());
    }
    let upgrade = move || {
        let files = CHART.iter().map(|(name, bytes)| (name.to_string(), bytes.to_vec())).collect();
        helm.scratch.write("kubeconfig", kubeconfig.to_string().as_bytes())?;
        let values = values.as_object().cloned().unwrap_or_default();
        let mut command = helm.with_chart("upgrade", "chart", &files, &values, &Options::default())?;
        helm.scratch.run(command.args(FLAGS))
    };
    let message = match tokio::task::spawn_blocking(upgrade).await {
        Ok(Ok(_)) => return Ok(()),
        Ok(Err(error)) => error.message,
        Err(panic) => panic.to_string(),
    };
    Err(format!("cannot install the agent: {}", masker.mask(&message)).into())
}

/// A run of Helm that was killed leaves a pending revision, which makes Helm refuse every later upgrade.
async fn delete_pending_revisions(kubeconfig: &Value, namespace: &str) -> Result<(), BoxError> {
    let client = connect::client(connect::config_from(kubeconfig.clone())?)?;
    let pending = format!("owner=helm,name={RELEASE},status in (pending-install,pending-upgrade,pending-rollback)");
    let revisions = Api::<Secret>::namespaced(client, namespace);
    revisions.delete_collection(&Default::default(), &ListParams::default().labels(&pending)).await?;
    Ok(())
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_chart_that_is_built_in_lacks_no_template() {
        for entry in std::fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/agent-chart/templates")).unwrap() {
            let name = format!("templates/{}", entry.unwrap().file_name().display());
            assert!(name.ends_with("NOTES.txt") || super::CHART.iter().any(|(known, _)| *known == name), "{name}");
        }
    }
}

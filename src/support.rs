//! The fields that the API accepts and this release does not act on. None of them is passed over in silence.

use serde::Serialize;
use serde_json::json;

use crate::api::{BundleSpec, ClusterSpec, GitRepoSpec, Options};
use crate::diagnostic::Diagnostic;

/// Fails if a `blocking` field is set: going on without it could deploy the wrong thing, at the wrong time or with
/// the wrong rights. Otherwise warns of each `idle` field that is set.
fn check(spec: &impl Serialize, blocking: &str, idle: &str) -> Result<Vec<Diagnostic>, Diagnostic> {
    let spec = json!(spec);
    let is_set =
        |field: &&str| spec.pointer(&format!("/{}", field.replace('.', "/"))).is_some_and(|value| *value != false);
    let blocking: Vec<&str> = blocking.split_whitespace().filter(is_set).collect();
    if !blocking.is_empty() {
        let fields = blocking.join(", ");
        return Err(Diagnostic::new(format!(
            "{fields}: not supported, so nothing is deployed or changed; take it out"
        )));
    }
    let warning = |field| Diagnostic::new(format!("{field} is not supported and has no effect"));
    Ok(idle.split_whitespace().filter(is_set).map(warning).collect())
}

/// Checks the merged options of one cluster.
pub fn options(options: &Options, is_chart: bool) -> Result<Vec<Diagnostic>, Diagnostic> {
    let idle = "scheduleWindow deleteNamespace correctDrift.enabled correctDrift.force correctDrift.keepFailHistory ignore.conditions";
    let mut warnings = check(options, "schedule", idle)?;
    let helm = json!(options.helm);
    let set =
        helm.as_object().into_iter().flatten().filter(|(field, value)| *field != "takeOwnership" && **value != false);
    let warning =
        |field| Diagnostic::new(format!("helm.{field} has no effect, as this bundle is not a chart")).about("/helm");
    warnings.extend(set.filter(|_| !is_chart).map(|(field, _)| warning(field)));
    Ok(warnings)
}

/// Checks what a bundle has besides its options.
pub fn bundle(spec: &BundleSpec) -> Result<Vec<Diagnostic>, Diagnostic> {
    check(
        &json!({"rolloutStrategy": spec.rollout_strategy}),
        "rolloutStrategy.partitions",
        "rolloutStrategy.maxUnavailablePartitions rolloutStrategy.autoPartitionSize rolloutStrategy.autoPartitionThreshold \
         rolloutStrategy.maxNew",
    )
}

pub fn gitrepo(spec: &GitRepoSpec) -> Result<Vec<Diagnostic>, Diagnostic> {
    check(spec, "", "ociRegistrySecret imageScanInterval imageScanCommit")
}

pub fn cluster(spec: &ClusterSpec) -> Result<Vec<Diagnostic>, Diagnostic> {
    check(
        spec,
        "",
        "clientID kubeConfigSecret kubeConfigSecretNamespace redeployAgentGeneration agentNamespace agentEnvVars \
         agentTolerations agentAffinity agentResources agentPullSecrets agentSchedulingCustomization hostNetwork privateRepoURL",
    )
}

#[cfg(test)]
mod tests {
    use crate::testing::parse;

    #[test]
    fn a_field_that_does_nothing_is_reported() {
        let check = |text| super::options(&parse(text), false);
        assert_eq!(check("{namespace: a, helm: {force: false}}"), Ok(vec![]));
        assert_eq!(
            check("helm: {atomic: true}").unwrap()[0].message,
            "helm.atomic has no effect, as this bundle is not a chart"
        );
        assert!(check("schedule: '0 2 * * *'").unwrap_err().message.starts_with("schedule: not supported"));
    }
}

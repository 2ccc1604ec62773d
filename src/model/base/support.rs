//! The fields that the API accepts and this release does not act on. None of them is passed over in silence.

use serde::Serialize;
use serde_json::json;
use tidegate_api::{ClusterSpec, GitRepoSpec, Options};

use crate::base::diagnostic::Diagnostic;

fn set_fields<'a>(spec: &impl Serialize, fields: &'a str) -> Vec<&'a str> {
    let spec = json!(spec);
    let is_set =
        |field: &&str| spec.pointer(&format!("/{}", field.replace('.', "/"))).is_some_and(|value| *value != false);
    fields.split_whitespace().filter(is_set).collect()
}

/// Warns of each of `fields` that is set.
fn check(spec: &impl Serialize, fields: &str) -> Vec<Diagnostic> {
    let warning = |field| Diagnostic::new(format!("{field} is not supported and has no effect"));
    set_fields(spec, fields).into_iter().map(warning).collect()
}

/// Checks the merged options of one cluster.
pub fn options(options: &Options, is_chart: bool) -> Vec<Diagnostic> {
    let mut warnings = check(options, "correctDrift.keepFailHistory");
    if options.correct_drift.as_ref().is_some_and(|correction| correction.force && !correction.enabled) {
        warnings.push(Diagnostic::new("correctDrift.force has no effect without correctDrift.enabled"));
    }
    for (index, patch) in options.diff.compare_patches.iter().enumerate() {
        let is_idle = patch.name != "*" && crate::base::syntax::whole_regex(&patch.name).is_err();
        let notes = [
            (is_idle, "name is not a regular expression, and matches no object; for any text, write .*"),
            (patch.operations.iter().any(|one| one.op == "test"), "operations has a test, which has no effect"),
        ];
        for (_, note) in notes.iter().filter(|(holds, _)| *holds) {
            warnings
                .push(Diagnostic::new(format!("diff.comparePatches[{index}].{note}")).about("/diff/comparePatches"));
        }
    }
    let settings = &options.helm;
    let notes = [
        (
            settings.wait_for_jobs == Some(true) && settings.timeout_seconds <= 0 && settings.atomic != Some(true),
            "waitForJobs has no effect without timeoutSeconds",
        ),
        (
            settings.timeout_seconds.unsigned_abs() > crate::base::limits::HELM_TIMEOUT.as_secs(),
            "timeoutSeconds is cut to 3600",
        ),
        (settings.max_history < 0, "maxHistory is negative, so the default holds"),
    ];
    warnings.extend(
        notes
            .iter()
            .filter(|(holds, _)| *holds && is_chart)
            .map(|(_, note)| Diagnostic::new(format!("helm.{note}")).about("/helm")),
    );
    let helm = json!(options.helm);
    let set = helm
        .as_object()
        .into_iter()
        .flatten()
        .filter(|(field, value)| !["takeOwnership", "force"].contains(&field.as_str()) && **value != false);
    let warning =
        |field| Diagnostic::new(format!("helm.{field} has no effect, as this bundle is not a chart")).about("/helm");
    warnings.extend(set.filter(|_| !is_chart).map(|(field, _)| warning(field)));
    warnings
}

pub fn gitrepo(spec: &GitRepoSpec) -> Vec<Diagnostic> {
    check(spec, "ociRegistrySecret imageScanInterval imageScanCommit")
}

pub fn cluster(spec: &ClusterSpec) -> Vec<Diagnostic> {
    let for_install = "kubeConfigSecretNamespace redeployAgentGeneration agentNamespace agentEnvVars agentTolerations \
        agentAffinity agentResources agentPullSecrets agentSchedulingCustomization hostNetwork privateRepoURL";
    let idle = set_fields(spec, if spec.kube_config_secret.is_empty() { for_install } else { "" });
    let idle = idle.iter().map(|field| Diagnostic::new(format!("{field} has no effect without kubeConfigSecret")));
    check(spec, "clientID").into_iter().chain(idle).collect()
}

#[cfg(test)]
mod tests {
    use tidegate_testing::parse;

    #[test]
    fn a_field_that_does_nothing_is_reported() {
        let check = |text| super::options(&parse(text), false);
        assert_eq!(check("{namespace: a, helm: {force: false}}"), []);
        assert_eq!(check("diff: {comparePatches: [{name: '*'}, {name: '.*-db'}, {}]}"), []);
        assert_eq!(check("diff: {comparePatches: [{name: '*-db', operations: [{op: test}]}]}").len(), 2);
        assert_eq!(
            check("helm: {atomic: true}")[0].message,
            "helm.atomic has no effect, as this bundle is not a chart"
        );
        assert_eq!(
            check("correctDrift: {keepFailHistory: true}")[0].message,
            "correctDrift.keepFailHistory is not supported and has no effect"
        );
    }
}

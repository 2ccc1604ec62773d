//! Warns of the fields that the API accepts but that have no effect, so that none is ignored silently.

use serde::Serialize;
use serde_json::json;
use tidegate_api::{BundleSpec, ClusterSpec, GitRepoSpec, HelmOptions, Options};

use crate::base::{limits, syntax};
use crate::diagnostic::Diagnostic;

/// Those of `fields` that are set. `fields` are dotted paths with spaces between them.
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
        let mut warn = |note| {
            warnings.push(Diagnostic::new(format!("diff.comparePatches[{index}].{note}")).about("/diff/comparePatches"))
        };
        if patch.name != "*" && syntax::whole_regex(&patch.name).is_err() {
            warn("name is not a regular expression, and matches no object; for any text, write .*");
        }
        if patch.operations.iter().any(|operation| operation.op == "test") {
            warn("operations has a test, which has no effect");
        }
    }
    let notes = if is_chart { helm_notes_for_chart(&options.helm) } else { helm_notes_for_manifests(&options.helm) };
    warnings.extend(notes.iter().map(|note| Diagnostic::new(format!("helm.{note}")).about("/helm")));
    warnings
}

fn helm_notes_for_chart(helm: &HelmOptions) -> Vec<String> {
    let mut notes = Vec::new();
    if helm.wait_for_jobs == Some(true) && helm.timeout_seconds <= 0 && helm.atomic != Some(true) {
        notes.push("waitForJobs has no effect without timeoutSeconds".into());
    }
    if helm.timeout_seconds.unsigned_abs() > limits::HELM_TIMEOUT.as_secs() {
        notes.push("timeoutSeconds is cut to 3600".into());
    }
    if helm.max_history < 0 {
        notes.push("maxHistory is negative, so the default holds".into());
    }
    notes
}

/// Only `takeOwnership` and `force` also apply to a bundle that is not a chart.
fn helm_notes_for_manifests(helm: &HelmOptions) -> Vec<String> {
    let helm = json!(helm);
    let fields = helm.as_object().into_iter().flatten();
    fields
        .filter(|(field, value)| !["takeOwnership", "force"].contains(&field.as_str()) && **value != false)
        .map(|(field, _)| format!("{field} has no effect, as this bundle is not a chart"))
        .collect()
}

pub fn gitrepo(spec: &GitRepoSpec) -> Vec<Diagnostic> {
    check(spec, "ociRegistrySecret imageScanInterval imageScanCommit")
}

pub fn helmop(spec: &BundleSpec) -> Vec<Diagnostic> {
    let mut warnings = check(spec, "resources contentsId valuesHash helm.valuesFiles");
    let of_targets = spec.targets.iter().flat_map(|target| check(target, "helm.valuesFiles"));
    warnings.extend(of_targets.take(1).map(|warning| warning.prefixed("targets")));
    warnings
}

pub fn cluster(spec: &ClusterSpec) -> Vec<Diagnostic> {
    let for_install = "kubeConfigSecretNamespace redeployAgentGeneration agentNamespace agentEnvVars agentTolerations \
        agentAffinity agentResources agentPullSecrets agentSchedulingCustomization hostNetwork privateRepoURL";
    let unused = set_fields(spec, if spec.kube_config_secret.is_empty() { for_install } else { "" });
    let unused = unused.iter().map(|field| Diagnostic::new(format!("{field} has no effect without kubeConfigSecret")));
    check(spec, "clientID").into_iter().chain(unused).collect()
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

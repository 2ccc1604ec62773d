//! Finds what will behave differently for GitRepos, HelmOps, Clusters, Schedules and tenants' rules. Where a field can keep
//! Fleet's behaviour, it is set in the manifest.

use serde::de::DeserializeOwned;
use serde_json::Value;
use tidegate_api::{Cluster, GitRepo, GitRepoRestriction, HelmOp, Policy, labels};
use tidegate_fetch::git::{Address, Scheme};
use tidegate_model::base::names::LOCAL_WORKSPACE;
use tidegate_model::base::object::text;
use tidegate_model::base::support;
use tidegate_model::source::helmop::charts;
use tidegate_model::targeting::policy::Rules;

use super::fleet_hub::FleetHub;
use super::manifests::ManifestFile;
use super::options::differences;
use super::report::Section::{Differs, Unsupported};
use super::report::{DELETES_NAMESPACE, Report};

pub async fn review(fleet: &FleetHub, files: &mut [ManifestFile], report: &mut Report) -> anyhow::Result<()> {
    let mut restrictions = Vec::<GitRepoRestriction>::new();
    let mut policies = Vec::<Policy>::new();
    for object in files.iter_mut().flat_map(|file| &mut file.objects) {
        let shard = text(object, &format!("/metadata/labels/{}", labels::SHARD.replace('/', "~1")));
        if !shard.is_empty() {
            report.add(Differs, object, format!("the new hub needs a controller for the shard {shard}"));
        }
        if object["spec"]["paused"] == true {
            report.add(Differs, object, "it stays paused, so nothing is adopted until `tidegate resume`");
        }
        if !object["metadata"]["labels"]["objectset.rio.cattle.io/hash"].is_null() && object["kind"] == "GitRepo" {
            report.add(Differs, object, "a bundle deploys it; on the new hub that bundle needs helm.takeOwnership");
        }
        match text(object, "/kind") {
            "GitRepoRestriction" => restrictions.extend(parse(object, report)),
            "Policy" => policies.extend(parse(object, report)),
            "Schedule" if text(object, "/spec/location").is_empty() => report.add(
                Differs,
                object,
                "with no location it runs in UTC, not in the time zone of Fleet's controller",
            ),
            "Cluster" => cluster(object, report),
            kind @ ("GitRepo" | "HelmOp") => {
                let is_helmop = kind == "HelmOp";
                let namespace = object["metadata"]["namespace"].as_str();
                let restrictions = restrictions.iter().filter(|one| one.metadata.namespace.as_deref() == namespace);
                let policies = policies.iter().filter(|one| one.metadata.namespace.as_deref() == namespace);
                let rules = Rules::new(
                    &restrictions.map(|one| &one.spec).collect::<Vec<_>>(),
                    &policies.map(|one| &one.spec).collect::<Vec<_>>(),
                );
                if is_helmop { helmop(object, &rules, report) } else { gitrepo(fleet, object, &rules, report).await? }
            }
            _ => {}
        }
    }
    let what = "ImageScan does not exist; have another tool commit new tags";
    fleet.each("imagescans", |object| report.add(Unsupported, &object, what)).await
}

/// The typed object, or `None` and a finding in the report.
pub fn parse<K: DeserializeOwned>(object: &Value, report: &mut Report) -> Option<K> {
    let note =
        |error| report.add(Unsupported, object, format!("it cannot be read: {error}; fix it before you apply it"));
    serde_json::from_value(object.clone()).map_err(note).ok()
}

/// Removes a field from the spec.
fn leave_out(object: &mut Value, field: &str) {
    if let Some(spec) = object["spec"].as_object_mut() {
        spec.remove(field);
    }
}

fn cluster(object: &mut Value, report: &mut Report) {
    // These belong to Fleet's agent, and ours must not move into its namespace.
    for field in ["clientID", "agentNamespace", "redeployAgentGeneration"] {
        leave_out(object, field);
    }
    if [text(object, "/metadata/namespace"), text(object, "/metadata/name")] == [LOCAL_WORKSPACE, "local"] {
        leave_out(object, "kubeConfigSecret");
        let note = "its bundles go to the cluster that joins under this name, be it Fleet's hub or the new one";
        report.add(Differs, object, note);
    }
    let Some(Cluster { spec, metadata, .. }) = parse(object, report) else { return };
    support::cluster(&spec).iter().for_each(|warning| report.add(Unsupported, object, warning));
    let own = metadata.namespace.unwrap_or_default();
    let namespace = Some(&spec.kube_config_secret_namespace).filter(|namespace| !namespace.is_empty()).unwrap_or(&own);
    report.copy(namespace, "secret", &spec.kube_config_secret);
    if !spec.kube_config_secret.is_empty() {
        let note = "the hub installs its agent once the kubeconfig is copied, which must not lead through Fleet's hub";
        report.add(Differs, object, note);
    }
    if *namespace != own {
        report.add(
            Differs,
            object,
            format!("its kubeconfig's Secret needs the annotation {}: {own}", labels::SHARED_WITH),
        );
    }
}

fn helmop(object: &Value, rules: &Rules, report: &mut Report) {
    let Some(HelmOp { spec, metadata, .. }) = parse(object, report) else { return };
    let options = [&spec.bundle.options].into_iter().chain(spec.bundle.targets.iter().map(|target| &target.options));
    let namespace = metadata.namespace.unwrap_or_default();
    support::helmop(&spec.bundle).iter().for_each(|warning| report.add(Unsupported, object, warning));
    for options in options {
        support::options(options, true).iter().for_each(|warning| report.add(Unsupported, object, warning));
        differences(options).for_each(|message| report.add(Differs, object, message));
        options
            .downstream_resources
            .iter()
            .for_each(|copy| report.copy(&namespace, &copy.kind.to_lowercase(), &copy.name));
    }
    let admitted = charts(&spec.bundle).iter().try_for_each(|(_, helm)| rules.admit_chart(helm));
    match admitted.and_then(|()| rules.admit_helmop(&spec)) {
        Ok(spec) => report.copy(&namespace, "secret", &spec.helm_secret_name),
        Err(refusal) => {
            report.add(Differs, object, format!("it will be refused: {refusal}"));
            report.copy(&namespace, "secret", &spec.helm_secret_name);
        }
    }
    report.add(Differs, object, "the hub downloads its chart, so the new hub must be able to reach that server");
}

async fn gitrepo(fleet: &FleetHub, object: &mut Value, rules: &Rules, report: &mut Report) -> kube::Result<()> {
    if text(object, "/spec/branch").is_empty() && text(object, "/spec/revision").is_empty() {
        object["spec"]["branch"] = "master".into();
        report.add(Differs, object, "no branch would mean the remote's default one, so `branch: master` is set");
    }
    let Some(GitRepo { spec, metadata, .. }) = parse(object, report) else { return Ok(()) };
    for warning in support::gitrepo(&spec) {
        report.add(Unsupported, object, warning);
    }
    let namespace = &metadata.namespace.unwrap_or_default();
    let admitted = rules.admit(&spec);
    if let Err(refusal) = &admitted {
        report.add(Differs, object, format!("it will be refused: {refusal}"));
    }
    let spec = admitted.unwrap_or(spec);
    for name in
        [&spec.client_secret_name, &spec.helm_secret_name, &spec.helm_secret_name_for_paths, &spec.webhook_secret]
    {
        report.copy(namespace, "secret", name);
    }
    if spec.client_secret_name.is_empty() && fleet.may_have_secret(namespace, "gitcredential").await? {
        report.copy(namespace, "secret", "gitcredential");
    }
    let scheme = Address::parse(&spec.repo).map(|address| address.scheme).ok();
    let relies_on_rancher = scheme == Some(Scheme::Https)
        && spec.ca_bundle.0.is_empty()
        && fleet.may_have_secret("cattle-system", "tls-ca-additional").await?;
    for (holds, message) in [
        (
            scheme == Some(Scheme::Ssh),
            "no host key is built in; its Secret, or a ConfigMap known-hosts in tidegate-system, must have the server's",
        ),
        (relies_on_rancher, "Rancher's CA Secrets are not read; if the server needs them, set caBundle"),
        (
            !spec.helm_secret_name.is_empty() && spec.helm_repo_url_regex.is_empty(),
            "its Helm credentials are sent nowhere until helmRepoURLRegex is set",
        ),
        (
            spec.disable_polling || !spec.webhook_secret.is_empty(),
            "its webhook must point at the new hub, and have a secret",
        ),
        (spec.delete_namespace, DELETES_NAMESPACE),
    ] {
        if holds {
            report.add(Differs, object, message);
        }
    }
    Ok(())
}

//! The checks of a hub, and of the Clusters and GitRepos in one of its namespaces.

use k8s_openapi::api::coordination::v1::Lease;
use k8s_openapi::api::core::v1::ConfigMap;
use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition;
use k8s_openapi::jiff::Timestamp;
use kube::api::ListParams;
use kube::{Api, Client, Config, ResourceExt};
use serde_json::{Value, json};
use tidegate_api::{Cluster, GitRepo, labels};
use tidegate_model::Key;
use tidegate_model::base::names::{self, SYSTEM_NAMESPACE};
use tidegate_model::base::versions;
use tidegate_model::relations::is_offline;
use tidegate_model::source::SourceObject;
use tidegate_model::status::conditions::{self, ACCEPTED};

use super::finding::{Finding, Verdict};
use super::rights::{self, Rule};
use super::server;
use crate::cli::output;

const VERSION: &str = env!("CARGO_PKG_VERSION");
const FLEET: &str = "fleet.cattle.io";
const OURS: &str = "tidegate.io";
/// What the controller needs to start, to let a cluster join and to deploy a commit. Its chart grants more.
const CONTROLLER_RIGHTS: &[Rule] = &[
    (FLEET, "gitrepos", "list watch patch"),
    (FLEET, "gitrepos/status", "patch"),
    (FLEET, "helmops", "list watch patch"),
    (FLEET, "bundles", "get list watch create patch delete"),
    (FLEET, "bundles/status", "patch"),
    (FLEET, "contents", "get list watch create patch delete"),
    (FLEET, "bundledeployments", "list watch create update delete"),
    (FLEET, "clusters", "list watch patch"),
    (FLEET, "clusters/status", "patch"),
    (FLEET, "clustergroups", "list watch"),
    (FLEET, "clusterregistrations", "list watch"),
    (FLEET, "clusterregistrationtokens", "list watch"),
    (FLEET, "bundlenamespacemappings", "list watch"),
    (FLEET, "gitreporestrictions", "list watch"),
    (FLEET, "policies", "list watch"),
    (FLEET, "schedules", "list watch"),
    (OURS, "sourcerevisions", "list watch create delete"),
    (OURS, "assignments", "list watch create update"),
    (OURS, "promotions", "list watch create"),
    (OURS, "notifiers", "list watch"),
    (OURS, "audittrails", "list watch create update"),
    ("", "namespaces", "get list watch create"),
    ("", "secrets", "get list watch create"),
    ("", "configmaps", "get list watch"),
    ("coordination.k8s.io", "leases", "list watch"),
    ("rbac.authorization.k8s.io", "clusterrolebindings", "create"),
];

/// Whether it serves GitRepos.
pub async fn is_installed(client: &Client) -> bool {
    let served = client.list_api_group_resources("fleet.cattle.io/v1alpha1").await;
    served.is_ok_and(|list| list.resources.iter().any(|resource| resource.name == "gitrepos"))
}

pub async fn check(client: &Client, config: &Config, namespace: &str) -> Vec<Finding> {
    let mut all = Finding::unless_refused("CRDs", crds(client).await);
    let account = Key::new(SYSTEM_NAMESPACE, "tidegate-controller");
    let has_crds = all.iter().all(|finding| finding.result != Verdict::Failed);
    all.extend(rights::check(client, "Controller's rights", &account, CONTROLLER_RIGHTS, "tidegate").await);
    all.extend(Finding::unless_refused("Hub's address", address(client, config).await));
    if has_crds {
        all.extend(Finding::unless_refused("Controller", controller(client, namespace).await));
        all.extend(Finding::unless_refused("Agents", agents(client, namespace).await));
        all.extend(Finding::unless_refused("Git", repositories(client, namespace).await));
    }
    all
}

async fn crds(client: &Client) -> kube::Result<Vec<Finding>> {
    let api = Api::<CustomResourceDefinition>::all(client.clone());
    let schema = |crd: &CustomResourceDefinition| json!(crd.spec.versions.first().map(|version| &version.schema));
    let mut problems = Vec::new();
    for wanted in tidegate_api::crds() {
        let name = wanted.name_any();
        problems.extend(match api.get_opt(&name).await? {
            None => Some(format!("{name} is missing")),
            Some(stored) => missing_field(&schema(&wanted)["openAPIV3Schema"], &schema(&stored)["openAPIV3Schema"])
                .map(|field| format!("{name} lacks {field}")),
        });
    }
    let mend = "upgrade the chart tidegate-crd, or run `tidegate crds | kubectl apply --server-side -f -`";
    Ok(vec![match &problems[..] {
        [] => Finding::ok("CRDs", format!("all have the fields of {VERSION}")),
        problems => Finding::failed("CRDs", format!("{}; {mend}", output::some_of(problems))),
    }])
}

/// The path of the first field that one schema has and the other lacks. The API server would drop it in silence.
fn missing_field(wanted: &Value, stored: &Value) -> Option<String> {
    if !wanted["items"].is_null() {
        return missing_field(&wanted["items"], &stored["items"]);
    }
    wanted["properties"].as_object()?.iter().find_map(|(name, field)| match &stored["properties"][name] {
        Value::Null => Some(name.clone()),
        stored => missing_field(field, stored).map(|inner| format!("{name}.{inner}")),
    })
}

/// The address that `tidegate cluster add` gives to new agents.
async fn address(client: &Client, config: &Config) -> kube::Result<Vec<Finding>> {
    let settings = Api::<ConfigMap>::namespaced(client.clone(), SYSTEM_NAMESPACE).get_opt(names::JOIN_SETTINGS).await?;
    let url = settings.and_then(|settings| settings.data?.remove("url")).filter(|url| !url.is_empty());
    let url = url.unwrap_or(config.cluster_url.to_string());
    let is_local = url::Url::parse(&url).is_ok_and(|url| match url.host() {
        Some(url::Host::Domain(name)) => {
            name == "localhost" || name.ends_with(".svc") || name.ends_with(".cluster.local")
        }
        Some(url::Host::Ipv4(address)) => address.is_loopback(),
        Some(url::Host::Ipv6(address)) => address.is_loopback(),
        None => false,
    });
    let given = format!("new agents are given {url}");
    Ok(vec![match is_local {
        true => Finding::warning(
            "Hub's address",
            format!("{given}, which no other machine reaches; set hub.url in the hub's chart"),
        ),
        false => Finding::ok("Hub's address", given),
    }])
}

async fn controller(client: &Client, namespace: &str) -> kube::Result<Vec<Finding>> {
    let check = "Controller";
    let lease = Api::<Lease>::namespaced(client.clone(), SYSTEM_NAMESPACE).get_opt(names::CONTROLLER_LEASE).await?;
    let is_held = lease.map(|lease| server::is_renewed(&lease, Timestamp::now()));
    let repos = Api::<GitRepo>::namespaced(client.clone(), namespace).list(&ListParams::default()).await?;
    let clusters = Api::<Cluster>::namespaced(client.clone(), namespace).list(&ListParams::default()).await?;
    let of_repos =
        repos.iter().map(|it| ("GitRepo", &it.metadata, it.status.as_ref().map(|it| it.observed_generation)));
    let of_clusters =
        clusters.iter().map(|it| ("Cluster", &it.metadata, it.status.as_ref().map(|it| it.observed_generation)));
    let unseen = of_repos.chain(of_clusters).find(|(_, metadata, observed)| *observed != metadata.generation);
    let logs = format!("see `kubectl -n {SYSTEM_NAMESPACE} logs deployment/tidegate-controller`");
    Ok(vec![match (is_held, unseen) {
        (Some(false), _) => Finding::failed(check, format!("no controller renews its Lease; {logs}")),
        (_, Some((kind, metadata, _))) => {
            let name = metadata.name.as_deref().unwrap_or_default();
            let mend = match metadata.labels.as_ref().and_then(|all| all.get(labels::SHARD)) {
                Some(shard) => {
                    format!("add the shard {shard} to the hub's chart, or correct the label {}", labels::SHARD)
                }
                None => format!("unless that has just changed, {logs}"),
            };
            Finding::failed(check, format!("no controller has reported on the {kind} {name}; {mend}"))
        }
        (Some(true), None) => Finding::ok(check, "it holds its Lease"),
        (None, None) => Finding::unknown(check, "it has no Lease, so it runs without --leader-elect or has never run"),
    }])
}

async fn agents(client: &Client, namespace: &str) -> kube::Result<Vec<Finding>> {
    let clusters = Api::<Cluster>::namespaced(client.clone(), namespace).list(&ListParams::default()).await?;
    let selected = ListParams::default().labels(&format!("{}=true", labels::MANAGED));
    let leases = Api::<Lease>::all(client.clone()).list(&selected).await?;
    let mut problems = std::collections::BTreeMap::<_, Vec<String>>::new();
    for cluster in &clusters {
        let own = names::cluster_namespace(namespace, &cluster.name_any());
        let lease = leases.iter().find(|lease| lease.metadata.namespace.as_ref() == Some(&own));
        if let Some(problem) = AgentProblem::of(cluster, lease) {
            problems.entry(problem).or_default().push(cluster.name_any());
        }
    }
    if problems.is_empty() {
        return Ok(vec![Finding::ok("Agents", format!("{} in {namespace}, all online", clusters.items.len()))]);
    }
    Ok(problems.iter().map(|(problem, clusters)| problem.finding(&output::some_of(clusters))).collect())
}

/// Worst first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum AgentProblem {
    Offline,
    Clock,
    Kubernetes,
    OtherRelease,
}

impl AgentProblem {
    fn of(cluster: &Cluster, lease: Option<&Lease>) -> Option<Self> {
        let agent = cluster.status.clone().unwrap_or_default().agent;
        // The agent gives its own time, and the hub notes when it stored that.
        let sent = lease.and_then(|lease| lease.spec.as_ref()?.renew_time.as_ref());
        let stored =
            lease.and_then(|lease| lease.managed_fields().iter().filter_map(|entry| entry.time.as_ref()).max());
        let is_skewed =
            sent.zip(stored).is_some_and(|(sent, stored)| server::is_skewed(sent.0.duration_since(stored.0)));
        let found = [
            (is_offline(cluster), Self::Offline),
            (is_skewed, Self::Clock),
            (versions::check_kubernetes(&agent.kubernetes_version).is_err(), Self::Kubernetes),
            (agent.version != VERSION, Self::OtherRelease),
        ];
        found.into_iter().find_map(|(is_so, problem)| is_so.then_some(problem))
    }

    fn finding(self, clusters: &str) -> Finding {
        let on_member = "run `tidegate doctor` with the member's kubeconfig";
        match self {
            Self::Offline => Finding::failed("Agents", format!("offline: {clusters}; {on_member}")),
            Self::Clock => Finding::failed(
                "Agents",
                format!("the clock differs from the hub's on {clusters}; synchronise it, as with NTP"),
            ),
            Self::Kubernetes => Finding::failed("Agents", format!("Kubernetes is too old on {clusters}; {on_member}")),
            Self::OtherRelease => Finding::warning(
                "Agents",
                format!("not of the release {VERSION}: {clusters}; upgrade the hub, and then the agents"),
            ),
        }
    }
}

/// Only the controller can tell whether a credential works from where it runs, so this goes by what that has reported.
async fn repositories(client: &Client, namespace: &str) -> kube::Result<Vec<Finding>> {
    let repos = Api::<GitRepo>::namespaced(client.clone(), namespace).list(&ListParams::default()).await?;
    let count = repos.items.len();
    let mut findings = Vec::new();
    for source in repos.into_iter().map(|repo| SourceObject::GitRepo(repo.into())) {
        let status = source.status().cloned().unwrap_or_default();
        let steps = [ACCEPTED, source.polling_condition()].map(|type_| conditions::find(&status.conditions, type_));
        match steps.iter().flatten().find(|step| !step.is_true()) {
            Some(failed) => findings.push(Finding::failed("Git", format!("{}: {}", source.source(), failed.message))),
            None if status.commit.is_empty() => {
                findings.push(Finding::unknown("Git", format!("{} has not been fetched yet", source.source())));
            }
            None => {}
        }
    }
    if findings.is_empty() {
        findings.push(Finding::ok("Git", format!("the controller has fetched all {count} GitRepos of {namespace}")));
    }
    Ok(findings)
}

#[cfg(test)]
mod tests {
    use tidegate_testing::parse;

    use super::*;

    #[test]
    fn a_schema_may_have_more_fields_and_not_fewer() {
        let wanted: Value = parse("{properties: {spec: {properties: {stages: {items: {properties: {gate: {}}}}}}}}");
        for (stored, want) in [
            ("{properties: {spec: {properties: {new: {}, stages: {items: {properties: {gate: {}}}}}}}}", None),
            ("{properties: {spec: {properties: {stages: {items: {}}}}}}", Some("spec.stages.gate")),
            ("{}", Some("spec")),
        ] {
            assert_eq!(missing_field(&wanted, &parse(stored)).as_deref(), want);
        }
    }

    #[test]
    fn an_agents_worst_problem_is_the_one_that_is_shown() {
        for (offline, minute, kubernetes, version, want) in [
            (false, 0, "v1.30.0", VERSION, None),
            (true, 5, "v1.30.0", VERSION, Some(AgentProblem::Offline)),
            (false, 5, "v1.20.0", VERSION, Some(AgentProblem::Clock)),
            (false, 0, "v1.20.0", "0.1.0", Some(AgentProblem::Kubernetes)),
            (false, 0, "v1.30.0", "0.1.0", Some(AgentProblem::OtherRelease)),
        ] {
            let agent = format!("{{offline: {offline}, kubernetesVersion: {kubernetes}, version: {version}}}");
            let cluster = parse(&format!("{{metadata: {{}}, spec: {{}}, status: {{agent: {agent}}}}}"));
            let lease = parse(&format!(
                "{{metadata: {{managedFields: [{{time: '2027-01-01T00:00:00Z'}}]}}, spec: {{renewTime: '2027-01-01T00:0{minute}:00.000000Z'}}}}"
            ));
            assert_eq!(AgentProblem::of(&cluster, Some(&lease)), want);
        }
    }
}

//! What an agent can read. Each agent lists its features on its Lease, and the hub holds back a deployment that needs
//! one that the agent lacks. Without that, an older agent would skip what it does not know, and prune what it skipped.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use tidegate_api::{Options, labels};

use crate::manifest::order;
use crate::stored::Payload;
use crate::stored::versioned::Format;
use crate::variant::DeploymentValues;

/// The newest version of [`Feature::Deployment`].
const NEWEST_DEPLOYMENT: u32 = 4;

/// One version of one thing that the hub sends to agents.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Feature {
    /// The fields of a BundleDeployment's spec, its options included.
    Deployment(u32),
    /// The format of a Content.
    Content(u32),
    /// The format of a deployment's values Secret.
    Values(u32),
}

impl Feature {
    /// The agent deletes a bound claim or a volume only with `deleteVolumes` or an approval.
    pub const KEEPS_VOLUMES: Self = Self::Deployment(2);
    /// The agent answers `spec.confirmationRequest`.
    pub const CONFIRMS_SOAKS: Self = Self::Deployment(2);
    /// The agent obeys waves, hooks outside a chart, `spec.attempt` and `spec.reapply`.
    pub const ORDERS_OBJECTS: Self = Self::Deployment(3);
    /// The agent obeys `healthCheckExprs` and `spec.earlierHealthRules`, and runs `spec.checks`.
    pub const RUNS_CHECKS: Self = Self::Deployment(4);
    /// The agent decrypts SOPS files.
    pub const DECRYPTS: Self = Self::Content(2);

    /// What an agent needs to obey these options. A test fails for a new field until it has its version here.
    ///
    /// `allowedTargetNamespaces` asks for none. Every deployment of a confined tenant has it, so an older agent would get
    /// no change at all, and would still run all that it has unconfined.
    pub fn for_options(options: &Options) -> Self {
        if !options.health_check_exprs.is_empty() {
            return Self::RUNS_CHECKS;
        }
        let restarts = options.downstream_resources.iter().any(|copy| copy.restart);
        Self::Deployment(if options.argo_annotations == Some(true) || restarts { 3 } else { 1 })
    }

    /// What an agent needs to apply these objects at the right time.
    pub fn for_order(payload: &Payload) -> Self {
        let has_waves = payload.chart.as_ref().is_some_and(|chart| chart.mentions(&[labels::WAVE]));
        if has_waves || payload.objects.iter().any(order::is_ordered) {
            Self::ORDERS_OBJECTS
        } else {
            Self::Deployment(1)
        }
    }

    pub fn for_content(payload: &Payload) -> Self {
        Self::Content(payload.lowest_version())
    }

    pub fn for_values(values: &DeploymentValues) -> Self {
        Self::Values(values.lowest_version())
    }

    fn parse(text: &str) -> Option<Self> {
        let (name, version) = text.trim().split_once("/v")?;
        let version = version.parse().ok()?;
        match name {
            "deployment" => Some(Self::Deployment(version)),
            "content" => Some(Self::Content(version)),
            "values" => Some(Self::Values(version)),
            _ => None,
        }
    }
}

impl fmt::Display for Feature {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Deployment(version) => write!(f, "deployment/v{version}"),
            Self::Content(version) => write!(f, "content/v{version}"),
            Self::Values(version) => write!(f, "values/v{version}"),
        }
    }
}

/// What an agent has, or what a deployment needs.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Features(BTreeSet<Feature>);

impl Features {
    /// What the agent of this release reads.
    pub fn of_this_release() -> Self {
        let deployments = (1..=NEWEST_DEPLOYMENT).map(Feature::Deployment);
        let contents = (1..=Payload::NEWEST).map(Feature::Content);
        let values = (1..=DeploymentValues::NEWEST).map(Feature::Values);
        deployments.chain(contents).chain(values).collect()
    }

    /// The annotation with which an agent of this version declares these, such as `0.3.0 content/v1,values/v1`.
    pub fn annotation(&self, agent_version: &str) -> String {
        format!("{agent_version} {self}")
    }

    /// What the agent that wrote these Lease annotations reads.
    ///
    /// An agent of 0.2.0 declares nothing, and reads version 1 of everything. After a downgrade it also leaves the
    /// newer agent's list on the Lease, so a list counts only for the version that it names.
    pub fn declared(annotations: &BTreeMap<String, String>) -> Self {
        let running = annotations.get(labels::AGENT_VERSION).map(String::as_str);
        match annotations.get(labels::AGENT_FEATURES).and_then(|text| text.split_once(' ')) {
            Some((version, list)) if Some(version) == running => Self::parse(list),
            _ => Self::from_iter([Feature::Deployment(1), Feature::Content(1), Feature::Values(1)]),
        }
    }

    /// A name that this release does not know is left out, since this release never needs it.
    pub fn parse(list: &str) -> Self {
        list.split(',').filter_map(Feature::parse).collect()
    }

    /// Those of these that `agent` does not have.
    pub fn missing_from(&self, agent: &Self) -> Self {
        self.0.difference(&agent.0).copied().collect()
    }

    pub fn has(&self, feature: Feature) -> bool {
        self.0.contains(&feature)
    }

    pub fn union(&self, other: &Self) -> Self {
        self.0.union(&other.0).copied().collect()
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}

impl FromIterator<Feature> for Features {
    fn from_iter<I: IntoIterator<Item = Feature>>(features: I) -> Self {
        Self(features.into_iter().collect())
    }
}

impl fmt::Display for Features {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let names: Vec<String> = self.0.iter().map(Feature::to_string).collect();
        f.write_str(&names.join(","))
    }
}

#[cfg(test)]
mod tests {
    use kube::CustomResourceExt;
    use serde_json::{Value, json};
    use tidegate_api::BundleDeployment;

    use super::*;

    fn lease(version: &str, features: Option<&str>) -> BTreeMap<String, String> {
        let features = features.map(|list| (labels::AGENT_FEATURES.into(), list.into()));
        [(labels::AGENT_VERSION.into(), version.into())].into_iter().chain(features).collect()
    }

    #[test]
    fn an_agent_lacks_what_its_lease_does_not_list() {
        for (version, annotation, needed, missing) in [
            ("0.2.0", None, "deployment/v1,content/v1,values/v1", ""),
            ("0.2.0", None, "deployment/v1,content/v2", "content/v2"),
            ("9.0.0", Some("9.0.0 content/v1, content/v2"), "content/v2", ""),
            ("9.0.0", Some("9.0.0 content/v2"), "content/v1", "content/v1"),
            ("9.0.0", Some("9.0.0 content/v1,later/v1,values/vx,,"), "content/v1,values/v1", "values/v1"),
            ("0.2.0", Some("9.0.0 content/v2"), "content/v1,content/v2", "content/v2"),
        ] {
            let agent = Features::declared(&lease(version, annotation));
            assert_eq!(Features::parse(needed).missing_from(&agent).to_string(), missing, "{annotation:?}");
        }
    }

    #[test]
    fn this_release_declares_what_it_reads_and_reads_what_the_first_did() {
        let own = Features::of_this_release();
        assert_eq!(Features::declared(&lease("9.0.0", Some(&own.annotation("9.0.0")))), own);
        assert!(Features::declared(&lease("0.2.0", None)).missing_from(&own).is_empty());
    }

    fn field_paths(path: &str, schema: &Value, found: &mut BTreeSet<String>) {
        for (name, field) in schema["properties"].as_object().into_iter().flatten() {
            // The staged, the live and the last Ready options have one schema.
            let is_options = matches!(name.as_str(), "options" | "stagedOptions");
            let path = if is_options { "options".to_owned() } else { format!("{path}.{name}") };
            field_paths(&path, field, found);
            field_paths(&path, &field["items"], found);
            found.insert(path);
        }
    }

    #[test]
    fn each_field_of_a_deployment_belongs_to_a_version() {
        let schema = json!(BundleDeployment::crd().spec.versions[0].schema);
        let mut fields = BTreeSet::new();
        field_paths("spec", &schema["openAPIV3Schema"]["properties"]["spec"], &mut fields);
        let versioned: BTreeSet<String> = include_str!("deployment-fields.txt")
            .lines()
            .filter_map(|line| line.split(' ').next())
            .map(String::from)
            .collect();
        let differences: Vec<_> = fields.symmetric_difference(&versioned).collect();
        assert!(
            differences.is_empty(),
            "list these in deployment-fields.txt, each with the version that an agent needs to obey it, and have \
             Feature::for_options ask for that version where the field is set: {differences:#?}"
        );
    }
}

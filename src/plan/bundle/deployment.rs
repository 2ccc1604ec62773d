//! A BundleDeployment as the caches hold it. Most clusters have the same labels, spec and status, so those are shared.

use std::collections::BTreeMap;
use std::sync::{Arc, LazyLock};

use kube::ResourceExt;
use kube::api::ObjectMeta;
use tidegate_api::{BundleDeployment, BundleDeploymentSpec, BundleDeploymentStatus, LastReady, labels};
use tidegate_model::Key;
use tidegate_model::source::Source;
use tidegate_model::status::{self, Running};

static NO_STATUS: LazyLock<BundleDeploymentStatus> = LazyLock::new(Default::default);

#[derive(Clone, Debug, Default, PartialEq, kube::Resource)]
#[resource(inherit = BundleDeployment)]
pub struct Deployment {
    /// Without its labels, which would take most of its memory.
    pub metadata: ObjectMeta,
    /// All its labels but the one with its cluster's name.
    pub shared_labels: Arc<BTreeMap<String, String>>,
    /// That label.
    pub cluster_name: Option<String>,
    pub spec: Arc<BundleDeploymentSpec>,
    pub status: Option<Arc<BundleDeploymentStatus>>,
}

impl Deployment {
    /// This hides `ResourceExt::labels`, which would find none.
    pub fn labels(&self) -> BTreeMap<String, String> {
        let mut all = BTreeMap::clone(&self.shared_labels);
        all.extend(self.cluster_name.clone().map(|name| (labels::CLUSTER.into(), name)));
        all
    }

    pub fn label(&self, key: &str) -> Option<&String> {
        if key == labels::CLUSTER { self.cluster_name.as_ref() } else { self.shared_labels.get(key) }
    }

    /// The commit of its staged revision.
    pub fn commit_label(&self) -> Option<&String> {
        self.label(labels::COMMIT)
    }

    pub fn bundle(&self) -> Option<Key> {
        Some(Key { namespace: self.label(labels::BUNDLE_NAMESPACE)?.clone(), name: self.name_any() })
    }

    pub fn belongs_to(&self, bundle: &Key) -> bool {
        self.label(labels::BUNDLE_NAMESPACE) == Some(&bundle.namespace)
            && self.metadata.name.as_ref() == Some(&bundle.name)
    }

    pub fn cluster(&self) -> Option<Key> {
        Some(Key::new(self.label(labels::CLUSTER_NAMESPACE)?, self.cluster_name.as_ref()?))
    }

    pub fn source(&self) -> Option<Source> {
        Source::from_labels(self.label(labels::BUNDLE_NAMESPACE)?, &self.shared_labels)
    }

    /// What the agent has reported, which is an empty status until its first report.
    pub fn reported(&self) -> &BundleDeploymentStatus {
        self.status.as_deref().unwrap_or(&NO_STATUS)
    }

    /// Whether the cluster has been Ready on its live revision at some time.
    pub fn has_been_ready(&self) -> bool {
        let live = &self.spec.deployment_id;
        let reported = self.reported();
        (status::running(&self.spec, reported) == Running::Available && reported.overridden.is_empty())
            || (!live.is_empty() && reported.applied_deployment_id == *live && reported.ready_deployment_id == *live)
    }

    /// The live revision, as a rollback would return to it.
    pub fn live(&self) -> LastReady {
        LastReady {
            deployment_id: self.spec.deployment_id.clone(),
            options: self.spec.options.clone(),
            commit: status::live_commit(&self.spec, self.commit_label()).into(),
            templates: self.spec.templates.clone(),
            objects: self.reported().resource_counts.desired_ready,
        }
    }

    /// The commit that brought what the cluster runs, or nothing if that is not known.
    pub fn applied_commit(&self) -> &str {
        let reported = self.reported();
        status::applied_commit(&reported.applied_deployment_id, &self.spec, self.commit_label(), reported)
    }

    /// The object that the controller writes, which has no status.
    pub fn to_object(&self) -> BundleDeployment {
        let metadata = ObjectMeta { labels: Some(self.labels()), ..self.metadata.clone() };
        BundleDeployment { metadata, spec: (*self.spec).clone(), status: None }
    }
}

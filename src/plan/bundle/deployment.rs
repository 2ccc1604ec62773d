//! A BundleDeployment as the caches hold it. Most clusters have the same spec and status, so those are shared.

use std::sync::{Arc, LazyLock};

use kube::ResourceExt;
use kube::api::ObjectMeta;
use tidegate_api::{BundleDeployment, BundleDeploymentSpec, BundleDeploymentStatus, LastReady, labels};
use tidegate_model::status::{self, Running};

static NO_STATUS: LazyLock<BundleDeploymentStatus> = LazyLock::new(Default::default);

#[derive(Clone, Debug, Default, PartialEq, kube::Resource)]
#[resource(inherit = BundleDeployment)]
pub struct Deployment {
    pub metadata: ObjectMeta,
    pub spec: Arc<BundleDeploymentSpec>,
    pub status: Option<Arc<BundleDeploymentStatus>>,
}

impl Deployment {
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
            commit: status::live_commit(&self.spec, self.labels().get(labels::COMMIT)).into(),
            templates: self.spec.templates.clone(),
            objects: self.reported().resource_counts.desired_ready,
        }
    }

    /// The commit that brought what the cluster runs, or nothing if that is not known.
    pub fn applied_commit(&self) -> &str {
        let reported = self.reported();
        status::applied_commit(&reported.applied_deployment_id, &self.spec, self.labels().get(labels::COMMIT), reported)
    }

    /// The object that the controller writes, which has no status.
    pub fn to_object(&self) -> BundleDeployment {
        BundleDeployment { metadata: self.metadata.clone(), spec: (*self.spec).clone(), status: None }
    }
}

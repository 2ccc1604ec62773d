//! A BundleDeployment as the caches hold it. Most clusters have the same spec and status, so those are shared.

use std::sync::{Arc, LazyLock};

use kube::api::ObjectMeta;
use tidegate_api::{BundleDeployment, BundleDeploymentSpec, BundleDeploymentStatus};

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

    /// The object that the controller writes, which has no status.
    pub fn to_object(&self) -> BundleDeployment {
        BundleDeployment { metadata: self.metadata.clone(), spec: (*self.spec).clone(), status: None }
    }
}

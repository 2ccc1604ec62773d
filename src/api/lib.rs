//! The Kubernetes API of Tidegate: Fleet's `fleet.cattle.io/v1alpha1`, with a few more fields, and our own
//! `tidegate.io/v1alpha1`.

#![deny(missing_docs)]
#![expect(clippy::duplicated_attributes, reason = "clippy takes printer columns of one type for repeats")]

mod adoption;
mod audit;
mod bundle;
mod check;
mod cluster;
mod content;
mod deployment;
mod gitrepo;
mod helmop;
pub mod labels;
mod notifier;
mod observed;
mod options;
mod policy;
mod promotion;
mod registration;
mod rollout;
mod schedule;
mod secrets;
mod source;
mod stage;
mod status;
mod strategy;
mod target;
mod value;

pub use adoption::*;
pub use audit::*;
pub use bundle::*;
pub use check::*;
pub use cluster::*;
pub use content::*;
pub use deployment::*;
pub use gitrepo::*;
pub use helmop::*;
use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::{CustomResourceDefinition, JSON};
use kube::CustomResourceExt;
pub use notifier::*;
pub use observed::*;
pub use options::*;
pub use policy::*;
pub use promotion::*;
pub use registration::*;
pub use rollout::*;
pub use schedule::*;
pub use secrets::*;
pub use source::*;
pub use stage::*;
pub use status::*;
pub use strategy::*;
pub use target::*;
use value::is_default;
pub use value::*;

/// The definitions of every kind in this API.
pub fn crds() -> Vec<CustomResourceDefinition> {
    vec![
        GitRepo::crd(),
        HelmOp::crd(),
        Bundle::crd(),
        BundleDeployment::crd(),
        BundleNamespaceMapping::crd(),
        Content::crd(),
        with_optional_spec(Cluster::crd()),
        with_optional_spec(ClusterGroup::crd()),
        Schedule::crd(),
        with_optional_spec(ClusterRegistrationToken::crd()),
        ClusterRegistration::crd(),
        GitRepoRestriction::crd(),
        Policy::crd(),
        SourceRevision::crd(),
        Assignment::crd(),
        with_optional_spec(Promotion::crd()),
        Notifier::crd(),
        AuditTrail::crd(),
    ]
}

/// A Cluster is often no more than a name and labels. The server then fills in an empty spec.
fn with_optional_spec(mut crd: CustomResourceDefinition) -> CustomResourceDefinition {
    for schema in
        crd.spec.versions.iter_mut().filter_map(|version| version.schema.as_mut()?.open_api_v3_schema.as_mut())
    {
        schema.required = None;
        if let Some(spec) = schema.properties.as_mut().and_then(|fields| fields.get_mut("spec")) {
            spec.default = Some(JSON(serde_json::json!({})));
        }
    }
    crd
}

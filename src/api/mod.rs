//! The Kubernetes API of Tidegate: Fleet's `fleet.cattle.io/v1alpha1`, with a few more fields.
//!
//! Later releases add fields, so build these types with `..Default::default()`.

#![deny(missing_docs)]
#![expect(clippy::duplicated_attributes, reason = "clippy takes printer columns of one type for repeats")]

mod bundle;
mod cluster;
mod content;
mod deployment;
mod gitrepo;
pub mod labels;
mod options;
mod status;
mod target;
mod value;

pub use bundle::*;
pub use cluster::*;
pub use content::*;
pub use deployment::*;
pub use gitrepo::*;
pub use options::*;
pub use status::*;
pub use target::*;
pub use value::*;

use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition;
use kube::CustomResourceExt;

/// The plural names of the kinds in this API.
pub const PLURALS: [&str; 7] =
    ["gitrepos", "bundles", "bundledeployments", "bundlenamespacemappings", "contents", "clusters", "clustergroups"];

/// The definitions of every kind in this API.
pub fn crds() -> Vec<CustomResourceDefinition> {
    vec![
        GitRepo::crd(),
        Bundle::crd(),
        BundleDeployment::crd(),
        BundleNamespaceMapping::crd(),
        Content::crd(),
        Cluster::crd(),
        ClusterGroup::crd(),
    ]
}

/// Fleet leaves zero values out of its objects, and dashboards expect the same of us.
fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

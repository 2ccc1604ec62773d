//! Content: what a deployment applies, stored once for all the clusters that get it.

use k8s_openapi::ByteString;
use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::is_default;

/// The fields of a Content.
#[serde_with::apply(_ => #[serde(default, skip_serializing_if = "is_default")])]
#[derive(CustomResource, Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[kube(group = "fleet.cattle.io", version = "v1alpha1", kind = "Content", category = "fleet")]
#[kube(derive = "Default", derive = "PartialEq")]
#[kube(no_spec, doc = "Rendered objects, shared by all the deployments that apply them.")]
#[serde(rename_all = "camelCase")]
pub struct ContentFields {
    /// Gzipped JSON, or the first chunk of it.
    #[schemars(with = "String", extend("format" = "byte"))]
    pub content: ByteString,
    /// The SHA-256 of the JSON, in hex.
    pub sha256sum: String,
    /// How many more chunks there are. They are the Contents of this name with `-1`, `-2` and so on after it.
    pub chunks: i64,
}

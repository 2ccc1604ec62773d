//! The name of one revision of a deployment.

use serde_json::json;
use tidegate_api::{HelmOptions, Options};

use crate::base::names::sha256_hex;

/// `<Content name>:<hash of the options that change the objects>`, then `:<hash of the values>` if there are any.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct DeploymentId(String);

impl DeploymentId {
    pub fn new(content_name: &str, options: &Options) -> Self {
        // An option that is unset must stay out of the hash, so that adding options changes no ID.
        let hashed = Options {
            default_namespace: options.default_namespace.clone(),
            namespace: options.namespace.clone(),
            create_namespace: options.create_namespace.filter(|create| !create),
            namespace_labels: options.namespace_labels.clone(),
            namespace_annotations: options.namespace_annotations.clone(),
            service_account: options.service_account.clone(),
            force_sync_generation: options.force_sync_generation,
            // It can delete what was kept, so it must pass the gates as a change of objects does.
            delete_volumes: options.delete_volumes.filter(|delete| *delete),
            argo_annotations: options.argo_annotations.filter(|counts| *counts),
            helm: HelmOptions {
                release_name: options.helm.release_name.clone(),
                values_from: options.helm.values_from.clone(),
                disable_dns: options.helm.disable_dns.filter(|disable| *disable),
                ..HelmOptions::default()
            },
            ..Options::default()
        };
        Self(format!("{content_name}:{}", sha256_hex(json!(hashed).to_string())))
    }

    /// An ID as it was read from a deployment.
    pub fn written(id: &str) -> Self {
        Self(id.into())
    }

    pub fn with_values(&self, hash: &str) -> Self {
        Self(format!("{}:{hash}", self.0))
    }

    /// An ID as it was read from a deployment, less its values.
    pub fn without_values(id: &str) -> Self {
        Self(id.split(':').take(2).collect::<Vec<_>>().join(":"))
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }

    /// The name of the Content that an ID refers to.
    pub fn content_in(id: &str) -> &str {
        id.split(':').next().unwrap_or_default()
    }

    /// The hash of the values that an ID refers to.
    pub fn values_in(id: &str) -> Option<&str> {
        id.split(':').nth(2)
    }
}

//! The stored form of rendered objects, and the IDs that are derived from it.
//!
//! Both are promises: a change to the bytes hashed here would redeploy every fleet.

use std::fmt;

use hmac::{Hmac, KeyInit, Mac};
use k8s_openapi::ByteString;
use kube::api::ObjectMeta;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use sha2::Sha256;

use crate::api::{Content, ContentFields, Options};
use crate::diagnostic::Diagnostic;
use crate::names::sha256_hex;
use crate::{gzip, limits};

const FORMAT_VERSION: u32 = 1;

/// What a Content holds.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Payload {
    version: u32,
    pub objects: Vec<Value>,
}

impl Payload {
    pub fn new(objects: Vec<Value>) -> Self {
        Self { version: FORMAT_VERSION, objects }
    }

    /// The Content for this payload. Its name is a keyed hash, so that only those who were told it can get it.
    pub fn seal(&self, hub_key: &[u8]) -> Result<Content, Diagnostic> {
        let json = serde_json::to_vec(self).expect("objects are JSON");
        let packed = gzip::pack(&json);
        if packed.len() > limits::CONTENT_BYTES || json.len() > limits::BUNDLE_BYTES {
            let (size, limit) = (packed.len(), limits::CONTENT_BYTES);
            let message =
                format!("the objects take {size} bytes compressed, past the limit of {limit}; split the bundle");
            return Err(Diagnostic::new(message));
        }
        let mac = Hmac::<Sha256>::new_from_slice(hub_key).expect("any length is a key").chain_update(&json).finalize();
        let name = format!("s-{}", &hex::encode(mac.into_bytes())[..61]);
        let metadata = ObjectMeta { name: Some(name), ..ObjectMeta::default() };
        Ok(Content { metadata, spec: ContentFields { content: ByteString(packed), sha256sum: sha256_hex(&json) } })
    }

    /// Unpacks the `content` of a Content, and verifies it.
    pub fn open(packed: &[u8], sha256sum: &str) -> Result<Self, Diagnostic> {
        let damaged = |error: &dyn fmt::Display| Diagnostic::new(format!("the stored content is damaged: {error}"));
        let json = gzip::unpack(packed, limits::BUNDLE_BYTES).map_err(|error| damaged(&error))?;
        if sha256_hex(&json) != sha256sum {
            return Err(damaged(&"its checksum does not match"));
        }
        crate::versioned::read(&json, FORMAT_VERSION)
            .map_err(|error| Diagnostic::new(format!("the stored content {error}")))
    }
}

/// Names one revision of a deployment: `<Content name>:<hash of the options that change the objects>`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct DeploymentId(String);

impl DeploymentId {
    pub fn new(content_name: &str, options: &Options) -> Self {
        // An option that is unset must stay out of the hash, so that adding options changes no ID.
        let hashed = Options {
            default_namespace: options.default_namespace.clone(),
            namespace: options.namespace.clone(),
            create_namespace: options.create_namespace.filter(|create| !create),
            force_sync_generation: options.force_sync_generation,
            ..Options::default()
        };
        Self(format!("{content_name}:{}", sha256_hex(json!(hashed).to_string())))
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }

    pub fn content_name(&self) -> &str {
        name_in(&self.0)
    }
}

/// The name of the Content that a deployment ID refers to.
pub fn name_in(deployment_id: &str) -> &str {
    deployment_id.split(':').next().unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use kube::ResourceExt;

    use super::*;
    use crate::testing::parse;

    fn payload() -> Payload {
        Payload::new(vec![parse("{kind: ConfigMap, apiVersion: v1, metadata: {name: a}}")])
    }

    #[test]
    fn names_and_ids_never_change() {
        let name = payload().seal(b"key").unwrap().name_any();
        assert_eq!(name, "s-a8a6e57e35ce4c5e9abe506810fb1be326b7553dbb5ed5e1c7d0575c5a351");
        assert_ne!(name, payload().seal(b"another key").unwrap().name_any());
        let id = DeploymentId::new("s-1", &parse("{namespace: web, forceSyncGeneration: 2}"));
        assert_eq!(id.as_str(), "s-1:ed915210b3053dcb58de64514f5672e149fdf44a837b95462eb954f406566368");
    }

    #[test]
    fn options_that_change_no_object_change_no_id() {
        let quiet = "{keepResources: true, createNamespace: true, yaml: {overlays: [a]}, schedule: x,
                      diff: {comparePatches: [{kind: A}]}, correctDrift: {enabled: true}}";
        assert_eq!(DeploymentId::new("s-1", &parse(quiet)), DeploymentId::new("s-1", &Options::default()));
    }

    #[test]
    fn only_whole_content_of_a_known_version_opens() {
        let open = |content: Content| Payload::open(&content.spec.content.0, &content.spec.sha256sum);
        let content = payload().seal(b"key").unwrap();
        assert_eq!(open(content.clone()), Ok(payload()));
        assert!(Payload::open(&content.spec.content.0, "0").unwrap_err().message.contains("damaged"));
        let newer = Payload { version: FORMAT_VERSION + 1, ..payload() }.seal(b"key").unwrap();
        assert!(open(newer).unwrap_err().message.contains("upgrade"));
    }
}

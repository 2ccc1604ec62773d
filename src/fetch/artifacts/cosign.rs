//! Finds the signatures that cosign has attached to an artifact.

use base64::prelude::{BASE64_STANDARD, Engine};
use k8s_openapi::ByteString;
use serde_json::Value;
use tidegate_api::Signature;
use tidegate_model::base::object::{items, text};

use crate::charts::client::ExpectedResponse;
use crate::charts::registry::Registry;
use crate::charts::{Error, manifests};

/// How many of each format are read. An attestation counts as one.
const SIGNATURES: usize = 50;
const BLOB: ExpectedResponse = ExpectedResponse { accept: "*/*", limit: 1 << 20, is_text: false };
const BUNDLE: &str = "application/vnd.dev.sigstore.bundle";
/// The `artifactType` that a bundle has in an index, if whoever made that went by its config.
const EMPTY: &str = "application/vnd.oci.empty.v1+json";

pub fn signatures(registry: &mut Registry, digest: &str) -> Result<Vec<Signature>, Error> {
    let tag = digest.replace(':', "-");
    let signature = |armored: &str, payload| Signature {
        armored: armored.into(),
        artifact: digest.into(),
        payload: ByteString(payload),
    };
    let mut all = Vec::new();

    // cosign 2 has one manifest, with a layer for each signature.
    let legacy = manifests::get(registry, &format!("{tag}.sig"))?.map(|manifest| manifest.json).unwrap_or_default();
    for layer in items(&legacy, "/layers").iter().rev().take(SIGNATURES) {
        if let Some(armored) = layer["annotations"]["dev.cosignproject.cosign/signature"].as_str() {
            all.push(signature(armored, manifests::blob(registry, layer, BLOB)?));
        }
    }

    // cosign 3 has a manifest for each, which refers to the artifact.
    let referrers = referrers(registry, digest, &tag)?;
    let may_be_bundle =
        |entry: &&Value| matches!(text(entry, "/artifactType"), "" | EMPTY) || is_bundle(entry, "/artifactType");
    for entry in items(&referrers, "/manifests").iter().filter(may_be_bundle).rev().take(SIGNATURES) {
        let Some(manifest) = manifests::get(registry, text(entry, "/digest"))? else { continue };
        // A larger one is an attestation, such as an SBOM.
        let is_small = |layer: &&Value| layer["size"].as_u64().is_some_and(|size| size <= BLOB.limit as u64);
        let Some(layer) =
            items(&manifest.json, "/layers").first().filter(is_small).filter(|it| is_bundle(it, "/mediaType"))
        else {
            continue;
        };
        let bundle: Value = serde_json::from_slice(&manifests::blob(registry, layer, BLOB)?).unwrap_or_default();
        let envelope = &bundle["dsseEnvelope"];
        all.extend(signed_bytes(envelope).map(|payload| signature(text(envelope, "/signatures/0/sig"), payload)));
    }
    Ok(all)
}

fn is_bundle(entry: &Value, pointer: &str) -> bool {
    text(entry, pointer).starts_with(BUNDLE)
}

/// For a registry that has no route for them, clients keep the same index under a tag.
fn referrers(registry: &mut Registry, digest: &str, tag: &str) -> Result<Value, Error> {
    let response = registry.send(&format!("referrers/{digest}"), manifests::MANIFEST)?;
    if matches!(response.status(), 400 | 404..=406) {
        return Ok(manifests::get(registry, tag)?.map(|index| index.json).unwrap_or_default());
    }
    serde_json::from_slice(&registry.body(response)?).map_err(|_| registry.unexpected_answer("no list of referrers"))
}

/// What the signature of a DSSE envelope is over.
fn signed_bytes(envelope: &Value) -> Option<Vec<u8>> {
    let type_ = envelope["payloadType"].as_str()?;
    let payload = BASE64_STANDARD.decode(envelope["payload"].as_str()?).ok()?;
    Some([format!("DSSEv1 {} {type_} {} ", type_.len(), payload.len()).into_bytes(), payload].concat())
}

//! Uploads a packed folder as an artifact, in Flux's layout.

use serde_json::{Value, json};

use super::pack::Packed;
use super::remote::{REVISION, Remote};
use crate::charts::client::Call;
use crate::charts::manifests::{IMAGE_MANIFEST, is_tag};
use crate::charts::package::digest_of;
use crate::charts::registry::{JSON, Registry};
use crate::charts::{Access, Error};

const CONFIG: &str = "application/vnd.cncf.flux.config.v1+json";
const CONTENT: &str = "application/vnd.cncf.flux.content.v1.tar+gzip";
const BYTES: &str = "application/octet-stream";

/// Gives the artifact's digest. The manifest has no time, so pushing the same again changes nothing.
pub fn push(remote: &Remote, access: &Access, packed: &Packed) -> Result<String, Error> {
    let tag = remote.reference.version.replace('+', "_");
    if !is_tag(&tag) || remote.reference.digest.is_some() {
        return Err(Error::permanent("the URL must end in a tag, as in oci://registry.example.com/shop:1.0.0"));
    }
    let identity = access.identity("");
    let registry = &mut Registry::new(&remote.reference.url, &identity)?.for_pushing();
    let mut manifest = json!({
        "schemaVersion": 2,
        "mediaType": IMAGE_MANIFEST,
        "config": upload(registry, CONFIG, b"{}")?,
        "layers": [upload(registry, CONTENT, &packed.archive)?],
    });
    if let Some(commit) = &packed.commit {
        manifest["annotations"] = json!({REVISION: format!("sha1:{commit}")});
    }
    let manifest = manifest.to_string().into_bytes();
    let response = registry.call(Call::Put(IMAGE_MANIFEST, &manifest), &format!("manifests/{tag}"), JSON)?;
    registry.body(response).map(|_| digest_of(&manifest))
}

/// Gives the blob's entry for a manifest.
fn upload(registry: &mut Registry, media_type: &str, bytes: &[u8]) -> Result<Value, Error> {
    let digest = digest_of(bytes);
    if registry.call(Call::Head, &format!("blobs/{digest}"), JSON)?.status() != 200 {
        let started = registry.call(Call::Post(BYTES, &[]), "blobs/uploads/", JSON)?;
        let location = started.headers("location").next().and_then(|location| started.url.join(location).ok());
        registry.body(started)?;
        let mut location = location.ok_or_else(|| registry.unexpected_answer("no address to upload to"))?;
        location.query_pairs_mut().append_pair("digest", &digest);
        let response = registry.call(Call::Put(BYTES, bytes), location.as_str(), JSON)?;
        registry.body(response)?;
    }
    Ok(json!({"mediaType": media_type, "digest": digest, "size": bytes.len()}))
}

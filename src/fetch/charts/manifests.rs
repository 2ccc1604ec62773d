//! Reads tags, manifests and blobs from a repository of an OCI registry, and checks each against its digest.

use serde_json::Value;
use tidegate_model::base::object::text;

use super::checksum::Checksum;
use super::client::{Call, ExpectedResponse};
use super::package::digest_of;
use super::registry::{JSON, Registry};
use super::{Error, versions};

pub const IMAGE_MANIFEST: &str = "application/vnd.oci.image.manifest.v1+json";
pub const MANIFEST: ExpectedResponse = ExpectedResponse {
    accept: "application/vnd.oci.image.manifest.v1+json, application/vnd.oci.image.index.v1+json, \
             application/vnd.docker.distribution.manifest.v2+json",
    limit: 4 << 20,
    is_text: true,
};
const TAG_PAGES: usize = 200;
const TAGS: usize = 100_000;

/// An image manifest or an image index.
pub struct Manifest {
    pub json: Value,
    pub digest: String,
}

/// The tags that are versions, spelt as such. `None` if the registry has no such repository.
pub fn versions(registry: &mut Registry) -> Result<Option<Vec<String>>, Error> {
    let mut tags = Vec::new();
    let mut page = "tags/list".to_owned();
    for _ in 0..TAG_PAGES {
        let response = registry.send(&page, JSON)?;
        if response.status() == 404 {
            return Ok(None);
        }
        let next = response.headers("link").find_map(next_page).and_then(|link| response.url.join(link).ok());
        let list: Value =
            serde_json::from_slice(&registry.body(response)?).map_err(|_| registry.unexpected_answer("no tags"))?;
        let listed = list["tags"].as_array().into_iter().flatten().filter_map(Value::as_str);
        let versions = listed.filter(|tag| is_tag(tag)).map(|tag| tag.replace('_', "+"));
        // As in Helm, a date or a commit is no version. A leading `v` is common, so that is let through.
        tags.extend(versions.filter(|tag| versions::is_exact(tag)));
        match next {
            _ if tags.len() > TAGS => break,
            Some(next) => page = next.into(),
            None => return Ok(Some(tags)),
        }
    }
    let source = registry.shown();
    Err(Error::permanent(format!("{source} has more than {TAGS} tags or {TAG_PAGES} pages of them; name one version")))
}

/// The target of `rel="next"` in a `Link` header.
pub fn next_page(header: &str) -> Option<&str> {
    let mut links = header.split('<').filter_map(|link| link.split_once('>'));
    links.find(|(_, parameters)| parameters.replace('"', "").contains("rel=next")).map(|(target, _)| target)
}

pub fn is_tag(text: &str) -> bool {
    text.len() <= 128
        && text.starts_with(|c: char| c.is_ascii_alphanumeric() || c == '_')
        && text.chars().all(|c| c.is_ascii_alphanumeric() || "._-".contains(c))
}

pub fn parse_digest(text: &str) -> Option<Checksum> {
    Checksum::parse(text).filter(|_| text.contains(':'))
}

/// `version` is a tag or a digest. A tag cannot hold a `+`, so Helm pushes `_` in its place.
fn path_of(version: &str) -> Result<String, Error> {
    let tag = version.replace('+', "_");
    if parse_digest(version).is_none() && !is_tag(&tag) {
        return Err(Error::permanent(format!("{version:?} is no tag, version or range; write one such as 1.2.3")));
    }
    Ok(format!("manifests/{tag}"))
}

/// `None` if the repository has no such tag or digest.
pub fn get(registry: &mut Registry, version: &str) -> Result<Option<Manifest>, Error> {
    let response = registry.send(&path_of(version)?, MANIFEST)?;
    if response.status() == 404 {
        return Ok(None);
    }
    let announced = response.headers("docker-content-digest").next().and_then(Checksum::parse);
    let bytes = registry.body(response)?;
    verify(registry, parse_digest(version).or(announced), &bytes, version)?;
    let json = serde_json::from_slice(&bytes).map_err(|_| registry.unexpected_answer("no manifest"))?;
    Ok(Some(Manifest { json, digest: digest_of(&bytes) }))
}

/// The digest that a tag has now. Registries do not count this against a quota of pulls.
pub fn digest(registry: &mut Registry, tag: &str) -> Result<Option<String>, Error> {
    let response = registry.call(Call::Head, &path_of(tag)?, MANIFEST)?;
    let announced = response.headers("docker-content-digest").next().map(String::from);
    match announced.filter(|digest| digest.starts_with("sha256:") && parse_digest(digest).is_some()) {
        Some(digest) if response.status() == 200 => Ok(Some(digest)),
        _ => Ok(get(registry, tag)?.map(|manifest| manifest.digest)),
    }
}

/// `layer` is an entry of a manifest.
pub fn blob(registry: &mut Registry, layer: &Value, expected: ExpectedResponse) -> Result<Vec<u8>, Error> {
    let digest = text(layer, "/digest");
    let checksum = parse_digest(digest).ok_or_else(|| registry.unexpected_answer("a layer that has no digest"))?;
    let response = registry.send(&format!("blobs/{digest}"), expected)?;
    let bytes = registry.body(response)?;
    verify(registry, Some(checksum), &bytes, "a layer")?;
    Ok(bytes)
}

fn verify(registry: &Registry, digest: Option<Checksum>, bytes: &[u8], what: &str) -> Result<(), Error> {
    match digest.and_then(|digest| digest.mismatch(bytes)) {
        Some(_) => {
            Err(Error::transient(format!("{}: {what} does not match its digest; push it again", registry.shown())))
        }
        None => Ok(()),
    }
}

//! Fetches a chart from an OCI registry.

use std::sync::Arc;

use serde_json::Value;
use tidegate_model::base::object::{items, text};
use tidegate_model::base::resources::Files;
use tidegate_model::base::version_range::Range;

use super::access::BundleCredentials;
use super::cache::{Cache, Keep};
use super::checksum::Checksum;
use super::client::{ExpectedResponse, shown};
use super::location::Reference;
use super::registry::{JSON, Registry};
use super::{Error, archive, versions};

const MANIFEST: ExpectedResponse = ExpectedResponse {
    accept: "application/vnd.oci.image.manifest.v1+json, application/vnd.oci.image.index.v1+json",
    limit: 4 << 20,
    is_text: true,
};
/// The second is what early versions of Helm 3 pushed.
const CHART_LAYERS: [&str; 2] = ["application/vnd.cncf.helm.chart.content.v1.tar+gzip", "application/tar+gzip"];
/// How many manifests of an image index are tried.
const INDEX_ENTRIES: usize = 10;
const TAG_PAGES: usize = 200;
const TAGS: usize = 100_000;

pub fn chart(
    charts: &Cache<Files>,
    tag_lists: &Cache<Vec<String>>,
    reference: &Reference,
    identity: &BundleCredentials,
) -> Result<Arc<Files>, Error> {
    let Reference { url, version, digest } = reference;
    let mut registry = Registry::new(url, identity)?;
    let source = shown(url);
    let get = |registry: &mut Registry, tag: &str| {
        let keep = if digest.is_some() || versions::is_exact(tag) { Keep::Always } else { Keep::Briefly };
        charts.get(identity.key(&["oci", url.as_str(), tag]), keep, || pull(registry, &source, tag))
    };
    // A tag cannot hold a `+`, so Helm pushes `_` in its place.
    let wanted = version.replace('_', "+");
    let is_range = wanted.is_empty() || (!versions::is_exact(&wanted) && Range::parse(&wanted).is_ok());
    if digest.is_some() || !is_range {
        return get(&mut registry, digest.as_ref().unwrap_or(&wanted));
    }
    let pick = |tags: &Vec<String>| {
        let offered: Vec<&str> = tags.iter().map(String::as_str).collect();
        versions::pick(&offered, &wanted).map_err(|error| error.about(&source))
    };
    let list = || tags(&mut registry, &source);
    let tags = tag_lists.get_if(identity.key(&[url.as_str()]), Keep::Briefly, |tags| pick(tags).is_ok(), list)?;
    get(&mut registry, &tags[pick(&tags)?])
}

/// The tags that are versions, spelt as such.
fn tags(registry: &mut Registry, source: &str) -> Result<Vec<String>, Error> {
    let mut tags = Vec::new();
    let mut page = "tags/list".to_owned();
    for _ in 0..TAG_PAGES {
        let response = registry.send(&page, JSON)?;
        if response.status() == 404 {
            let hint = "an oci:// URL must end in the chart's name, also in helm.repo";
            return Err(Error::transient(format!("{source} is not in the registry; {hint}")));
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
            None => return Ok(tags),
        }
    }
    Err(Error::permanent(format!("{source} has more than {TAGS} tags or {TAG_PAGES} pages of them; name one version")))
}

/// The target of `rel="next"` in a `Link` header.
pub fn next_page(header: &str) -> Option<&str> {
    let mut links = header.split('<').filter_map(|link| link.split_once('>'));
    links.find(|(_, parameters)| parameters.replace('"', "").contains("rel=next")).map(|(target, _)| target)
}

fn is_tag(text: &str) -> bool {
    text.len() <= 128
        && text.starts_with(|c: char| c.is_ascii_alphanumeric() || c == '_')
        && text.chars().all(|c| c.is_ascii_alphanumeric() || "._-".contains(c))
}

fn verify(digest: Option<Checksum>, bytes: &[u8], source: &str, version: &str) -> Result<(), Error> {
    match digest.and_then(|digest| digest.mismatch(bytes)) {
        Some(_) => Err(Error::transient(format!("{source}: {version} does not match its digest; push it again"))),
        None => Ok(()),
    }
}

/// An image manifest or an image index. `version` is a tag or a digest.
fn manifest(registry: &mut Registry, source: &str, version: &str) -> Result<Value, Error> {
    let tag = version.replace('+', "_");
    let pinned = Checksum::parse(version).filter(|_| version.contains(':'));
    if pinned.is_none() && !is_tag(&tag) {
        return Err(Error::permanent(format!("{version:?} is no tag, version or range; write one such as 1.2.3")));
    }
    let response = registry.send(&format!("manifests/{tag}"), MANIFEST)?;
    if response.status() == 404 {
        let hint = "check the version, and that the URL ends in the name of a Helm chart";
        return Err(Error::transient(format!("{source} has no version {version}; {hint}")));
    }
    let announced = response.headers("docker-content-digest").next().and_then(Checksum::parse);
    let manifest = registry.body(response)?;
    verify(pinned.or(announced), &manifest, source, version)?;
    serde_json::from_slice(&manifest).map_err(|_| registry.unexpected_answer("no manifest"))
}

fn chart_layer(manifest: &Value) -> Option<Value> {
    let is_chart = |layer: &&Value| CHART_LAYERS.iter().any(|kind| layer["mediaType"] == *kind);
    items(manifest, "/layers").iter().find(is_chart).cloned()
}

fn pull(registry: &mut Registry, source: &str, version: &str) -> Result<Files, Error> {
    let top = manifest(registry, source, version)?;
    let mut layer = chart_layer(&top);
    for entry in items(&top, "/manifests").iter().take(INDEX_ENTRIES) {
        if layer.is_none() {
            layer = chart_layer(&manifest(registry, source, text(entry, "/digest"))?);
        }
    }
    let layer = layer.ok_or_else(|| {
        Error::permanent(format!("{source}: {version} is not a Helm chart; name one that `helm push` has put there"))
    })?;
    let digest = layer["digest"].as_str().unwrap_or_default();
    let checksum = Checksum::parse(digest).ok_or_else(|| registry.unexpected_answer("a layer that has no digest"))?;
    let response = registry.send(&format!("blobs/{digest}"), ExpectedResponse::ARCHIVE)?;
    let bytes = registry.body(response)?;
    verify(Some(checksum), &bytes, source, version)?;
    archive::chart(&bytes, "").map_err(|error| error.about(source))
}

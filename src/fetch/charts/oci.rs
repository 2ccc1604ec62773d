//! Fetches a chart from an OCI registry.

use std::sync::Arc;

use serde_json::Value;
use tidegate_model::base::object::{items, text};
use tidegate_model::base::version_range::Range;

use super::access::BundleCredentials;
use super::cache::{Cache, Keep};
use super::client::{ExpectedResponse, shown};
use super::location::Reference;
use super::package::Package;
use super::registry::Registry;
use super::{Error, archive, manifests, versions};

/// The second is what early versions of Helm 3 pushed.
pub const CHART_LAYERS: [&str; 2] = ["application/vnd.cncf.helm.chart.content.v1.tar+gzip", "application/tar+gzip"];
/// How many manifests of an image index are tried.
const INDEX_ENTRIES: usize = 10;

/// The range that the reference has in the place of one tag or digest, if it has one.
pub fn range_of(reference: &Reference) -> Option<String> {
    let wanted = reference.version.replace('_', "+");
    let is_range = wanted.is_empty() || (!versions::is_exact(&wanted) && Range::parse(&wanted).is_ok());
    (is_range && reference.digest.is_none()).then_some(wanted)
}

pub fn chart(
    charts: &Cache<Package>,
    tag_lists: &Cache<Vec<String>>,
    reference: &Reference,
    identity: &BundleCredentials,
) -> Result<Arc<Package>, Error> {
    let Reference { url, version, digest } = reference;
    // One login serves both the list of tags and the chart.
    let mut registry = Registry::new(url, identity)?;
    let tag = match range_of(reference) {
        None => digest.clone().unwrap_or_else(|| version.replace('_', "+")),
        Some(range) => {
            let tags = cached_tags(tag_lists, reference, identity, Keep::Briefly, || tags(&mut registry))?;
            tags[pick(&tags, &range).map_err(|error| error.about(shown(url)))?].clone()
        }
    };
    let keep = if digest.is_some() || versions::is_exact(&tag) { Keep::Always } else { Keep::Briefly };
    charts.get(identity.key(&["oci", url.as_str(), &tag]), keep, || pull(&mut registry, &tag))
}

/// `None` if the reference names a version, a range or a digest.
pub fn digest_of_moving_tag(reference: &Reference, identity: &BundleCredentials) -> Result<Option<String>, Error> {
    let Reference { url, version: tag, digest } = reference;
    if digest.is_some() || range_of(reference).is_some() || versions::is_exact(&tag.replace('_', "+")) {
        return Ok(None);
    }
    let digest = manifests::digest(&mut Registry::new(url, identity)?, tag)?;
    digest.map(Some).ok_or_else(|| Error::transient(format!("{} has no tag {tag}; push it", shown(url))))
}

fn pick(tags: &[String], range: &str) -> Result<usize, Error> {
    versions::pick(&Vec::from_iter(tags.iter().map(String::as_str)), range)
}

/// The versions that the registry has of the chart.
pub fn offered(
    tag_lists: &Cache<Vec<String>>,
    reference: &Reference,
    identity: &BundleCredentials,
    keep: Keep,
) -> Result<Arc<Vec<String>>, Error> {
    cached_tags(tag_lists, reference, identity, keep, || tags(&mut Registry::new(&reference.url, identity)?))
}

fn tags(registry: &mut Registry) -> Result<Vec<String>, Error> {
    let hint = "an oci:// URL must end in the chart's name, also in helm.repo";
    manifests::versions(registry)?
        .ok_or_else(|| Error::transient(format!("{} is not in the registry; {hint}", registry.shown())))
}

fn cached_tags(
    tag_lists: &Cache<Vec<String>>,
    reference: &Reference,
    identity: &BundleCredentials,
    keep: Keep,
    list: impl FnOnce() -> Result<Vec<String>, Error>,
) -> Result<Arc<Vec<String>>, Error> {
    let url = &reference.url;
    let has_it = |tags: &Vec<String>| pick(tags, &range_of(reference).unwrap_or_default()).is_ok();
    tag_lists.get_if(identity.key(&[url.as_str()]), keep, has_it, list)
}

fn chart_layer(manifest: &Value) -> Option<Value> {
    let is_chart = |layer: &&Value| CHART_LAYERS.iter().any(|kind| layer["mediaType"] == *kind);
    items(manifest, "/layers").iter().find(is_chart).cloned()
}

fn pull(registry: &mut Registry, version: &str) -> Result<Package, Error> {
    let source = registry.shown();
    let mut manifest = |version: &str| {
        let hint = "check the version, with any leading v, and that the URL ends in the name of a Helm chart";
        manifests::get(registry, version)?
            .ok_or_else(|| Error::transient(format!("{source} has no version {version}; {hint}")))
    };
    let top = manifest(version)?;
    let mut layer = chart_layer(&top.json);
    for entry in items(&top.json, "/manifests").iter().take(INDEX_ENTRIES) {
        if layer.is_none() {
            layer = chart_layer(&manifest(text(entry, "/digest"))?.json);
        }
    }
    let layer = layer.ok_or_else(|| {
        Error::permanent(format!("{source}: {version} is not a Helm chart; name one that `helm push` has put there"))
    })?;
    let bytes = manifests::blob(registry, &layer, ExpectedResponse::ARCHIVE)?;
    Ok(Package { files: archive::chart(&bytes, "").map_err(|error| error.about(source))?, digest: top.digest })
}

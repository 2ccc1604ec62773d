//! Fetches a chart from an HTTP repository, by way of its `index.yaml`.

use std::sync::Arc;

use tidegate_model::suggestion;
use url::Url;

use super::access::BundleCredentials;
use super::cache::{Cache, Keep};
use super::checksum::Checksum;
use super::client::{Client, ExpectedResponse, shown};
use super::index::{Index, Release};
use super::location::{Reference, RepositoryChart};
use super::package::{Package, digest_of};
use super::{Error, archive, index, versions};

const INDEX: ExpectedResponse = ExpectedResponse { accept: "*/*", limit: 256 << 20, is_text: true };

pub fn chart(
    charts: &Cache<Package>,
    indexes: &Cache<Index>,
    chart: &RepositoryChart,
    identity: &BundleCredentials,
    from_registry: &dyn Fn(&Reference) -> Result<Arc<Package>, Error>,
) -> Result<Arc<Package>, Error> {
    let RepositoryChart { url, name, version } = chart;
    let key = |version: &str| identity.key(&["repository", url.as_str(), name, version]);
    let find = || {
        release(&*index(indexes, chart, identity, Keep::Briefly)?, name, version)
            .map_err(|error| error.about(shown(url)))
    };
    // Bitnami's index lists charts that are in a registry.
    let get = |release: &Release| match release.url.starts_with("oci://") {
        true => from_registry(&Reference::listed(&release.url, &release.version)?).map(Arc::unwrap_or_clone),
        false => download(url, release, identity),
    };
    if versions::is_exact(version) {
        // A poll may have found it a moment ago, in an index that is older than a range would accept.
        let polled = || release(&*indexes.peek(identity.key(&[url.as_str()]))?, name, version).ok();
        return charts.get(key(version), Keep::Always, || get(&polled().map_or_else(find, Ok)?));
    }
    let release = find()?;
    charts.get(key(&format!("{} {}", release.version, release.digest)), Keep::Always, || get(&release))
}

/// The versions that the repository has of the chart.
pub fn offered(
    indexes: &Cache<Index>,
    chart: &RepositoryChart,
    identity: &BundleCredentials,
    keep: Keep,
) -> Result<Vec<String>, Error> {
    let index = index(indexes, chart, identity, keep)?;
    let releases = releases(&index, &chart.name).map_err(|error| error.about(shown(&chart.url)))?;
    Ok(releases.iter().map(|release| release.version.clone()).collect())
}

fn index(
    indexes: &Cache<Index>,
    chart: &RepositoryChart,
    identity: &BundleCredentials,
    keep: Keep,
) -> Result<Arc<Index>, Error> {
    // A version that was published a moment ago is not in the cached index.
    let has_it = |index: &Index| release(index, &chart.name, &chart.version).is_ok();
    indexes.get_if(identity.key(&[chart.url.as_str()]), keep, has_it, || fetch_index(&chart.url, identity))
}

fn fetch_index(repository: &Url, identity: &BundleCredentials) -> Result<Index, Error> {
    let url = resolve(repository, "index.yaml")?;
    index::read(&Client::new(identity, repository)?.get(&url, INDEX)?).map_err(|cause| {
        Error::transient(format!("{} is not a chart index, as {cause}; check the repository's URL", shown(&url)))
    })
}

fn releases<'a>(index: &'a Index, name: &str) -> Result<&'a Vec<Release>, Error> {
    index.0.get(name).ok_or_else(|| {
        let hint = suggestion(name, index.0.keys().map(String::as_str));
        let hint = if hint.is_empty() { "; check the name" } else { &hint };
        Error::transient(format!("the repository has no chart {name:?}{hint}"))
    })
}

fn release(index: &Index, name: &str, version: &str) -> Result<Release, Error> {
    let releases = releases(index, name)?;
    let offered: Vec<&str> = releases.iter().map(|release| release.version.as_str()).collect();
    Ok(releases[versions::pick(&offered, version).map_err(|error| error.about(name))?].clone())
}

fn download(repository: &Url, release: &Release, identity: &BundleCredentials) -> Result<Package, Error> {
    let url = resolve(repository, &release.url)?;
    let bytes = Client::new(identity, repository)?.get(&url, ExpectedResponse::ARCHIVE)?;
    if let Some(actual) = Checksum::parse(&release.digest).and_then(|digest| digest.mismatch(&bytes)) {
        let url = shown(&url);
        let listed = &release.digest;
        let message = format!("{url} has the digest {actual}, but the index says {listed}; have the index rebuilt");
        return Err(Error::transient(message));
    }
    let files = archive::chart(&bytes, "").map_err(|error| error.about(shown(&url)))?;
    Ok(Package { files, digest: digest_of(&bytes) })
}

/// A relative URL starts within the repository, and keeps its query, which some servers take a token from.
pub fn resolve(repository: &Url, reference: &str) -> Result<Url, Error> {
    let mut base = repository.clone();
    base.set_path(&format!("{}/", repository.path().trim_end_matches('/')));
    let mut url = base.join(reference).map_err(|error| {
        Error::transient(format!("the index of {} has an invalid URL ({error}); have it rebuilt", shown(repository)))
    })?;
    if url.query().is_none() && url.origin() == repository.origin() && Url::parse(reference).is_err() {
        url.set_query(repository.query());
    }
    Ok(url)
}

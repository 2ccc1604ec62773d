//! The entry point for charts: fetches one from wherever its options say, through the caches.

use std::sync::Arc;

use tidegate_api::HelmOptions;
use tidegate_model::base::resources::Files;
use tidegate_render::scan::{ChartSource, ReadChart, RemoteFiles};

use super::access::{Access, BundleCredentials};
use super::cache::{Cache, Keep};
use super::client::{Client, ExpectedResponse, shown};
use super::index::Index;
use super::location::{Download, Location, Reference, is_remote};
use super::{Error, archive, bases, dependencies, git, oci, repository};

/// Fetches charts, and caches them. What was fetched with one set of credentials is served to that set alone.
#[derive(Default)]
pub struct Fetcher {
    charts: Cache<Files>,
    indexes: Cache<Index>,
    tags: Cache<Vec<String>>,
}

impl Fetcher {
    /// The source of charts for the scan of a repository that has these credentials.
    pub fn reader(&self, access: Access) -> impl ChartSource {
        Reader { fetcher: self, access }
    }

    /// The chart that `helm` names, with `Chart.yaml` at its root. `folder` is the bundle's, and selects credentials.
    pub fn chart(&self, helm: &HelmOptions, folder: &str, access: &Access) -> Result<Files, Error> {
        self.fetch(&Location::of(helm)?, &access.identity(folder)).map(Arc::unwrap_or_clone)
    }

    /// Unpacks every `charts/*.tgz` into a folder and, if `download` is set, adds the dependencies that are absent.
    ///
    /// `local` reads a `file://` dependency, by its path from the chart's root. An error leaves `chart` as it was.
    pub fn complete(
        &self,
        chart: &mut Files,
        folder: &str,
        access: &Access,
        download: bool,
        local: &ReadChart,
    ) -> Result<(), Error> {
        let identity = access.identity(folder);
        let remote = |location: &Location| self.fetch(location, &identity).map(Arc::unwrap_or_clone);
        let sources = dependencies::ChartReaders { local, remote: &remote };
        *chart = dependencies::complete(chart.clone(), download.then_some(&sources))?;
        Ok(())
    }

    fn fetch(&self, location: &Location, identity: &BundleCredentials) -> Result<Arc<Files>, Error> {
        match location {
            Location::Repository(chart) => {
                let from_registry = |reference: &Reference| oci::chart(&self.charts, &self.tags, reference, identity);
                repository::chart(&self.charts, &self.indexes, chart, identity, &from_registry)
            }
            Location::Oci(reference) => oci::chart(&self.charts, &self.tags, reference, identity),
            Location::Archive(download) => self.download(download, identity),
            Location::Git(checkout) => git::chart(&self.charts, checkout, identity),
        }
    }

    fn download(&self, download: &Download, identity: &BundleCredentials) -> Result<Arc<Files>, Error> {
        let Download { url, subdir, checksum } = download;
        let keep = if checksum.is_some() { Keep::Always } else { Keep::Briefly };
        let hash = checksum.as_ref().map(|checksum| checksum.hex()).unwrap_or_default();
        self.charts.get(identity.key(&["archive", url.as_str(), subdir, &hash]), keep, || {
            let bytes = Client::new(identity, url)?.get(url, ExpectedResponse::ARCHIVE)?;
            if let Some(actual) = checksum.as_ref().and_then(|checksum| checksum.mismatch(&bytes)) {
                let message = format!("its checksum is {actual}; if that is the right file, correct ?checksum=");
                return Err(Error::permanent(message).about(shown(url)));
            }
            archive::chart(&bytes, subdir).map_err(|error| error.about(shown(url)))
        })
    }
}

/// A [`Fetcher`] with one repository's credentials.
struct Reader<'a> {
    fetcher: &'a Fetcher,
    access: Access,
}

impl ChartSource for Reader<'_> {
    fn remote(&self, helm: &HelmOptions, folder: &str) -> Option<Result<Files, Error>> {
        is_remote(helm).then(|| self.fetcher.chart(helm, folder, &self.access))
    }

    fn complete(&self, chart: &mut Files, folder: &str, download: bool, local: &ReadChart) -> Result<(), Error> {
        self.fetcher.complete(chart, folder, &self.access, download, local)
    }

    fn unpack(&self, package: &[u8]) -> Result<Files, Error> {
        archive::chart(package, "")
    }

    fn base(&self, url: &str, may_be_base: bool, folder: &str) -> Result<RemoteFiles, Error> {
        bases::fetch(&self.fetcher.charts, url, may_be_base, &self.access.identity(folder))
    }
}

//! The entry point for charts: fetches one from wherever its options say, through the caches.

use std::sync::Arc;
use std::time::Duration;

use tidegate_api::HelmOptions;
use tidegate_model::base::resources::Files;
use tidegate_render::scan::{ChartSource, ReadChart, RemoteFiles};

use super::access::{Access, BundleCredentials};
use super::cache::{Cache, Keep};
use super::client::{Client, ExpectedResponse, shown};
use super::index::Index;
use super::location::{Download, Location, Reference, is_remote};
use super::package::{Package, digest_of};
use super::{Error, archive, bases, dependencies, git, oci, repository, versions};

/// Fetches charts, and caches them. What was fetched with one set of credentials is served to that set alone.
#[derive(Default)]
pub struct Fetcher {
    packages: Cache<Package>,
    /// What comes from git, and the files of kustomizations.
    folders: Cache<Files>,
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
        Ok(self.fetch(&Location::of(helm)?, &access.identity(folder))?.files)
    }

    /// The same with its digest, and with its subcharts unpacked.
    pub fn package(&self, helm: &HelmOptions, access: &Access) -> Result<Package, Error> {
        self.package_at(&Location::of(helm)?, helm, access)
    }

    /// What a tag such as `stable` has now, if `helm.version` is one and was moved away from `digest`.
    pub fn moved_from(&self, digest: &str, helm: &HelmOptions, access: &Access) -> Result<Option<Package>, Error> {
        let Location::Oci(reference) = Location::of(helm)? else { return Ok(None) };
        let moved = oci::digest_of_moving_tag(&reference, &access.identity(""))?.filter(|now| now != digest);
        let moved = moved.map(|digest| Location::Oci(Reference { digest: Some(digest), ..reference }));
        moved.map(|location| self.package_at(&location, helm, access)).transpose()
    }

    fn package_at(&self, location: &Location, helm: &HelmOptions, access: &Access) -> Result<Package, Error> {
        let mut package = self.fetch(location, &access.identity(""))?;
        let local =
            |path: &str| Err(Error::permanent(format!("the chart lacks its dependency in {path}; package it again")));
        self.complete(&mut package.files, "", access, helm.disable_dependency_update != Some(true), &local)?;
        Ok(package)
    }

    /// The version that `helm.version` stands for now, or `None` if that is no range. See [`versions::pick_newest`].
    ///
    /// With an `interval`, the server is asked at most once in that time, whoever else polls it with these credentials.
    pub fn newest(
        &self,
        helm: &HelmOptions,
        access: &Access,
        running: &[String],
        interval: Option<Duration>,
    ) -> Result<Option<String>, Error> {
        let identity = access.identity("");
        let keep = interval.map_or(Keep::Briefly, Keep::Polled);
        let (offered, range, name) = match Location::of(helm)? {
            Location::Repository(chart) if !versions::is_exact(&chart.version) => {
                let offered = repository::offered(&self.indexes, &chart, &identity, keep)?;
                (Arc::new(offered), chart.version, format!("{}: {}", shown(&chart.url), chart.name))
            }
            Location::Oci(reference) if let Some(range) = oci::range_of(&reference) => {
                (oci::offered(&self.tags, &reference, &identity, keep)?, range, shown(&reference.url))
            }
            _ => return Ok(None),
        };
        let offered: Vec<&str> = offered.iter().map(String::as_str).collect();
        versions::pick_newest(&offered, &range, running).map(Some).map_err(|error| error.about(name))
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
        let remote = |location: &Location| Ok(self.fetch(location, &identity)?.files);
        let sources = dependencies::ChartReaders { local, remote: &remote };
        *chart = dependencies::complete(chart.clone(), download.then_some(&sources))?;
        Ok(())
    }

    fn fetch(&self, location: &Location, identity: &BundleCredentials) -> Result<Package, Error> {
        let from_registry = |reference: &Reference| oci::chart(&self.packages, &self.tags, reference, identity);
        Ok(Arc::unwrap_or_clone(match location {
            Location::Repository(chart) => {
                repository::chart(&self.packages, &self.indexes, chart, identity, &from_registry)?
            }
            Location::Oci(reference) => from_registry(reference)?,
            Location::Archive(download) => self.download(download, identity)?,
            Location::Git(checkout) => {
                let files = Arc::unwrap_or_clone(git::chart(&self.folders, checkout, identity)?);
                Arc::new(Package { files, digest: String::new() })
            }
        }))
    }

    fn download(&self, download: &Download, identity: &BundleCredentials) -> Result<Arc<Package>, Error> {
        let Download { url, subdir, checksum } = download;
        let keep = if checksum.is_some() { Keep::Always } else { Keep::Briefly };
        let hash = checksum.as_ref().map(|checksum| checksum.hex()).unwrap_or_default();
        self.packages.get(identity.key(&["archive", url.as_str(), subdir, &hash]), keep, || {
            let bytes = Client::new(identity, url)?.get(url, ExpectedResponse::ARCHIVE)?;
            if let Some(actual) = checksum.as_ref().and_then(|checksum| checksum.mismatch(&bytes)) {
                let message = format!("its checksum is {actual}; if that is the right file, correct ?checksum=");
                return Err(Error::permanent(message).about(shown(url)));
            }
            let files = archive::chart(&bytes, subdir).map_err(|error| error.about(shown(url)))?;
            Ok(Package { files, digest: digest_of(&bytes) })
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
        bases::fetch(&self.fetcher.folders, url, may_be_base, &self.access.identity(folder))
    }
}

//! Fetches Helm charts on the hub, so that members need no access to where they come from.
//!
//! Every call blocks. Nothing here reads a chart from this machine's own files.

mod access;
mod archive;
mod cache;
mod checksum;
mod dependencies;
mod git;
mod http;
mod index;
mod layout;
mod location;
mod metadata;
mod oci;
mod reader;
mod registry;
mod repository;
mod scope;
#[cfg(test)]
mod tests;
mod versions;

use std::fmt;
use std::sync::Arc;

pub use access::Access;
pub use location::is_remote;
use tidegate_api::HelmOptions;
use tidegate_model::base::limits;
use tidegate_model::base::resources::Files;

use self::access::Identity;
use self::cache::{Cache, Keep};
use self::location::{Download, Location};

/// Why a chart could not be had. The message holds no credentials.
#[derive(Clone, Debug)]
pub struct Error {
    pub message: String,
    /// Whether trying again with no new commit may help.
    pub transient: bool,
}

impl Error {
    fn permanent(message: impl Into<String>) -> Self {
        Self { message: limits::cut(&message.into(), limits::MESSAGE_BYTES), transient: false }
    }

    fn transient(message: impl Into<String>) -> Self {
        Self { transient: true, ..Self::permanent(message) }
    }

    /// Names what the error is about.
    fn about(self, subject: impl fmt::Display) -> Self {
        Self { message: format!("{subject}: {}", self.message), ..self }
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}

impl std::error::Error for Error {}

/// Fetches charts, and remembers them. What was fetched with one set of credentials is served to that set alone.
#[derive(Default)]
pub struct Fetcher {
    charts: Cache<Files>,
    indexes: Cache<index::Index>,
    tags: Cache<Vec<String>>,
}

impl Fetcher {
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
        local: &dyn Fn(&str) -> Result<Files, Error>,
    ) -> Result<(), Error> {
        let identity = access.identity(folder);
        let remote = |location: &Location| self.fetch(location, &identity).map(Arc::unwrap_or_clone);
        let sources = dependencies::Sources { local, remote: &remote };
        *chart = dependencies::complete(chart.clone(), download.then_some(&sources))?;
        Ok(())
    }

    fn fetch(&self, location: &Location, identity: &Identity) -> Result<Arc<Files>, Error> {
        match location {
            Location::Repository { url, name, version } => repository::chart(self, url, name, version, identity),
            Location::Oci(reference) => oci::chart(self, reference, identity),
            Location::Archive(download) => self.download(download, identity),
            Location::Git(checkout) => git::chart(self, checkout, identity),
        }
    }

    fn download(&self, download: &Download, identity: &Identity) -> Result<Arc<Files>, Error> {
        let Download { url, subdir, checksum } = download;
        let keep = if checksum.is_some() { Keep::Always } else { Keep::Briefly };
        self.charts.get(identity.key(&["archive", url.as_str(), subdir, &format!("{checksum:?}")]), keep, || {
            let bytes = http::Client::new(identity, url).get(url, http::ExpectedResponse::ARCHIVE)?;
            if let Some(actual) = checksum.as_ref().and_then(|checksum| checksum.mismatch(&bytes)) {
                let message = format!("its checksum is {actual}; if that is the right file, correct ?checksum=");
                return Err(Error::permanent(message).about(http::shown(url)));
            }
            archive::chart(&bytes, subdir).map_err(|error| error.about(http::shown(url)))
        })
    }
}

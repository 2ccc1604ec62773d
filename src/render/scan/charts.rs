//! The interface through which a scan gets the charts and bases that are not in the repository. `tidegate-fetch` implements it.

use std::fmt::Display;
use std::sync::Arc;

use tidegate_api::HelmOptions;
use tidegate_model::base::limits;
use tidegate_model::base::resources::Files;

/// Reads a `file://` dependency from the repository, by its path from the chart that is being completed.
pub type ReadChart<'a> = dyn Fn(&str) -> Result<Files, ChartError> + 'a;

/// `folder` is the bundle's, and selects the credentials.
pub trait ChartSource {
    /// The chart that the options name, or `None` if they name a path.
    fn remote(&self, helm: &HelmOptions, folder: &str) -> Option<Result<Files, ChartError>>;
    /// Unpacks a chart's dependencies and, if `download` is set, adds the absent ones.
    fn complete(&self, chart: &mut Files, folder: &str, download: bool, local: &ReadChart) -> Result<(), ChartError>;
    /// The chart in a package of the repository.
    fn unpack(&self, package: &[u8]) -> Result<Files, ChartError>;
    /// What a URL in a kustomization names: a file or, if it `may_be_base`, a folder of a git repository.
    fn base(&self, url: &str, may_be_base: bool, folder: &str) -> Result<RemoteFiles, ChartError>;
}

/// One file, or all of a repository, since a base may refer to any folder of that.
pub struct RemoteFiles {
    pub files: Arc<Files>,
    /// The file or folder among them that the URL names.
    pub path: String,
}

/// Why a chart could not be fetched or read. The message holds no credentials.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{message}")]
pub struct ChartError {
    pub message: String,
    /// Whether trying again with no new commit may help.
    pub transient: bool,
}

impl ChartError {
    pub fn permanent(message: impl Display) -> Self {
        Self { message: limits::cut(&message.to_string(), limits::MESSAGE_BYTES), transient: false }
    }

    pub fn transient(message: impl Display) -> Self {
        Self { transient: true, ..Self::permanent(message) }
    }

    /// Names what the error is about.
    pub fn about(self, subject: impl Display) -> Self {
        Self { message: format!("{subject}: {}", self.message), ..self }
    }
}

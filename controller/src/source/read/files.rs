//! Turns the files of a GitRepo into Bundles, whether they come from git or from an artifact.

use tidegate_api::{GitRepo, labels};
use tidegate_fetch::charts::{Access, Fetcher};
use tidegate_model::source::Scan;
use tidegate_render::scan::{Earlier, FolderIndex, Request, Tree, scan_since};

use super::reader::{Goal, Poll};
use crate::source::credentials;
use crate::source::outcome::Outcome;

pub struct Scanner {
    pub request: Request,
    access: Access,
    /// The `resourceVersion` of each Secret with chart credentials.
    pub secret_versions: Vec<String>,
}

impl Scanner {
    pub async fn new(poll: &Poll<'_>, repo: &GitRepo) -> Result<Self, Box<Outcome>> {
        let charts = credentials::for_charts(&poll.hub.client, repo).await.map_err(Outcome::NoChartCredentials)?;
        Ok(Self {
            request: Request { allows_remote_bases: poll.sources.allows_remote_bases, ..Request::of(repo, poll.rules) },
            access: poll.limited(charts.access),
            secret_versions: charts.secret_versions,
        })
    }

    pub fn scan(mut self, goal: &Goal, tree: &dyn Tree, commit: &str, charts: &Fetcher) -> (Box<Scan>, FolderIndex) {
        self.request.labels.insert(labels::COMMIT.into(), commit.into());
        let earlier = if let Goal::Head { earlier, .. } = goal { earlier } else { &Earlier::default() };
        let (scan, folders) = scan_since(earlier, tree, &charts.reader(self.access), &self.request);
        (Box::new(scan), folders)
    }
}

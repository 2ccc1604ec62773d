//! Reads the charts of a HelmOp.
//!
//! A version is downloaded once, and later taken from the kept Bundle. So every cluster gets the same bytes whatever the
//! server does, and an edit of the values needs no server.

use std::sync::Arc;
use std::time::Duration;

use tidegate_api::{Bundle, HelmOp, HelmOptions};
use tidegate_fetch::charts::{Access, Error, Fetcher};
use tidegate_fetch::git::Mirrors;
use tidegate_model::base::resources::{self, Files};
use tidegate_model::base::{syntax, yaml};
use tidegate_model::manifest::chart::{self, CHART_FILE};
use tidegate_model::source::helmop::{self, Chart, Resolved};
use tidegate_model::stored::revision;
use tidegate_runtime::hub::read;

use super::reader::{Goal, Poll, Reader};
use crate::source::credentials;
use crate::source::outcome::{Outcome, Scanned};

/// How old an index may be when someone has asked for a poll.
const ON_REQUEST: Duration = Duration::from_secs(1);

pub struct Charts {
    helmop: Arc<HelmOp>,
    access: Access,
    /// The Bundle that was read last, without its files.
    kept: Option<Bundle>,
    /// What its charts were resolved to.
    known: Vec<Resolved>,
    /// How old a list of versions may be. `None` if ranges that are resolved stay so.
    max_age: Option<Duration>,
    earlier_commits: Vec<String>,
    client: kube::Client,
}

pub async fn prepare(poll: &Poll<'_>, helmop: &Arc<HelmOp>) -> Result<Charts, Box<Outcome>> {
    let access = credentials::for_helmop(&poll.hub.client, helmop).await;
    let revisions = poll.hub.caches.revisions_of(&poll.object.key());
    let mut polled = revisions.iter().filter(|it| !it.spec.hotfix);
    let kept = polled.find_map(|it| revision::open(it).ok()?.into_values().next());
    // A backup may have the Bundle and not the SourceRevisions.
    let kept = kept.or_else(|| poll.hub.caches.bundles_of(&poll.object.key()).pop().map(Arc::unwrap_or_clone));
    Ok(Charts {
        helmop: helmop.clone(),
        access: poll.limited(access.map_err(|error| Outcome::NoCredentials(error.to_string()))?),
        known: kept.as_ref().map(helmop::resolved_in).transpose().map_err(Outcome::Refused)?.unwrap_or_default(),
        kept,
        max_age: if poll.is_requested { Some(ON_REQUEST) } else { poll.interval },
        earlier_commits: poll.earlier_commits(),
        client: poll.hub.client.clone(),
    })
}

impl Reader for Charts {
    fn read(self: Box<Self>, goal: &Goal, _: &mut Mirrors, fetcher: &Fetcher) -> Result<Scanned, Box<Outcome>> {
        let failed = |message: String| Box::new(Outcome::FetchFailed { head: None, message });
        let mut helmop = HelmOp::clone(&self.helmop);
        if let Goal::Hotfix(version) = goal {
            if !syntax::is_version(version) {
                return Err(failed("the hub does not keep that; name a version of the chart".into()));
            }
            helmop.spec.bundle.options.helm.version.clone_from(version);
        }

        let mut fetch_error = None;
        let mut charts = Vec::new();
        for (_, named) in helmop::charts(&helmop.spec.bundle) {
            let source = Resolved::source_of(&named);
            let own: Vec<&Resolved> = self.known.iter().filter(|known| known.source == source).collect();
            let before = own.iter().copied().find(|known| known.wanted == named.version);
            let running: Vec<String> = own.iter().map(|known| known.version.clone()).collect();
            let newest = match (before, self.max_age) {
                (None, _) => fetcher.newest(&named, &self.access, &running, None),
                (Some(_), None) => Ok(None),
                (Some(_), max_age) => fetcher.newest(&named, &self.access, &running, max_age),
            };
            let chart = newest.and_then(|newest| match newest.or(before.map(|before| before.version.clone())) {
                Some(version) => self.chart(fetcher, &named, &version, &own),
                None => self.chart(fetcher, &named, &named.version, &own),
            });
            charts.push(match (chart, before) {
                (Ok(chart), _) => chart,
                (Err(error), Some(before)) => {
                    fetch_error = Some(error.message);
                    Chart { named, resolved: before.clone(), files: Files::new() }
                }
                (Err(error), None) => return Err(failed(error.message)),
            });
        }

        let commit = helmop::commit(&helmop, &Vec::from_iter(charts.iter().map(|chart| &chart.resolved)));
        if goal.is_current(&commit) {
            return Err(fetch_error.map_or(Outcome::Unchanged { head: commit, signer: None }.into(), failed));
        }
        self.fill_in_kept(fetcher, &mut charts).map_err(|error| failed(error.message))?;
        let mut scan = Box::new(helmop::scan(&helmop, &charts));
        if matches!(goal, Goal::Head { .. }) {
            scan.ancestors = self.earlier_commits.into_iter().filter(|earlier| *earlier != commit).collect();
        }
        Ok(Scanned { commit, scan, signer: None, fetch_error })
    }
}

impl Charts {
    /// One of `known` comes with no files.
    fn chart(
        &self,
        fetcher: &Fetcher,
        named: &HelmOptions,
        version: &str,
        known: &[&Resolved],
    ) -> Result<Chart, Error> {
        let (source, wanted) = (Resolved::source_of(named), named.version.clone());
        let (version, digest, files) = match known.iter().find(|known| known.version == version) {
            Some(known) => (known.version.clone(), known.digest.clone(), Files::new()),
            None => {
                let package = fetcher.package(&self.options(named, version), &self.access)?;
                (
                    if version.is_empty() { version_in(&package.files) } else { version.into() },
                    package.digest,
                    package.files,
                )
            }
        };
        Ok(Chart { named: named.clone(), resolved: Resolved { source, wanted, version, digest }, files })
    }

    fn options(&self, named: &HelmOptions, version: &str) -> HelmOptions {
        let disable_dependency_update = self.helmop.spec.bundle.options.helm.disable_dependency_update;
        HelmOptions { disable_dependency_update, ..helmop::pinned(named, version) }
    }

    /// Gives their files to the charts that were downloaded earlier.
    fn fill_in_kept(&self, fetcher: &Fetcher, charts: &mut [Chart]) -> Result<(), Error> {
        let read = |kept| tokio::runtime::Handle::current().block_on(read::whole_spec(&self.client, kept)).ok();
        let kept = self.kept.as_ref().filter(|_| charts.iter().any(|chart| chart.files.is_empty())).and_then(read);
        let kept = kept.and_then(|spec| resources::decode(&spec.resources).ok()).unwrap_or_default();
        for Chart { named, resolved, files } in charts.iter_mut().filter(|chart| chart.files.is_empty()) {
            let helm = self.options(named, &resolved.version);
            *files = chart::stored_files(&kept, &helm);
            if files.is_empty() {
                let package = fetcher.package(&helm, &self.access)?;
                if package.digest != resolved.digest {
                    let Resolved { version, digest, .. } = resolved;
                    let message = format!(
                        "the chart's version {version} no longer has the digest {digest}; publish a new version"
                    );
                    return Err(Error::transient(message));
                }
                *files = package.files;
            }
        }
        Ok(())
    }
}

fn version_in(chart: &Files) -> String {
    let metadata = chart.get(CHART_FILE).and_then(|bytes| yaml::read(bytes).ok()?.pop());
    metadata.and_then(|it| Some(it.value["version"].as_str()?.to_owned())).unwrap_or_default()
}

//! Reads the charts of a HelmOp.
//!
//! A version is downloaded once, and later taken from a kept Bundle. So every cluster gets the same bytes whatever the
//! server does, and an edit of the values needs no server.

use std::sync::Arc;
use std::time::Duration;

use tidegate_api::{Bundle, HelmOp, HelmOptions};
use tidegate_fetch::charts::{Access, Error, Fetcher};
use tidegate_fetch::git::Mirrors;
use tidegate_model::base::resources::Files;
use tidegate_model::base::{syntax, yaml};
use tidegate_model::manifest::chart::CHART_FILE;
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
    /// The Bundle of each kept commit, newest first and without its files, and what its charts were resolved to.
    kept: Vec<(Bundle, Vec<Resolved>)>,
    /// The charts of the newest that is no hotfix.
    running: Vec<Resolved>,
    /// How old a list of versions may be. `None` if ranges that are resolved stay so.
    max_age: Option<Duration>,
    earlier_commits: Vec<String>,
    client: kube::Client,
}

pub async fn prepare(poll: &Poll<'_>, helmop: &Arc<HelmOp>) -> Result<Charts, Box<Outcome>> {
    let access = credentials::for_helmop(&poll.hub.client, helmop).await;
    let revisions = poll.hub.caches.revisions_of(&poll.object.key());
    let opened =
        revisions.iter().filter_map(|it| Some((revision::open(it).ok()?.into_values().next()?, it.spec.hotfix)));
    // A backup may have the Bundle and not the SourceRevisions.
    let published = poll.hub.caches.bundles_of(&poll.object.key()).pop().map(|it| (Arc::unwrap_or_clone(it), false));
    let mut kept = Vec::new();
    let mut running = None;
    for (bundle, is_hotfix) in opened.chain(published) {
        let resolved = helmop::resolved_in(&bundle).map_err(Outcome::Refused)?;
        running = running.or_else(|| (!is_hotfix).then(|| resolved.clone()));
        kept.push((bundle, resolved));
    }
    Ok(Charts {
        helmop: helmop.clone(),
        access: poll.limited(access.map_err(|error| Outcome::NoCredentials(error.to_string()))?),
        running: running.unwrap_or_default(),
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
            let before = self.running.iter().find(|it| it.source == source && it.wanted == named.version);
            charts.push(match (self.resolve(fetcher, &named, before), before) {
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
        Ok(Scanned { commit, scan, fetch_error, ..Scanned::default() })
    }
}

impl Charts {
    /// `before` is what the same options stood for at the last poll. A chart that is kept comes with no files.
    fn resolve(&self, fetcher: &Fetcher, named: &HelmOptions, before: Option<&Resolved>) -> Result<Chart, Error> {
        let source = Resolved::source_of(named);
        let wanted = named.version.clone();
        let chart = |version: &str, digest: &str, files| {
            let source = source.clone();
            let wanted = wanted.clone();
            let resolved = Resolved { source, wanted, version: version.into(), digest: digest.into() };
            Chart { named: named.clone(), resolved, files }
        };
        let without_files = |kept: &Resolved| chart(&kept.version, &kept.digest, Files::new());
        if let (Some(before), None) = (before, self.max_age) {
            return Ok(without_files(before));
        }
        let running = Vec::from_iter(self.running.iter().filter(|it| it.source == source).map(|it| it.version.clone()));
        let version = match (fetcher.newest(named, &self.access, &running, before.and(self.max_age))?, before) {
            (Some(newest), _) => newest,
            (None, None) => wanted.clone(),
            (None, Some(before)) => {
                let moved = fetcher.moved_from(&before.digest, &self.options(named, &wanted), &self.access)?;
                let Some(package) = moved else { return Ok(without_files(before)) };
                let version = if wanted.is_empty() { version_in(&package.files) } else { wanted.clone() };
                return Ok(chart(&version, &package.digest, package.files));
            }
        };
        let mut kept = self.kept.iter().flat_map(|(_, charts)| charts);
        if let Some(kept) = kept.find(|it| it.source == source && it.version == version && syntax::is_version(&version))
        {
            return Ok(without_files(kept));
        }
        let package = fetcher.package(&self.options(named, &version), &self.access)?;
        let version = if version.is_empty() { version_in(&package.files) } else { version };
        Ok(chart(&version, &package.digest, package.files))
    }

    fn options(&self, named: &HelmOptions, version: &str) -> HelmOptions {
        let disable_dependency_update = self.helmop.spec.bundle.options.helm.disable_dependency_update;
        HelmOptions { disable_dependency_update, ..helmop::pinned(named, version) }
    }

    /// Gives their files to the charts that were downloaded earlier.
    fn fill_in_kept(&self, fetcher: &Fetcher, charts: &mut [Chart]) -> Result<(), Error> {
        let read = |kept| tokio::runtime::Handle::current().block_on(read::whole_spec(&self.client, kept)).ok();
        for Chart { named, resolved, files } in charts.iter_mut().filter(|chart| chart.files.is_empty()) {
            let is_same = |it: &Resolved| {
                (&it.source, &it.version, &it.digest) == (&resolved.source, &resolved.version, &resolved.digest)
            };
            let mut holders = self.kept.iter().filter(|(_, own)| own.iter().any(is_same));
            let kept = holders.find_map(|(bundle, _)| read(bundle));
            *files = kept.map(|spec| helmop::files_in(&spec, named, &resolved.version)).unwrap_or_default();
            if files.is_empty() {
                let package = fetcher.package(&self.options(named, &resolved.version), &self.access)?;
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

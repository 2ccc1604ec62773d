//! The GitRepo reconciler's effects: it fetches and publishes a commit, or deletes a deleted GitRepo's Bundles.

use std::sync::Arc;

use kube::{Api, ResourceExt};
use tidegate_api::{Bundle, GitRepo, labels};
use tidegate_fetch::Reach;
use tidegate_fetch::charts::{Access, Fetcher};
use tidegate_fetch::git::{Commit, GitRef, Mirrors, Origin, resolve};
use tidegate_model::source::{Scan, Source};
use tidegate_model::targeting::policy::Rules;
use tidegate_model::{ApiError, Key};
use tidegate_plan::bundle::Version;
use tidegate_render::scan::{Request, scan};
use tidegate_runtime::connect::found;
use tidegate_runtime::hub::publish::{Published, publish};
use tidegate_runtime::hub::read;
use tidegate_runtime::write;
use tokio::task::{JoinError, spawn_blocking};

use super::context::{RepoMemory, Sources};
use super::credentials::GitCredentials;
use super::outcome::Outcome;
use super::plan::{BundleVersion, Inputs, Publication};
use super::{credentials, plan, rename};
use crate::hub::Hub;

/// One poll of an admitted GitRepo. Fails only if the thread that fetches panics.
pub async fn poll(
    hub: &Hub,
    sources: &Arc<Sources>,
    repo: &GitRepo,
    rules: &Rules,
    memory: &mut RepoMemory,
) -> Result<Outcome, JoinError> {
    let charts = match credentials::for_charts(&hub.client, repo).await {
        Ok(charts) => charts,
        Err(error) => {
            memory.published = None;
            return Ok(Outcome::NoChartCredentials(error));
        }
    };
    let git = match credentials::for_git(&hub.client, repo).await {
        Ok(git) => git,
        Err(error) => return Ok(Outcome::NoGitCredentials(error)),
    };
    let inputs = Inputs {
        version: Version::of(repo),
        labels: repo.labels().clone(),
        rules: rules.clone(),
        secret_versions: charts.secret_versions,
    };
    let last = memory.published.as_ref();
    let mut fetch = Fetch {
        mirrors: memory.mirrors.take().unwrap_or_else(|| Mirrors::new(&sources.cache)),
        credentials: git,
        reach: plan::reach(&repo.spec, rules, &sources.local_addresses),
        request: Request::of(repo, rules),
        current: last.and_then(|last| plan::current_commit(last, &inputs, &live_bundles(hub, repo, last))),
    };
    let shared = sources.clone();
    let (fetched, mirrors) = spawn_blocking(move || (fetch.run(&shared.charts, charts.access), fetch.mirrors)).await?;
    memory.mirrors = Some(mirrors);

    let Scanned { head, commit, scan } = match fetched {
        Ok(scanned) => scanned,
        Err(outcome) => return Ok(*outcome),
    };
    memory.published = None;
    let published = match publish_scan(hub, sources, repo, &scan).await {
        Ok(published) => published,
        Err(error) => return Ok(Outcome::PublishFailed { head, error }),
    };
    let bundles = published.written.iter().map(|(bundle, _)| BundleVersion::of(bundle)).collect();
    let outcome = Outcome::Published { commit: commit.clone(), scan, published };
    if !plan::needs_retry(&outcome) {
        memory.published = Some(Publication { commit, inputs, bundles });
    }
    Ok(outcome)
}

async fn publish_scan(hub: &Hub, sources: &Sources, repo: &GitRepo, scan: &Scan) -> Result<Published, ApiError> {
    let _lock = sources.publishing.lock().await;
    let source = Source::GitRepo(Key::of(repo));
    let published = publish(&hub.client, &source, scan, |_| !repo.spec.paused).await?;
    // The last write is to the first Bundle. Until the watch has delivered that, the cache may lack retirements.
    if let Some((first, _)) = published.written.first() {
        hub.caches.bundles.until_seen(first).await;
    }
    for (bundle, _) in &published.written {
        hub.caches.bundles.remember(bundle.clone());
    }
    Ok(published)
}

/// The part of a poll that blocks.
struct Fetch {
    mirrors: Mirrors,
    credentials: GitCredentials,
    reach: Reach,
    request: Request,
    /// The commit that need not be read again.
    current: Option<String>,
}

struct Scanned {
    /// The commit that the server named.
    head: String,
    /// The commit that was scanned, which is a later one if the branch moved before the fetch.
    commit: String,
    scan: Box<Scan>,
}

impl Fetch {
    /// The error is the outcome of a poll that ends here, with nothing to publish.
    fn run(&mut self, charts: &Fetcher, access: Access) -> Result<Scanned, Box<Outcome>> {
        let spec = &self.request.spec;
        let GitCredentials { auth, ignored_secret } = &self.credentials;
        let failed = |head, error| Outcome::FetchFailed { head, error, ignored_secret: ignored_secret.clone() };
        let origin = Origin::new(&spec.repo, auth, &self.reach).map_err(|error| failed(None, error))?;
        let head = resolve(&origin, GitRef::of(spec)).map_err(|error| failed(None, error))?;
        if self.current.as_ref() == Some(&head.commit) {
            return Err(Outcome::Unchanged { head: head.commit }.into());
        }
        let tree = Commit::fetch(&mut self.mirrors, &origin, &head);
        let tree = tree.map_err(|error| failed(Some(head.commit.clone()), error))?;
        self.request.labels.insert(labels::COMMIT.into(), tree.id());
        let charts = charts.reader(access.within(self.reach.clone()));
        let mut scan = Box::new(scan(&tree, &charts, &self.request));
        // A submodule that could not be fetched may hold bundles, and its server may come back.
        let unfetched = tree.unfetched();
        scan.transient |= !unfetched.is_empty();
        scan.ancestors = tree.ancestors();
        scan.search_errors.splice(..0, unfetched);
        Ok(Scanned { head: head.commit, commit: tree.id(), scan })
    }
}

/// Deletes the Bundles of a deleted GitRepo, and removes its finalizer once they are gone. The deletion of each Bundle
/// wakes the reconciler again. Returns the name of the GitRepo that has yet to take some of them over.
pub async fn finalize(hub: &Hub, repo: &Arc<GitRepo>) -> kube::Result<Option<String>> {
    let key = Key::of(&**repo);
    let has_finalizer = repo.finalizers().iter().any(|name| name == labels::GITREPO_FINALIZER);
    if has_finalizer && !hub.is_being_dismantled(&key.namespace).await? {
        let bundles = read::bundles(&hub.client, &Source::GitRepo(key.clone())).await?;
        if !bundles.is_empty() {
            let released = rename::release(hub, repo, bundles).await?;
            let api = Api::<Bundle>::namespaced(hub.client.clone(), &key.namespace);
            for bundle in released.bundles {
                found(api.delete(&bundle.name_any(), &write::delete_params(bundle.uid(), None)).await)?;
            }
            return Ok(released.awaited);
        }
    }
    write::finalizer(&hub.client, &**repo, labels::GITREPO_FINALIZER, false).await.map(|()| None)
}

/// The versions that the published Bundles have now. One that is gone, or has lost its files or values, is left out.
fn live_bundles(hub: &Hub, repo: &GitRepo, last: &Publication) -> Vec<BundleVersion> {
    let namespace = repo.namespace().unwrap_or_default();
    let live = last.bundles.iter().filter_map(|written| hub.caches.bundles.get(&Key::new(&namespace, &written.name)));
    live.filter(|bundle| hub.has_parts_of(bundle)).map(|bundle| BundleVersion::of(&bundle)).collect()
}

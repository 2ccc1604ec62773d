//! The GitRepo reconciler's effects: it fetches and publishes a commit, or deletes a deleted GitRepo's Bundles.

use std::sync::Arc;
use std::time::{Duration, Instant};

use kube::{Api, ResourceExt};
use tidegate_api::{Bundle, GitRepo, labels};
use tidegate_fetch::Reach;
use tidegate_fetch::charts::{Access, Fetcher};
use tidegate_fetch::git::{Commit, GitRef, Mirrors, Origin, Signed, resolve, signed};
use tidegate_model::source::{Scan, Source};
use tidegate_model::targeting::policy::Rules;
use tidegate_model::{ApiError, BoxError, Key};
use tidegate_plan::bundle::Version;
use tidegate_plan::publish::kept_files;
use tidegate_render::scan::{Request, scan};
use tidegate_runtime::connect::found;
use tidegate_runtime::hub::publish::{Published, publish};
use tidegate_runtime::hub::read::{self, ReadError};
use tidegate_runtime::write;
use tokio::task::{JoinError, spawn_blocking};

use super::context::{RepoMemory, Rescan, Sources};
use super::credentials::GitCredentials;
use super::outcome::Outcome;
use super::plan::{BundleVersion, Inputs, Publication};
use super::verify::Verifier;
use super::{credentials, plan, rename, revision};
use crate::hub::Hub;
use crate::promotion::objects;

/// One poll of an admitted GitRepo. Fails only if the thread that fetches panics.
pub async fn poll(
    hub: &Hub,
    sources: &Arc<Sources>,
    repo: &GitRepo,
    rules: &Rules,
    interval: Option<Duration>,
    memory: &mut RepoMemory,
) -> Result<Outcome, JoinError> {
    let (mut fetch, secret_versions) = match prepare(hub, sources, repo, rules, memory).await {
        Ok(prepared) => prepared,
        Err(outcome) => return Ok(*outcome),
    };
    let inputs = Inputs {
        version: Version::of(repo),
        labels: repo.labels().clone(),
        rules: rules.clone(),
        secret_versions,
        has_predecessor: memory.has_predecessor,
    };
    let revisions = hub.caches.revisions_of(&Key::of(repo));
    // A tag that is signed anew must replace the signature that was kept.
    let head = revisions.head().filter(|head| head.unverified().is_none());
    let is_kept = |last: &&Publication| !last.is_kept || head.is_some_and(|it| it.spec.commit == last.commit);
    let poll_request = repo.annotations().get(labels::POLL).cloned();
    let is_due = |retry: &Rescan| retry.at <= Instant::now() || retry.poll_request != poll_request;
    let last = memory.published.as_ref().filter(is_kept).filter(|_| !memory.rescan.as_ref().is_some_and(is_due));
    fetch.current = last.and_then(|last| plan::current_commit(last, &inputs, &live_bundles(hub, repo, last)));
    let fetched = fetch.in_background(sources, memory).await?;

    let Scanned { head, commit, mut scan, signer } = match fetched {
        Ok(scanned) => scanned,
        Err(outcome) => return Ok(*outcome),
    };
    memory.published = None;
    let failures = memory.rescan.take().filter(|rescan| rescan.commit == commit).map_or(0, |rescan| rescan.failures);
    let published = match publish_scan(hub, repo, &mut scan).await {
        Ok(published) => published,
        Err(error) => return Ok(Outcome::PublishFailed { head, error }),
    };
    let kept = match inputs.has_predecessor {
        true => Ok(Ok(())),
        false => revision::keep(hub, repo, &commit, &scan, Some(&published)).await,
    };
    let kept = match kept {
        Ok(kept) => kept,
        Err(error) => return Ok(Outcome::PublishFailed { head, error: error.into() }),
    };
    let is_kept = kept.is_ok() && !inputs.has_predecessor;
    // With no stages, only a later rollback needs it.
    if repo.spec.stages.is_empty() { &mut scan.warnings } else { &mut scan.search_errors }.extend(kept.err());
    let bundles = published.written.iter().map(|(bundle, _)| BundleVersion::of(bundle)).collect();
    if scan.transient {
        let at = Instant::now() + plan::rescan_delay(interval, failures);
        memory.rescan = Some(Rescan { commit: commit.clone(), at, failures: failures + 1, poll_request });
    }
    if !published.has_transient_error {
        memory.published = Some(Publication { commit: commit.clone(), inputs, bundles, is_kept });
    }
    Ok(Outcome::Published { commit, scan, published, signer })
}

/// Reads one commit that someone has asked for, and keeps it for the stages. It does not become the GitRepo's head.
pub async fn fetch_hotfix(
    hub: &Hub,
    sources: &Arc<Sources>,
    repo: &GitRepo,
    rules: &Rules,
    memory: &mut RepoMemory,
    commit: &str,
) -> Result<(), BoxError> {
    let (mut fetch, _) = prepare(hub, sources, repo, rules, memory).await.map_err(|outcome| outcome.error())?;
    fetch.hotfix = Some(commit.into());
    let Scanned { commit: found, scan, .. } = fetch.in_background(sources, memory).await?.map_err(|it| it.error())?;
    if !found.starts_with(commit) {
        return Err("the remote has a branch or a tag of that name; give the whole commit".into());
    }
    // A kept revision with an error would stand for this commit from now on.
    if let Some(error) = scan.errors().next().filter(|_| scan.transient) {
        return Err(error.clone().into());
    }
    Ok(revision::keep(hub, repo, &found, &scan, None).await??)
}

/// Reads the credentials. Also gives the `resourceVersion` of each Secret that has those for charts.
async fn prepare(
    hub: &Hub,
    sources: &Sources,
    repo: &GitRepo,
    rules: &Rules,
    memory: &mut RepoMemory,
) -> Result<(Fetch, Vec<String>), Box<Outcome>> {
    let charts = credentials::for_charts(&hub.client, repo).await.map_err(|error| {
        memory.published = None;
        Outcome::NoChartCredentials(error)
    })?;
    let fetch = Fetch {
        credentials: credentials::for_git(&hub.client, repo).await.map_err(Outcome::NoGitCredentials)?,
        access: charts.access,
        reach: plan::reach(&repo.spec, rules, &sources.local_addresses),
        request: Request { allows_remote_bases: sources.allows_remote_bases, ..Request::of(repo, rules) },
        verifier: memory.verifier.clone(),
        current: None,
        hotfix: None,
    };
    Ok((fetch, charts.secret_versions))
}

async fn publish_scan(hub: &Hub, repo: &GitRepo, scan: &mut Scan) -> Result<Published, ApiError> {
    keep_files(hub, scan).await?;
    let _lock = hub.state.publishing.lock().await;
    let source = Source::GitRepo(Key::of(repo));
    for bundle in scan.bundles.iter_mut().filter(|_| !repo.spec.stages.is_empty()) {
        bundle.annotations_mut().insert(labels::STAGED.into(), "true".into());
    }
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

async fn keep_files(hub: &Hub, scan: &mut Scan) -> Result<(), ApiError> {
    for bundle in &mut scan.bundles {
        let old = hub.caches.bundles.get(&Key::of(&*bundle));
        let may_keep = tokio::task::block_in_place(|| kept_files::annotate(bundle, old.as_deref()));
        let Some(old) = old.filter(|_| may_keep) else { continue };
        match read::whole_spec(&hub.client, &old).await {
            Ok(stored) => kept_files::keep(bundle, &old, stored),
            Err(ReadError::Api { source, .. }) if source.is_transient() => return Err(source),
            // Its files are lost, and only this reading can give them back.
            Err(_) => {}
        }
    }
    Ok(())
}

/// The part of a poll that blocks.
struct Fetch {
    credentials: GitCredentials,
    access: Access,
    reach: Reach,
    request: Request,
    verifier: Option<Arc<Verifier>>,
    /// The commit that need not be read again.
    current: Option<String>,
    /// The commit to read in place of the branch's head.
    hotfix: Option<String>,
}

struct Scanned {
    /// The commit that the server named.
    head: String,
    /// The commit that was scanned, which is a later one if the branch moved before the fetch.
    commit: String,
    scan: Box<Scan>,
    signer: Option<String>,
}

impl Fetch {
    async fn in_background(
        self,
        sources: &Arc<Sources>,
        memory: &mut RepoMemory,
    ) -> Result<Result<Scanned, Box<Outcome>>, JoinError> {
        let mut mirrors = memory.mirrors.take().unwrap_or_else(|| Mirrors::new(&sources.cache));
        let sources = sources.clone();
        let (fetched, mirrors) = spawn_blocking(move || (self.run(&mut mirrors, &sources.charts), mirrors)).await?;
        memory.mirrors = Some(mirrors);
        Ok(fetched)
    }

    /// The error is the outcome of a poll that ends here, with nothing to publish.
    fn run(mut self, mirrors: &mut Mirrors, charts: &Fetcher) -> Result<Scanned, Box<Outcome>> {
        let spec = &self.request.spec;
        let GitCredentials { auth, ignored_secret } = &self.credentials;
        let failed = |head, error| Outcome::FetchFailed { head, error, ignored_secret: ignored_secret.clone() };
        let origin = Origin::new(&spec.repo, auth, &self.reach).map_err(|error| failed(None, error))?;
        let wanted = self.hotfix.as_deref().map_or(GitRef::of(spec), GitRef::Any);
        let mut head = resolve(&origin, wanted).map_err(|error| failed(None, error))?;
        if self.current.as_ref() == Some(&head.commit) && self.verifier.is_none() {
            return Err(Outcome::Unchanged { head: head.commit, signer: None }.into());
        }
        let fetched = signed(mirrors, &origin, &mut head);
        let Signed { subject, signature } = fetched.map_err(|error| failed(Some(head.commit.clone()), error))?;
        let signer = match self.verifier.map(|verifier| verifier.check(signature.as_ref())).transpose() {
            Ok(signer) => signer.map(|signer| format!("{subject} is signed by {signer}")),
            Err(refusal) => return Err(Outcome::Unverified { head: head.commit, subject, refusal }.into()),
        };
        if self.current.as_ref() == Some(&head.commit) {
            return Err(Outcome::Unchanged { head: head.commit, signer }.into());
        }
        let tree = Commit::fetch(mirrors, &origin, &head);
        let tree = tree.map_err(|error| failed(Some(head.commit.clone()), error))?;
        self.request.labels.insert(labels::COMMIT.into(), tree.id());
        let charts = charts.reader(self.access.within(self.reach.clone()));
        let mut scan = Box::new(scan(&tree, &charts, &self.request));
        // A submodule that could not be fetched may hold bundles, and its server may come back.
        let unfetched = tree.unfetched();
        scan.transient |= !unfetched.is_empty();
        scan.ancestors = tree.ancestors();
        scan.signature = signature;
        scan.search_errors.splice(..0, unfetched);
        Ok(Scanned { head: head.commit, commit: tree.id(), scan, signer })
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
        objects::delete_all(hub, &key).await?;
    }
    write::finalizer(&hub.client, &**repo, labels::GITREPO_FINALIZER, false).await.map(|()| None)
}

/// The versions that the published Bundles have now. One that is gone, or has lost its files or values, is left out.
fn live_bundles(hub: &Hub, repo: &GitRepo, last: &Publication) -> Vec<BundleVersion> {
    let namespace = repo.namespace().unwrap_or_default();
    let live = last.bundles.iter().filter_map(|written| hub.caches.bundles.get(&Key::new(&namespace, &written.name)));
    live.filter(|bundle| hub.has_parts_of(bundle)).map(|bundle| BundleVersion::of(&bundle)).collect()
}

//! Keeps the Bundles of each GitRepo equal to what its repository says.

mod cache;
mod chart_access;
mod credentials;

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

pub use cache::CacheFolder;
use kube::{Api, ResourceExt};
use parking_lot::Mutex;
use tidegate_api::{Bundle, GitRepo, GitRepoSpec, labels};
use tidegate_fetch::charts::Fetcher;
pub use tidegate_fetch::git::set_timeouts;
use tidegate_fetch::git::{Address, Commit, GitRef, Mirrors, Origin, Scheme, resolve};
use tidegate_model::Key;
use tidegate_model::base::{secrets, support, syntax};
use tidegate_model::error::describe;
use tidegate_model::relations::is_deleted;
use tidegate_model::source::{Scan, read_at};
use tidegate_model::targeting::Criteria;
use tidegate_model::targeting::policy::Rules;
use tidegate_render::scan;
use tidegate_render::scan::Request;
use tidegate_runtime::connect::found;
use tidegate_runtime::dispatch::Version;
use tidegate_runtime::hub::publish::Owner;
use tidegate_runtime::{Backoff, write};

use crate::hub::Hub;
use crate::hub::state::Reading;

/// Most of a worker's time is spent waiting for a server, and one that hangs must leave room for the others.
pub const WORKERS: usize = 32;
const DEFAULT_INTERVAL: Duration = Duration::from_secs(15);
const SHORTEST_INTERVAL: Duration = Duration::from_millis(100);
const LONGEST_RETRY: Duration = Duration::from_secs(60);

pub struct Sources {
    cache: PathBuf,
    allows_local: bool,
    charts: Fetcher,
    known: Mutex<BTreeMap<Key, Source>>,
    /// Held while Bundles are written, so that two GitRepos cannot both find a name free.
    publishing: tokio::sync::Mutex<()>,
    /// The workers that repositories may take whose last fetch failed.
    doubtful: tokio::sync::Semaphore,
}

/// What is kept of a GitRepo between polls.
#[derive(Default)]
struct Source {
    mirrors: Option<Mirrors>,
    /// The inputs of the Bundles as they stand, and the version of each.
    published: Option<(Inputs, Vec<Written>)>,
    backoff: Backoff,
}

/// A Bundle's name, its version and when it was read. A hub that was restored has an older one.
type Written = (String, Version, Option<String>);

fn written(bundle: &Bundle) -> Written {
    (bundle.name_any(), Version::of(bundle), read_at(bundle).map(String::from))
}

#[derive(PartialEq)]
struct Inputs {
    version: Version,
    labels: BTreeMap<String, String>,
    commit: String,
    rules: Rules,
    /// The versions of the Secrets with the chart credentials.
    secrets: Vec<String>,
}

impl Sources {
    pub fn new(cache: PathBuf, allows_local: bool) -> Self {
        Self {
            cache,
            allows_local,
            charts: Fetcher::default(),
            known: Mutex::default(),
            publishing: tokio::sync::Mutex::default(),
            doubtful: tokio::sync::Semaphore::new(WORKERS / 2),
        }
    }
}

pub async fn reconcile(hub: Arc<Hub>, sources: Arc<Sources>, key: Key) -> anyhow::Result<Option<Duration>> {
    hub.until_current().await;
    let mut source = sources.known.lock().remove(&key).unwrap_or_default();
    let repo = match hub.caches.gitrepos.get(&key).filter(|repo| hub.owns(&**repo)) {
        Some(repo) if !is_deleted(&*repo) => repo,
        gone => {
            hub.state.readings.write().remove(&key);
            hub.stopwatch.start(&key, None);
            return if let Some(repo) = gone { finalize(&hub, &repo).await.map(|()| None) } else { Ok(None) };
        }
    };
    write::finalizer(&hub.client, &*repo, labels::GITREPO_FINALIZER, true).await?;

    let version = Version::of(&*repo);
    let last = hub.state.readings.read().get(&key).filter(|last| last.version.uid == version.uid).cloned();
    let last = last.unwrap_or_else(|| crate::rollup::reading_in(&repo));
    let Ok(_worker) =
        (last.fetch_error.is_some() && last.version == version).then(|| sources.doubtful.try_acquire()).transpose()
    else {
        sources.known.lock().insert(key, source);
        return Ok(Some(Duration::from_secs(1).mul_f64(rand::random_range(1.0..2.0))));
    };
    let mut reading = Reading { version, refusal: None, ..last };
    let rules = hub.caches.rules(&key.namespace);
    let admitted =
        interval(&key, &repo.spec, sources.allows_local).and_then(|interval| Ok((interval, rules.admit(&repo.spec)?)));
    let next = match admitted {
        Err(refusal) => {
            reading.refusal = Some(refusal);
            None
        }
        Ok((interval, spec)) => {
            let repo = Arc::new(GitRepo { spec, ..GitRepo::clone(&repo) });
            let poll = (!repo.spec.disable_polling).then(|| interval.mul_f64(rand::random_range(1.0..1.1)));
            if sync(&hub, &sources, (&repo, &rules), &mut source, &mut reading).await? {
                source.backoff = Backoff::default();
                poll
            } else {
                Some(source.backoff.next(poll.unwrap_or(LONGEST_RETRY).min(LONGEST_RETRY)))
            }
        }
    };
    sources.known.lock().insert(key.clone(), source);
    if hub.state.readings.write().insert(key.clone(), reading.clone()).as_ref() != Some(&reading) {
        hub.queues.gitrepo_status.wake(key);
    }
    Ok(next)
}

/// Checks the spec, and gives the time between polls.
fn interval(key: &Key, spec: &GitRepoSpec, allows_local: bool) -> Result<Duration, String> {
    syntax::short_name(&key.name).map_err(|error| format!("metadata.name: {error}"))?;
    if spec.repo.is_empty() {
        return Err("spec.repo is empty; give the repository's URL".into());
    }
    if !allows_local && Address::parse(&spec.repo).is_ok_and(|address| address.scheme == Scheme::Local) {
        return Err(
            "spec.repo is a path on the hub, which this controller does not read; give an https or ssh URL".into()
        );
    }
    Criteria::of_each("target", &spec.targets).map_err(|error| error.to_string())?;
    let written = if spec.polling_interval.is_empty() { "0" } else { &spec.polling_interval };
    let interval = syntax::duration(written).map_err(|error| format!("spec.pollingInterval: {error}"))?;
    Ok(if interval.is_zero() { DEFAULT_INTERVAL } else { interval.max(SHORTEST_INTERVAL) })
}

/// One poll. Tells whether all is settled; if not, trying again may help with no new commit.
async fn sync(
    hub: &Hub,
    sources: &Arc<Sources>,
    (repo, rules): (&Arc<GitRepo>, &Rules),
    source: &mut Source,
    reading: &mut Reading,
) -> anyhow::Result<bool> {
    let key = Key::of(&**repo);
    let (access, versions) = match chart_access::of(&hub.client, repo).await {
        Ok(access) => access,
        Err(error) => {
            (source.published, reading.sync_error) = (None, Some(describe(&*error)));
            return Ok(false);
        }
    };
    let inputs = |commit: &str| Inputs {
        version: Version::of(&**repo),
        labels: repo.labels().clone(),
        commit: commit.into(),
        rules: rules.clone(),
        secrets: versions.clone(),
    };
    // A Bundle that was edited or deleted by hand is written again.
    let stands = |then: &Written| {
        hub.caches
            .bundles
            .get(&Key::new(&key.namespace, &then.0))
            .is_some_and(|bundle| written(&bundle) == *then && hub.has_parts_of(&bundle))
    };
    let standing =
        source.published.as_ref().filter(|(made, bundles)| *made == inputs(&made.commit) && bundles.iter().all(stands));
    let standing = standing.map(|(made, _)| made.commit.clone());

    // In what is no URL, there is no telling which part is a password.
    let url = Address::parse(&repo.spec.repo).map_or("spec.repo".into(), |_| secrets::mask_url(&repo.spec.repo));
    let (auth, passed_over) = match credentials::of(&hub.client, repo).await {
        Ok(credentials) => credentials,
        Err(error) => {
            reading.fetch_error = Some(format!("cannot fetch {url}: {error}"));
            return Ok(false);
        }
    };
    let (mut mirrors, spec) = (source.mirrors.take().unwrap_or_else(|| Mirrors::new(&sources.cache)), repo.clone());
    let (shared, mut request) = (sources.clone(), Request::of(repo, rules));
    let (mirrors, seen, read) = tokio::task::spawn_blocking(move || {
        let mut seen = None;
        let read = (|| {
            let origin = Origin::new(&spec.spec.repo, &auth)?;
            let head = resolve(&origin, GitRef::of(&spec.spec))?;
            seen = Some(head.commit.clone());
            if seen == standing {
                return Ok(None);
            }
            let tree = Commit::fetch(&mut mirrors, &origin, &head)?;
            request.labels.insert(labels::COMMIT.into(), tree.id());
            let scan = scan::scan(&tree, &shared.charts.reader(access), &request);
            anyhow::Ok(Some((tree.id(), scan, tree.unfetched())))
        })();
        (mirrors, seen, read)
    })
    .await?;
    source.mirrors = Some(mirrors);
    reading.polling_commit = seen.unwrap_or(std::mem::take(&mut reading.polling_commit));
    let note = passed_over.map(|reason| format!("; {reason}")).unwrap_or_default();
    reading.fetch_error = read.as_ref().err().map(|error| format!("cannot fetch {url}: {error:#}{note}"));
    let (commit, mut scan, unfetched) = match read {
        Ok(Some(read)) => read,
        other => return Ok(other.is_ok()),
    };
    let is_whole = unfetched.is_empty() && !scan.transient;
    scan.doubts.splice(..0, unfetched);
    source.published = publish(hub, sources, repo, &commit, &scan, reading).await.map(|names| (inputs(&commit), names));
    source.published.take_if(|_| !is_whole);
    Ok(source.published.is_some())
}

/// Gives the names and versions of the Bundles, or `None` if the hub did not take them all.
async fn publish(
    hub: &Hub,
    sources: &Sources,
    repo: &GitRepo,
    commit: &str,
    scan: &Scan,
    reading: &mut Reading,
) -> Option<Vec<Written>> {
    let key = Key::of(repo);
    let owner = Owner { namespace: &key.namespace, label: labels::REPO_NAME, name: &key.name };
    let _alone = sources.publishing.lock().await;
    let published = match owner.publish(&hub.client, scan, |_| !repo.spec.paused).await {
        Ok(published) => published,
        Err(error) => {
            reading.sync_error = Some(format!("cannot write the Bundles: {}", describe(&error)));
            return None;
        }
    };
    let mut errors: Vec<String> = scan.errors().chain(&published.errors).map(ToString::to_string).collect();
    let unsupported = support::gitrepo(&repo.spec);
    reading.warnings = unsupported.iter().chain(&scan.warnings).map(ToString::to_string).collect();
    if !published.kept.is_empty() {
        let notes = if errors.is_empty() { &mut reading.warnings } else { &mut errors };
        let until = if repo.spec.paused { " while the GitRepo is paused" } else { "" };
        notes.push(format!("kept as they were{until}: {}", published.kept.join(", ")));
    }
    if reading.commit != commit {
        tracing::info!("read commit {commit}");
        hub.stopwatch.start(&key, Some(commit));
    }
    reading.sync_error = (!errors.is_empty()).then(|| errors.join("; "));
    (reading.commit, reading.polling_commit) = (commit.into(), commit.into());
    reading.force_sync_generation = repo.spec.force_sync_generation;
    let names = published.written.iter().map(|(bundle, _)| written(bundle)).collect();
    // The first one's mark is taken off last. Until the watch has brought that, it may lack the retired Bundles.
    if let Some((first, _)) = published.written.first() {
        hub.caches.bundles.until_seen(first).await;
    }
    published.written.into_iter().for_each(|(bundle, _)| hub.caches.bundles.remember(bundle));
    (!published.refused).then_some(names)
}

/// Deleting a GitRepo is an order to remove what it deployed. Each Bundle that goes wakes this again.
async fn finalize(hub: &Hub, repo: &GitRepo) -> anyhow::Result<()> {
    let key = Key::of(repo);
    let owes = repo.finalizers().iter().any(|name| name == labels::GITREPO_FINALIZER);
    if owes && !hub.is_being_dismantled(&key.namespace).await? {
        let bundles =
            Owner { namespace: &key.namespace, label: labels::REPO_NAME, name: &key.name }.bundles(&hub.client).await?;
        let api = Api::<Bundle>::namespaced(hub.client.clone(), &key.namespace);
        for bundle in bundles.iter().filter(|bundle| !is_deleted(*bundle)) {
            found(api.delete(&bundle.name_any(), &write::delete_params(bundle.uid(), None)).await)?;
        }
        if !bundles.is_empty() {
            return Ok(());
        }
    }
    Ok(write::finalizer(&hub.client, repo, labels::GITREPO_FINALIZER, false).await?)
}

//! Finds the GitRepos that a webhook is about, authenticates it for each, and has them polled.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use axum::http::HeaderMap;
use k8s_openapi::api::core::v1::Secret;
use k8s_openapi::jiff::Timestamp;
use kube::api::Patch;
use kube::{Api, ResourceExt};
use parking_lot::Mutex;
use serde_json::json;
use tidegate_api::{GitRepo, labels};
use tidegate_model::base::names::SYSTEM_NAMESPACE;
use tidegate_model::status::conditions::exact_time;
use tidegate_model::{BoxError, Key};
use tidegate_runtime::connect::found;
use tidegate_runtime::write;
use tokio::task::{AbortHandle, spawn_blocking};

use super::payload;
use super::provider::{Provider, VerifyError};
use super::repository::Repository;
use crate::hub::Hub;

const SHARED_SECRET: &str = "gitjob-webhook";
/// How many Secrets are read for a call that is about no GitRepo. Anyone can send one.
const GROUP_SECRETS: usize = 10;
/// The seconds between the polls that follow the first. A host may announce a commit before all its servers have it.
const REPOLL_DELAYS: [u64; 5] = [1, 2, 4, 8, 15];

/// One webhook request.
pub struct Call {
    pub provider: Provider,
    pub headers: HeaderMap,
    pub body: Vec<u8>,
}

pub struct Receiver {
    hub: Arc<Hub>,
    /// The task that polls each GitRepo again. A later webhook replaces it.
    repolls: Mutex<BTreeMap<Key, AbortHandle>>,
}

impl Receiver {
    pub fn new(hub: Arc<Hub>) -> Self {
        Self { hub, repolls: Mutex::default() }
    }

    /// Triggers a poll of each GitRepo whose own Secret authenticates the call. Returns whether any Secret did.
    pub async fn receive(&self, call: Arc<Call>) -> Result<bool, BoxError> {
        self.hub.until_current().await;
        let shared_call = call.clone();
        let named = move || payload::urls(&shared_call.body).iter().filter_map(|url| Repository::of(url)).collect();
        let named = spawn_blocking(named).await?;

        let mut is_authentic = false;
        let mut repos = Vec::new();
        for (secret, its_repos) in self.repos_by_secret(&named) {
            if let Err(reason) = self.verify(&call, &secret).await {
                for repo in its_repos {
                    tracing::warn!("GitRepo {}: ignored a webhook: the Secret {secret} {reason}", Key::of(&*repo));
                }
            } else {
                is_authentic = true;
                repos.extend(its_repos);
            }
        }
        if repos.is_empty() {
            // GitLab turns off a group's webhook that is refused for the projects which no GitRepo follows.
            for secret in self.secrets_of_group(&named) {
                is_authentic = is_authentic || self.verify(&call, &secret).await.is_ok();
            }
            return Ok(is_authentic);
        }
        let updates = spawn_blocking(move || payload::push(call.provider, &call.headers, &call.body)).await?;
        for repo in repos {
            let followed = updates.iter().flatten().filter(|update| update.concerns(&repo.spec));
            let commits: Vec<_> = followed.map(|update| update.commit.clone()).collect();
            if commits.is_empty() {
                continue;
            }
            if self.hub.probes.is_leading() && self.hub.owns(&*repo) {
                self.poll(&repo, commits);
            } else {
                // The leader of the GitRepo's shard polls when this annotation changes.
                let now = json!({"metadata": {"annotations": {labels::POLL: exact_time(Timestamp::now())}}});
                let api = write::api_of(&self.hub.client, &*repo);
                found(api.patch(&repo.name_any(), &write::patch_params(), &Patch::Merge(now)).await)?;
            }
        }
        Ok(is_authentic)
    }

    /// The GitRepos that follow a `named` repository, by their webhook Secret. The shared Secret is always among the
    /// keys, so that a call about a repository which no GitRepo follows can still be authentic.
    fn repos_by_secret(&self, named: &BTreeSet<Repository>) -> BTreeMap<Key, Vec<Arc<GitRepo>>> {
        let shared = Key::new(SYSTEM_NAMESPACE, SHARED_SECRET);
        let mut by_secret = BTreeMap::from([(shared.clone(), Vec::new())]);
        for repo in self.hub.caches.gitrepos.all() {
            if Repository::of(&repo.spec.repo).is_some_and(|repository| named.contains(&repository)) {
                let own = Key { name: repo.spec.webhook_secret.clone(), ..Key::of(&*repo) };
                by_secret.entry(if own.name.is_empty() { shared.clone() } else { own }).or_default().push(repo);
            }
        }
        by_secret
    }

    /// The webhook Secrets of the GitRepos that follow other repositories of the same group.
    fn secrets_of_group(&self, named: &BTreeSet<Repository>) -> Vec<Key> {
        let is_sibling = |repo: &GitRepo| {
            Repository::of(&repo.spec.repo).is_some_and(|own| named.iter().any(|it| it.shares_group_with(&own)))
        };
        let mut repos = self.hub.caches.gitrepos.all();
        repos.retain(|repo| !repo.spec.webhook_secret.is_empty() && is_sibling(repo));
        let secrets: BTreeSet<Key> =
            repos.iter().map(|repo| Key { name: repo.spec.webhook_secret.clone(), ..Key::of(&**repo) }).collect();
        secrets.into_iter().take(GROUP_SECRETS).collect()
    }

    async fn verify(&self, call: &Arc<Call>, secret: &Key) -> Result<(), VerifyError> {
        let found = Api::<Secret>::namespaced(self.hub.client.clone(), &secret.namespace).get_opt(&secret.name).await;
        let found = found.map_err(|error| VerifyError::Unreadable(error.into()))?;
        let data = found.ok_or(VerifyError::NoSecret)?.data.unwrap_or_default();
        let call = call.clone();
        spawn_blocking(move || call.provider.verify(&call.headers, &call.body, &data)).await?
    }

    /// Polls now, and again until one of `commits` is seen.
    fn poll(&self, repo: &GitRepo, commits: Vec<String>) {
        let hub = self.hub.clone();
        let key = Key::of(repo);
        hub.queues.sources.wake(key.clone());
        let task = tokio::spawn(async move {
            for seconds in REPOLL_DELAYS {
                tokio::time::sleep(Duration::from_secs(seconds)).await;
                if hub.state.readings.read().get(&key).is_some_and(|read| commits.contains(&read.polling_commit)) {
                    break;
                }
                hub.queues.sources.wake(key.clone());
            }
        });
        let mut repolls = self.repolls.lock();
        repolls.retain(|_, task| !task.is_finished());
        if let Some(earlier) = repolls.insert(Key::of(repo), task.abort_handle()) {
            earlier.abort();
        }
    }
}

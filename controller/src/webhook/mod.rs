//! Takes a git host's word that it has had a push as a reason to poll now, and as nothing more.

mod payload;
mod provider;
mod repository;
mod server;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use axum::http::HeaderMap;
use k8s_openapi::api::core::v1::Secret;
use k8s_openapi::jiff::Timestamp;
use kube::api::Patch;
use kube::{Api, ResourceExt};
use parking_lot::Mutex;
use provider::Provider;
use repository::Repository;
use serde_json::json;
pub use server::{listen, serve};
use tidegate_api::{GitRepo, labels};
use tidegate_model::Key;
use tidegate_model::base::names::SYSTEM_NAMESPACE;
use tidegate_model::error::describe;
use tidegate_model::status::conditions::exact_time;
use tidegate_runtime::connect::found;
use tidegate_runtime::write;
use tokio::task::{AbortHandle, spawn_blocking};

use crate::hub::Hub;

const SHARED_SECRET: &str = "gitjob-webhook";
/// The seconds between further looks. A host may announce a commit before all its servers have it.
const LOOKS: [u64; 5] = [1, 2, 4, 8, 15];

struct Call {
    provider: Provider,
    headers: HeaderMap,
    body: Vec<u8>,
}

struct Receiver {
    hub: Arc<Hub>,
    /// At most one series of looks for each GitRepo.
    looking: Mutex<BTreeMap<Key, AbortHandle>>,
}

impl Receiver {
    /// Wakes each GitRepo whose own Secret vouches for the call. Tells whether any Secret did.
    async fn receive(&self, call: Arc<Call>) -> anyhow::Result<bool> {
        self.hub.until_current().await;
        let read = call.clone();
        let named: BTreeSet<Repository> =
            spawn_blocking(move || payload::urls(&read.body).iter().filter_map(|url| Repository::of(url)).collect())
                .await?;
        let shared = Key::new(SYSTEM_NAMESPACE, SHARED_SECRET);
        let mut by_secret = BTreeMap::from([(shared.clone(), Vec::new())]);
        for repo in self.hub.caches.gitrepos.all() {
            if Repository::of(&repo.spec.repo).is_some_and(|repository| named.contains(&repository)) {
                let own = Key { name: repo.spec.webhook_secret.clone(), ..Key::of(&*repo) };
                by_secret.entry(if own.name.is_empty() { shared.clone() } else { own }).or_default().push(repo);
            }
        }

        let (mut is_authentic, mut repos) = (false, Vec::new());
        for (secret, its_repos) in by_secret {
            match self.verify(&call, &secret).await {
                Ok(()) => {
                    is_authentic = true;
                    repos.extend(its_repos);
                }
                Err(reason) => its_repos.iter().for_each(|repo| {
                    tracing::warn!("GitRepo {}: ignored a webhook: the Secret {secret} {reason}", Key::of(&**repo));
                }),
            }
        }
        if !repos.is_empty()
            && let Some(updates) =
                spawn_blocking(move || payload::push(call.provider, &call.headers, &call.body)).await?
        {
            for repo in repos {
                let concerning = updates.iter().filter(|update| update.concerns(&repo.spec));
                let commits: Vec<_> = concerning.map(|update| update.commit.clone()).collect();
                if commits.is_empty() {
                    continue;
                } else if self.hub.vitals.is_leading() && self.hub.owns(&*repo) {
                    self.poll(&repo, commits);
                } else {
                    // The process that looks after it sees the change.
                    let now = json!({"metadata": {"annotations": {labels::POLL: exact_time(Timestamp::now())}}});
                    let api = write::api_of(&self.hub.client, &*repo);
                    found(api.patch(&repo.name_any(), &write::patch_params(), &Patch::Merge(now)).await)?;
                }
            }
        }
        Ok(is_authentic)
    }

    async fn verify(&self, call: &Arc<Call>, secret: &Key) -> Result<(), String> {
        let found = Api::<Secret>::namespaced(self.hub.client.clone(), &secret.namespace).get_opt(&secret.name).await;
        let found = found.map_err(|error| format!("cannot be read: {}", describe(&error)))?.ok_or("does not exist")?;
        let (call, data) = (call.clone(), found.data.unwrap_or_default());
        let verdict = spawn_blocking(move || call.provider.verify(&call.headers, &call.body, &data)).await;
        verdict.map_err(|error| error.to_string())?
    }

    /// Polls now, and again until one of `commits` is seen.
    fn poll(&self, repo: &GitRepo, commits: Vec<String>) {
        let (hub, key) = (self.hub.clone(), Key::of(repo));
        hub.queues.gitrepos.wake(key.clone());
        let looks = tokio::spawn(async move {
            for seconds in LOOKS {
                tokio::time::sleep(Duration::from_secs(seconds)).await;
                if hub.state.readings.read().get(&key).is_some_and(|read| commits.contains(&read.polling_commit)) {
                    break;
                }
                hub.queues.gitrepos.wake(key.clone());
            }
        });
        let mut looking = self.looking.lock();
        looking.retain(|_, looks| !looks.is_finished());
        if let Some(earlier) = looking.insert(Key::of(repo), looks.abort_handle()) {
            earlier.abort();
        }
    }
}

//! The release that Fleet made of a deployment, and which live objects belong to it.

use anyhow::{bail, ensure};
use k8s_openapi::api::core::v1::ServiceAccount;
use kube::Api;
use serde_json::Value;
use tidegate_api::ResourceKey;
use tidegate_model::base::object;
use tidegate_model::base::object::{items, text};
use tidegate_model::manifest::chart::{is_hook, objects_in};
use tidegate_model::manifest::kinds;

use super::marks::{COPY_OF, RELEASE_NAME, RELEASE_NAMESPACE, SET_ID};
use crate::deployment::Job;
use crate::deployment::desired::DesiredObject;
use crate::fleet;
use crate::helm::History;
use crate::member::{Release, Stage, managers};

/// The account as which Fleet deploys a bundle that names none, where it exists.
pub const DEFAULT_ACCOUNT: &str = "fleet-default";

pub struct Legacy {
    pub release: Release,
    /// Fleet's last revision.
    pub latest: Value,
    /// That revision succeeded, and none has followed it.
    pub is_settled: bool,
    /// The objects and hooks of the deployed revision and of any after it, newest first.
    manifests: Vec<(ResourceKey, Value)>,
}

impl Legacy {
    /// `None` once the deployment has been applied.
    pub async fn find(job: &Job<'_>) -> anyhow::Result<Option<Self>> {
        let release = match &job.record.adopted {
            Some(adopted) if adopted.stage == Stage::Begun => adopted.release.clone(),
            None if job.record.applied.is_none() => {
                job.agent.fleet.scan(&job.agent.records).await?;
                let (found, ours) = (job.agent.fleet.releases_of(job.name), Release::of(job.name, job.options));
                match found.into_iter().map(|(release, _)| release).max_by_key(|release| *release == ours) {
                    Some(release) => release,
                    None => return Ok(None),
                }
            }
            _ => return Ok(None),
        };
        let history = History::read(&job.objects.client, &release).await?;
        let mut revisions = history.decoded()?;
        revisions.retain(|revision| fleet::note(revision, "bundle-id") == job.name);
        let is_deployed = |revision: &Value| revision["info"]["status"] == "deployed";
        let mut manifests = Vec::new();
        for revision in revisions[revisions.iter().rposition(is_deployed).unwrap_or_default()..].iter().rev() {
            for holder in std::iter::once(revision).chain(items(revision, "/hooks")) {
                let objects = objects_in(text(holder, "/manifest").as_bytes())?;
                manifests.extend(objects.into_iter().map(|found| (key_in(&release, &found), found)));
            }
        }
        Ok(revisions.pop().map(|latest| {
            let is_settled = is_deployed(&latest) && latest["version"] == history.latest_number();
            Self { release, latest, is_settled, manifests }
        }))
    }

    pub fn number(&self) -> u64 {
        self.latest["version"].as_u64().unwrap_or_default()
    }

    pub fn manifest(&self, key: &ResourceKey) -> Option<&Value> {
        self.manifests.iter().find(|(known, _)| is_same(known, key)).map(|(_, manifest)| manifest)
    }

    pub fn objects(&self) -> impl Iterator<Item = (&ResourceKey, &Value)> {
        self.manifests.iter().filter(|(_, manifest)| !is_hook(manifest)).map(|(key, manifest)| (key, manifest))
    }

    pub fn hooks(&self) -> impl Iterator<Item = &ResourceKey> {
        self.manifests.iter().filter(|(_, manifest)| is_hook(manifest)).map(|(key, _)| key)
    }

    /// Marks alone prove nothing, as operators copy them to their own objects. Nor does the manifest alone, as
    /// Fleet lets a later bundle seize an object.
    pub fn owns(&self, deployment: &str, key: &ResourceKey, live: &Value) -> bool {
        let annotations = &live["metadata"]["annotations"];
        let is_in_release =
            annotations[RELEASE_NAME] == self.release.name && annotations[RELEASE_NAMESPACE] == self.release.namespace;
        let is_unmarked = annotations[RELEASE_NAME].is_null()
            && managers::entries(live).iter().any(|entry| managers::is_of(entry, fleet::MANAGER));
        match self.manifest(key) {
            Some(manifest) => {
                is_in_release || (is_unmarked && annotations[SET_ID] == manifest["metadata"]["annotations"][SET_ID])
            }
            // What a chart has in `crds/` is in no manifest, and neither is a copy from the hub.
            None if object::is_crd(key) => is_unmarked && annotations[SET_ID].is_null(),
            None => live["metadata"]["labels"][COPY_OF] == deployment,
        }
    }

    /// Its objects that are not among `all`.
    pub fn unclaimed(&self, all: &[DesiredObject]) -> Vec<ResourceKey> {
        let left = self.objects().map(|(key, _)| key);
        let left = left.filter(|key| !all.iter().any(|wanted| is_same(key, &wanted.key)));
        let sorted: std::collections::BTreeSet<_> = left.cloned().collect();
        sorted.into_iter().take(tidegate_model::base::limits::ORPHANS).collect()
    }

    /// Fails if the deployment would get more rights than it had. Tells whether it ran as Fleet's default account.
    pub async fn check_account(&self, job: &Job<'_>) -> anyhow::Result<bool> {
        let (named, home) =
            (fleet::note(&self.latest, "service-account"), fleet::note(&self.latest, "agent-namespace"));
        let accounts = Api::<ServiceAccount>::namespaced(job.agent.identities.own().client.clone(), home);
        let is_default = match (named, home) {
            (_, "") => named == DEFAULT_ACCOUNT,
            _ => named.is_empty() && accounts.get_metadata_opt(DEFAULT_ACCOUNT).await?.is_some(),
        };
        let home = if home.is_empty() { &job.agent.identities.namespace } else { home };
        if !job.agent.identities.account(job.options).is_empty() || (named.is_empty() && !is_default) {
            return Ok(is_default);
        }
        ensure!(
            is_default,
            "Fleet deployed it as the service account {home}/{named}; set serviceAccount in its GitRepo"
        );
        bail!(
            "Fleet deployed it as the service account {home}/{DEFAULT_ACCOUNT}, and it would gain the agent's rights; \
             give the agent's chart defaultServiceAccount={DEFAULT_ACCOUNT} and serviceAccountNamespace={home}, or set \
             serviceAccount in its GitRepo"
        )
    }
}

/// A manifest leaves its namespace to the release.
fn key_in(release: &Release, manifest: &Value) -> ResourceKey {
    let mut key = object::key(manifest);
    match kinds::is_namespaced(&key) {
        Some(false) => key.namespace.clear(),
        _ if key.namespace.is_empty() => key.namespace.clone_from(&release.namespace),
        _ => {}
    }
    key
}

/// Only `placed` knows the scope of a custom kind.
fn is_same(known: &ResourceKey, placed: &ResourceKey) -> bool {
    (&known.name, &known.kind, known.group()) == (&placed.name, &placed.kind, placed.group())
        && (placed.namespace.is_empty() || known.namespace == placed.namespace)
}

//! Finds out whether Fleet's agent runs on the member, and which Helm releases it made. Both are listed, not watched.

use std::collections::{BTreeMap, BTreeSet};
use std::time::{Duration, Instant};

use k8s_openapi::api::apps::v1::Deployment;
use k8s_openapi::api::coordination::v1::Lease;
use k8s_openapi::api::core::v1::{Pod, Secret};
use k8s_openapi::jiff::Timestamp;
use kube::api::{ListParams, ObjectList};
use kube::{Api, Client, ResourceExt};
use parking_lot::Mutex;
use tidegate_model::describe;
use tidegate_plan::member::Release;
use tidegate_runtime::connect::code;

use super::marks;
use crate::helm::history;
use crate::member::Records;

/// The name of the Deployment and Lease of Fleet's agent, and the start of the name of its own bundle.
const AGENT: &str = "fleet-agent";
/// For how long the result of a list is reused.
const CACHE_FOR: Duration = Duration::from_secs(2);

pub struct Fleet {
    client: Client,
    listable: ListableKinds,
    agent_objects: tokio::sync::Mutex<AgentObjects>,
    scanned_at: tokio::sync::Mutex<Option<Instant>>,
    /// The latest revision of each release that is in no record.
    releases: Mutex<BTreeMap<Release, FoundRelease>>,
}

struct AgentObjects {
    listed_at: Instant,
    all: Vec<AgentObject>,
}

/// An object that has the name of Fleet's agent.
struct AgentObject {
    namespace: String,
    description: String,
}

#[derive(Clone, PartialEq)]
pub struct FoundRelease {
    pub release: Release,
    resource_version: Option<String>,
    /// `None` unless Fleet made it.
    bundle: Option<String>,
    agent_namespace: Option<String>,
}

impl Fleet {
    pub async fn detect(client: &Client) -> kube::Result<Self> {
        let listable = ListableKinds::default();
        let all = list_agent_objects(client, &listable).await?;
        Ok(Self {
            client: client.clone(),
            listable,
            agent_objects: AgentObjects { listed_at: Instant::now(), all }.into(),
            scanned_at: Default::default(),
            releases: Mutex::default(),
        })
    }

    /// The object that shows that Fleet's agent runs, if it does. While the member is down, the last answer holds.
    pub async fn running_agent(&self, records: &Records) -> Option<String> {
        let mut objects = self.agent_objects.lock().await;
        if objects.listed_at.elapsed() > CACHE_FOR {
            match list_agent_objects(&self.client, &self.listable).await {
                Ok(all) => objects.all = all,
                Err(error) => tracing::debug!("cannot look for Fleet's agent: {}", describe(&error)),
            }
            objects.listed_at = Instant::now();
        }
        let is_usual = |namespace: &str| namespace.starts_with("cattle-fleet") || namespace == "fleet-system";
        let mut found = objects.all.iter().find(|object| is_usual(&object.namespace));
        // Others use that name too. Outside Fleet's usual namespaces, a release must confirm it.
        if found.is_none() && !objects.all.is_empty() {
            let is_scanned = self.scan(records).await.is_ok();
            let releases = self.releases.lock();
            let is_confirmed =
                |namespace: &String| releases.values().any(|found| found.agent_namespace.as_ref() == Some(namespace));
            found = objects.all.iter().find(|object| !is_scanned || is_confirmed(&object.namespace));
        }
        found.map(|object| object.description.clone())
    }

    /// Brings the list of releases up to date. Each revision is read once.
    pub async fn scan(&self, records: &Records) -> kube::Result<()> {
        let mut scanned_at = self.scanned_at.lock().await;
        if scanned_at.is_some_and(|at| at.elapsed() < CACHE_FOR) {
            return Ok(());
        }
        let of_helm = ListParams::default().labels("owner=helm").match_any();
        let mut all = self.listable.items(Api::<Secret>::all(self.client.clone()).list_metadata(&of_helm).await)?;
        all.sort_by_key(history::number);
        let mut latest = BTreeMap::new();
        for secret in all {
            let name = history::label(&secret, "name").into();
            latest.insert(Release { namespace: secret.namespace().unwrap_or_default(), name }, secret);
        }
        let mut releases = BTreeMap::new();
        for (release, secret) in latest {
            if records.has_release(&release) || history::label(&secret, "status") == "uninstalled" {
                continue;
            }
            let known = self.releases.lock().get(&release).cloned();
            let found = match known.filter(|known| known.resource_version == secret.resource_version()) {
                Some(known) => known,
                None => self.read(&release, &secret.name_any(), secret.resource_version()).await?,
            };
            releases.insert(release, found);
        }
        *self.releases.lock() = releases;
        *scanned_at = Some(Instant::now());
        Ok(())
    }

    async fn read(
        &self,
        release: &Release,
        secret: &str,
        resource_version: Option<String>,
    ) -> kube::Result<FoundRelease> {
        let secret = Api::<Secret>::namespaced(self.client.clone(), &release.namespace).get_opt(secret).await?;
        let stored = secret.and_then(|secret| history::decode(&secret).ok()).unwrap_or_default();
        let annotation = |name| marks::on_chart(&stored, name).map(String::from);
        let agent_namespace = annotation(marks::AGENT_NAMESPACE);
        let is_fleets = agent_namespace.is_some() || annotation(marks::HANDED_BACK).is_some();
        let bundle = annotation(marks::BUNDLE_ID).filter(|_| is_fleets);
        Ok(FoundRelease { release: release.clone(), resource_version, bundle, agent_namespace })
    }

    /// The releases that Fleet made of a bundle.
    pub fn releases_of(&self, bundle: &str) -> Vec<FoundRelease> {
        self.releases.lock().values().filter(|found| found.bundle.as_deref() == Some(bundle)).cloned().collect()
    }

    /// Fleet's releases of bundles that are not about to be adopted, other than that of its agent.
    pub fn unclaimed(&self, will_be_adopted: impl Fn(&str) -> bool) -> Vec<Release> {
        let is_unclaimed = |bundle: &str| !bundle.starts_with(AGENT) && !will_be_adopted(bundle);
        let all = self.releases.lock();
        let unclaimed = all.values().filter(|found| found.bundle.as_deref().is_some_and(is_unclaimed));
        unclaimed.map(|found| found.release.clone()).collect()
    }

    pub fn forget(&self, release: &Release) {
        self.releases.lock().remove(release);
    }
}

/// The kinds that the agent has been able to list.
#[derive(Default)]
struct ListableKinds(Mutex<BTreeSet<&'static str>>);

impl ListableKinds {
    /// An agent whose rights were cut down sees nothing, and cannot adopt either. But a server that is starting refuses
    /// everyone, so the refusal of a list that has worked before is an error.
    fn items<K: Clone>(&self, list: kube::Result<ObjectList<K>>) -> kube::Result<Vec<K>> {
        let kind = std::any::type_name::<K>();
        let mut listed = self.0.lock();
        match list {
            Ok(list) => {
                listed.insert(kind);
                Ok(list.items)
            }
            Err(error) if code(&error) == Some(403) && !listed.contains(kind) => Ok(Vec::new()),
            Err(error) => Err(error),
        }
    }
}

/// Whether a Lease has a holder and has not expired.
pub fn is_held(lease: &Lease) -> bool {
    let spec = lease.spec.clone().unwrap_or_default();
    let age = spec.renew_time.map(|at| Timestamp::now().duration_since(at.0).as_secs());
    spec.holder_identity.is_some_and(|holder| !holder.is_empty())
        && age.is_some_and(|age| age < spec.lease_duration_seconds.unwrap_or_default().into())
}

async fn list_agent_objects(client: &Client, listable: &ListableKinds) -> kube::Result<Vec<AgentObject>> {
    fn agent_object<K: kube::Resource<DynamicType = ()>>(found: &K) -> AgentObject {
        let namespace = found.namespace().unwrap_or_default();
        AgentObject { description: format!("{} {namespace}/{}", K::kind(&()), found.name_any()), namespace }
    }
    let named = ListParams::default().fields(&format!("metadata.name={AGENT}")).match_any();
    let alive = ListParams::default().fields("status.phase!=Failed,status.phase!=Succeeded").match_any();
    let (deployments, pods, leases) = tokio::join!(
        async { Api::<Deployment>::all(client.clone()).list(&named).await },
        async { Api::<Pod>::all(client.clone()).list_metadata(&alive.labels(&format!("app={AGENT}"))).await },
        async { Api::<Lease>::all(client.clone()).list(&named).await },
    );
    let is_scaled_up = |found: &&Deployment| found.spec.as_ref().and_then(|spec| spec.replicas) != Some(0);
    let mut all: Vec<_> = listable.items(deployments)?.iter().filter(is_scaled_up).map(agent_object).collect();
    all.extend(listable.items(pods)?.iter().map(agent_object));
    all.extend(listable.items(leases)?.iter().filter(|lease| is_held(lease)).map(agent_object));
    Ok(all)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn refused<K: Clone>() -> kube::Result<ObjectList<K>> {
        Err(kube::Error::Api(kube::core::Status::failure("forbidden", "Forbidden").with_code(403).boxed()))
    }

    #[test]
    fn a_refusal_means_none_only_until_the_list_has_worked() {
        let listable = ListableKinds::default();
        assert_eq!(listable.items::<Pod>(refused()).unwrap(), []);
        let list = ObjectList::<Pod> { types: Default::default(), metadata: Default::default(), items: Vec::new() };
        listable.items(Ok(list)).unwrap();
        assert!(listable.items::<Pod>(refused()).is_err());
        assert_eq!(listable.items::<Lease>(refused()).unwrap(), []);
    }
}

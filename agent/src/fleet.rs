//! What there is of Rancher Fleet on the member: its agent, and the Helm releases that it made.

use std::collections::{BTreeMap, BTreeSet};
use std::time::{Duration, Instant};

use k8s_openapi::api::apps::v1::Deployment;
use k8s_openapi::api::coordination::v1::Lease;
use k8s_openapi::api::core::v1::{Pod, Secret};
use k8s_openapi::jiff::Timestamp;
use kube::api::{ListParams, ObjectList};
use kube::{Api, Client, ResourceExt};
use parking_lot::Mutex;
use serde_json::Value;
use tidegate_model::error::describe;
use tidegate_runtime::connect::code;

use crate::helm::history;
use crate::member::{Records, Release};

/// The field manager of Fleet's agent.
pub const MANAGER: &str = "fleetagent";
/// The name of that agent's Deployment and Lease, and the start of its own bundle's.
const AGENT: &str = "fleet-agent";
/// An annotation on the chart in a release that waits for Fleet. It can be adopted again.
pub const HANDED_BACK: &str = "tidegate.io/handed-back";
/// For how long an answer is used again.
const FRESH: Duration = Duration::from_secs(2);

/// One of the annotations that Fleet puts on the chart in a release.
pub fn note<'a>(release: &'a Value, name: &str) -> &'a str {
    release["chart"]["metadata"]["annotations"][format!("fleet.cattle.io/{name}")].as_str().unwrap_or_default()
}

pub struct Fleet {
    client: Client,
    rights: Rights,
    agent: tokio::sync::Mutex<(Instant, Vec<Sign>)>,
    scanned_at: tokio::sync::Mutex<Option<Instant>>,
    releases: Mutex<BTreeMap<Release, Latest>>,
}

/// An object that has the name of Fleet's agent.
#[derive(Clone)]
struct Sign {
    namespace: String,
    shown: String,
}

/// The latest revision of a release that is in no record.
#[derive(Clone)]
struct Latest {
    resource_version: String,
    /// Empty unless Fleet made it.
    bundle: String,
    agent_namespace: String,
}

impl Fleet {
    pub async fn look(client: &Client) -> kube::Result<Self> {
        let rights = Rights::default();
        let agent = (Instant::now(), find_agent(client, &rights).await?).into();
        Ok(Self { client: client.clone(), rights, agent, scanned_at: Default::default(), releases: Mutex::default() })
    }

    /// What shows that Fleet's agent runs, if it does. While the member does not answer, the last answer holds.
    pub async fn agent(&self, records: &Records) -> Option<String> {
        let mut known = self.agent.lock().await;
        if known.0.elapsed() > FRESH {
            match find_agent(&self.client, &self.rights).await {
                Ok(signs) => known.1 = signs,
                Err(error) => tracing::debug!("cannot look for Fleet's agent: {}", describe(&error)),
            }
            known.0 = Instant::now();
        }
        // Others use that name too. Outside Fleet's usual namespaces, a release must bear it out.
        let is_usual = |sign: &&Sign| sign.namespace.starts_with("cattle-fleet") || sign.namespace == "fleet-system";
        if known.1.is_empty() || known.1.iter().any(|sign| is_usual(&sign)) {
            return known.1.iter().find(is_usual).map(|sign| sign.shown.clone());
        }
        let (is_scanned, releases) = (self.scan(records).await.is_ok(), self.releases.lock());
        let is_named = |sign: &&Sign| releases.values().any(|latest| latest.agent_namespace == sign.namespace);
        known.1.iter().find(|sign| !is_scanned || is_named(sign)).map(|sign| sign.shown.clone())
    }

    /// Brings the releases up to date. Each revision is read once, and only its bundle's name is kept.
    pub async fn scan(&self, records: &Records) -> kube::Result<()> {
        let mut scanned_at = self.scanned_at.lock().await;
        if scanned_at.is_some_and(|at| at.elapsed() < FRESH) {
            return Ok(());
        }
        let of_helm = ListParams::default().labels("owner=helm").match_any();
        let mut all = self.rights.seen(Api::<Secret>::all(self.client.clone()).list_metadata(&of_helm).await)?;
        all.sort_by_key(history::number);
        let release = |secret: &kube::core::PartialObjectMeta<Secret>| Release {
            namespace: secret.namespace().unwrap_or_default(),
            name: history::label(secret, "name").into(),
        };
        let latest: BTreeMap<_, _> = all.into_iter().map(|secret| (release(&secret), secret)).collect();
        let mut releases = BTreeMap::new();
        for (release, secret) in latest {
            if !records.release_holders("", &release).is_empty() || history::label(&secret, "status") == "uninstalled" {
                continue;
            }
            let resource_version = secret.resource_version().unwrap_or_default();
            let known = self.releases.lock().get(&release).cloned();
            let latest = match known.filter(|known| known.resource_version == resource_version) {
                Some(known) => known,
                None => {
                    let secrets = Api::<Secret>::namespaced(self.client.clone(), &release.namespace);
                    let whole = secrets.get_opt(&secret.name_any()).await?;
                    let stored = whole.and_then(|whole| history::decode(&whole).ok()).unwrap_or_default();
                    let is_fleets = !note(&stored, "agent-namespace").is_empty()
                        || !stored["chart"]["metadata"]["annotations"][HANDED_BACK].is_null();
                    let bundle = if is_fleets { note(&stored, "bundle-id") } else { "" }.into();
                    Latest { resource_version, bundle, agent_namespace: note(&stored, "agent-namespace").into() }
                }
            };
            releases.insert(release, latest);
        }
        (*self.releases.lock(), *scanned_at) = (releases, Some(Instant::now()));
        Ok(())
    }

    /// The releases that Fleet made of a bundle, each with a text that changes when it does.
    pub fn releases_of(&self, bundle: &str) -> Vec<(Release, String)> {
        let all = self.releases.lock();
        let found = all.iter().filter(|(_, latest)| latest.bundle == bundle);
        found.map(|(release, latest)| (release.clone(), latest.resource_version.clone())).collect()
    }

    /// Fleet's releases of bundles that are not `awaited`, other than that of its agent.
    pub fn unclaimed(&self, awaited: impl Fn(&str) -> bool) -> Vec<Release> {
        let is_unclaimed = |bundle: &str| !bundle.is_empty() && !bundle.starts_with(AGENT) && !awaited(bundle);
        let all = self.releases.lock();
        all.iter().filter(|(_, latest)| is_unclaimed(&latest.bundle)).map(|(release, _)| release.clone()).collect()
    }

    pub fn forget(&self, release: &Release) {
        self.releases.lock().remove(release);
    }
}

/// The kinds that the agent has been able to list.
#[derive(Default)]
struct Rights(Mutex<BTreeSet<&'static str>>);

impl Rights {
    /// An agent whose rights were cut down sees nothing, and cannot adopt either. But a server that is starting refuses
    /// everyone, so the refusal of a list that has worked before is an error.
    fn seen<K: Clone>(&self, list: kube::Result<ObjectList<K>>) -> kube::Result<Vec<K>> {
        let (kind, mut listed) = (std::any::type_name::<K>(), self.0.lock());
        match list {
            Err(error) if code(&error) == Some(403) && !listed.contains(kind) => Ok(Vec::new()),
            list => list.inspect(|_| _ = listed.insert(kind)).map(|list| list.items),
        }
    }
}

pub fn is_held(lease: &Lease) -> bool {
    let spec = lease.spec.clone().unwrap_or_default();
    let age = spec.renew_time.map(|at| Timestamp::now().duration_since(at.0).as_secs());
    spec.holder_identity.is_some_and(|holder| !holder.is_empty())
        && age.is_some_and(|age| age < spec.lease_duration_seconds.unwrap_or_default().into())
}

async fn find_agent(client: &Client, rights: &Rights) -> kube::Result<Vec<Sign>> {
    fn shown<K: kube::Resource<DynamicType = ()>>(found: &K) -> Sign {
        let namespace = found.namespace().unwrap_or_default();
        Sign { shown: format!("{} {namespace}/{}", K::kind(&()), found.name_any()), namespace }
    }
    let named = ListParams::default().fields(&format!("metadata.name={AGENT}")).match_any();
    let alive = ListParams::default().fields("status.phase!=Failed,status.phase!=Succeeded").match_any();
    let (deployments, pods, leases) = tokio::join!(
        async { Api::<Deployment>::all(client.clone()).list(&named).await },
        async { Api::<Pod>::all(client.clone()).list_metadata(&alive.labels(&format!("app={AGENT}"))).await },
        async { Api::<Lease>::all(client.clone()).list(&named).await },
    );
    let is_scaled_up = |found: &&Deployment| found.spec.as_ref().and_then(|spec| spec.replicas) != Some(0);
    let mut signs: Vec<Sign> = rights.seen(deployments)?.iter().filter(is_scaled_up).map(shown).collect();
    signs.extend(rights.seen(pods)?.iter().map(shown));
    signs.extend(rights.seen(leases)?.iter().filter(|lease| is_held(lease)).map(shown));
    Ok(signs)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn refused<K: Clone>() -> kube::Result<ObjectList<K>> {
        Err(kube::Error::Api(kube::core::Status::failure("forbidden", "Forbidden").with_code(403).boxed()))
    }

    #[test]
    fn a_refusal_means_none_only_until_the_list_has_worked() {
        let rights = Rights::default();
        assert_eq!(rights.seen::<Pod>(refused()).unwrap(), []);
        let list = ObjectList::<Pod> { types: Default::default(), metadata: Default::default(), items: Vec::new() };
        rights.seen(Ok(list)).unwrap();
        assert!(rights.seen::<Pod>(refused()).is_err());
        assert_eq!(rights.seen::<Lease>(refused()).unwrap(), []);
    }
}

//! Works out which clusters a Bundle is for and what each should run. It renders once for each distinct variant.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::sync::atomic::Ordering;

use kube::core::{PartialObjectMetaExt, SelectorExt};
use kube::{Api, ResourceExt};
use parking_lot::Mutex;
use tidegate::api::{Bundle, Content, Options, ResourceKey};
use tidegate::content::{DeploymentId, Payload};
use tidegate::diagnostic::Diagnostic;
use tidegate::rollout::Limit;
use tidegate::runtime::connect::describe;
use tidegate::runtime::{Key, write};
use tidegate::source::folder_of;
use tidegate::targeting::{Choice, selector};
use tidegate::variant::{Checked, Variant};
use tidegate::{limits, names, syntax};

use crate::hub::Hub;
use crate::ledger::Version;

/// What one variant of a Bundle should run.
#[derive(Debug)]
pub struct Wanted {
    pub id: DeploymentId,
    pub options: Options,
    pub keys: Vec<ResourceKey>,
    pub warnings: Vec<Diagnostic>,
}

pub struct Target {
    pub cluster: Key,
    /// The cluster's namespace on the hub.
    pub namespace: String,
    pub wanted: Result<Arc<Wanted>, String>,
}

#[derive(Default)]
pub struct Resolved {
    /// In the order of the rollout.
    pub targets: Vec<Target>,
    /// Why it is not known which other clusters the Bundle is for. They then keep what they have.
    pub unresolved: Option<String>,
    /// The first error of any kind.
    pub problem: Option<String>,
    pub budget: Limit,
    pub warnings: Vec<String>,
    pub keys: Vec<ResourceKey>,
}

/// The results of earlier passes, so that an agent's report costs no matching and no rendering.
#[derive(Default)]
pub struct Renders(Mutex<BTreeMap<Key, Cached>>);

#[derive(Default)]
struct Cached {
    version: Version,
    variants: BTreeMap<Choice, Result<Arc<Wanted>, Diagnostic>>,
    /// With the fleet's epoch and the Bundle's labels that it holds for.
    resolved: Option<(u64, BTreeMap<String, String>, Arc<Resolved>)>,
}

impl Renders {
    pub fn forget(&self, bundle: &Key) {
        self.0.lock().remove(bundle);
    }

    /// Also stores the Contents, so that each exists before a deployment refers to it.
    pub async fn resolve(&self, hub: &Arc<Hub>, bundle: &Arc<Bundle>) -> anyhow::Result<Arc<Resolved>> {
        let (key, version, epoch) =
            (Key::of(&**bundle), Version::of(&**bundle), hub.fleet_epoch.load(Ordering::SeqCst));
        let mut cached = self
            .0
            .lock()
            .remove(&key)
            .filter(|cached| cached.version == version)
            .unwrap_or(Cached { version, ..Cached::default() });
        let is_stored = |wanted: &Wanted| hub.caches.contents.get(&Key::new("", wanted.id.content_name())).is_some();
        let known = cached.variants.len();
        cached.variants.retain(|_, variant| variant.as_deref().map_or(true, is_stored));
        let standing = cached
            .resolved
            .take()
            .filter(|(then, labels, _)| *then == epoch && labels == bundle.labels() && cached.variants.len() == known);

        let resolved = match standing {
            Some((.., resolved)) => resolved,
            None => {
                let (shared, own, mut variants) = (hub.clone(), bundle.clone(), cached.variants);
                let work = move || {
                    let mut contents = Vec::new();
                    (resolve(&shared, &own, &mut variants, &mut contents), variants, contents)
                };
                let (resolved, variants, contents) = tokio::task::spawn_blocking(work).await?;
                if let Err(error) = store(hub, contents).await {
                    hub.queues.bundles.wake_after(key, crate::LONGEST_BACKOFF / 6);
                    return Ok(Arc::new(Resolved::failed(format!(
                        "the hub cannot store the Content: {}",
                        describe(&error)
                    ))));
                }
                cached.variants = variants;
                Arc::new(resolved)
            }
        };
        cached.resolved = Some((epoch, bundle.labels().clone(), resolved.clone()));
        self.0.lock().insert(key, cached);
        Ok(resolved)
    }
}

impl Resolved {
    fn failed(error: String) -> Self {
        Self { unresolved: Some(error.clone()), problem: Some(error), ..Self::default() }
    }
}

async fn store(hub: &Hub, contents: Vec<Content>) -> kube::Result<()> {
    let api = Api::<Content>::all(hub.client.clone());
    for content in contents.iter().filter(|content| hub.caches.contents.get(&Key::of(*content)).is_none()) {
        if let Some(created) = write::create_if_absent(&api, content).await? {
            hub.caches.contents.remember(created.metadata.into_response_partial());
        }
    }
    Ok(())
}

fn resolve(
    hub: &Hub,
    bundle: &Bundle,
    variants: &mut BTreeMap<Choice, Result<Arc<Wanted>, Diagnostic>>,
    contents: &mut Vec<Content>,
) -> Resolved {
    let said = |diagnostic: &Diagnostic| diagnostic.clone().under(folder_of(bundle)).to_string();
    if let Err(error) = syntax::short_name(&bundle.name_any()) {
        return Resolved::failed(format!("metadata.name: {error}"));
    }
    let checked = match Checked::new(&bundle.spec) {
        Ok(checked) => checked,
        Err(error) => return Resolved::failed(said(&error)),
    };
    let (namespaces, unresolved) = reach(hub, bundle);
    let (mut targets, mut used) = (Vec::new(), BTreeSet::new());
    for (cluster, facts) in namespaces.iter().flat_map(|namespace| hub.members(namespace)) {
        let wanted = match checked.targeting.choose(&facts) {
            Ok(None) => continue,
            Ok(Some(choice)) => {
                used.insert(choice.clone());
                let variant =
                    variants.entry(choice).or_insert_with_key(|choice| render(hub, &checked, choice, contents));
                variant.as_ref().cloned().map_err(said)
            }
            Err(error) => Err(error.to_string()),
        };
        let cluster = Key::of(&*cluster);
        targets.push(Target {
            namespace: names::cluster_namespace(&cluster.namespace, &cluster.name),
            cluster,
            wanted,
        });
    }
    targets.sort_by(|a, b| (&a.cluster.name, &a.cluster.namespace).cmp(&(&b.cluster.name, &b.cluster.namespace)));
    variants.retain(|choice, _| used.contains(choice));

    let rendered = || variants.values().flatten();
    let warnings: BTreeSet<&Diagnostic> =
        checked.warnings.iter().chain(rendered().flat_map(|wanted| &wanted.warnings)).collect();
    let keys: BTreeSet<&ResourceKey> = rendered().flat_map(|wanted| &wanted.keys).collect();
    Resolved {
        problem: unresolved.clone().or_else(|| targets.iter().find_map(|target| target.wanted.clone().err())),
        targets,
        unresolved,
        budget: checked.budget,
        warnings: warnings.into_iter().map(said).collect(),
        keys: keys.into_iter().take(limits::RESOURCE_KEYS).cloned().collect(),
    }
}

fn render(
    hub: &Hub,
    checked: &Checked,
    choice: &Choice,
    contents: &mut Vec<Content>,
) -> Result<Arc<Wanted>, Diagnostic> {
    let Variant { options, rendered } = checked.variant(choice)?;
    let content = Payload::new(rendered.objects).seal(&hub.content_key)?;
    let id = DeploymentId::new(&content.name_any(), &options);
    contents.push(content);
    Ok(Arc::new(Wanted { id, options, keys: rendered.keys, warnings: rendered.warnings }))
}

/// The namespaces whose Clusters the Bundle may target, and why there may be more.
fn reach(hub: &Hub, bundle: &Bundle) -> (BTreeSet<String>, Option<String>) {
    let own = bundle.namespace().unwrap_or_default();
    let (mappings, mut doubt) = (hub.caches.mappings.in_namespace(&own), None);
    let mut namespaces = BTreeSet::from([own]);
    for mapping in mappings {
        let (Some(bundles), Some(others)) = (&mapping.spec.bundle_selector, &mapping.spec.namespace_selector) else {
            continue;
        };
        match (selector::parse(bundles), selector::parse(others)) {
            (Ok(bundles), _) if !bundles.matches(bundle.labels()) => {}
            (Ok(_), Ok(others)) => {
                let all = hub.caches.namespaces.all();
                namespaces
                    .extend(all.iter().filter(|found| others.matches(found.labels())).map(|found| found.name_any()));
            }
            (Err(error), _) | (_, Err(error)) => {
                doubt =
                    Some(format!("a selector of BundleNamespaceMapping {} is invalid: {error}", mapping.name_any()));
            }
        }
    }
    (namespaces, doubt)
}

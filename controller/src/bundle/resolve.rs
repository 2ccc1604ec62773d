//! Works out which clusters a Bundle is for, and what each should run.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::{Duration, Instant};

use anyhow::anyhow;
use kube::ResourceExt;
use kube::core::SelectorExt;
use parking_lot::Mutex;
use tidegate::api::{Bundle, Cluster, ResourceKey};
use tidegate::diagnostic::Diagnostic;
use tidegate::policy::Rules;
use tidegate::render::Settings;
use tidegate::rollout::{self, Strategy};
use tidegate::runtime::Key;
use tidegate::runtime::connect::describe;
use tidegate::source::folder_of;
use tidegate::stored::DeploymentId;
use tidegate::stored::values::Sealed;
use tidegate::targeting::selector;
use tidegate::variant::{Checked, Parcel};
use tidegate::{limits, names, syntax, template};

use super::inputs::Copies;
use super::variants::{Stored, Variants};
use crate::hub::Hub;
use crate::ledger::Version;
use crate::windows::{Calendars, Windows};

/// After this long an error is tried again, as its cause may lie outside the Bundle: a program, or the hub.
const RETRY: Duration = Duration::from_secs(30);

/// What one cluster should run.
#[derive(Debug)]
pub struct Wanted {
    pub id: DeploymentId,
    pub variant: Arc<Stored>,
    pub values: Option<Sealed>,
}

pub struct Target {
    pub cluster: Key,
    /// The cluster's namespace on the hub.
    pub namespace: String,
    pub wanted: Result<Arc<Wanted>, String>,
    /// The manual partitions that it is in.
    pub partitions: Vec<usize>,
    /// `None` if they cannot be read.
    pub windows: Option<Windows>,
}

#[derive(Default)]
pub struct Resolved {
    /// In the order of the rollout.
    pub targets: Vec<Target>,
    /// Why it is not known which other clusters the Bundle is for. They then keep what they have.
    pub unresolved: Option<String>,
    /// The first error of any kind.
    pub problem: Option<String>,
    pub strategy: Strategy,
    /// The hash of the inputs; empty if they are not known.
    pub inputs: String,
    pub warnings: Vec<String>,
    pub keys: Vec<ResourceKey>,
}

/// The results of earlier passes, so that an agent's report costs no matching and no rendering.
pub struct Renders {
    settings: Settings,
    known: Mutex<BTreeMap<Key, Cached>>,
}

#[derive(Default)]
struct Cached {
    version: Version,
    rules: Rules,
    variants: Variants,
    copies: Copies,
    /// With the fleet's epoch and the Bundle's labels that it holds for.
    resolved: Option<(u64, BTreeMap<String, String>, Arc<Resolved>)>,
    retry_at: Option<Instant>,
}

impl Renders {
    pub fn new(settings: Settings) -> Self {
        Self { settings, known: Mutex::default() }
    }

    pub fn forget(&self, bundle: &Key) {
        self.known.lock().remove(bundle);
    }

    /// Also stores the Contents, so that each exists before a deployment refers to it.
    pub async fn resolve(&self, hub: &Hub, bundle: &Bundle) -> Arc<Resolved> {
        let (key, version, epoch) = (Key::of(bundle), Version::of(bundle), hub.fleet_epoch.load(Ordering::SeqCst));
        let rules = hub.rules(&key.namespace);
        let cached = self.known.lock().remove(&key).filter(|cached| cached.version == version && cached.rules == rules);
        let mut cached = cached.unwrap_or(Cached { version, rules, ..Cached::default() });
        let retries = cached.retry_at.take_if(|at| *at <= Instant::now()).is_some();
        cached.variants.0.retain(|_, variant| !retries || variant.is_ok());
        let is_stale = cached.variants.forget_lost(hub) || retries || !cached.copies.are_current(hub);
        let standing =
            cached.resolved.take().filter(|(then, labels, _)| !is_stale && *then == epoch && labels == bundle.labels());
        let resolved = match standing {
            Some((.., resolved)) => resolved,
            None => Arc::new(cached.resolve(hub, bundle, self.settings).await.unwrap_or_else(|error| {
                let error = error.downcast_ref().map_or_else(|| describe(&*error), |error| said(bundle, error));
                Resolved { unresolved: Some(error.clone()), problem: Some(error), ..Resolved::default() }
            })),
        };
        if resolved.problem.is_some() {
            let retry_at = cached.retry_at.get_or_insert(Instant::now() + RETRY);
            hub.queues.bundles.wake_after(key.clone(), retry_at.saturating_duration_since(Instant::now()));
        }
        cached.resolved = Some((epoch, bundle.labels().clone(), resolved.clone()));
        self.known.lock().insert(key, cached);
        resolved
    }
}

fn said(bundle: &Bundle, diagnostic: &Diagnostic) -> String {
    diagnostic.clone().under(folder_of(bundle)).to_string()
}

pub fn context(cluster: &Cluster) -> template::Context {
    template::Context {
        name: cluster.name_any(),
        namespace: cluster.namespace().unwrap_or_default(),
        labels: cluster.labels().clone(),
        annotations: cluster.annotations().clone(),
        values: cluster.spec.template_values.0.clone(),
    }
}

impl Cached {
    async fn resolve(&mut self, hub: &Hub, bundle: &Bundle, settings: Settings) -> anyhow::Result<Resolved> {
        syntax::short_name(&bundle.name_any()).map_err(|error| anyhow!("metadata.name: {error}"))?;
        let checked = Checked::new(&bundle.spec)?;
        let (namespaces, unresolved) = reach(hub, bundle);
        let members = namespaces.iter().flat_map(|namespace| hub.members(namespace));
        let mut chosen: Vec<_> = members
            .filter_map(|(cluster, facts)| Some((cluster, checked.targeting.choose(&facts).transpose()?, facts)))
            .collect();
        chosen.sort_by_cached_key(|(cluster, ..)| (cluster.name_any(), cluster.namespace()));
        self.variants
            .provide(
                hub,
                bundle,
                chosen.iter().filter_map(|(_, choice, _)| choice.clone().ok()).collect(),
                (settings, &self.rules),
            )
            .await?;

        self.copies = Copies::default();
        let (mut targets, mut shared) = (Vec::new(), BTreeMap::new());
        let mut calendars = Calendars::default();
        for (cluster, choice, facts) in chosen {
            let variant = choice.map_err(|error| error.to_string()).and_then(|choice| {
                let variant = self.variants.0[&choice].clone().map_err(|error| said(bundle, &error))?;
                Ok((choice, variant))
            });
            let wanted = match variant {
                Err(error) => Err(error),
                Ok((choice, variant)) if !variant.recipe.varies && shared.contains_key(&choice) => {
                    Result::clone(&shared[&choice])
                }
                Ok((choice, variant)) => {
                    let wanted = self.wanted(hub, bundle, variant, &cluster).await;
                    shared.insert(choice, wanted.clone());
                    wanted
                }
            };
            // Even with no revision to give it, a freeze holds a rollback.
            let own = wanted.as_ref().map_or(Ok(None), |wanted| {
                wanted.variant.recipe.window(&context(&cluster), &cluster.spec).map_err(|error| said(bundle, &error))
            });
            let windows = own.and_then(|own| calendars.of(hub, &cluster, &facts, own));
            let wanted = windows.clone().and(wanted);
            let partitions =
                (0..checked.partitions.len()).filter(|index| checked.partitions[*index].matches(&facts)).collect();
            let cluster = Key::of(&*cluster);
            targets.push(Target {
                namespace: names::cluster_namespace(&cluster.namespace, &cluster.name),
                cluster,
                wanted,
                partitions,
                windows: windows.ok(),
            });
        }

        let rendered = || self.variants.0.values().flatten();
        let warnings: BTreeSet<&Diagnostic> =
            rendered().flat_map(|stored| &stored.warnings).chain(&self.rules.warnings).collect();
        let keys: BTreeSet<&ResourceKey> = rendered().flat_map(|stored| &stored.keys).collect();
        Ok(Resolved {
            problem: unresolved.clone().or_else(|| targets.iter().find_map(|target| target.wanted.clone().err())),
            targets,
            unresolved,
            inputs: rollout::inputs_hash(&bundle.spec, &self.copies.all()),
            strategy: checked.strategy,
            warnings: warnings.into_iter().map(|warning| said(bundle, warning)).collect(),
            keys: keys.into_iter().take(limits::RESOURCE_KEYS).cloned().collect(),
        })
    }

    /// Evaluates a variant's templates for one cluster. An error is that cluster's alone.
    async fn wanted(
        &mut self,
        hub: &Hub,
        bundle: &Bundle,
        variant: Arc<Stored>,
        cluster: &Cluster,
    ) -> Result<Arc<Wanted>, String> {
        let mut parcel = tokio::task::block_in_place(|| variant.recipe.parcel(&context(cluster)))
            .map_err(|error| said(bundle, &error))?;
        for resource in &variant.options.downstream_resources {
            parcel.copies.push(self.copies.get(hub, &bundle.namespace().unwrap_or_default(), resource).await?);
        }
        let values = (parcel != Parcel::default())
            .then(|| Sealed::new(&parcel, &hub.content_key))
            .transpose()
            .map_err(|error| said(bundle, &error))?;
        let id = DeploymentId::new(&variant.content, &variant.options);
        Ok(Arc::new(Wanted {
            id: values.as_ref().map_or_else(|| id.clone(), |values| id.with_values(&values.hash)),
            variant,
            values,
        }))
    }
}

/// The namespaces whose Clusters the Bundle may target, and why there may be more.
pub fn reach(hub: &Hub, bundle: &Bundle) -> (BTreeSet<String>, Option<String>) {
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

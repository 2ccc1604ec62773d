//! Renders what each cluster of a Bundle should run, and keeps the result while it holds.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::{Duration, Instant};

use anyhow::anyhow;
use kube::ResourceExt;
use parking_lot::Mutex;
use tidegate_api::{Bundle, Cluster, ResourceKey};
use tidegate_model::Key;
use tidegate_model::base::diagnostic::Diagnostic;
use tidegate_model::base::{limits, syntax};
use tidegate_model::error::describe;
use tidegate_model::stored::DeploymentId;
use tidegate_model::stored::values::Sealed;
use tidegate_model::targeting::policy::Rules;
use tidegate_model::variant::{Checked, Parcel};
use tidegate_plan::rollout;
use tidegate_render::Settings;
use tidegate_runtime::dispatch::targets::{DesiredDeployment, Resolved, Stored, context, said};
use tidegate_runtime::dispatch::windows::Calendars;
use tidegate_runtime::dispatch::{Version, targets};

use super::inputs::Copies;
use super::variants::Variants;
use crate::hub::Hub;

/// After this long an error is tried again, as its cause may lie outside the Bundle: a program, or the hub.
const RETRY: Duration = Duration::from_secs(15);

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
        let rules = hub.caches.rules(&key.namespace);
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

impl Cached {
    async fn resolve(&mut self, hub: &Hub, bundle: &Bundle, settings: Settings) -> anyhow::Result<Resolved> {
        syntax::short_name(&bundle.name_any()).map_err(|error| anyhow!("metadata.name: {error}"))?;
        let checked = Checked::new(&bundle.spec)?;
        let (chosen, unresolved) = targets::choose(&hub.caches, bundle, &checked);
        self.variants
            .provide(
                hub,
                bundle,
                chosen.iter().filter_map(|one| one.choice.clone().ok()).collect(),
                (settings, &self.rules),
            )
            .await?;

        self.copies = Copies::default();
        let (mut targets, mut shared) = (Vec::new(), BTreeMap::new());
        let mut calendars = Calendars::default();
        for one in &chosen {
            let variant = one.choice.clone().map_err(|error| error.to_string()).and_then(|choice| {
                let variant = self.variants.0[&choice].clone().map_err(|error| said(bundle, &error))?;
                Ok((choice, variant))
            });
            let wanted = match variant {
                Err(error) => Err(error),
                Ok((choice, variant)) if !variant.recipe.varies && shared.contains_key(&choice) => {
                    Result::clone(&shared[&choice])
                }
                Ok((choice, variant)) => {
                    let wanted = self.wanted(hub, bundle, variant, &one.cluster).await;
                    shared.insert(choice, wanted.clone());
                    wanted
                }
            };
            targets.push(one.target(&hub.caches, (bundle, &checked), wanted, &mut calendars));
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
            rules: self.rules.clone(),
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
    ) -> Result<Arc<DesiredDeployment>, String> {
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
        Ok(Arc::new(DesiredDeployment {
            id: values.as_ref().map_or_else(|| id.clone(), |values| id.with_values(&values.hash)),
            variant,
            values,
        }))
    }
}

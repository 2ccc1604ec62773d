//! Works out what each cluster of a Bundle should run, and caches the result until one of its inputs changes.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::{Duration, Instant};

use k8s_openapi::jiff::Timestamp;
use kube::ResourceExt;
use parking_lot::Mutex;
use serde_json::{Value, json};
use tidegate_api::{Bundle, ResourceKey};
use tidegate_model::base::{limits, names, syntax};
use tidegate_model::features::{Feature, Features};
use tidegate_model::stored::DeploymentId;
use tidegate_model::stored::values::PackedValues;
use tidegate_model::targeting::Choice;
use tidegate_model::targeting::policy::Rules;
use tidegate_model::template::Context;
use tidegate_model::variant::{Checked, CopyRequest, DeploymentValues};
use tidegate_model::{ApiError, Diagnostic, Key};
use tidegate_plan::bundle::{
    BundleSnapshot, Desired, DesiredDeployment, ResolveError, Resolved, StoredVariant, Version,
};
use tidegate_plan::promotion::Stage;
use tidegate_plan::rollout;
use tidegate_render::Settings;
use tidegate_runtime::snapshot::targets::{self, Match, in_folder, template_context};
use tidegate_runtime::snapshot::windows::WindowParser;

use super::earlier::EarlierValues;
use super::inputs::Copies;
use super::outages::Outages;
use super::variants::Variants;
use crate::hub::Hub;

/// After this long an error is tried again, as its cause may lie outside the Bundle: a program, or the hub.
const RETRY: Duration = Duration::from_secs(15);
/// The same for a call to the hub that may succeed later.
const TRANSIENT_RETRY: Duration = Duration::from_secs(3);

/// The results of earlier reconciles, so that an agent's report costs no matching and no rendering.
pub struct Renders {
    settings: Settings,
    known: Mutex<ByStage<Cached>>,
    earlier: Mutex<ByStage<EarlierValues>>,
    pub(super) outages: Outages,
}

/// By Bundle, and then by the name of its stage.
type ByStage<T> = BTreeMap<Key, BTreeMap<String, T>>;

fn name_of(stage: Option<&Stage>) -> String {
    stage.map(|stage| stage.name.clone()).unwrap_or_default()
}

fn take<T>(all: &Mutex<ByStage<T>>, bundle: &Key, stage: Option<&Stage>) -> Option<T> {
    all.lock().get_mut(bundle)?.remove(&name_of(stage))
}

fn put<T>(all: &Mutex<ByStage<T>>, bundle: &Key, stage: Option<&Stage>, value: T) {
    all.lock().entry(bundle.clone()).or_default().insert(name_of(stage), value);
}

fn keep_only<T>(all: &Mutex<ByStage<T>>, bundle: &Key, stages: &[Option<Arc<Stage>>]) {
    let mut all = all.lock();
    if let Some(mut own) = all.remove(bundle).filter(|_| !stages.is_empty()) {
        own.retain(|name, _| stages.iter().any(|stage| name_of(stage.as_deref()) == *name));
        all.insert(bundle.clone(), own);
    }
}

#[derive(Default)]
struct Cached {
    version: Version,
    rules: Rules,
    variants: Variants,
    copies: Copies,
    resolved: Option<Arc<Resolved>>,
    /// The fleet's epoch for which `resolved` is valid.
    epoch: u64,
    /// The stage's clusters for which `resolved` is valid.
    clusters: Option<String>,
    /// The Bundle's labels for which `resolved` is valid.
    labels: BTreeMap<String, String>,
    retry_at: Option<Instant>,
}

impl Renders {
    pub fn new(settings: Settings) -> Self {
        Self { settings, known: Mutex::default(), earlier: Mutex::default(), outages: Outages::default() }
    }

    /// Forgets a Bundle's renders for all other stages.
    pub fn keep_only(&self, bundle: &Key, stages: &[Option<Arc<Stage>>]) {
        keep_only(&self.known, bundle, stages);
        keep_only(&self.earlier, bundle, stages);
    }

    /// Adds what the plan needs of earlier revisions.
    pub async fn complete(
        &self,
        hub: &Hub,
        snapshot: &mut BundleSnapshot,
        stage: Option<&Stage>,
    ) -> Result<(), ApiError> {
        let mut earlier = take(&self.earlier, &snapshot.key, stage).unwrap_or_default();
        earlier.complete(hub, snapshot).await?;
        put(&self.earlier, &snapshot.key, stage, earlier);
        Ok(())
    }

    /// Also stores the Contents, so that each exists before a deployment refers to it.
    pub async fn resolve(&self, hub: &Hub, bundle: &Bundle, stage: Option<&Stage>) -> Arc<Resolved> {
        let key = Key::of(bundle);
        let version = Version::of(bundle);
        let epoch = hub.caches.fleet_epoch.load(Ordering::SeqCst);
        let rules = hub.caches.rules(&key.namespace);
        let cached = take(&self.known, &key, stage).filter(|cached| cached.version == version && cached.rules == rules);
        let mut cached = cached.unwrap_or(Cached { version, rules, ..Cached::default() });
        let is_retry = cached.retry_at.take_if(|at| *at <= Instant::now()).is_some();
        if is_retry {
            cached.variants.0.retain(|_, variant| variant.is_ok());
        }
        let has_lost_content = cached.variants.forget_lost(hub);
        let clusters = stage.map(|stage| stage.clusters_hash.clone());
        let has_same_inputs = cached.epoch == epoch
            && cached.clusters == clusters
            && cached.labels == *bundle.labels()
            && cached.copies.are_current(hub);
        let resolved = match cached.resolved.take() {
            Some(resolved) if has_same_inputs && !is_retry && !has_lost_content => resolved,
            _ => Arc::new(cached.resolve(hub, bundle, stage, self.settings).await.unwrap_or_else(Resolved::failed)),
        };
        if resolved.first_error().is_some() {
            let delay = if resolved.transient_error().is_some() { TRANSIENT_RETRY } else { RETRY };
            let retry_at = cached.retry_at.get_or_insert(Instant::now() + delay);
            hub.queues.bundles.wake_after(key.clone(), retry_at.saturating_duration_since(Instant::now()));
        }
        let cached =
            Cached { resolved: Some(resolved.clone()), epoch, clusters, labels: bundle.labels().clone(), ..cached };
        put(&self.known, &key, stage, cached);
        resolved
    }
}

/// The objects of the hub, other than the Bundle and the Clusters, that say what its clusters get.
fn hub_inputs(hub: &Hub, bundle: &Bundle) -> Value {
    let caches = &hub.caches;
    let own = bundle.namespace().unwrap_or_default();
    let namespaces = targets::reachable_namespaces(caches, bundle).0;
    let groups = namespaces.iter().flat_map(|namespace| caches.groups.in_namespace(namespace));
    let groups: Vec<Value> = groups.map(|group| json!([group.name_any(), group.labels(), group.spec])).collect();
    let restrictions: Vec<Value> = caches.restrictions.in_namespace(&own).iter().map(|one| json!(one.spec)).collect();
    let policies: Vec<Value> = caches.policies.in_namespace(&own).iter().map(|one| json!(one.spec)).collect();
    json!([namespaces, groups, restrictions, policies])
}

impl Cached {
    async fn resolve(
        &mut self,
        hub: &Hub,
        bundle: &Bundle,
        stage: Option<&Stage>,
        settings: Settings,
    ) -> Result<Resolved, ResolveError> {
        syntax::short_name(&bundle.name_any()).map_err(|error| Diagnostic::new(format!("metadata.name: {error}")))?;
        let checked = Checked::new(&bundle.spec).map_err(|error| in_folder(bundle, &error))?;
        let groups_before = hub_inputs(hub, bundle);
        let (matches, unresolved) = targets::matching(&hub.caches, bundle, &checked, stage);
        // If a group changed during the matching, either state may be the cause, so the inputs must count as new.
        let groups_after = Some(hub_inputs(hub, bundle)).filter(|after| *after != groups_before);
        let choices = matches.iter().filter_map(|matched| matched.choice.clone().ok()).collect();
        self.variants.provide(hub, bundle, choices, settings, &self.rules).await?;

        self.copies = Copies::default();
        let mut targets = Vec::new();
        let mut shared = BTreeMap::new();
        let mut parser = WindowParser::new(&hub.caches, Timestamp::now());
        for matched in &matches {
            let desired = self.desired(hub, bundle, matched, &mut shared).await;
            targets.push(matched.target(bundle, &checked, desired, &mut parser));
        }

        let rendered = || self.variants.0.values().flatten();
        let warnings: BTreeSet<&Diagnostic> = rendered().flat_map(|stored| &stored.warnings).collect();
        let keys: BTreeSet<&ResourceKey> = rendered().flat_map(|stored| stored.objects.keys()).collect();
        Ok(Resolved {
            targets,
            unresolved: unresolved.map(Into::into),
            inputs: Some(rollout::inputs_hash(
                &bundle.spec,
                &self.copies.config_maps(),
                &json!([groups_before, groups_after]),
            )),
            strategy: checked.strategy,
            rules: self.rules.clone(),
            warnings: warnings.into_iter().map(|warning| in_folder(bundle, warning)).collect(),
            keys: keys.into_iter().take(limits::RESOURCE_KEYS).cloned().collect(),
        })
    }

    /// What one cluster should run. `shared` keeps the results that are the same for all clusters.
    async fn desired(
        &mut self,
        hub: &Hub,
        bundle: &Bundle,
        matched: &Match,
        shared: &mut BTreeMap<Choice, Desired>,
    ) -> Desired {
        let choice = matched.choice.clone()?;
        if let Some(desired) = shared.get(&choice) {
            return desired.clone();
        }
        let variant = self.variants.0[&choice].clone().map_err(|error| in_folder(bundle, &error))?;
        let desired = self.evaluate(hub, bundle, variant.clone(), matched).await;
        if !variant.templates.varies {
            shared.insert(choice, desired.clone());
        }
        desired
    }

    /// Evaluates a variant's templates for one cluster. An error is that cluster's alone.
    async fn evaluate(&mut self, hub: &Hub, bundle: &Bundle, variant: Arc<StoredVariant>, matched: &Match) -> Desired {
        let context = template_context(&matched.cluster);
        let desired = self.evaluate_in(hub, bundle, variant.clone(), &context).await?;
        let namespace = names::cluster_namespace(&context.namespace, &context.name);
        let existing = hub.caches.deployments.get(&Key::new(&namespace, &bundle.name_any()));
        let staged = existing.as_ref().map_or("", |existing| &existing.spec.staged_deployment_id);
        let has_other_values = staged != desired.id.as_str()
            && DeploymentId::without_values(staged) == DeploymentId::without_values(desired.id.as_str());
        if !variant.templates.varies || !has_other_values {
            return Ok(desired);
        }
        // 0.2.0 read every result as YAML, and an upgrade must redeploy nothing.
        let as_stored = self.evaluate_in(hub, bundle, variant, &Context { respells: true, ..context }).await;
        Ok(as_stored.ok().filter(|stored| stored.id.as_str() == staged).unwrap_or(desired))
    }

    async fn evaluate_in(
        &mut self,
        hub: &Hub,
        bundle: &Bundle,
        variant: Arc<StoredVariant>,
        context: &Context,
    ) -> Desired {
        let located = |error: Diagnostic| in_folder(bundle, &error);
        let mut values =
            tokio::task::block_in_place(|| variant.templates.deployment_values(context)).map_err(located)?;
        for resource in &variant.options.downstream_resources {
            let request = CopyRequest::new(resource, context).map_err(located)?;
            values.copies.push(self.copies.get(hub, &bundle.namespace().unwrap_or_default(), &request).await?);
        }
        let id = DeploymentId::new(&variant.content, &variant.options);
        Ok(Arc::new(if values == DeploymentValues::default() {
            DesiredDeployment { id, needs: variant.needs.clone(), variant, values: None }
        } else {
            let needs = variant.needs.union(&Features::from_iter([Feature::for_values(&values)]));
            let packed = PackedValues::new(&values, &hub.content_key).map_err(located)?;
            DesiredDeployment { id: id.with_values(&packed.hash), needs, variant, values: Some(packed) }
        }))
    }
}

//! Compares one bundle before and after, cluster by cluster. Each distinct result is rendered once.

use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

use k8s_openapi::jiff::Timestamp;
use kube::ResourceExt;
use serde_json::{Value, json};
use tidegate_api::{Bundle, Options};
use tidegate_model::Key;
use tidegate_model::base::diagnostic::Diagnostic;
use tidegate_model::base::names::sha256_hex;
use tidegate_model::base::resources;
use tidegate_model::base::resources::Files;
use tidegate_model::features::Features;
use tidegate_model::manifest::chart::release_name;
use tidegate_model::manifest::protection::allows_empty;
use tidegate_model::stored::DeploymentId;
use tidegate_model::targeting::Choice;
use tidegate_model::variant::{Checked, Variant};
use tidegate_render::preview;
use tidegate_runtime::snapshot::targets::{self, Match, template_context};
use tidegate_runtime::snapshot::windows::WindowParser;

use super::groups::{Change, Changes};
use super::result::Plan;
use super::scope::Scope;
use super::waves::SimulatedCluster;
use super::{difference, waves};

/// The bundle at one revision.
struct Side<'a> {
    scope: &'a Scope<'a>,
    bundle: &'a Bundle,
    checked: Checked<'a>,
    files: Files,
    matches: BTreeMap<Key, Match>,
    /// With the ID that each has before its values.
    variants: BTreeMap<Choice, Result<(Rc<Variant>, DeploymentId), Diagnostic>>,
}

/// What one cluster runs at one revision. The ID changes exactly when the hub's does.
#[derive(Clone)]
struct Run {
    id: String,
    variant: Rc<Variant>,
}

impl<'a> Side<'a> {
    fn new(scope: &'a Scope, bundle: &'a Bundle) -> Result<Self, Diagnostic> {
        let checked = Checked::new(&bundle.spec)?;
        let files = resources::decode(&bundle.spec.resources)?;
        let (matches, invalid) = targets::matching(scope.caches, bundle, &checked);
        if let Some(error) = invalid {
            return Err(error);
        }
        let matches = matches.into_iter().map(|one| (Key::of(&*one.cluster), one)).collect();
        Ok(Self { scope, bundle, checked, files, matches, variants: BTreeMap::new() })
    }

    fn run(&mut self, cluster: &Key) -> Result<Option<Run>, Diagnostic> {
        let Some(one) = self.matches.get(cluster) else { return Ok(None) };
        let found = self.variants.entry(one.choice.clone()?).or_insert_with_key(|choice| {
            let mut variant =
                tidegate_render::variant(&self.checked, &self.files, choice, self.scope.arguments.repository.settings)?;
            self.scope.caches.rules(&self.scope.request.namespace).confine(&mut variant.options)?;
            let fixed =
                (!variant.recipe.varies).then(|| variant.recipe.parcel(&template_context(&one.cluster))).transpose()?;
            let content =
                json!([variant.rendered.objects, variant.rendered.chart, fixed, variant.options.downstream_resources]);
            let id = DeploymentId::new(&sha256_hex(content.to_string()), &variant.options);
            Ok((Rc::new(variant), id))
        });
        let (variant, id) = found.clone()?;
        let own = variant.recipe.varies.then(|| variant.recipe.parcel(&template_context(&one.cluster))).transpose()?;
        let id = own.map_or_else(|| id.clone(), |parcel| id.with_values(&sha256_hex(json!(parcel).to_string())));
        Ok(Some(Run { id: id.as_str().into(), variant }))
    }

    fn objects(&self, cluster: &Key, run: &Run, plan: &mut Plan) -> Result<Vec<Value>, Diagnostic> {
        let name = self.bundle.name_any();
        let member = &self.matches[cluster].cluster;
        let reported = member
            .status
            .as_ref()
            .map(|status| status.agent.kubernetes_version.as_str())
            .filter(|version| !version.is_empty());
        let version = self.scope.arguments.repository.kube_version.as_deref().or(reported);
        let preview = preview::of(&name, &run.variant, &template_context(member), version)?;
        let looks_up = run.variant.rendered.chart.as_ref().is_some_and(|chart| chart.mentions(&["lookup "]));
        let is_random = run.variant.rendered.chart.as_ref().is_some_and(|chart| {
            ["randAlpha", "genCA", "genSelfSigned", "uuidv4"].iter().any(|word| chart.mentions(&[word]))
        });
        let mut caveats: Vec<&str> = preview.caveats().iter().map(|caveat| caveat.message.as_str()).collect();
        if looks_up {
            caveats.push("the chart uses lookup, which finds nothing here");
        }
        if is_random {
            caveats.push("the chart makes random values, which differ each time");
        }
        if !run.variant.options.downstream_resources.is_empty() {
            caveats.push("the copies of downstreamResources are left out");
        }
        plan.uncertain.extend(caveats.iter().map(|caveat| format!("{name}: {caveat}")));
        Ok([preview.objects, preview.hooks].concat())
    }
}

pub fn compare(
    scope: &Scope,
    [old, new]: [Option<&Bundle>; 2],
    plan: &mut Plan,
    changes: &mut Changes,
) -> Result<(), Diagnostic> {
    let Some(bundle) = new.or(old) else { return Ok(()) };
    let name = bundle.name_any();
    let mut after = new.map(|new| Side::new(scope, new)).transpose()?;
    let broken = format!("{name} cannot be rendered at the base, so what it runs now, and may lose, is not known");
    let mut before = old.and_then(|old| Side::new(scope, old).inspect_err(|_| plan.cannot_tell(&broken)).ok());
    let clusters: BTreeSet<Key> = before.iter().chain(&after).flat_map(|side| side.matches.keys().cloned()).collect();
    let limit = after.as_ref().or(before.as_ref()).map_or(0, |side| side.checked.strategy.removal_limit);
    let mut known = BTreeMap::new();
    let mut moving = BTreeMap::new();
    let mut failure = None;
    let mut reconfigured = 0;
    for cluster in &clusters {
        let was = before.as_mut().and_then(|side| side.run(cluster).inspect_err(|_| plan.cannot_tell(&broken)).ok()?);
        let change = after.as_mut().map_or(Ok(None), |side| side.run(cluster)).and_then(|will| {
            let ids = [&was, &will].map(|run| run.as_ref().map(|run| run.id.clone()));
            if ids[0] == ids[1] {
                reconfigured +=
                    usize::from(was.zip(will).is_some_and(|(was, will)| was.variant.options != will.variant.options));
                return Ok(None);
            }
            let settings = [&was, &will].map(|run| run.as_ref().map(|run| Rc::as_ptr(&run.variant)));
            let change = known.entry((ids, settings)).or_insert_with(|| {
                let old = before.as_ref().zip(was.as_ref()).and_then(|(side, run)| {
                    side.objects(cluster, run, plan).inspect_err(|_| plan.cannot_tell(&broken)).ok()
                });
                let new = after
                    .as_ref()
                    .zip(will.as_ref())
                    .map(|(side, run)| side.objects(cluster, run, plan))
                    .transpose()?;
                change_of(&name, [old, new], [&was, &will].map(|run| run.as_ref().map(|run| &*run.variant)), limit)
                    .map(Rc::new)
            });
            moving.extend(will.filter(|_| change.is_ok()).map(|_| (cluster.clone(), was.is_some())));
            change.clone().map(Some)
        });
        match change {
            Ok(None) => {}
            Ok(Some(change)) => {
                if change.action == "remove"
                    && scope.caches.clusters.get(cluster).is_some_and(|found| scope.is_paused(bundle, &found))
                {
                    plan.notes.insert(format!(
                        "the removal of {name} waits where the GitRepo, the bundle or the cluster is paused"
                    ));
                }
                changes.add(&scope.request.namespace, cluster, change)
            }
            Err(error) => failure = failure.or(Some(error)),
        }
    }
    if old.zip(new).is_some_and(|(old, new)| old.spec.rollout_strategy != new.spec.rollout_strategy) {
        plan.notes.insert(format!("{name} gets another rolloutStrategy, which holds at once"));
    }
    if reconfigured > 0 {
        plan.notes
            .insert(format!("{name} gets options that change no object, at once, on {reconfigured} of its clusters"));
    }
    if let Some(side) = after.filter(|_| !moving.is_empty()) {
        let now = Timestamp::now();
        let clusters = simulated_clusters(&side, &moving, now, plan);
        changes.rollouts.push(waves::simulate(bundle, &side.checked.strategy, clusters, now));
    }
    failure.map_or(Ok(()), Err)
}

fn change_of(
    name: &str,
    [mut old, new]: [Option<Vec<Value>>; 2],
    variants: [Option<&Variant>; 2],
    removal_limit: usize,
) -> Result<Change, Diagnostic> {
    let [was, will] = variants.map(|variant| variant.map(|variant| &variant.options));
    let options = will.or(was).cloned().unwrap_or_default();
    if new.as_ref().is_some_and(Vec::is_empty)
        && old.as_ref().is_some_and(|old| !old.is_empty())
        && !allows_empty(&options)
    {
        return Err(Diagnostic::new("the bundle has no objects left; to prune them all, set `allowEmpty: true`"));
    }
    let location = |options: &Options| (options.target_namespace().to_owned(), release_name(name, options));
    let fate = difference::Fate {
        options: &options,
        is_removal: will.is_none(),
        is_chart: variants[0].is_some_and(|variant| variant.rendered.chart.is_some()),
        is_displaced: was.zip(will).is_some_and(|(was, will)| location(was) != location(will)),
    };
    if will.is_none() && options.delete_namespace == Some(true) {
        let namespace =
            json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": options.target_namespace()}});
        // The bundle's own manifest of it comes later, and replaces this one.
        old.get_or_insert_default().insert(0, namespace);
    }
    let objects = difference::of(&old.unwrap_or_default(), &new.unwrap_or_default(), &fate);
    let action = match (was, will) {
        (None, _) => "add",
        (_, None) => "remove",
        _ if objects.is_empty() => "redeploy",
        _ => "change",
    };
    Ok(Change { bundle: name.into(), action, objects, removal_limit })
}

/// The targeted clusters, sorted as the rollout takes them. `moving` has those that get a revision, and whether they
/// had one before.
fn simulated_clusters(
    side: &Side,
    moving: &BTreeMap<Key, bool>,
    now: Timestamp,
    plan: &mut Plan,
) -> Vec<SimulatedCluster> {
    let mut parser = WindowParser::new(side.scope.caches, now);
    let mut stand_ins = BTreeMap::new();
    let mut matches = Vec::from_iter(side.matches.values());
    matches.sort_by_key(|one| (&one.cluster.metadata.name, &one.cluster.metadata.namespace));
    let simulated = |one: &Match| {
        let desired = stand_ins.entry(one.choice.clone().ok()?).or_insert_with_key(|choice| {
            targets::unrendered("", Options::default(), &side.checked.targeting.options(choice), Features::default())
        });
        let target = one.target(side.bundle, &side.checked, Ok(desired.clone()), &mut parser);
        plan.errors.extend(target.desired.as_ref().err().map(ToString::to_string));
        Some(SimulatedCluster {
            gets_revision: moving.contains_key(&target.cluster),
            is_new: moving.get(&target.cluster) == Some(&false),
            is_paused: side.scope.is_paused(side.bundle, &one.cluster),
            is_offline: one.cluster.status.as_ref().is_some_and(|status| status.agent.offline),
            target,
        })
    };
    matches.into_iter().filter_map(simulated).collect()
}

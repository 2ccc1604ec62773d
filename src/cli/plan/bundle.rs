//! Compares one bundle before and after, cluster by cluster. Each distinct result is rendered once.

use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

use k8s_openapi::jiff::Timestamp;
use kube::ResourceExt;
use serde_json::{Value, json};
use tidegate_api::{Bundle, GateRules, Options};
use tidegate_model::base::names::sha256_hex;
use tidegate_model::base::object::{self, ObjectId};
use tidegate_model::base::resources::{self, Files};
use tidegate_model::features::Features;
use tidegate_model::manifest::Rendered;
use tidegate_model::manifest::chart::release_name;
use tidegate_model::manifest::protection::allows_empty;
use tidegate_model::stored::DeploymentId;
use tidegate_model::targeting::{Choice, Criteria};
use tidegate_model::variant::{Checked, Variant};
use tidegate_model::{Diagnostic, Key};
use tidegate_plan::member::deletion::Forecast;
use tidegate_plan::rollout::strictest;
use tidegate_render::preview;
use tidegate_runtime::Caches;
use tidegate_runtime::snapshot::targets::{self, Match, template_context};
use tidegate_runtime::snapshot::windows::WindowParser;

use super::groups::{Change, Changes};
use super::result::Plan;
use super::scope::Scope;
use super::waves::{self, SimulatedCluster};
use super::{difference, stages};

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
struct Deployed {
    id: String,
    variant: Rc<Variant>,
}

impl<'a> Side<'a> {
    fn new(scope: &'a Scope, caches: &Caches, bundle: &'a Bundle) -> Result<Self, Diagnostic> {
        let checked = Checked::new(&bundle.spec)?;
        let files = resources::decode(&bundle.spec.resources)?;
        let (matches, invalid) = targets::matching(caches, bundle, &checked, None);
        if let Some(error) = invalid {
            return Err(error);
        }
        let matches = matches.into_iter().map(|one| (Key::of(&*one.cluster), one));
        let matches =
            matches.filter(|(key, _)| scope.clusters.is_none_or(|all| all.contains(&key.to_string()))).collect();
        Ok(Self { scope, bundle, checked, files, matches, variants: BTreeMap::new() })
    }

    fn deployed(&mut self, cluster: &Key) -> Result<Option<Deployed>, Diagnostic> {
        let Some(one) = self.matches.get(cluster) else { return Ok(None) };
        let found = self.variants.entry(one.choice.clone()?).or_insert_with_key(|choice| {
            let mut variant = tidegate_render::variant(&self.checked, &self.files, choice, self.scope.settings)?;
            self.scope.caches.rules(self.scope.namespace).confine(&mut variant.options)?;
            let fixed = (!variant.templates.varies)
                .then(|| variant.templates.deployment_values(&template_context(&one.cluster)))
                .transpose()?;
            let Rendered { objects, chart, encrypted, .. } = &variant.rendered;
            let content = json!([objects, chart, encrypted, fixed, variant.options.downstream_resources]);
            let id = DeploymentId::new(&sha256_hex(content.to_string()), &variant.options);
            Ok((Rc::new(variant), id))
        });
        let (variant, id) = found.clone()?;
        let own = variant
            .templates
            .varies
            .then(|| variant.templates.deployment_values(&template_context(&one.cluster)))
            .transpose()?;
        let id = own.map_or_else(|| id.clone(), |values| id.with_values(&sha256_hex(json!(values).to_string())));
        Ok(Some(Deployed { id: id.as_str().into(), variant }))
    }

    fn objects(&self, cluster: &Key, deployed: &Deployed, plan: &mut Plan) -> Result<Objects, Diagnostic> {
        let name = self.bundle.name_any();
        let member = &self.matches[cluster].cluster;
        let reported = member.status.as_ref().map(|status| status.agent.kubernetes_version.as_str());
        let reported = reported.filter(|version| !version.is_empty());
        let version = self.scope.kube_version.or(reported);
        let preview = preview::of(&name, &deployed.variant, &template_context(member), version)?;
        let uses = |word| deployed.variant.rendered.chart.as_ref().is_some_and(|chart| chart.mentions(&[word]));
        let mut caveats: Vec<&str> = preview.caveats.iter().map(|caveat| caveat.message.as_str()).collect();
        if uses("lookup ") {
            caveats.push("the chart uses lookup, which finds nothing here");
        }
        if ["randAlpha", "genCA", "genSelfSigned", "uuidv4"].into_iter().any(uses) {
            caveats.push("the chart makes random values, which differ each time");
        }
        if !deployed.variant.options.downstream_resources.is_empty() {
            caveats.push("the copies of downstreamResources are left out");
        }
        plan.uncertain.extend(caveats.iter().map(|caveat| format!("{name}: {caveat}")));
        Ok(Objects { known: [preview.objects, preview.hooks].concat(), has_unknown: preview.has_unknown_objects })
    }
}

#[derive(Default)]
struct Objects {
    known: Vec<Value>,
    /// It has others, which only a key could show.
    has_unknown: bool,
}

/// A value at the base revision and at the new one. `None` where the bundle or the cluster has nothing.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Pair<T> {
    old: Option<T>,
    new: Option<T>,
}

impl<T> Pair<T> {
    fn map<'a, U>(&'a self, convert: impl Fn(&'a T) -> U) -> Pair<U> {
        Pair { old: self.old.as_ref().map(&convert), new: self.new.as_ref().map(&convert) }
    }
}

/// Identifies a deployment and its options, for which the variant's address stands.
type Identity = (String, *const Variant);

struct Comparison<'a> {
    name: String,
    sides: Pair<Side<'a>>,
    removal_limit: usize,
    known: BTreeMap<Pair<Identity>, Result<Rc<Change>, Diagnostic>>,
    /// The clusters that change, and whether each had one before.
    updated: BTreeMap<Key, bool>,
    /// How many clusters get only options that change no object.
    reconfigured: usize,
}

pub fn compare(
    scope: &Scope,
    old: Option<&Bundle>,
    new: Option<&Bundle>,
    plan: &mut Plan,
    changes: &mut Changes,
) -> Result<(), Diagnostic> {
    let Some(bundle) = new.or(old) else { return Ok(()) };
    let name = bundle.name_any();
    let after = new.map(|new| Side::new(scope, scope.caches, new)).transpose()?;
    let before = old.and_then(|old| at_base(Side::new(scope, scope.base_caches, old), &name, plan));
    let clusters: BTreeSet<Key> = before.iter().chain(&after).flat_map(|side| side.matches.keys().cloned()).collect();
    let mut comparison = Comparison {
        name: name.clone(),
        removal_limit: after.as_ref().or(before.as_ref()).map_or(0, |side| side.checked.strategy.removal_limit),
        sides: Pair { old: before, new: after },
        known: BTreeMap::new(),
        updated: BTreeMap::new(),
        reconfigured: 0,
    };
    let mut outcome = Ok(());
    for cluster in &clusters {
        match comparison.change_on(cluster, plan) {
            Ok(None) => {}
            Ok(Some(change)) => {
                let is_paused = scope.caches.clusters.get(cluster).is_some_and(|found| scope.is_paused(bundle, &found));
                if change.action == "remove" && is_paused {
                    let note =
                        format!("the removal of {name} waits where the GitRepo, the bundle or the cluster is paused");
                    plan.notes.insert(note);
                }
                changes.add(scope.namespace, cluster, change)
            }
            Err(error) => outcome = outcome.and(Err(error)),
        }
    }
    let Comparison { sides, updated, reconfigured, .. } = comparison;
    if reconfigured > 0 {
        plan.notes
            .insert(format!("{name} gets options that change no object, at once, on {reconfigured} of its clusters"));
    }
    let Some(side) = sides.new.as_ref().or(sides.old.as_ref()) else { return outcome };
    let now = Timestamp::now();
    let live = scope.caches.bundles.get(&Key::new(scope.namespace, &name));
    let in_force = live.as_ref().and_then(|live| live.status.as_ref()).map(|status| &status.rollout.rules);
    let at_base = sides.old.as_ref().map(|old| &old.checked.strategy.rules);
    let inherited = changes.inherited.get(&name).into_iter().flatten();
    let own = in_force.filter(|rules| !rules.partitions.is_empty()).or(at_base).or(in_force);
    let rules = strictest(inherited.chain(own)).unwrap_or_default().into_owned();
    let clusters = simulated_clusters(&sides, &updated, &rules, now, plan);
    let simulated = match scope.stages {
        [] => waves::simulate(bundle, &side.checked.strategy, rules, clusters, now),
        all => stages::simulate(all, bundle, &side.checked.strategy, &rules, clusters, now),
    };
    let is_relabel_alone = old.zip(new).is_some_and(|(old, new)| old.spec == new.spec);
    if simulated.is_loosened && !is_relabel_alone {
        let advice = format!(
            "the old ones hold too, until a revision has passed them or you run `tidegate approve {name} --loosen`"
        );
        plan.notes.insert(format!("{name} gets weaker gates or health rules; {advice}"));
    } else if old.zip(new).is_some_and(|(old, new)| old.spec.rollout_strategy != new.spec.rollout_strategy) {
        plan.notes.insert(format!("{name} gets another rolloutStrategy, which takes effect at once"));
    }
    if !updated.is_empty() && is_relabel_alone {
        plan.notes
            .insert("a change of labels starts no soak, but waits while an earlier gate is shut or failing; if that gate needs approval, the change may need `tidegate approve` too".into());
    } else if !updated.is_empty() && !changes.replaced.contains(&name) {
        changes.rollouts.push(simulated);
    }
    outcome
}

/// An error at the base revision is not the change's fault. It only makes the plan incomplete.
fn at_base<T>(result: Result<T, Diagnostic>, name: &str, plan: &mut Plan) -> Option<T> {
    if result.is_err() {
        let message = format!("{name} cannot be rendered at the base, so what it runs now, and may lose, is not known");
        plan.cannot_tell(&message);
    }
    result.ok()
}

impl Comparison<'_> {
    /// `None` if the cluster's deployment ID stays the same.
    fn change_on(&mut self, cluster: &Key, plan: &mut Plan) -> Result<Option<Rc<Change>>, Diagnostic> {
        let deployed = Pair {
            old: self.sides.old.as_mut().and_then(|side| at_base(side.deployed(cluster), &self.name, plan)?),
            new: self.sides.new.as_mut().map_or(Ok(None), |side| side.deployed(cluster))?,
        };
        let ids = deployed.map(|one| &one.id);
        if ids.old == ids.new {
            let options = deployed.map(|one| &one.variant.options);
            self.reconfigured += usize::from(options.old != options.new);
            return Ok(None);
        }
        let identity = deployed.map(|one| (one.id.clone(), Rc::as_ptr(&one.variant)));
        if !self.known.contains_key(&identity) {
            let change = self.render_change(cluster, &deployed, plan);
            self.known.insert(identity.clone(), change.map(Rc::new));
        }
        let change = self.known[&identity].clone()?;
        self.updated.insert(cluster.clone(), deployed.old.is_some());
        Ok(Some(change))
    }

    fn render_change(&self, cluster: &Key, deployed: &Pair<Deployed>, plan: &mut Plan) -> Result<Change, Diagnostic> {
        let name = &self.name;
        let before = self.sides.old.as_ref().zip(deployed.old.as_ref());
        let after = self.sides.new.as_ref().zip(deployed.new.as_ref());
        let old = before.and_then(|(side, one)| at_base(side.objects(cluster, one, plan), name, plan));
        let Objects { known: mut old, mut has_unknown } = old.unwrap_or_default();
        let new = after.map(|(side, one)| side.objects(cluster, one, plan)).transpose()?;
        if let Some(new) = new.as_ref().filter(|new| new.has_unknown) {
            // An object that seems to be gone may be among the unknown ones.
            let id = |object: &Value| ObjectId::from(&object::key(object));
            old.retain(|object| new.known.iter().any(|other| id(other) == id(object)));
            has_unknown = true;
        }
        if has_unknown {
            plan.cannot_tell(&format!("{name}: what it changes or deletes is not all known with no key"));
        }
        let new = new.map(|new| new.known);
        let both = deployed.map(|one| &one.variant.options);
        let options = both.new.or(both.old).cloned().unwrap_or_default();
        if new.as_ref().is_some_and(Vec::is_empty) && !old.is_empty() && !allows_empty(&options) {
            return Err(Diagnostic::new("the bundle has no objects left; to prune them all, set `allowEmpty: true`"));
        }
        let location = |options: &Options| (options.target_namespace().to_owned(), release_name(name, options));
        let forecast = Forecast {
            options: &options,
            is_removal: both.new.is_none(),
            is_chart: deployed.old.as_ref().is_some_and(|one| one.variant.rendered.chart.is_some()),
            is_other_release: both.old.zip(both.new).is_some_and(|(old, new)| location(old) != location(new)),
        };
        if forecast.is_removal && options.delete_namespace == Some(true) {
            let metadata = json!({"name": options.target_namespace()});
            // The bundle's own manifest of it comes later, and replaces this one.
            old.insert(0, json!({"apiVersion": "v1", "kind": "Namespace", "metadata": metadata}));
        }
        let after = new.unwrap_or_default();
        let objects = difference::of(&old, &after, &forecast);
        let action = match (both.old, both.new) {
            (None, _) => "add",
            (_, None) => "remove",
            _ if objects.is_empty() && !has_unknown => "redeploy",
            _ => "change",
        };
        Ok(Change { bundle: name.clone(), action, objects, after, removal_limit: self.removal_limit })
    }
}

/// The clusters, sorted as the rollout takes them: those that are targeted, and then those that the bundle leaves.
fn simulated_clusters(
    sides: &Pair<Side>,
    updated: &BTreeMap<Key, bool>,
    rules: &GateRules,
    now: Timestamp,
    plan: &mut Plan,
) -> Vec<SimulatedCluster> {
    let Some(main) = sides.new.as_ref().or(sides.old.as_ref()) else { return Vec::new() };
    let mut parser = WindowParser::new(main.scope.caches, now);
    let mut stand_ins = BTreeMap::new();
    let is_leaving = |cluster: &Key| sides.new.as_ref().is_none_or(|side| !side.matches.contains_key(cluster));
    let staying = sides.new.iter().flat_map(|side| side.matches.iter().map(move |(key, one)| (key, one, side)));
    let old = sides.old.iter().flat_map(|side| side.matches.iter().map(move |(key, one)| (key, one, side)));
    let mut matches: Vec<_> = staying.chain(old.filter(|(key, ..)| is_leaving(key))).collect();
    matches.sort_by_key(|(key, ..)| (is_leaving(key), &key.name, &key.namespace));
    let earlier = rules.partitions.iter().map(|partition| &partition.matcher);
    let earlier = Criteria::of_each("partition", earlier).unwrap_or_default();
    // A cluster that still waits for an earlier commit takes part in this one's rollout.
    let deployments = main.scope.caches.deployments_of(&Key::new(main.scope.namespace, &main.bundle.name_any()));
    let behind = deployments.iter().filter(|it| it.spec.deployment_id != it.spec.staged_deployment_id);
    let behind: BTreeSet<Key> = behind.filter_map(|deployment| deployment.cluster()).collect();
    let simulated = |(key, one, side): (&Key, &Match, &Side)| {
        let desired = stand_ins.entry((is_leaving(key), one.choice.clone().ok()?)).or_insert_with_key(|(_, choice)| {
            targets::unrendered("", Options::default(), &side.checked.targeting.options(choice), Features::default())
        });
        let target = one.target(main.bundle, &main.checked, Ok(desired.clone()), &mut parser);
        plan.errors.extend(target.desired.as_ref().err().map(ToString::to_string));
        Some(SimulatedCluster {
            earlier_partitions: (0..earlier.len()).filter(|at| earlier[*at].matches(&one.facts)).collect(),
            gets_revision: updated.contains_key(key) || behind.contains(key),
            stage: main.scope.stage_of(main.bundle, key, &one.facts),
            is_new: updated.get(key) == Some(&false),
            is_leaving: is_leaving(key),
            is_paused: main.scope.is_paused(main.bundle, &one.cluster),
            is_offline: one.cluster.status.as_ref().is_some_and(|status| status.agent.offline),
            target,
        })
    };
    matches.into_iter().filter_map(simulated).collect()
}

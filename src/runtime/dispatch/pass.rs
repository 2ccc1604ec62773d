//! One pass over one Bundle, up to the writes.

use k8s_openapi::jiff::Timestamp;
use kube::ResourceExt;
use tidegate_api::{Bundle, labels};
use tidegate_model::relations::repo_of;
use tidegate_model::source::is_retired;
use tidegate_model::status::conditions::exact_time;
use tidegate_model::{Key, source};

use super::decide::{BundleContext, Decision, Intent};
use super::depends::Dependencies;
use super::places::ClusterState;
use super::siblings::Siblings;
use super::targets::Resolved;
use super::{Caches, Version, decide, places};

pub struct Pass {
    pub places: Vec<ClusterState>,
    pub decision: Decision,
}

impl Intent {
    /// What the GitRepo says holds at once, even while its repository cannot be fetched.
    pub fn of_living(caches: &Caches, bundle: &Bundle) -> Self {
        let repo = repo_of(bundle).and_then(|repo| caches.gitrepos.get(&repo));
        Self::Deploy {
            paused: (bundle.spec.paused && (!is_retired(bundle) || bundle.annotations().contains_key(labels::PAUSED)))
                || repo.is_some_and(|repo| repo.spec.paused),
        }
    }
}

impl Pass {
    /// No deadline counts from earlier than `seeing_since`.
    pub fn over(
        caches: &Caches,
        (key, bundle): (&Key, Option<&Bundle>),
        intent: Intent,
        resolved: &Resolved,
        now: Timestamp,
        seeing_since: Timestamp,
    ) -> Self {
        let labels = bundle.map(|bundle| bundle.labels().clone()).unwrap_or_default();
        // Once a Bundle is gone, its deployments still tell of its source.
        let last = bundle.is_none().then(|| caches.deployments_of(key).pop()).flatten();
        let mut places = places::of(caches, key, bundle, resolved, now);
        // After the places, so that it knows of every change that is staged in them.
        let mut siblings = Siblings::of(caches, key, last.as_ref().map_or(&labels, |last| last.labels()));
        siblings.is_publishing |= caches.bundles.get(key).as_deref().map(Version::of) != bundle.map(Version::of);
        if let Some(bundle) = bundle.filter(|bundle| !bundle.spec.depends_on.is_empty()) {
            let dependencies = Dependencies::of(caches, bundle);
            places.iter_mut().for_each(|place| place.waits_for = dependencies.hold(&place.cluster));
        }
        if !siblings.predecessors.is_empty() {
            let (old, own) = (siblings.predecessors.join(" or "), &key.name);
            let wait = format!(
                "its chart had another release name in the bundle {old}; set that as helm.releaseName, or run `tidegate approve {own}`"
            );
            places.iter_mut().for_each(|place| place.waits_for = Some(Ok(wait.clone())));
        }
        let repo = bundle.and_then(repo_of).and_then(|repo| caches.gitrepos.get(&repo));
        let annotation = |key| bundle.and_then(|bundle| bundle.annotations().get(key).cloned()).unwrap_or_default();
        let orders = BundleContext {
            bundle: key,
            labels: &labels,
            depends_on: bundle.map_or(&[], |bundle| &bundle.spec.depends_on),
            intent,
            keep: repo.is_some_and(|repo| repo.spec.keep_resources)
                || bundle.is_some_and(|bundle| bundle.spec.options.keep_resources == Some(true)),
            resolved,
            memory: bundle.and_then(|bundle| Some(bundle.status.as_ref()?.rollout.clone())).unwrap_or_default(),
            requests: serde_json::from_str(&annotation(labels::REQUESTS)).unwrap_or_default(),
            now,
            seeing_since,
            siblings: &siblings,
            read_at: read_at(bundle, resolved, now),
            renamed_at: if siblings.successor.is_some() { annotation(labels::RETIRED) } else { String::new() },
            approved_until: annotation(labels::REMOVALS_APPROVED),
        };
        let mut decision = decide::decide(&orders, &places);
        decision.awaits_siblings |= !siblings.predecessors.is_empty() || siblings.successor.is_some();
        Self { places, decision }
    }
}

/// When the hub learnt what a Bundle says. For one that is written by hand, that is when its revision began.
fn read_at(bundle: Option<&Bundle>, resolved: &Resolved, now: Timestamp) -> String {
    let retired_at = bundle.and_then(|bundle| bundle.annotations().get(labels::RETIRED)).map(String::as_str);
    let rollout = bundle.and_then(|bundle| bundle.status.as_ref()).map(|status| &status.rollout);
    let began = rollout.filter(|rollout| rollout.inputs == resolved.inputs).and_then(|rollout| rollout.history.first());
    let known = retired_at.or(bundle.and_then(source::read_at)).or(began.map(|entry| entry.started_at.as_str()));
    // A time from a clock that runs ahead would outrank the orders that follow.
    let this_second = Timestamp::from_second(now.as_second()).unwrap_or(now);
    exact_time(known.and_then(|time| time.parse().ok()).unwrap_or(this_second).min(now))
}

//! The change from what a cluster runs, where that is not the newest revision. A small commit ships all that waits.

use std::collections::BTreeMap;
use std::rc::Rc;

use kube::{Client, ResourceExt};
use serde_json::Value;
use tidegate_api::{Bundle, Options, labels};
use tidegate_model::base::object::ObjectId;
use tidegate_model::manifest::Rendered;
use tidegate_model::source::moves::Moved;
use tidegate_model::stored::{DeploymentId, revision, values};
use tidegate_model::variant::DeploymentValues;
use tidegate_model::{ApiError, Key, describe};
use tidegate_plan::bundle::Deployment;
use tidegate_plan::member::Forecast;
use tidegate_render::preview;
use tidegate_runtime::Caches;
use tidegate_runtime::hub::read::{self, ReadError};
use tidegate_runtime::snapshot::stages;
use tidegate_view::load;

use super::difference::{self, ObjectChange};
use super::groups::{Change, Changes};
use super::result::Waiting;
use crate::cli::{Hub, output};

/// With values for each cluster, each is a render of its own, and an emergency must not wait for hundreds.
const MAX_RENDERED: usize = 20;

/// What `tidegate approve --now` ships to these clusters, or to all if there are none.
pub async fn of_hub(client: &Client, hub: &Hub, bundles: &[Bundle], clusters: &[String]) -> Vec<Waiting> {
    let selector = format!("{}={}", labels::BUNDLE_NAMESPACE, hub.namespace);
    let caches = load::snapshot(client, &hub.namespace, Some(&selector)).await.unwrap_or_else(|error| {
        output::note(format_args!("warning: cannot show what the clusters get: {}", describe(&error)));
        Caches::default()
    });
    let is_chosen = |cluster: &Key| clusters.is_empty() || clusters.contains(&cluster.to_string());
    let bundles: Vec<Key> = bundles.iter().map(Key::of).collect();
    changes(client, hub, &caches, &bundles, Some(&Changes::default()), &is_chosen).await
}

/// What waits for the chosen clusters of one Bundle.
pub async fn of_caches(
    client: &Client,
    hub: &Hub,
    caches: &Caches,
    bundle: Key,
    is_chosen: &dyn Fn(&Key) -> bool,
) -> Vec<Waiting> {
    changes(client, hub, caches, &[bundle], None, is_chosen).await
}

/// A cluster that `planned` changes is to get that, and any other what is staged for it. A plan shows a first install
/// itself, so that is here only if there is none.
pub async fn changes(
    client: &Client,
    hub: &Hub,
    caches: &Caches,
    bundles: &[Key],
    planned: Option<&Changes>,
    is_chosen: &dyn Fn(&Key) -> bool,
) -> Vec<Waiting> {
    let shows_installs = planned.is_none();
    let none = Changes::default();
    let planned = planned.unwrap_or(&none);
    let mut groups = BTreeMap::<_, Waiting>::new();
    for bundle in bundles {
        for deployment in caches.deployments_of(bundle) {
            let Some(cluster) = deployment.cluster().filter(is_chosen) else { continue };
            let spec = &deployment.spec;
            let applied = &deployment.reported().applied_deployment_id;
            let change = planned.of(bundle, &cluster);
            let is_behind =
                *applied != spec.staged_deployment_id || (change.is_some() && trails(caches, bundle, &cluster));
            if (applied.is_empty() && !shows_installs) || !is_behind || spec.remove {
                continue;
            }
            let receivers = receivers(caches, &deployment);
            let key = (bundle, applied.clone(), spec.staged_deployment_id.clone(), change.map(Rc::as_ptr), receivers);
            if !groups.contains_key(&key) {
                let objects = match groups.len() {
                    ..MAX_RENDERED => objects(client, &deployment, change).await.map_err(|error| why_unknown(&error)),
                    _ => Err(format!("only {MAX_RENDERED} different changes are shown")),
                };
                let objects = objects.map(|objects| with_moves(objects, &key.4, planned, &cluster));
                let waiting = Waiting {
                    namespace: bundle.namespace.clone(),
                    bundle: bundle.name.clone(),
                    clusters: Vec::new(),
                    commit: deployment.applied_commit().into(),
                    note: objects.as_ref().err().cloned().unwrap_or_default(),
                    objects: objects.unwrap_or_default(),
                };
                groups.insert(key.clone(), waiting);
            }
            groups.entry(key).and_modify(|waiting| waiting.clusters.push(hub.shown(&cluster)));
        }
    }
    let mut all: Vec<Waiting> = Vec::new();
    for waiting in groups.into_values().filter(|it| !it.objects.is_empty() || !it.note.is_empty()) {
        let says_the_same = |it: &&mut Waiting| {
            !it.note.is_empty()
                && (&it.namespace, &it.bundle) == (&waiting.namespace, &waiting.bundle)
                && (&it.commit, &it.note) == (&waiting.commit, &waiting.note)
        };
        match all.iter_mut().find(says_the_same) {
            Some(same) => same.clusters.extend(waiting.clusters),
            None => all.push(waiting),
        }
    }
    all.iter_mut().for_each(|waiting| waiting.clusters.sort());
    all
}

/// A viewer is refused every time, which is no fault.
fn why_unknown(error: &ReadError) -> String {
    match error {
        ReadError::Api { what, source: ApiError::Status { code: 403, .. } } => format!("you may not read the {what}"),
        other => describe(other),
    }
}

/// Whether the cluster's stage has another version of the Bundle than the head of the branch.
fn trails(caches: &Caches, bundle: &Key, cluster: &Key) -> bool {
    let Some(stored) = caches.bundles.get(bundle) else { return false };
    let Some(repo) = caches.source_of(&stored) else { return false };
    let layout = stages::layout(caches, &repo).unwrap_or_default();
    let Some(commit) = layout.of_cluster(cluster).and_then(|stage| stage.commit()) else { return false };
    let head = caches.revisions_of(&repo.key()).head().and_then(|head| revision::open(head).ok());
    commit.bundles.get(&bundle.name).map(|it| &it.spec)
        != head.as_ref().and_then(|it| Some(&it.get(&bundle.name)?.spec))
}

/// A note for each stage and pin that does not have the head of the branch.
pub fn behind_head(caches: &Caches, repo: &Key) -> Vec<String> {
    let status = caches.gitrepos.get(repo).and_then(|repo| repo.status.clone()).unwrap_or_default();
    let behind = status.stages.iter().filter(|stage| stage.commit != status.commit && !stage.commit.is_empty());
    let stages = behind.map(|stage| {
        let held = if stage.held { ", and is held there" } else { "" };
        format!(
            "the stage {} is at {:.12}{held}; it gets this change with all the commits since",
            stage.name, stage.commit
        )
    });
    let pins =
        status.pins.iter().map(|pin| format!("{} is pinned at {:.12}, and gets no change", pin.cluster, pin.commit));
    stages.chain(pins).collect()
}

/// The other bundles of the cluster that are to take objects from this deployment, each with such an object.
fn receivers(caches: &Caches, giver: &Deployment) -> Vec<(String, Moved)> {
    let mut found = Vec::new();
    for other in caches.deployments.in_namespace(&giver.namespace().unwrap_or_default()) {
        let bundle = other.bundle().and_then(|key| caches.bundles.get(&key));
        if let Some(bundle) = bundle.filter(|_| other.name_any() != giver.name_any()) {
            let recorded = other.spec.moved_in.iter().filter_map(|text| Moved::parse(text));
            let applied = giver.reported().applied_objects.iter().map(|object| &object.key);
            let wanted = applied.filter(|key| bundle.status.iter().any(|status| status.resource_key.contains(key)));
            let wanted = wanted.map(|key| Moved::of(giver.name_any(), key));
            let moved = recorded.filter(|moved| moved.from == giver.name_any()).chain(wanted);
            found.extend(moved.map(|moved| (other.name_any(), moved)));
        }
    }
    found
}

/// An object that another bundle takes, by a change that waits or by the planned one, is not just deleted.
fn with_moves(
    mut objects: Vec<ObjectChange>,
    receivers: &[(String, Moved)],
    planned: &Changes,
    cluster: &Key,
) -> Vec<ObjectChange> {
    for object in objects.iter_mut().filter(|object| matches!(object.action, "delete" | "keep")) {
        let id = ObjectId::from(&object.key);
        let waiting = receivers.iter().find(|(_, moved)| moved.matches(&id)).map(|(bundle, _)| bundle.as_str());
        if let Some(receiver) = planned.receiver_of(&id, cluster).or(waiting) {
            object.action = "move";
            object.note = format!("to the bundle {receiver}");
        }
    }
    objects
}

async fn objects(
    client: &Client,
    deployment: &Deployment,
    planned: Option<&Rc<Change>>,
) -> Result<Vec<ObjectChange>, ReadError> {
    let spec = &deployment.spec;
    let applied = &deployment.reported().applied_deployment_id;
    let last_ready = spec.last_ready.as_ref().filter(|last| last.deployment_id == *applied);
    let old = match applied.as_str() {
        "" => Vec::new(),
        id => stored(client, deployment, id, last_ready.map_or(&spec.options, |last| &last.options)).await?,
    };
    let new = match planned {
        Some(change) => change.after.clone(),
        None if spec.staged_deployment_id.is_empty() => Vec::new(),
        None => stored(client, deployment, &spec.staged_deployment_id, &spec.staged_options).await?,
    };
    let forecast = Forecast {
        options: &spec.staged_options,
        is_removal: new.is_empty(),
        is_chart: !deployment.reported().release.is_empty(),
        is_other_release: spec.options.target_namespace() != spec.staged_options.target_namespace(),
    };
    Ok(difference::of(&old, &new, &forecast))
}

/// The objects of a revision that the hub has stored.
async fn stored(
    client: &Client,
    deployment: &Deployment,
    id: &str,
    options: &Options,
) -> Result<Vec<Value>, ReadError> {
    let payload = read::payload(client, DeploymentId::content_in(id)).await?;
    let values = match DeploymentId::values_in(id) {
        Some(hash) => values::open(&read::values(client, &deployment.namespace().unwrap_or_default(), hash).await?)?,
        None => DeploymentValues::default(),
    };
    let rendered = Rendered {
        objects: payload.objects,
        chart: payload.chart,
        encrypted: payload.encrypted,
        ..Rendered::default()
    };
    let preview = preview::with_values(&deployment.name_any(), options, &rendered, &values, None)?;
    Ok([preview.objects, preview.hooks].concat())
}

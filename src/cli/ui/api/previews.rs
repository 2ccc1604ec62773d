//! Works out what an action will change, and whether the viewer may take it.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use serde_json::{Value, json};
use tidegate_api::PromotionAction;
use tidegate_model::Key;
use tidegate_model::base::names::{self, sha256_hex};
use tidegate_model::source::SourceObject;
use tidegate_plan::bundle::Deployment;
use tidegate_view::Entry;

use super::fleet::EXAMPLES;
use super::intents::{self, Action, Intent, Kind};
use super::viewer::Viewer;
use crate::cli::rollout::offer::{self, Ask, Offer};
use crate::cli::ui::access::Right;
use crate::cli::ui::error::Failure;
use crate::cli::{Hub, plan, promotion};

pub const CHANGED: &str = "it has changed since the page showed it; look at it again";

pub enum Write {
    Pause { is_paused: bool },
    Bundle(Box<Offer>),
    Stage(Key, Box<promotion::Change>),
}

pub struct Prepared {
    pub summary: String,
    /// The other fields of the preview.
    pub shown: Value,
    /// What the hash is of, besides the summary.
    identity: String,
    pub write: Write,
}

impl Prepared {
    pub fn hash(&self) -> String {
        sha256_hex(format!("{} {}", self.summary, self.identity))
    }
}

/// It takes the same right as the write does.
pub async fn prepare(viewer: &Viewer, hub: &Hub, intent: &Intent) -> Result<Prepared, Failure> {
    let caches = viewer.caches();
    let key = intent.key();
    let (source, is_paused) = match intent.kind {
        Kind::GitRepo => {
            viewer.get(&caches.gitrepos, &key).await.map(|it| (Some(SourceObject::GitRepo(it.clone())), it.spec.paused))
        }
        Kind::HelmOp => viewer
            .get(&caches.helmops, &key)
            .await
            .map(|it| (Some(SourceObject::HelmOp(it.clone())), it.spec.bundle.paused)),
        Kind::Bundle => viewer.get(&caches.bundles, &key).await.map(|it| (None, it.spec.paused)),
        Kind::Cluster => viewer.get(&caches.clusters, &key).await.map(|it| (None, it.spec.paused)),
    }?;
    match (intent.action, &source) {
        (Action::Pause | Action::Resume, _) => {
            viewer.require(&intent.own_right()).await?;
            if is_paused == (intent.action == Action::Pause) {
                return Err(Failure::conflict(CHANGED));
            }
            Ok(of_pause(viewer, intent, source.as_ref()))
        }
        (_, Some(source)) => of_stage(viewer, hub, intent, source).await,
        (_, None) => {
            viewer.require(&intent.own_right()).await?;
            of_bundle(viewer, hub, intent).await
        }
    }
}

/// What becomes of one deployment.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Goal {
    /// With the commit, which is empty for a Bundle that is written by hand.
    Gets(String),
    Removed,
    /// It has nothing to go back to.
    Stays,
}

impl Goal {
    /// `None` if nothing waits for it.
    fn awaited(entry: &Entry) -> Option<Self> {
        match entry {
            Entry { removing: true, .. } => Some(Self::Removed),
            Entry { is_current: false, desired_commit, .. } => Some(Self::Gets(desired_commit.clone())),
            _ => None,
        }
    }
}

/// The clusters that fare alike, for each bundle and partition.
fn moves<'a>(caption: &str, entries: impl Iterator<Item = (&'a Entry, &'a Goal)>) -> Value {
    let mut groups = BTreeMap::<_, Vec<&String>>::new();
    for (entry, goal) in entries {
        groups.entry((&entry.bundle, &entry.partition, &entry.commit, goal)).or_default().push(&entry.cluster);
    }
    let items = groups.into_iter().map(|((bundle, partition, from, goal), clusters)| {
        let (change, to) = match goal {
            Goal::Gets(commit) => ("deploy", commit.as_str()),
            Goal::Removed => ("remove", ""),
            Goal::Stays => ("none", ""),
        };
        json!({
            "bundle": bundle, "partition": partition, "change": change, "from": from, "to": to, "count": clusters.len(),
            "clusters": clusters[..clusters.len().min(EXAMPLES)],
        })
    });
    json!({"caption": caption, "moves": Vec::from_iter(items)})
}

fn deployment(viewer: &Viewer, bundle: &Key, cluster: &Key) -> Option<Arc<Deployment>> {
    let home = names::cluster_namespace(&cluster.namespace, &cluster.name);
    viewer.caches().deployments.get(&Key::new(&home, &bundle.name))
}

fn of_pause(viewer: &Viewer, intent: &Intent, source: Option<&SourceObject>) -> Prepared {
    let caches = viewer.caches();
    let key = intent.key();
    let is_paused = intent.action == Action::Pause;
    let of_source: Vec<Key> =
        source.iter().flat_map(|it| caches.bundles_of(&it.key())).map(|it| Key::of(&*it)).collect();
    let is_its = |bundle: &Key| {
        intent.kind == Kind::Cluster || of_source.contains(bundle) || (intent.kind == Kind::Bundle && *bundle == key)
    };
    let rollouts = Vec::from_iter(viewer.shared.view.rollouts().into_iter().filter(|(bundle, _)| is_its(bundle)));
    let mut waiting = Vec::new();
    let mut staged = BTreeSet::new();
    let mut has_hidden = false;
    for (bundle, rollout) in &rollouts {
        let own = rollout.deployments.iter().filter(|(cluster, _)| intent.kind != Kind::Cluster || **cluster == key);
        for (cluster, entry, goal) in own.filter_map(|(cluster, entry)| Some((cluster, entry, Goal::awaited(entry)?))) {
            let id = deployment(viewer, bundle, cluster).map(|it| it.spec.staged_deployment_id.clone());
            staged.insert((bundle, caches.bundles.get(bundle).and_then(|it| it.metadata.generation), id));
            match viewer.scope.lists("bundles", &bundle.namespace) && viewer.scope.lists("clusters", &cluster.namespace)
            {
                true => waiting.push((entry, goal)),
                false => has_hidden = true,
            }
        }
    }
    let (summary, caption) = match is_paused {
        true => {
            (format!("Nothing more is applied or removed for {}, until someone resumes it.", key.name), "This is held")
        }
        false => (
            format!("Changes are applied for {} again.", key.name),
            "This waits, and must still pass its gates and windows",
        ),
    };
    let mut shown = moves(caption, waiting.iter().map(|(entry, goal)| (*entry, goal)));
    shown["hasHidden"] = has_hidden.into();
    // A pause is what someone wants in an emergency, so no newer commit makes them look again.
    let identity = if is_paused { String::new() } else { format!("{staged:?}") };
    Prepared { summary, shown, identity, write: Write::Pause { is_paused } }
}

/// The objects of a change are in Secrets and Contents.
async fn reads_files(viewer: &Viewer, namespace: &str) -> Result<bool, Failure> {
    Ok(viewer.may(Right::new("get", "secrets", namespace, "")).await?
        && viewer.may(Right::new("get", "contents", "", "")).await?)
}

async fn of_bundle(viewer: &Viewer, hub: &Hub, intent: &Intent) -> Result<Prepared, Failure> {
    let caches = viewer.caches();
    let key = intent.key();
    let bundle = caches.bundles.get(&key).filter(|_| intent.kind == Kind::Bundle).ok_or(Failure::conflict(CHANGED))?;
    let is_meant = |offer: &Offer| {
        intents::action_of(offer.ask) == intent.action
            && offer.stage == intent.stage
            && offer.rollout.revision == intent.revision
    };
    let offer = offer::offers(&bundle, caches.source_of(&bundle).as_ref())
        .into_iter()
        .find(is_meant)
        .ok_or(Failure::conflict(CHANGED))?;
    let rollout = viewer.shared.view.rollout(&key);
    let own = || rollout.deployments.iter().filter(|(_, entry)| offer.stage.is_empty() || entry.view == offer.stage);
    let goal = |cluster: &Key, entry: &Entry| match offer.ask {
        Ask::Approve | Ask::Retry => Goal::awaited(entry),
        Ask::ApproveRemoval => entry.removing.then_some(Goal::Removed),
        Ask::Rollback => {
            let changed = deployment(viewer, &key, cluster).filter(|it| it.spec.revision == offer.rollout.revision)?;
            Some(changed.spec.last_ready.as_ref().map_or(Goal::Stays, |last| Goal::Gets(last.commit.clone())))
        }
    };
    let all = own().filter_map(|(cluster, entry)| Some((cluster, entry, goal(cluster, entry)?)));
    let (moving, hidden): (Vec<_>, Vec<_>) =
        all.partition(|(cluster, ..)| viewer.scope.lists("clusters", &cluster.namespace));
    let caption = match offer.ask {
        Ask::Approve | Ask::Retry => "This waits. Each later gate, approval and window still holds its own partition",
        Ask::ApproveRemoval => "This is removed",
        Ask::Rollback => "These clusters have got the revision",
    };
    let mut shown = moves(caption, moving.iter().map(|(_, entry, goal)| (*entry, goal)));
    shown["hasHidden"] = (!hidden.is_empty()).into();
    if offer.ask != Ask::Rollback && reads_files(viewer, &key.namespace).await? {
        let is_chosen = |cluster: &Key| moving.binary_search_by_key(&cluster, |(key, ..)| *key).is_ok();
        shown["groups"] = json!(plan::waiting_in(&viewer.shared.client, hub, caches, key.clone(), &is_chosen).await);
    }
    let only_halts = offer.ask == Ask::Rollback && moving.iter().chain(&hidden).all(|(.., goal)| *goal == Goal::Stays);
    let result =
        if only_halts { "will only be halted, as no cluster has anything to go back to" } else { &offer.result };
    let summary = format!("The revision {} of {} {result}.", offer.rollout.revision, key.name);
    // Those that wait change as the rollout goes on, so it is all its clusters that must be the same.
    let identity = format!("{} {:?}", offer.identity(), Vec::from_iter(own().map(|(cluster, _)| cluster)));
    Ok(Prepared { summary, shown, identity, write: Write::Bundle(Box::new(offer)) })
}

async fn of_stage(viewer: &Viewer, hub: &Hub, intent: &Intent, object: &SourceObject) -> Result<Prepared, Failure> {
    let key = object.key();
    for resource in ["sourcerevisions", "assignments"] {
        viewer.require(&Right::new("list", resource, &key.namespace, "")).await?;
    }
    let source = promotion::Source::within(viewer.shared.client.clone(), viewer.shared.view.caches.clone(), &key);
    let source = promotion::Source {
        reads_files: reads_files(viewer, &key.namespace).await?,
        ..source.map_err(Failure::conflict)?
    };
    let commit = Some(intent.commit.as_str()).filter(|commit| !commit.is_empty());
    let cluster = hub.cluster(&intent.cluster);
    if matches!(intent.action, Action::Pin | Action::Unpin) {
        viewer.get(&viewer.caches().clusters, &cluster).await?;
    }
    let to_stage = |action| anyhow::Ok((source.checked(&intent.stage)?, promotion::request(action, commit)));
    let (stage, request) = match intent.action {
        Action::Pin => promotion::pin_request(&source, &cluster, commit),
        Action::Unpin => Ok(promotion::unpin_request(&source, &cluster)),
        Action::Promote => to_stage(PromotionAction::Promote),
        Action::Rollback => to_stage(PromotionAction::Rollback),
        Action::Retry => to_stage(PromotionAction::Retry),
        _ => Err(anyhow::anyhow!("that is asked of a Bundle")),
    }
    .map_err(Failure::conflict)?;
    // The stage is the one that the request goes to, and not the one that the intent claims.
    viewer.require(&intents::stage_right(object, &stage)).await?;
    if intents::shown_commit(object, &stage) != intent.revision {
        return Err(Failure::conflict(CHANGED));
    }
    let mut change = promotion::change(&source, hub, stage, request).await.map_err(Failure::conflict)?;
    for group in &mut change.preview.groups {
        group.clusters.retain(|cluster| viewer.scope.lists("clusters", &hub.cluster(cluster).namespace));
    }
    change.preview.groups.retain(|group| !group.clusters.is_empty());
    let clusters = source.clusters_of(&change.stage);
    let identity = format!("{} {} {} {clusters:?}", change.from, change.to, json!(change.request));
    Ok(Prepared {
        summary: change.summary.clone(),
        shown: json!(change),
        identity,
        write: Write::Stage(key, Box::new(change)),
    })
}

//! Previews an action, and carries it out under the viewer's name.
//!
//! The preview has a hash of what it shows. An action is worked out anew, and is taken only if that gives the same hash.

use std::collections::BTreeMap;

use axum::body::Bytes;
use axum::extract::Path;
use axum::http::StatusCode;
use axum::response::Response;
use serde::Deserialize;
use serde_json::{Value, json};
use tidegate_api::PromotionAction;
use tidegate_model::Key;
use tidegate_model::base::names::{self, sha256_hex};
use tidegate_model::source::SourceObject;
use tidegate_view::Entry;

use super::fleet::EXAMPLES;
use super::intents::{self, Action, Intent, Kind};
use super::viewer::Viewer;
use crate::cli::author::{Author, Reason};
use crate::cli::rollout::offer::{self, Ask, Offer};
use crate::cli::ui::access::Right;
use crate::cli::ui::error::Failure;
use crate::cli::{Hub, pause, plan, promotion};

const CHANGED: &str = "it has changed since the page showed it; look at it again";

#[derive(Deserialize)]
struct Request {
    intent: Intent,
    /// That of the preview.
    #[serde(default)]
    hash: String,
    #[serde(default)]
    reason: String,
}

enum Write {
    Pause { is_paused: bool },
    Bundle(Box<Offer>),
    Stage(Key, Box<promotion::Change>),
}

struct Prepared {
    summary: String,
    /// The other fields of the preview.
    shown: Value,
    /// What the hash is of, besides the summary.
    identity: String,
    write: Write,
}

impl Prepared {
    fn hash(&self) -> String {
        sha256_hex(format!("{} {}", self.summary, self.identity))
    }
}

/// Whether the page should offer what writes this object.
pub async fn right(viewer: Viewer, Path([resource, namespace, name]): Path<[String; 3]>) -> Result<Response, Failure> {
    let is_allowed =
        viewer.shared.allows_actions && viewer.may(Right::new("patch", &resource, &namespace, &name)).await?;
    viewer.answer(move |_| json!({"allowed": is_allowed})).await
}

pub async fn preview(viewer: Viewer, body: Bytes) -> Result<Response, Failure> {
    run(viewer, &body, false).await
}

pub async fn act(viewer: Viewer, body: Bytes) -> Result<Response, Failure> {
    run(viewer, &body, true).await
}

async fn run(viewer: Viewer, body: &[u8], acts: bool) -> Result<Response, Failure> {
    if !viewer.shared.allows_actions {
        return Err(Failure::forbidden("actions are off; start the dashboard with --allow-actions, or with sign-in"));
    }
    let invalid = |error: String| Failure(StatusCode::BAD_REQUEST, error);
    let Request { intent, hash, reason } = serde_json::from_slice(body).map_err(|error| invalid(error.to_string()))?;
    let reason = Reason::new(&reason).map_err(|error| invalid(format!("the reason: {error}")))?;
    let own = viewer.clone();
    let work = async move || {
        let hub = Hub { connection: own.shared.connection.clone(), namespace: intent.namespace.clone() };
        let prepared = prepare(&own, &hub, &intent).await?;
        if !acts {
            let (hash, mut shown) = (prepared.hash(), prepared.shown);
            (shown["summary"], shown["hash"]) = (prepared.summary.into(), hash.into());
            return Ok(shown);
        }
        if hash != prepared.hash() {
            return Err(Failure::conflict(CHANGED));
        }
        write(&own, &intent, prepared.write, &reason).await.map_err(Failure::conflict)?;
        Ok(json!({"summary": prepared.summary}))
    };
    // A preview renders bundles, which the thread of the watches must not wait for.
    let runtime = tokio::runtime::Handle::current();
    let answer =
        tokio::task::spawn_blocking(move || runtime.block_on(work())).await.map_err(Failure::unavailable)??;
    viewer.answer(|_| answer).await
}

async fn write(viewer: &Viewer, intent: &Intent, write: Write, reason: &Reason) -> anyhow::Result<()> {
    let client = &viewer.shared.client;
    let author =
        &Author::new(client, reason).await.acting_for(viewer.person.as_ref().map(|person| person.name.clone()));
    match write {
        Write::Pause { is_paused } => {
            let found =
                pause::find(&[intent.kind.resource().into(), intent.name.clone()], client, &intent.namespace).await?;
            pause::write_paused(found, is_paused, author).await
        }
        Write::Bundle(offer) => offer.take(client, author).await,
        Write::Stage(repo, change) => {
            promotion::submit(client, author, &repo, &change.stage, &change.request).await.map(drop)
        }
    }
}

/// It takes the same right as the write does.
async fn prepare(viewer: &Viewer, hub: &Hub, intent: &Intent) -> Result<Prepared, Failure> {
    let (caches, key) = (viewer.caches(), intent.key());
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

/// The clusters that go from one commit to another, for each bundle.
fn moves<'a>(entries: impl Iterator<Item = (&'a Entry, String)>) -> Value {
    let mut groups = BTreeMap::<_, Vec<&String>>::new();
    entries.for_each(|(entry, to)| groups.entry((&entry.bundle, &entry.commit, to)).or_default().push(&entry.cluster));
    let item = |((bundle, from, to), clusters): ((_, _, String), Vec<&String>)| {
        let (bundle, from): (&String, &String) = (bundle, from);
        json!({"bundle": bundle, "from": from, "to": to, "count": clusters.len(), "clusters": clusters[..clusters.len().min(EXAMPLES)]})
    };
    groups.into_iter().map(item).collect()
}

fn of_pause(viewer: &Viewer, intent: &Intent, source: Option<&SourceObject>) -> Prepared {
    let (key, is_paused) = (intent.key(), intent.action == Action::Pause);
    let of_source: Vec<Key> =
        source.iter().flat_map(|it| viewer.caches().bundles_of(&it.key())).map(|it| Key::of(&*it)).collect();
    let rollouts = viewer
        .shared
        .view
        .rollouts()
        .into_iter()
        .filter(|(bundle, _)| viewer.scope.lists("bundles", &bundle.namespace));
    let is_its = |bundle: &Key| {
        intent.kind == Kind::Cluster || of_source.contains(bundle) || (intent.kind == Kind::Bundle && *bundle == key)
    };
    let rollouts: Vec<_> = rollouts.filter(|(bundle, _)| is_its(bundle)).collect();
    let entries = rollouts.iter().flat_map(|(_, rollout)| viewer.entries(rollout));
    let waiting =
        entries.filter(|(cluster, entry)| !entry.is_current && (intent.kind != Kind::Cluster || **cluster == key));
    let waiting: Vec<_> = waiting.map(|(_, entry)| (entry, entry.desired_commit.clone())).collect();
    let summary = match is_paused {
        true => format!("Nothing more is applied or removed for {}, until someone resumes it.", key.name),
        false => format!("Changes are applied for {} again, through their gates and windows.", key.name),
    };
    // A pause is what someone wants in an emergency, so no newer commit makes them look again.
    let commits = waiting.iter().filter(|_| !is_paused).map(|(_, to)| to);
    let identity = json!(std::collections::BTreeSet::from_iter(commits)).to_string();
    Prepared {
        summary,
        shown: json!({"moves": moves(waiting.into_iter())}),
        identity,
        write: Write::Pause { is_paused },
    }
}

/// The objects of a change are in Secrets and Contents.
async fn reads_files(viewer: &Viewer, namespace: &str) -> Result<bool, Failure> {
    Ok(viewer.may(Right::new("get", "secrets", namespace, "")).await?
        && viewer.may(Right::new("get", "contents", "", "")).await?)
}

async fn of_bundle(viewer: &Viewer, hub: &Hub, intent: &Intent) -> Result<Prepared, Failure> {
    let (caches, key) = (viewer.caches(), intent.key());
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
    let going = |(cluster, entry): (&Key, &Entry)| match offer.ask {
        _ if !offer.stage.is_empty() && entry.view != offer.stage => None,
        Ask::Approve | Ask::Retry => (!entry.is_current || entry.removing)
            .then(|| if entry.removing { String::new() } else { entry.desired_commit.clone() }),
        Ask::ApproveRemoval => entry.removing.then(String::new),
        Ask::Rollback => {
            let deployment = caches
                .deployments
                .get(&Key::new(&names::cluster_namespace(&cluster.namespace, &cluster.name), &key.name))?;
            deployment
                .spec
                .last_ready
                .as_ref()
                .filter(|_| deployment.spec.revision == offer.rollout.revision)
                .map(|last| last.commit.clone())
        }
    };
    let moving: Vec<_> = viewer.entries(&rollout).filter_map(|it| Some((it.0, it.1, going(it)?))).collect();
    let mut shown = json!({"moves": moves(moving.iter().map(|(_, entry, to)| (*entry, to.clone())))});
    if offer.ask != Ask::Rollback && reads_files(viewer, &key.namespace).await? {
        let is_chosen = |cluster: &Key| moving.binary_search_by_key(&cluster, |(key, ..)| *key).is_ok();
        shown["groups"] = json!(plan::waiting_in(&viewer.shared.client, hub, caches, key.clone(), &is_chosen).await);
    }
    let summary = format!("The revision {} of {} {}.", offer.rollout.revision, key.name, offer.result);
    Ok(Prepared { summary, shown, identity: offer.identity(), write: Write::Bundle(Box::new(offer)) })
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
    let identity = format!("{} {} {}", change.from, change.to, json!(change.request));
    Ok(Prepared {
        summary: change.summary.clone(),
        shown: json!(change),
        identity,
        write: Write::Stage(key, Box::new(change)),
    })
}

//! The routes of the JSON API.

use std::collections::BTreeSet;
use std::convert::Infallible;
use std::sync::Arc;

use axum::Router;
use axum::extract::{Path, State};
use axum::http::{StatusCode, header};
use axum::response::sse::{Event, KeepAlive, Sse};
use axum::response::{IntoResponse, Response};
use axum::routing::get;
use futures::Stream;
use serde::Serialize;
use serde_json::{Value, json};
use tidegate_api::{Bundle, Cluster};
use tidegate_model::relations::is_offline;
use tidegate_model::{Diagnostic, Key};
use tidegate_runtime::Store;
use tidegate_runtime::write::Kind;
use tidegate_view::row::Row;
use tidegate_view::why::Why;
use tidegate_view::{Entry, View};
use tokio::sync::watch;

pub struct Shared {
    pub view: View,
    /// What the lists and the map are limited to.
    pub namespace: Option<String>,
    pub updates: watch::Sender<Update>,
}

/// The data of a server-sent event.
#[derive(Clone, Serialize)]
pub struct Update {
    /// 0 until the hub has been read.
    pub version: u64,
    pub live: bool,
    pub context: String,
}

pub struct Answer(StatusCode, Value);

impl IntoResponse for Answer {
    fn into_response(self) -> Response {
        (self.0, [(header::CONTENT_TYPE, "application/json")], self.1.to_string()).into_response()
    }
}

pub fn not_found(error: impl ToString) -> Answer {
    Answer(StatusCode::NOT_FOUND, json!({"error": error.to_string()}))
}

type Hub = State<Arc<Shared>>;

pub fn routes() -> Router<Arc<Shared>> {
    Router::new()
        .route(
            "/gitrepos",
            get(async |hub: Hub| hub.list(&hub.view.caches.gitrepos, |repo| row(repo, repo.spec.paused, &repo.status))),
        )
        .route(
            "/helmops",
            get(async |hub: Hub| hub.list(&hub.view.caches.helmops, |it| row(it, it.spec.bundle.paused, &it.status))),
        )
        .route("/bundles", get(async |hub: Hub| hub.list(&hub.view.caches.bundles, bundle_row)))
        .route("/clusters", get(async |hub: Hub| hub.list(&hub.view.caches.clusters, cluster_row)))
        .route(
            "/clustergroups",
            get(async |hub: Hub| hub.list(&hub.view.caches.groups, |group| row(group, false, &group.status))),
        )
        .route("/map", get(async |hub: Hub| hub.answer(|| Ok(hub.map()))))
        .route("/bundles/{namespace}/{name}", get(bundle))
        .route("/clusters/{namespace}/{name}", get(cluster))
        .route("/bundles/{namespace}/{name}/clusters/{cluster_namespace}/{cluster}", get(deployment))
        .route("/events", get(events))
}

fn row<K: Kind>(object: &K, is_paused: bool, status: &impl Serialize) -> Row {
    Row::new(&K::kind(&()), object.meta(), is_paused, &json!(status))
}

fn bundle_row(bundle: &Bundle) -> Row {
    row(bundle, bundle.spec.paused, &bundle.status)
}

fn cluster_row(cluster: &Cluster) -> Row {
    row(cluster, cluster.spec.paused, &cluster.status)
}

/// A row with its deployments, worst first, and `more`.
fn detail(row: Row, mut deployments: Vec<&Entry>, mut more: Value) -> Value {
    deployments.sort_by_key(|entry| entry.severity());
    more["deployments"] = json!(deployments);
    json_patch::merge(&mut more, &json!(row));
    more
}

impl Shared {
    fn answer(&self, make: impl FnOnce() -> Result<Value, Diagnostic>) -> Answer {
        if self.updates.borrow().version == 0 {
            return Answer(StatusCode::SERVICE_UNAVAILABLE, json!({"error": "the hub has not been read yet"}));
        }
        make().map_or_else(not_found, |value| Answer(StatusCode::OK, value))
    }

    fn shown<K: Kind>(&self, store: &Store<K>) -> Vec<Arc<K>> {
        self.namespace.as_ref().map_or_else(|| store.all(), |namespace| store.in_namespace(namespace))
    }

    fn list<K: Kind>(&self, store: &Store<K>, row: fn(&K) -> Row) -> Answer {
        self.answer(|| {
            let mut rows: Vec<Row> = self.shown(store).iter().map(|object| row(object)).collect();
            rows.sort_by_key(Row::severity);
            Ok(json!({"items": rows}))
        })
    }

    fn map(&self) -> Value {
        let caches = &self.view.caches;
        let mut rollouts = self.view.rollouts();
        rollouts.retain(|bundle, _| self.namespace.as_ref().is_none_or(|namespace| *namespace == bundle.namespace));
        let own: Vec<Key> = self.shown(&caches.clusters).iter().map(|cluster| Key::of(&**cluster)).collect();
        let clusters: BTreeSet<&Key> =
            rollouts.values().flat_map(|rollout| rollout.deployments.keys()).chain(&own).collect();
        let letter = |entry: Option<&Entry>| match entry {
            Some(entry) if entry.removing => 'X',
            _ => entry.and_then(|entry| entry.state?.to_string().chars().next()).unwrap_or('-'),
        };
        let is_offline = |key: &Key| caches.clusters.get(key).is_none_or(|cluster| is_offline(&cluster));
        json!({
            "bundles": rollouts.keys().map(Key::to_string).collect::<Vec<_>>(),
            "clusters": clusters.iter().map(ToString::to_string).collect::<Vec<_>>(),
            "offline": clusters.iter().zip(0..).filter(|(key, _)| is_offline(key)).map(|(_, index)| index).collect::<Vec<u32>>(),
            "cells": rollouts.values().map(|rollout| clusters.iter().map(|key| letter(rollout.deployments.get(key))).collect()).collect::<Vec<String>>(),
        })
    }
}

async fn bundle(hub: Hub, Path((namespace, name)): Path<(String, String)>) -> Answer {
    hub.answer(|| {
        let key = Key { namespace, name };
        let bundle = hub.view.caches.bundles.get(&key).ok_or(format!("there is no Bundle {key}"))?;
        let rollout = hub.view.rollout(&key);
        let status = bundle.status.clone().unwrap_or_default();
        let of_stages = status.stages.iter().map(|stage| (stage.name.as_str(), &stage.rollout));
        let rollouts = std::iter::once(("", &status.rollout)).chain(of_stages);
        let entries = rollouts.flat_map(|(stage, own)| own.history.iter().map(move |one| (stage, one)));
        let history = entries.map(|(stage, one)| {
            json!({
                "stage": stage, "revision": one.revision, "commit": one.commit, "startedAt": one.started_at,
                "outcome": one.outcome, "cause": one.cause, "clusters": one.clusters, "ready": one.ready,
                "desiredReady": one.desired_ready, "checks": one.checks,
            })
        });
        let halted = status.stages.iter().map(|stage| &stage.rollout).find(|own| !own.halted.is_empty());
        let status = halted.unwrap_or(&status.rollout);
        let more = json!({
            "revision": status.revision,
            "halted": status.halted,
            "rolledBack": status.rolled_back,
            "partitions": rollout.partitions,
            "history": history.collect::<Vec<_>>(),
        });
        Ok(detail(bundle_row(&bundle), rollout.deployments.values().collect(), more))
    })
}

async fn cluster(hub: Hub, Path((namespace, name)): Path<(String, String)>) -> Answer {
    hub.answer(|| {
        let key = Key { namespace, name };
        let caches = &hub.view.caches;
        let rollouts = hub.view.rollouts();
        let cluster = caches.clusters.get(&key).ok_or(format!("there is no Cluster {key}"))?;
        let status = cluster.status.clone().unwrap_or_default();
        let agent = status.agent;
        let is_new = cluster.status.is_none();
        let more = json!({
            "groups": caches.facts_of(&cluster).groups.iter().map(|group| &group.name).collect::<Vec<_>>(),
            "orphans": status.orphans,
            "agent": {"lastSeen": agent.last_seen, "offline": agent.offline || is_new, "version": agent.version, "kubernetesVersion": agent.kubernetes_version},
        });
        Ok(detail(cluster_row(&cluster), rollouts.values().filter_map(|rollout| rollout.deployments.get(&key)).collect(), more))
    })
}

async fn deployment(hub: Hub, Path([namespace, name, cluster_namespace, cluster]): Path<[String; 4]>) -> Answer {
    let bundle = Key { namespace, name };
    let cluster = Key::new(&cluster_namespace, &cluster);
    hub.answer(|| Why::of(&hub.view, &bundle, &cluster).map(|why| json!(why)))
}

async fn events(hub: Hub) -> Sse<impl Stream<Item = Result<Event, Infallible>>> {
    let mut updates = hub.updates.subscribe();
    updates.mark_changed();
    let next = async |mut updates: watch::Receiver<Update>| {
        updates.changed().await.ok()?;
        let event = Event::default().data(json!(*updates.borrow_and_update()).to_string());
        Some((Ok(event), updates))
    };
    Sse::new(futures::stream::unfold(updates, next)).keep_alive(KeepAlive::default())
}

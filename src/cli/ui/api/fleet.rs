//! The views across the whole fleet: the map, failures by their cause, coming windows and the audit trail.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use axum::response::Response;
use kube::ResourceExt;
use serde_json::{Value, json};
use tidegate_api::{AuditEntry, State};
use tidegate_model::Key;
use tidegate_model::relations::is_offline;
use tidegate_model::status::conditions::time;
use tidegate_plan::rollout::Hold;
use tidegate_view::Entry;

use super::viewer::Viewer;
use crate::cli::ui::error::Failure;

/// How many names a group lists.
pub const EXAMPLES: usize = 50;
const GROUPS: usize = 200;
const AUDIT_ENTRIES: usize = 1_000;

pub fn map(viewer: &Viewer) -> Value {
    let caches = viewer.caches();
    let rollouts = viewer.rollouts();
    let own: Vec<Key> = viewer.list(&caches.clusters).iter().map(|cluster| Key::of(&**cluster)).collect();
    let mut clusters: BTreeSet<&Key> = own.iter().collect();
    let is_elsewhere = |cluster: &&Key| !viewer.lists("clusters", &cluster.namespace);
    clusters.extend(
        rollouts.iter().flat_map(|(_, rollout)| viewer.entries(rollout)).map(|(key, _)| key).filter(is_elsewhere),
    );
    let letter = |entry: &Entry| match entry.state {
        _ if entry.removing => 'X',
        state => state.and_then(|state| state.to_string().chars().next()).unwrap_or('-'),
    };
    // Both are sorted by cluster, so one pass makes a row.
    let cells = rollouts.iter().map(|(_, rollout)| {
        let mut entries = viewer.entries(rollout).peekable();
        let mut cell = |cluster: &Key| {
            while entries.next_if(|(key, _)| *key < cluster).is_some() {}
            entries.next_if(|(key, _)| *key == cluster).map_or('-', |(_, entry)| letter(entry))
        };
        clusters.iter().map(|cluster| cell(cluster)).collect::<String>()
    });
    let members: Vec<_> = clusters.iter().map(|key| caches.clusters.get(key)).collect();
    let offline =
        members.iter().zip(0..).filter(|(it, _)| it.as_ref().is_none_or(|it| is_offline(it))).map(|(_, index)| index);
    let bundle_labels =
        rollouts.iter().map(|(key, _)| caches.bundles.get(key).map(|it| it.labels().clone()).unwrap_or_default());
    json!({
        "bundles": Vec::from_iter(rollouts.iter().map(|(key, _)| key.to_string())),
        "clusters": Vec::from_iter(clusters.iter().map(ToString::to_string)),
        "offline": offline.collect::<Vec<u32>>(),
        "cells": Vec::from_iter(cells),
        "bundleLabels": Vec::from_iter(bundle_labels),
        "clusterLabels": Vec::from_iter(members.iter().map(|it| it.as_ref().map(|it| it.labels().clone()).unwrap_or_default())),
    })
}

pub async fn failures(viewer: Viewer) -> Result<Response, Failure> {
    viewer.ensure_read()?;
    let has_failed = |entry: &&Entry| matches!(entry.state, Some(State::ErrApplied | State::NotReady));
    let rollouts = viewer.rollouts();
    let failed =
        rollouts.iter().flat_map(|(_, rollout)| viewer.entries(rollout)).map(|(_, entry)| entry).filter(has_failed);
    let failed = viewer.without_unread(failed.cloned().collect()).await?;
    viewer.answer(move |_| by_cause(&failed)).await
}

fn by_cause(failed: &[Entry]) -> Value {
    let mut groups = BTreeMap::<_, Vec<&Entry>>::new();
    for entry in failed {
        // With no message, nothing says that two bundles have one cause.
        let bundle = entry.message.is_empty().then_some(&entry.bundle);
        groups.entry((entry.state, &entry.message, bundle)).or_default().push(entry);
    }
    let mut groups = Vec::from_iter(groups);
    groups.sort_by_key(|(_, entries)| Reverse(entries.len()));
    let item = |((state, message, _), entries): &(_, Vec<&Entry>)| {
        let distinct = |of: fn(&Entry) -> &String| BTreeSet::from_iter(entries.iter().map(|entry| of(entry)));
        let examples =
            entries.iter().take(EXAMPLES).map(|entry| json!({"bundle": entry.bundle, "cluster": entry.cluster}));
        let (state, message): (&Option<State>, &&String) = (state, message);
        json!({
            "state": state, "message": message, "count": entries.len(), "clusterCount": distinct(|it| &it.cluster).len(),
            "bundles": distinct(|it| &it.bundle), "deployments": Vec::from_iter(examples),
        })
    };
    json!({"items": Vec::from_iter(groups.iter().take(GROUPS).map(item)), "causes": groups.len()})
}

pub fn windows(viewer: &Viewer) -> Value {
    #[derive(Default)]
    struct Window<'a> {
        bundles: BTreeSet<&'a String>,
        clusters: BTreeSet<&'a String>,
        waiting: usize,
    }
    let rollouts = viewer.rollouts();
    let mut windows = BTreeMap::<_, Window>::new();
    for (_, entry) in rollouts.iter().flat_map(|(_, rollout)| viewer.entries(rollout)) {
        let Some(opens_at) = entry.opens_at else { continue };
        let window = windows.entry(opens_at).or_default();
        window.bundles.insert(&entry.bundle);
        window.clusters.insert(&entry.cluster);
        window.waiting += usize::from(matches!(entry.hold, Some((Hold::Window, _))));
    }
    let items = windows.iter().take(GROUPS).map(|(opens_at, Window { bundles, clusters, waiting })| {
        let some = |names: &BTreeSet<&String>| json!(Vec::from_iter(names.iter().take(EXAMPLES)));
        json!({
            "opensAt": time(*opens_at), "waiting": waiting, "bundles": some(bundles), "bundleCount": bundles.len(),
            "clusters": some(clusters), "clusterCount": clusters.len(),
        })
    });
    let schedules = viewer.list(&viewer.caches().schedules).into_iter().map(|it| {
        let spec = &it.spec;
        let status = it.status.clone().unwrap_or_default();
        json!({
            "namespace": it.namespace(), "name": it.name_any(), "schedule": spec.schedule, "duration": spec.duration,
            "location": spec.location, "deny": spec.deny, "active": status.active, "nextStartTime": status.next_start_time,
            "clusterCount": status.matching_clusters.len(),
        })
    });
    json!({"items": Vec::from_iter(items), "schedules": Vec::from_iter(schedules)})
}

pub fn audit(viewer: &Viewer) -> Value {
    json!({"items": audit_entries(viewer, |namespace, _| viewer.lists("audittrails", namespace))})
}

/// Newest first, as `tidegate audit -o json` has them.
pub fn audit_entries(viewer: &Viewer, is_wanted: impl Fn(&str, &AuditEntry) -> bool) -> Vec<Value> {
    let trails = viewer.caches().trails.all();
    let mut entries = Vec::new();
    for trail in &trails {
        let namespace = trail.metadata.namespace.as_deref().unwrap_or_default();
        let own = trail
            .spec
            .entries
            .iter()
            .filter(|entry| viewer.scope.lists("audittrails", namespace) && is_wanted(namespace, entry));
        entries.extend(own.map(|entry| (namespace, entry)));
    }
    entries.sort_by_key(|(_, entry)| Reverse((&entry.time, entry.sequence)));
    let item = |(namespace, entry): (&str, &AuditEntry)| {
        let mut item = json!(entry);
        item["namespace"] = namespace.into();
        item
    };
    entries.into_iter().take(AUDIT_ENTRIES).map(item).collect()
}

//! The routes for one object each.

use std::collections::BTreeMap;
use std::time::Duration;

use axum::extract::Path;
use axum::response::Response;
use k8s_openapi::api::coordination::v1::Lease;
use kube::{Api, ResourceExt};
use serde_json::{Value, json};
use tidegate_api::{AuditEntry, Cluster};
use tidegate_model::Key;
use tidegate_model::base::names;
use tidegate_model::base::secrets::mask_url;
use tidegate_model::relations::repo_of;
use tidegate_model::source::SourceObject;
use tidegate_model::stages;
use tidegate_model::status::conditions::time;
use tidegate_runtime::snapshot;
use tidegate_view::Entry;
use tidegate_view::why::Why;

use super::commits::{self, Place};
use super::fleet::{EXAMPLES, audit_entries};
use super::intents::{Action, Intent, Kind};
use super::rows::{self, Listed};
use super::viewer::Viewer;
use crate::cli::ui::access::Right;
use crate::cli::ui::error::Failure;

type Named = Path<(String, String)>;
type Answer = Result<Response, Failure>;

fn with(row: Listed, mut more: Value) -> Value {
    if let (Some(fields), Value::Object(own)) = (more.as_object_mut(), json!(row)) {
        fields.extend(own);
    }
    more
}

/// Worst first.
async fn deployments(viewer: &Viewer, entries: Vec<Entry>) -> Result<Vec<Entry>, Failure> {
    let mut entries = viewer.without_unread(entries).await?;
    entries.sort_by_cached_key(Entry::severity);
    Ok(entries)
}

fn latest_audit(viewer: &Viewer, namespace: &str, concerns: impl Fn(&AuditEntry) -> bool) -> Vec<Value> {
    audit_entries(viewer, |own, entry| own == namespace && concerns(entry)).into_iter().take(EXAMPLES).collect()
}

pub async fn gitrepo(viewer: Viewer, Path((namespace, name)): Named) -> Answer {
    let found = viewer.get(&viewer.caches().gitrepos, &Key { namespace, name }).await?;
    viewer.answer(|viewer| source(viewer, &SourceObject::GitRepo(found))).await
}

pub async fn helmop(viewer: Viewer, Path((namespace, name)): Named) -> Answer {
    let found = viewer.get(&viewer.caches().helmops, &Key { namespace, name }).await?;
    viewer.answer(|viewer| source(viewer, &SourceObject::HelmOp(found))).await
}

fn source(viewer: &Viewer, source: &SourceObject) -> Value {
    let key = source.key();
    let (address, follows) = match source {
        SourceObject::GitRepo(repo) => (
            repo.spec.repo.clone(),
            if repo.spec.revision.is_empty() { &repo.spec.branch } else { &repo.spec.revision },
        ),
        SourceObject::HelmOp(helmop) => {
            let helm = &helmop.spec.bundle.options.helm;
            (format!("{} {}", mask_url(&helm.repo), mask_url(&helm.chart)), &helm.version)
        }
    };
    let bundles =
        viewer.caches().bundles_of(&key).into_iter().filter(|_| viewer.scope.lists("bundles", &key.namespace));
    let more = json!({
        "address": mask_url(address.trim()), "follows": follows, "commits": commits::of_source(viewer, source),
        "stageNames": Vec::from_iter(source.stages().iter().map(|stage| &stage.matcher.name)),
        "bundles": rows::sorted(bundles.map(|bundle| rows::bundle(viewer, &bundle))),
        "audit": latest_audit(viewer, &key.namespace, |entry| entry.git_repo == key.name),
    });
    with(rows::source(viewer, source), more)
}

pub async fn bundle(viewer: Viewer, Path((namespace, name)): Named) -> Answer {
    let key = Key { namespace, name };
    let bundle = viewer.get(&viewer.caches().bundles, &key).await?;
    let rollout = viewer.shared.view.rollout(&key);
    let deployments = deployments(&viewer, viewer.entries(&rollout).map(|(_, entry)| entry.clone()).collect()).await?;
    let make = move |viewer: &Viewer| {
        let status = bundle.status.clone().unwrap_or_default();
        let revisions =
            viewer.caches().source_of(&bundle).map(|it| commits::revisions(viewer, &it)).unwrap_or_default();
        let of_stages = status.stages.iter().map(|stage| (stage.name.as_str(), &stage.rollout));
        let rollouts = std::iter::once(("", &status.rollout)).chain(of_stages);
        let entries = rollouts.flat_map(|(stage, own)| own.history.iter().map(move |one| (stage, one)));
        let history = entries.map(|(stage, one)| {
            let kept =
                revisions.iter().find(|it| it.spec.commit == one.commit).map(|it| it.spec.clone()).unwrap_or_default();
            json!({
                "stage": stage, "revision": one.revision, "commit": one.commit, "startedAt": one.started_at,
                "outcome": one.outcome, "cause": one.cause, "clusters": one.clusters, "ready": one.ready,
                "desiredReady": one.desired_ready, "checks": one.checks, "subject": kept.subject, "author": kept.author,
            })
        });
        let halted = status.stages.iter().map(|stage| &stage.rollout).find(|own| !own.halted.is_empty());
        let status = halted.unwrap_or(&status.rollout);
        let repo = repo_of(&bundle).unwrap_or_default().name;
        let concerns = |entry: &AuditEntry| match entry.kind.as_str() {
            "Bundle" => entry.names.contains(&key.name),
            _ => !repo.is_empty() && entry.git_repo == repo,
        };
        let more = json!({
            "revision": status.revision, "halted": status.halted, "rolledBack": status.rolled_back,
            "partitions": rollout.partitions, "history": Vec::from_iter(history), "deployments": deployments,
            "audit": latest_audit(viewer, &key.namespace, concerns),
        });
        with(rows::bundle(viewer, &bundle), more)
    };
    viewer.answer(make).await
}

pub async fn cluster(viewer: Viewer, Path((namespace, name)): Named) -> Answer {
    let key = Key { namespace, name };
    let cluster = viewer.get(&viewer.caches().clusters, &key).await?;
    let rollouts =
        viewer.shared.view.rollouts().into_iter().filter(|(it, _)| viewer.scope.lists("bundles", &it.namespace));
    let deployments =
        deployments(&viewer, rollouts.filter_map(|(_, it)| it.deployments.get(&key).cloned()).collect()).await?;
    let heartbeat = last_heartbeat(&viewer, &cluster).await;
    let make = move |viewer: &Viewer| {
        let status = cluster.status.clone().unwrap_or_default();
        let agent = status.agent;
        let facts = viewer.caches().facts_of(&cluster);
        let groups = facts.groups.iter().filter(|_| viewer.scope.lists("clustergroups", &key.namespace));
        let more = json!({
            "groups": Vec::from_iter(groups.map(|group| &group.name)),
            "orphans": status.orphans,
            "agent": {
                "lastSeen": heartbeat.unwrap_or_default().max(agent.last_seen), "offline": agent.offline || cluster.status.is_none(),
                "version": agent.version, "kubernetesVersion": agent.kubernetes_version,
            },
            "sources": sources_on(viewer, &key, &deployments),
            "deployments": deployments,
            "audit": latest_audit(viewer, &key.namespace, |it| (it.kind == "Cluster" && it.names.contains(&key.name)) || it.detail == key.to_string()),
        });
        with(rows::cluster(viewer, &cluster), more)
    };
    viewer.answer(make).await
}

/// The Cluster's status has only every fifth. The time is the hub's, as a member's clock may be wrong.
async fn last_heartbeat(viewer: &Viewer, cluster: &Cluster) -> Option<String> {
    let status =
        cluster.status.as_ref().filter(|status| !status.agent.offline && !status.agent.last_seen.is_empty())?;
    let leases = Api::<Lease>::namespaced(viewer.shared.client.clone(), &status.namespace);
    let lease = tokio::time::timeout(Duration::from_millis(500), leases.get_metadata(names::AGENT)).await.ok()?.ok()?;
    lease.managed_fields().iter().filter_map(|entry| entry.time.as_ref()).map(|at| at.0).max().map(time)
}

/// Which commit of each source a cluster runs.
fn sources_on(viewer: &Viewer, cluster: &Key, deployments: &[Entry]) -> Vec<Value> {
    let caches = viewer.caches();
    let mut by_source = BTreeMap::<Key, Vec<&Entry>>::new();
    for entry in deployments {
        let bundle =
            entry.bundle.split_once('/').and_then(|(namespace, name)| caches.bundles.get(&Key::new(namespace, name)));
        bundle
            .and_then(|bundle| repo_of(&bundle))
            .into_iter()
            .for_each(|repo| by_source.entry(repo).or_default().push(entry));
    }
    let item = |(key, entries): (Key, Vec<&Entry>)| {
        let source =
            caches.source(&key).filter(|source| viewer.scope.lists(Kind::of(source).resource(), &key.namespace))?;
        let revisions = commits::revisions(viewer, &source);
        let Place { runs, wanted, stage, is_behind } = commits::place(&source, &revisions, &entries);
        let is_pinned = source.status()?.pins.iter().any(|pin| pin.cluster == cluster.to_string());
        let own_stage = snapshot::stages::name_of(caches, &stages::parse(source.stages()).ok()?, &cluster.to_string());
        let action = if is_pinned { Action::Unpin } else { Action::Pin };
        let intent =
            own_stage.map(|stage| Intent { cluster: cluster.to_string(), ..Intent::of_stage(action, &source, &stage) });
        let kept = revisions.iter().find(|it| it.spec.commit == runs).map(|it| it.spec.clone()).unwrap_or_default();
        Some(json!({
            "kind": Kind::of(&source), "namespace": key.namespace, "name": source.source().key().name, "stage": stage,
            "commit": runs, "subject": kept.subject, "version": kept.version, "desiredCommit": if is_behind { wanted } else { String::new() },
            "intents": Vec::from_iter(intent.filter(|_| viewer.shared.allows_actions)),
        }))
    };
    by_source.into_iter().filter_map(item).collect()
}

pub async fn group(viewer: Viewer, Path((namespace, name)): Named) -> Answer {
    let key = Key { namespace, name };
    let group = viewer.get(&viewer.caches().groups, &key).await?;
    let make = move |viewer: &Viewer| {
        let members = viewer
            .caches()
            .members(&key.namespace)
            .into_iter()
            .filter(|_| viewer.scope.lists("clusters", &key.namespace));
        let members = members.filter(|(_, facts)| facts.groups.iter().any(|own| own.name == key.name));
        let spec = json!(group.spec);
        let selector = serde_json::from_value(spec["selector"].clone()).ok();
        let selector = selector.and_then(|it| tidegate_model::targeting::selector::parse(&it).ok());
        let more = json!({
            "selector": selector.map(|it| it.to_string()), "maxDisrupted": spec["maxDisrupted"],
            "clusters": rows::sorted(members.map(|(cluster, _)| rows::cluster(viewer, &cluster))),
        });
        with(rows::group(viewer, &group), more)
    };
    viewer.answer(make).await
}

pub async fn deployment(
    viewer: Viewer,
    Path([namespace, name, cluster_namespace, cluster]): Path<[String; 4]>,
) -> Answer {
    let bundle = Key { namespace, name };
    let cluster = Key::new(&cluster_namespace, &cluster);
    viewer.get(&viewer.caches().clusters, &cluster).await?;
    // The Bundle may be gone while its removal is under way.
    let found = viewer.get(&viewer.caches().bundles, &bundle).await;
    let home = names::cluster_namespace(&cluster.namespace, &cluster.name);
    let is_theirs = viewer
        .caches()
        .deployments
        .get(&Key::new(&home, &bundle.name))
        .is_some_and(|it| it.belongs_to(&bundle) && viewer.scope.lists("bundles", &bundle.namespace));
    let found = if is_theirs { found.ok() } else { Some(found?) };
    let may_read = viewer.may(Right::new("get", "bundledeployments", &home, &bundle.name)).await?;
    let why = Why::of(&viewer.shared.view, &bundle, &cluster).map_err(Failure::not_found)?;
    let make = move |viewer: &Viewer| {
        let mut answer = json!(if may_read { why } else { why.restricted() });
        answer["restricted"] = (!may_read).into();
        answer["intents"] = found.map_or(json!([]), |bundle| json!(rows::bundle(viewer, &bundle))["intents"].take());
        answer
    };
    viewer.answer(make).await
}

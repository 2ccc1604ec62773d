//! Tells from an object's status whether it is healthy.

use std::collections::BTreeMap;

use serde_json::{Value, json};
use tidegate_api::{HealthSummary, IgnoreOptions, ResourceKey};
use tidegate_model::base::limits;
use tidegate_model::base::object::{is_crd, is_job, is_task, is_volume, items, text};
use tidegate_model::manifest::kinds;

use super::desired::is_terminating;

/// The status that a condition gets from `ignore.conditions`. It counts as neither missing nor failing.
const IGNORED: &str = "Ignored";
const NOT_OBSERVED: &str = "its controller has not seen this version yet";

enum Problem {
    Progressing(String),
    Failed(String),
}

use Problem::{Failed, Progressing};

type Health = Result<(), Problem>;

/// Whether it keeps pods running from a template.
pub fn is_workload(key: &ResourceKey) -> bool {
    key.group() == "apps" && matches!(key.kind.as_str(), "Deployment" | "StatefulSet" | "DaemonSet" | "ReplicaSet")
}

/// `None` if the object is healthy. `expects_ready` says that objects of its kind get a `Ready` condition.
pub fn problem(key: &ResourceKey, live: &Value, ignore: &IgnoreOptions, expects_ready: bool) -> Option<HealthSummary> {
    // Flux's source-controller gives such a repository no status, since it fetches nothing for it.
    if key.group() == "source.toolkit.fluxcd.io" && key.kind == "HelmRepository" && live["spec"]["type"] == "oci" {
        return None;
    }
    let is_ignored = |condition: &Value| {
        let matches = |pattern: &BTreeMap<String, String>| pattern.iter().all(|(key, value)| condition[key] == *value);
        ignore.conditions.iter().any(matches)
    };
    let mut status = live["status"].clone();
    if let Some(Value::Array(conditions)) = status.get_mut("conditions") {
        for condition in conditions.iter_mut().filter(|condition| is_ignored(condition)) {
            *condition = json!({"type": condition["type"], "status": IGNORED});
        }
    }
    let metadata = &live["metadata"];
    let object = json!({
        "metadata": {"generation": metadata["generation"], "deletionTimestamp": metadata["deletionTimestamp"]},
        "spec": if kinds::has_merge_keys(key) { &live["spec"] } else { &Value::Null },
        "status": status,
    });
    let expects_ready = expects_ready && !is_ignored(&json!({"type": "Ready"}));
    judge(key, &object, expects_ready).err().map(summary)
}

/// What keeps the next wave waiting. A claim does not, as its volume may be made only for a pod of a later wave.
pub fn wave_problem(
    key: &ResourceKey,
    live: &Value,
    ignore: &IgnoreOptions,
    expects_ready: bool,
) -> Option<HealthSummary> {
    problem(key, live, ignore, expects_ready).filter(|_| !is_volume(key))
}

/// `None` once a hook has succeeded. As in Helm, only a Job or a Pod has to run, and a CRD to be established.
pub fn hook_problem(key: &ResourceKey, live: &Value, ignore: &IgnoreOptions, _: bool) -> Option<HealthSummary> {
    if is_job(key) || is_crd(key) {
        return problem(key, live, ignore, false);
    }
    match text(live, "/status/phase") {
        _ if !is_task(key) => None,
        "Succeeded" => None,
        "Failed" => Some(failed(&pod_problem(live).unwrap_or("it has failed".into()))),
        _ => Some(summary(Progressing(pod_problem(live).unwrap_or("it has not finished".into())))),
    }
}

pub fn failed(cause: &str) -> HealthSummary {
    summary(Failed(cause.into()))
}

fn summary(problem: Problem) -> HealthSummary {
    let error = matches!(problem, Failed(_));
    let (Progressing(message) | Failed(message)) = problem;
    HealthSummary {
        state: if error { "failed" } else { "in-progress" }.into(),
        error,
        transitioning: !error,
        message: vec![limits::cut(&message, limits::DETAIL_BYTES)],
    }
}

fn judge(key: &ResourceKey, object: &Value, expects_ready: bool) -> Health {
    let is_complete_job = is_job(key) && is_met(object, "Complete");
    require(!is_terminating(object) || is_complete_job, "it is being deleted")?;
    if !matches!(key.kind.as_str(), "Pod" | "HorizontalPodAutoscaler" | "PodDisruptionBudget") {
        let is_workload = key.group() == "apps" && key.kind != "ControllerRevision";
        require(is_observed(object, &object["status"]).unwrap_or(!is_workload), NOT_OBSERVED)?;
    }
    let replicas = object["spec"]["replicas"].as_i64().unwrap_or(1);
    match (key.group(), key.kind.as_str()) {
        ("apps", "Deployment") => deployment(object, replicas),
        ("apps", "StatefulSet") => stateful_set(object, replicas),
        ("apps", "DaemonSet") => daemon_set(object),
        ("apps", "ReplicaSet") | ("", "ReplicationController") => {
            fails_on(object, "ReplicaFailure", "True")?;
            enough(object, "available", "availableReplicas", replicas)
        }
        ("batch", "Job") => {
            fails_on(object, "Failed", "True")?;
            let has_finished = is_complete_job || condition(object, "Failed", IGNORED).is_some();
            require(object["spec"]["suspend"] == true || has_finished, "it has not finished")
        }
        ("", "Pod") => pod(object),
        ("", "PersistentVolumeClaim") => {
            require(text(object, "/status/phase") == "Bound", "it is not bound to a volume")
        }
        ("apiextensions.k8s.io", "CustomResourceDefinition") => {
            fails_on(object, "NamesAccepted", "False")?;
            require(is_met(object, "Established"), "it is not established yet")
        }
        _ => by_conditions(object, expects_ready),
    }
}

/// Whether a status or a condition is about the object's generation. `None` if it has no `observedGeneration`.
fn is_observed(object: &Value, part: &Value) -> Option<bool> {
    Some(part["observedGeneration"].as_i64()? >= number(object, "/metadata/generation"))
}

fn deployment(object: &Value, replicas: i64) -> Health {
    fails_on(object, "ReplicaFailure", "True")?;
    fails_on(object, "Progressing", "False")?;
    enough(object, "updated", "updatedReplicas", replicas)?;
    enough(object, "available", "availableReplicas", replicas)?;
    no_surplus(object, replicas)
}

fn stateful_set(object: &Value, replicas: i64) -> Health {
    enough(object, "ready", "readyReplicas", replicas)?;
    if text(object, "/spec/updateStrategy/type") != "OnDelete" {
        let partition = number(object, "/spec/updateStrategy/rollingUpdate/partition");
        enough(object, "updated", "updatedReplicas", replicas - partition)?;
    }
    no_surplus(object, replicas)
}

fn daemon_set(object: &Value) -> Health {
    let desired = number(object, "/status/desiredNumberScheduled");
    if text(object, "/spec/updateStrategy/type") != "OnDelete" {
        enough(object, "updated", "updatedNumberScheduled", desired)?;
    }
    enough(object, "available", "numberAvailable", desired)
}

fn pod(object: &Value) -> Health {
    match (text(object, "/status/phase"), pod_problem(object)) {
        ("Succeeded", _) => Ok(()),
        (_, Some(cause)) => Err(Failed(cause)),
        ("Failed", None) => Err(Failed("it has failed".into())),
        _ => require(is_met(object, "Ready"), "it is not ready"),
    }
}

/// What keeps a pod from running. The text stays the same while the kubelet alternates between trying and backing off.
pub fn pod_problem(pod: &Value) -> Option<String> {
    let containers = items(pod, "/status/initContainerStatuses").iter().chain(items(pod, "/status/containerStatuses"));
    if let Some(problem) = containers.filter(|status| status["ready"] != true).find_map(container_problem) {
        return Some(problem);
    }
    let unscheduled = condition(pod, "PodScheduled", "False")?;
    Some(format!("no node takes a pod: {}", cause(unscheduled, "pending")))
}

fn container_problem(status: &Value) -> Option<String> {
    let name = text(status, "/name");
    let waiting = &status["state"]["waiting"];
    let exits = [&status["state"]["terminated"], &status["lastState"]["terminated"]];
    let failed_exit = exits.into_iter().find(|exit| exit.is_object()).filter(|exit| exit["exitCode"] != 0);
    match (text(waiting, "/reason"), failed_exit) {
        ("ErrImagePull" | "ImagePullBackOff" | "ErrImageNeverPull", _) => {
            Some(format!("the container {name} cannot pull the image {}", text(status, "/image")))
        }
        (_, Some(exit)) => {
            Some(format!("the container {name} exited with code {} ({})", exit["exitCode"], text(exit, "/reason")))
        }
        ("" | "ContainerCreating" | "PodInitializing", None) => None,
        _ => Some(format!("the container {name} cannot start: {}", cause(waiting, "waiting"))),
    }
}

/// The conventions that most custom resources follow. An object with none of these conditions is healthy, unless a
/// `Ready` condition is expected.
fn by_conditions(object: &Value, expects_ready: bool) -> Health {
    let is_current = match items(object, "/status/conditions").iter().find(|found| found["type"] == "Ready") {
        Some(ready) => is_observed(object, ready) != Some(false),
        None => !expects_ready,
    };
    require(is_current, NOT_OBSERVED)?;
    for type_ in ["Stalled", "Failed", "Degraded"] {
        fails_on(object, type_, "True")?;
    }
    for (type_, status) in [("Reconciling", "True"), ("Ready", "False"), ("Ready", "Unknown"), ("Available", "False")] {
        if let Some(found) = condition(object, type_, status) {
            return Err(Progressing(cause(found, &format!("{type_} is {status}"))));
        }
    }
    Ok(())
}

fn is_met(object: &Value, type_: &str) -> bool {
    ["True", IGNORED].iter().any(|status| condition(object, type_, status).is_some())
}

fn require(holds: bool, otherwise: &str) -> Health {
    if holds { Ok(()) } else { Err(Progressing(otherwise.into())) }
}

fn number(object: &Value, pointer: &str) -> i64 {
    object.pointer(pointer).and_then(Value::as_i64).unwrap_or_default()
}

fn enough(object: &Value, adjective: &str, field: &str, desired: i64) -> Health {
    let count = object["status"][field].as_i64().unwrap_or_default();
    require(count >= desired, &format!("{count} of {desired} pods are {adjective}"))
}

fn no_surplus(object: &Value, desired: i64) -> Health {
    let surplus = number(object, "/status/replicas") - desired;
    require(surplus <= 0, &format!("{surplus} old pods are still to be replaced"))
}

fn condition<'a>(object: &'a Value, type_: &str, status: &str) -> Option<&'a Value> {
    items(object, "/status/conditions").iter().find(|found| found["type"] == type_ && found["status"] == status)
}

fn fails_on(object: &Value, type_: &str, status: &str) -> Health {
    match condition(object, type_, status) {
        Some(found) => Err(Failed(cause(found, &format!("{type_} is {status}")))),
        None => Ok(()),
    }
}

/// The message of a condition or a container state, or else its reason, or else `otherwise`.
fn cause(detail: &Value, otherwise: &str) -> String {
    let texts = [text(detail, "/message"), text(detail, "/reason")];
    texts.into_iter().find(|text| !text.is_empty()).unwrap_or(otherwise).into()
}

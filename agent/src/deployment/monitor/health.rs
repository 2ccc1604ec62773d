//! Tells from an object's status whether it is healthy.

use std::collections::BTreeMap;

use serde_json::{Value, json};
use tidegate_api::{HealthSummary, IgnoreOptions, ResourceKey};
use tidegate_model::base::limits;
use tidegate_model::base::object::{is_job, items, text};
use tidegate_model::manifest::kinds;

/// The status that a condition gets from `ignore.conditions`. It is neither missed nor held against the object.
const IGNORED: &str = "Ignored";
const UNSEEN: &str = "its controller has not seen this version yet";

enum Trouble {
    Progressing(String),
    Failed(String),
}

use Trouble::{Failed, Progressing};

type Health = Result<(), Trouble>;

/// `None` if the object is healthy. `expects_ready` says that its kind promises a `Ready` condition.
pub fn trouble(
    key: &ResourceKey,
    object: &Value,
    ignore: &IgnoreOptions,
    expects_ready: bool,
) -> Option<HealthSummary> {
    let matches =
        |pattern: &BTreeMap<String, String>, found: &Value| pattern.iter().all(|(field, value)| found[field] == *value);
    let mut status = object["status"].clone();
    if let Some(Value::Array(conditions)) = status.get_mut("conditions") {
        for found in
            conditions.iter_mut().filter(|found| ignore.conditions.iter().any(|pattern| matches(pattern, found)))
        {
            *found = json!({"type": found["type"], "status": IGNORED});
        }
    }
    let is_waived = ignore.conditions.iter().any(|pattern| matches(pattern, &json!({"type": "Ready"})));
    let object = json!({"metadata": {
        "generation": object["metadata"]["generation"], "deletionTimestamp": object["metadata"]["deletionTimestamp"],
    }, "spec": if kinds::has_merge_keys(key) { &object["spec"] } else { &Value::Null }, "status": status});
    judge(key, &object, expects_ready && !is_waived).err().map(summary)
}

pub fn failed(cause: &str) -> Option<HealthSummary> {
    Some(summary(Failed(cause.into())))
}

fn summary(trouble: Trouble) -> HealthSummary {
    let (error, state, message) = match trouble {
        Progressing(message) => (false, "in-progress", message),
        Failed(message) => (true, "failed", message),
    };
    HealthSummary {
        state: state.into(),
        error,
        transitioning: !error,
        message: vec![limits::cut(&message, limits::DETAIL_BYTES)],
    }
}

fn judge(key: &ResourceKey, object: &Value, expects_ready: bool) -> Health {
    let is_done = is_job(key) && is_met(object, "Complete");
    need(object["metadata"]["deletionTimestamp"].is_null() || is_done, || "it is being deleted".into())?;
    let is_workload = key.group() == "apps" && key.kind != "ControllerRevision";
    let is_seen = has_seen(object, &object["status"]).unwrap_or(!is_workload);
    need(is_seen || matches!(key.kind.as_str(), "Pod" | "HorizontalPodAutoscaler" | "PodDisruptionBudget"), || {
        UNSEEN.into()
    })?;
    let wanted = object["spec"]["replicas"].as_i64().unwrap_or(1);
    match (key.group(), key.kind.as_str()) {
        ("apps", "Deployment") => deployment(object, wanted),
        ("apps", "StatefulSet") => stateful_set(object, wanted),
        ("apps", "DaemonSet") => daemon_set(object),
        ("apps", "ReplicaSet") | ("", "ReplicationController") => {
            fails_on(object, "ReplicaFailure", "True")?;
            enough(object, "available", "availableReplicas", wanted)
        }
        ("batch", "Job") => {
            fails_on(object, "Failed", "True")?;
            let is_over = is_done || condition(object, "Failed", IGNORED).is_some();
            need(object["spec"]["suspend"] == true || is_over, || "it has not finished".into())
        }
        ("", "Pod") => pod(object),
        ("", "PersistentVolumeClaim") => {
            need(text(object, "/status/phase") == "Bound", || "it is not bound to a volume".into())
        }
        ("apiextensions.k8s.io", "CustomResourceDefinition") => {
            fails_on(object, "NamesAccepted", "False")?;
            need(is_met(object, "Established"), || "it is not established yet".into())
        }
        _ => by_conditions(object, expects_ready),
    }
}

/// Whether a status or a condition is about this generation, if it tells.
fn has_seen(object: &Value, part: &Value) -> Option<bool> {
    Some(part["observedGeneration"].as_i64()? >= number(object, "/metadata/generation"))
}

fn deployment(object: &Value, wanted: i64) -> Health {
    fails_on(object, "ReplicaFailure", "True")?;
    fails_on(object, "Progressing", "False")?;
    enough(object, "updated", "updatedReplicas", wanted)?;
    enough(object, "available", "availableReplicas", wanted)?;
    no_surplus(object, wanted)
}

fn stateful_set(object: &Value, wanted: i64) -> Health {
    enough(object, "ready", "readyReplicas", wanted)?;
    if text(object, "/spec/updateStrategy/type") != "OnDelete" {
        enough(
            object,
            "updated",
            "updatedReplicas",
            wanted - number(object, "/spec/updateStrategy/rollingUpdate/partition"),
        )?;
    }
    no_surplus(object, wanted)
}

fn daemon_set(object: &Value) -> Health {
    let wanted = number(object, "/status/desiredNumberScheduled");
    if text(object, "/spec/updateStrategy/type") != "OnDelete" {
        enough(object, "updated", "updatedNumberScheduled", wanted)?;
    }
    enough(object, "available", "numberAvailable", wanted)
}

fn pod(object: &Value) -> Health {
    match (text(object, "/status/phase"), what_stops(object)) {
        ("Succeeded", _) => Ok(()),
        ("Failed", cause) => Err(Failed(cause.unwrap_or_else(|| "it has failed".into()))),
        (_, Some(cause)) => Err(Failed(cause)),
        _ => need(is_met(object, "Ready"), || "it is not ready".into()),
    }
}

/// What keeps a pod from running. The words stay the same while the kubelet tries and backs off in turns.
pub fn what_stops(pod: &Value) -> Option<String> {
    let statuses = items(pod, "/status/initContainerStatuses").iter().chain(items(pod, "/status/containerStatuses"));
    let stuck = statuses.filter(|status| status["ready"] != true).find_map(|status| {
        let (name, waiting) = (text(status, "/name"), &status["state"]["waiting"]);
        let ends = [&status["state"]["terminated"], &status["lastState"]["terminated"]];
        match (
            text(waiting, "/reason"),
            ends.into_iter().find(|end| end.is_object()).filter(|end| end["exitCode"] != 0),
        ) {
            ("ErrImagePull" | "ImagePullBackOff" | "ErrImageNeverPull", _) => {
                Some(format!("the container {name} cannot pull the image {}", text(status, "/image")))
            }
            (_, Some(end)) => {
                Some(format!("the container {name} exited with code {} ({})", end["exitCode"], text(end, "/reason")))
            }
            ("" | "ContainerCreating" | "PodInitializing", None) => None,
            _ => Some(format!("the container {name} cannot start: {}", cause(waiting, "waiting"))),
        }
    });
    stuck.or_else(|| {
        Some(format!("no node takes a pod: {}", cause(condition(pod, "PodScheduled", "False")?, "pending")))
    })
}

/// The conventions that most custom resources follow. An object with none of these conditions is healthy, unless
/// its kind promises `Ready`.
fn by_conditions(object: &Value, expects_ready: bool) -> Health {
    let ready = items(object, "/status/conditions").iter().find(|found| found["type"] == "Ready");
    need(ready.map_or(!expects_ready, |ready| has_seen(object, ready) != Some(false)), || UNSEEN.into())?;
    ["Stalled", "Failed", "Degraded"].iter().try_for_each(|type_| fails_on(object, type_, "True"))?;
    let pending = [("Reconciling", "True"), ("Ready", "False"), ("Ready", "Unknown"), ("Available", "False")];
    let found = pending
        .into_iter()
        .find_map(|(type_, status)| Some(cause(condition(object, type_, status)?, &format!("{type_} is {status}"))));
    found.map_or(Ok(()), |cause| Err(Progressing(cause)))
}

fn is_met(object: &Value, type_: &str) -> bool {
    ["True", IGNORED].iter().any(|status| condition(object, type_, status).is_some())
}

fn need(holds: bool, otherwise: impl FnOnce() -> String) -> Health {
    if holds { Ok(()) } else { Err(Progressing(otherwise())) }
}

fn number(object: &Value, pointer: &str) -> i64 {
    object.pointer(pointer).and_then(Value::as_i64).unwrap_or_default()
}

fn enough(object: &Value, adjective: &str, field: &str, wanted: i64) -> Health {
    let count = object["status"][field].as_i64().unwrap_or_default();
    need(count >= wanted, || format!("{count} of {wanted} pods are {adjective}"))
}

fn no_surplus(object: &Value, wanted: i64) -> Health {
    let surplus = number(object, "/status/replicas") - wanted;
    need(surplus <= 0, || format!("{surplus} old pods are still to be replaced"))
}

fn condition<'a>(object: &'a Value, type_: &str, status: &str) -> Option<&'a Value> {
    items(object, "/status/conditions")
        .iter()
        .find(|condition| condition["type"] == type_ && condition["status"] == status)
}

fn fails_on(object: &Value, type_: &str, status: &str) -> Health {
    condition(object, type_, status).map_or(Ok(()), |found| Err(Failed(cause(found, &format!("{type_} is {status}")))))
}

fn cause(detail: &Value, otherwise: &str) -> String {
    [text(detail, "/message"), text(detail, "/reason")]
        .into_iter()
        .find(|text| !text.is_empty())
        .unwrap_or(otherwise)
        .into()
}

#[cfg(test)]
mod tests {
    #[test]
    fn each_kind_is_judged_by_its_own_rule() {
        let (deployment, set, daemons) = ("apps/v1 Deployment", "apps/v1 StatefulSet", "apps/v1 DaemonSet");
        let ignore = serde_json::from_str(r#"{"conditions": [{"reason": "Known"}]}"#).unwrap();
        let (job, pod, custom) = ("batch/v1 Job", "v1 Pod", "example.com/v1 Site");
        for (kind, status, want) in [
            (deployment, "", "has not seen"),
            (
                deployment,
                "observedGeneration: 1, replicas: 2, updatedReplicas: 2, availableReplicas: 2",
                "has not seen",
            ),
            (
                deployment,
                "observedGeneration: 2, replicas: 3, updatedReplicas: 1, availableReplicas: 2",
                "1 of 2 pods are updated",
            ),
            (
                deployment,
                "observedGeneration: 2, replicas: 2, updatedReplicas: 2, availableReplicas: 1",
                "1 of 2 pods are available",
            ),
            (deployment, "observedGeneration: 2, replicas: 3, updatedReplicas: 2, availableReplicas: 2", "1 old pods"),
            (
                deployment,
                "observedGeneration: 2, conditions: [{type: Progressing, status: 'False', message: late}]",
                "failed late",
            ),
            (deployment, "observedGeneration: 2, replicas: 2, updatedReplicas: 2, availableReplicas: 2", "healthy"),
            (
                set,
                "observedGeneration: 2, replicas: 2, readyReplicas: 2, updatedReplicas: 1",
                "1 of 2 pods are updated",
            ),
            (set, "observedGeneration: 2, replicas: 2, readyReplicas: 2, updatedReplicas: 2", "healthy"),
            (
                daemons,
                "observedGeneration: 2, desiredNumberScheduled: 3, updatedNumberScheduled: 3",
                "0 of 3 pods are available",
            ),
            (daemons, "observedGeneration: 2, desiredNumberScheduled: 0", "healthy"),
            (job, "active: 1", "has not finished"),
            (
                job,
                "conditions: [{type: Failed, status: 'True', reason: BackoffLimitExceeded}]",
                "failed BackoffLimitExceeded",
            ),
            (job, "conditions: [{type: Complete, status: 'True'}]", "healthy"),
            (
                pod,
                "phase: Pending, containerStatuses: [{name: a, image: b, state: {waiting: {reason: ErrImagePull}}}]",
                "failed the container a cannot pull the image b",
            ),
            (pod, "phase: Running, conditions: [{type: Ready, status: 'True'}]", "healthy"),
            ("v1 PersistentVolumeClaim", "phase: Pending", "not bound"),
            ("v1 ConfigMap", "", "healthy"),
            (custom, "conditions: [{type: Failed, status: 'False'}]", "healthy"),
            (custom, "conditions: [{type: Ready, status: 'False'}]", "Ready is False"),
            (custom, "conditions: [{type: Updating, status: 'False'}, {type: Pending, status: 'False'}]", "healthy"),
            (custom, "conditions: [{type: Failed, status: 'True', message: no disk}]", "failed no disk"),
            (custom, "conditions: [{type: Available, status: 'False'}]", "Available is False"),
            (custom, "conditions: [{type: Ready, status: 'True', observedGeneration: 1}]", "has not seen"),
            (custom, "conditions: [{type: Ready, status: 'True'}], observedGeneration: 1", "has not seen"),
            (custom, "conditions: [{type: Ready, status: 'False', reason: Known}]", "healthy"),
            (custom, "", "healthy"),
            ("example.com/v1 Promising", "", "has not seen"),
            (
                "autoscaling/v2 HorizontalPodAutoscaler",
                "conditions: [{type: ScalingActive, status: 'False'}]",
                "healthy",
            ),
            (job, "conditions: [{type: Failed, status: 'True', reason: Known}]", "healthy"),
            (
                pod,
                "containerStatuses: [{name: a, lastState: {terminated: {exitCode: 137, reason: OOMKilled}}}]",
                "code 137 (OOMKilled)",
            ),
            (
                pod,
                "conditions: [{type: PodScheduled, status: 'False', message: no cpu}]",
                "no node takes a pod: no cpu",
            ),
        ] {
            let (api_version, kind) = kind.split_once(' ').unwrap();
            let text = format!(
                "{{apiVersion: {api_version}, kind: {kind}, metadata: {{generation: 2}}, spec: {{replicas: 2}}, status: {{{status}}}}}"
            );
            let object = tidegate_model::base::yaml::read(text.as_bytes()).unwrap().remove(0).value;
            let trouble =
                super::trouble(&tidegate_model::base::object::key(&object), &object, &ignore, kind == "Promising");
            let verdict =
                trouble.map_or("healthy".into(), |trouble| format!("{} {}", trouble.state, trouble.message[0]));
            assert!(verdict.contains(want), "{kind} {status}: {verdict}");
        }
    }
}

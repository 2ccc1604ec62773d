//! Tells from an object's status whether it is healthy.

use serde_json::Value;
use tidegate::api::{HealthSummary, ResourceKey};
use tidegate::limits;
use tidegate::object::{items, text};

enum Trouble {
    Progressing(String),
    Failed(String),
}

use Trouble::{Failed, Progressing};

type Health = Result<(), Trouble>;

/// `None` if the object is healthy.
pub fn trouble(key: &ResourceKey, object: &Value) -> Option<HealthSummary> {
    let (error, state, message) = match judge(key, object).err()? {
        Progressing(message) => (false, "in-progress", message),
        Failed(message) => (true, "failed", message),
    };
    Some(HealthSummary {
        state: state.into(),
        error,
        transitioning: !error,
        message: vec![limits::cut(&message, limits::DETAIL_BYTES)],
    })
}

fn judge(key: &ResourceKey, object: &Value) -> Health {
    need(object["metadata"]["deletionTimestamp"].is_null(), || "it is being deleted".into())?;
    let observed = object["status"]["observedGeneration"].as_i64();
    let is_workload = key.group() == "apps" && key.kind != "ControllerRevision";
    let is_seen = observed.map_or(!is_workload, |observed| observed >= number(object, "/metadata/generation"));
    need(is_seen || key.kind == "Pod", || "its controller has not seen this version yet".into())?;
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
            need(object["spec"]["suspend"] == true || condition(object, "Complete", "True").is_some(), || {
                "it has not finished".into()
            })
        }
        ("", "Pod") => pod(object),
        ("", "PersistentVolumeClaim") => {
            need(text(object, "/status/phase") == "Bound", || "it is not bound to a volume".into())
        }
        ("apiextensions.k8s.io", "CustomResourceDefinition") => {
            fails_on(object, "NamesAccepted", "False")?;
            need(condition(object, "Established", "True").is_some(), || "it is not established yet".into())
        }
        _ => by_conditions(object),
    }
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
    let statuses =
        items(object, "/status/initContainerStatuses").iter().chain(items(object, "/status/containerStatuses"));
    let mut waiting = statuses.map(|status| &status["state"]["waiting"]);
    let stuck =
        waiting.find(|waiting| !matches!(text(waiting, "/reason"), "" | "ContainerCreating" | "PodInitializing"));
    match (text(object, "/status/phase"), stuck) {
        ("Succeeded", _) => Ok(()),
        ("Failed", _) => Err(Failed("it has failed".into())),
        (_, Some(waiting)) => Err(Failed(cause(waiting, "waiting"))),
        _ => need(condition(object, "Ready", "True").is_some(), || "it is not ready".into()),
    }
}

/// The conventions that most custom resources follow. An object with none of these conditions is healthy.
fn by_conditions(object: &Value) -> Health {
    fails_on(object, "Stalled", "True")?;
    let pending = [("Reconciling", "True"), ("Ready", "False"), ("Ready", "Unknown")];
    let found = pending
        .into_iter()
        .find_map(|(type_, status)| Some(cause(condition(object, type_, status)?, &format!("{type_} is {status}"))));
    found.map_or(Ok(()), |cause| Err(Progressing(cause)))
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
                "phase: Pending, containerStatuses: [{state: {waiting: {reason: ErrImagePull, message: no image}}}]",
                "failed no image",
            ),
            (pod, "phase: Running, conditions: [{type: Ready, status: 'True'}]", "healthy"),
            ("v1 PersistentVolumeClaim", "phase: Pending", "not bound"),
            ("v1 ConfigMap", "", "healthy"),
            (custom, "conditions: [{type: Failed, status: 'False'}]", "healthy"),
            (custom, "conditions: [{type: Ready, status: 'False'}]", "Ready is False"),
        ] {
            let (api_version, kind) = kind.split_once(' ').unwrap();
            let text = format!(
                "{{apiVersion: {api_version}, kind: {kind}, metadata: {{generation: 2}}, spec: {{replicas: 2}}, status: {{{status}}}}}"
            );
            let object = tidegate::yaml::read(text.as_bytes()).unwrap().remove(0).value;
            let trouble = super::trouble(&tidegate::object::key(&object), &object);
            let verdict =
                trouble.map_or("healthy".into(), |trouble| format!("{} {}", trouble.state, trouble.message[0]));
            assert!(verdict.contains(want), "{kind} {status}: {verdict}");
        }
    }
}

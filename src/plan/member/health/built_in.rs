//! The rules for Kubernetes' own kinds.

use serde_json::Value;
use tidegate_api::ResourceKey;
use tidegate_model::base::object::{items, text};

use super::problem::{
    Health, IGNORED, NOT_OBSERVED, Problem, cause, condition, fails_on, is_met, is_observed, require,
};

const SELECTED_NODE: &str = "volume.kubernetes.io/selected-node";

/// Whether it keeps pods running from a template.
pub fn is_workload(key: &ResourceKey) -> bool {
    key.group() == "apps" && matches!(key.kind.as_str(), "Deployment" | "StatefulSet" | "DaemonSet" | "ReplicaSet")
}

/// `binds_late` is for a claim, and says that its StorageClass waits for the first consumer.
pub fn judge(key: &ResourceKey, object: &Value, binds_late: bool) -> Health {
    if !matches!(key.kind.as_str(), "Pod" | "HorizontalPodAutoscaler" | "PodDisruptionBudget") {
        require(is_observed(object, &object["status"]).unwrap_or(!is_workload(key)), NOT_OBSERVED)?;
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
            fails_on(object, "Failed", "True").map_err(Problem::for_good)?;
            let has_finished = is_met(object, "Complete") || condition(object, "Failed", IGNORED).is_some();
            require(object["spec"]["suspend"] == true || has_finished, "it has not finished")
        }
        ("", "Pod") => pod(object),
        ("", "PersistentVolumeClaim") => claim(object, binds_late),
        ("apiextensions.k8s.io", "CustomResourceDefinition") => {
            fails_on(object, "NamesAccepted", "False")?;
            require(is_met(object, "Established"), "it is not established yet")
        }
        _ => ["Ready", "Available"].into_iter().try_for_each(|type_| match condition(object, type_, "False") {
            Some(found) => Err(Problem::in_progress(cause(found, &format!("{type_} is False")))),
            None => Ok(()),
        }),
    }
}

fn claim(object: &Value, binds_late: bool) -> Health {
    // The scheduler names a node once a pod uses the claim.
    let has_consumer = !object["metadata"]["annotations"][SELECTED_NODE].is_null();
    match text(object, "/status/phase") {
        "Bound" => Ok(()),
        "Lost" => Err(Problem::failed("its volume is gone")),
        _ => require(binds_late && !has_consumer, "it is not bound to a volume"),
    }
}

fn deployment(object: &Value, replicas: i64) -> Health {
    fails_on(object, "ReplicaFailure", "True")?;
    fails_on(object, "Progressing", "False").map_err(Problem::for_good)?;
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
        ("Failed", cause) => Err(Problem::failed(cause.unwrap_or("it has failed".into())).for_good()),
        (_, Some(cause)) => Err(Problem::failed(cause)),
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

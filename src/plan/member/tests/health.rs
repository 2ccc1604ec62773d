//! The health rule of each kind.

use tidegate_model::base::object;
use tidegate_testing::parse;

use crate::member::health;

#[test]
fn each_kind_is_judged_by_its_own_rule() {
    let deployment = "apps/v1 Deployment";
    let set = "apps/v1 StatefulSet";
    let daemons = "apps/v1 DaemonSet";
    let ignore = serde_json::from_str(r#"{"conditions": [{"reason": "Known"}]}"#).unwrap();
    let job = "batch/v1 Job";
    let pod = "v1 Pod";
    let custom = "example.com/v1 Site";
    for (kind, status, want) in [
        (deployment, "", "has not seen"),
        (deployment, "observedGeneration: 1, replicas: 2, updatedReplicas: 2, availableReplicas: 2", "has not seen"),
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
        (set, "observedGeneration: 2, replicas: 2, readyReplicas: 2, updatedReplicas: 1", "1 of 2 pods are updated"),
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
        ("autoscaling/v2 HorizontalPodAutoscaler", "conditions: [{type: ScalingActive, status: 'False'}]", "healthy"),
        (job, "conditions: [{type: Failed, status: 'True', reason: Known}]", "healthy"),
        (
            pod,
            "containerStatuses: [{name: a, lastState: {terminated: {exitCode: 137, reason: OOMKilled}}}]",
            "code 137 (OOMKilled)",
        ),
        (pod, "conditions: [{type: PodScheduled, status: 'False', message: no cpu}]", "no node takes a pod: no cpu"),
    ] {
        let (api_version, kind) = kind.split_once(' ').unwrap();
        let text = format!(
            "{{apiVersion: {api_version}, kind: {kind}, metadata: {{generation: 2}}, spec: {{replicas: 2}}, status: {{{status}}}}}"
        );
        let object = parse(&text);
        let problem = health::problem(&object::key(&object), &object, &ignore, kind == "Promising");
        let verdict = problem.map_or("healthy".into(), |problem| format!("{} {}", problem.state, problem.message[0]));
        assert!(verdict.contains(want), "{kind} {status}: {verdict}");
    }
}

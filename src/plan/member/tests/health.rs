//! The health rule of each kind.

use tidegate_model::base::object;
use tidegate_testing::parse;

use crate::member::health::{Judge, KindFacts, Severity, Verdict};

/// The verdict on an object of generation 2, as one word and its message.
fn verdict(judge: &Judge, kind: &str, fields: &str, facts: KindFacts) -> String {
    let (api_version, kind) = kind.split_once(' ').unwrap();
    let object = parse(&format!("{{apiVersion: {api_version}, kind: {kind}, metadata: {{generation: 2}}, {fields}}}"));
    match judge.verdict(&object::key(&object), &object, facts) {
        Verdict::Healthy => "healthy".into(),
        Verdict::GuessedHealthy => "guessed well".into(),
        Verdict::Unhealthy(problem) => {
            let word = match problem.severity {
                Severity::InProgress => "waits",
                Severity::Failed => "failed",
                Severity::FailedForGood => "finally failed",
            };
            format!("{}{word} {problem}", if problem.is_guess { "guessed " } else { "" })
        }
    }
}

fn judge(options: &str) -> Judge {
    Judge::new(&parse(&format!("{{{options}}}")), None).unwrap()
}

#[test]
fn each_kind_is_judged_by_its_own_rule() {
    let deployment = "apps/v1 Deployment";
    let set = "apps/v1 StatefulSet";
    let daemons = "apps/v1 DaemonSet";
    let judge = judge("ignore: {conditions: [{reason: Known}]}");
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
            "finally failed late",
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
            "finally failed BackoffLimitExceeded",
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
        (custom, "conditions: [{type: Failed, status: 'False'}]", "guessed well"),
        (custom, "conditions: [{type: Ready, status: 'False'}]", "Ready is False"),
        (custom, "conditions: [{type: Updating, status: 'False'}, {type: Pending, status: 'False'}]", "guessed well"),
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
        let facts = KindFacts { has_ready: kind.ends_with("Promising"), ..KindFacts::default() };
        let verdict = verdict(&judge, kind, &format!("spec: {{replicas: 2}}, status: {{{status}}}"), facts);
        assert!(verdict.contains(want), "{kind} {status}: {verdict}");
    }
}

#[test]
fn a_custom_resource_is_judged_by_conventions() {
    let judge = judge("ignore: {conditions: [{reason: Known}]}");
    let one =
        |type_: &str, status: &str, reason: &str| format!("{{type: {type_}, status: '{status}', reason: '{reason}'}}");
    let all = |list: &[(&str, &str, &str)]| {
        format!("conditions: [{}]", Vec::from_iter(list.iter().map(|it| one(it.0, it.1, it.2))).join(", "))
    };
    let ready = ("Ready", "True", "");
    let dated = |one: &str, at: u8, other: &str, other_at: u8| {
        let since = |type_, at| format!("{{type: {type_}, status: 'True', lastTransitionTime: '{at}'}}");
        format!("conditions: [{}, {}]", since(one, at), since(other, other_at))
    };
    for (status, want) in [
        (all(&[ready]), "healthy"),
        (all(&[("Ready", "False", "Starting")]), "waits"),
        (all(&[("Ready", "False", "ReconcileError")]), "guessed failed"),
        (all(&[("Stalled", "True", "")]), "finally failed"),
        (all(&[ready, ("Degraded", "True", "")]), "failed"),
        (all(&[ready, ("Synced", "False", "")]), "guessed waits"),
        (all(&[ready, ("HasErrors", "True", "")]), "guessed failed"),
        (all(&[ready, ("NoErrors", "True", ""), ("BackupReady", "False", ""), ("Active", "False", "")]), "healthy"),
        (all(&[("Configured", "True", ""), ("PodsReady", "False", "")]), "guessed waits"),
        (all(&[("Discoverable", "False", "")]), "guessed waits"),
        (all(&[("NotReady", "True", "")]), "guessed waits"),
        (all(&[("Available", "True", ""), ("Progressing", "True", "NewReplicaSetAvailable")]), "healthy"),
        (all(&[("Available", "True", ""), ("Progressing", "True", "ReplicaSetUpdated")]), "guessed waits"),
        (all(&[("Available", "True", ""), ("Progressing", "False", "DeadlineExceeded")]), "guessed failed"),
        (all(&[("Failure", "True", ""), ("Failure", "False", "")]), "guessed well"),
        ("conditions: [{type: Synced, status: 'True', observedGeneration: 1}]".into(), "waits"),
        (format!("parents: [{{{}}}]", all(&[("Accepted", "False", "")])), "guessed waits"),
        (format!("parents: [{{{}}}]", all(&[("Accepted", "False", "Known")])), "guessed well"),
        (format!("{}, history: [{{status: failed}}], part: {{phase: Failed}}", all(&[ready])), "healthy"),
        (format!("{}, phase: Failed", all(&[ready])), "guessed failed"),
        ("phase: Running".into(), "guessed well"),
        ("phase: Running, observedGeneration: '1'".into(), "waits"),
        ("phase: Running, observedGeneration: 7d9f".into(), "guessed well"),
        ("phase: Running, lastBackup: {state: Failed}, nodes: [{phase: Pending}]".into(), "guessed well"),
        ("phase: Running, nodes: [{phase: Failed}]".into(), "guessed failed"),
        ("phase: Succeeded, nodes: [{phase: Failed}]".into(), "guessed well"),
        ("phase: Running, active: 1, succeeded: 0".into(), "guessed waits"),
        ("phase: Ready, health: red".into(), "guessed failed status.health is red"),
        ("state: Created, ceph: {health: HEALTH_ERR}".into(), "guessed failed"),
        ("state: initializing".into(), "guessed waits"),
        ("updateStatus: failed, reason: no disk".into(), "guessed failed status.updateStatus is failed: no disk"),
        ("job: {status: error}".into(), "guessed failed"),
        ("healthy: false".into(), "guessed waits"),
        ("errorMessage: no disk".into(), "guessed failed"),
        ("replicas: 3, readyReplicas: 2".into(), "guessed waits"),
        ("instances: 3, readyInstances: 2".into(), "guessed waits"),
        ("endpoint: a".into(), "guessed well"),
        ("error: None".into(), "guessed well"),
        ("byPod: [{errors: [{message: bad rule}]}]".into(), "guessed failed"),
        ("scale: {statusReplicas: 0/2}".into(), "guessed waits"),
        ("instances: [{replicas: 2, updatedReplicas: 2}]".into(), "guessed waits"),
        ("containerState: {waiting: {reason: CrashLoopBackOff}}".into(), "guessed failed"),
        ("connectionState: {lastObservedState: TRANSIENT_FAILURE}".into(), "guessed failed"),
        (all(&[("NoMatchingNode", "True", "")]), "guessed failed"),
        (all(&[("MissingPeers", "False", ""), ("Synchronizing", "False", "")]), "guessed well"),
        (all(&[ready, ("Completed", "True", "Failed")]), "guessed failed"),
        (dated("error", 1, "ready", 2), "guessed well"),
        (dated("ready", 1, "error", 2), "guessed failed"),
        (dated("Pending", 1, "Ready", 1), "healthy"),
        (all(&[("db/statefulset-progressing", "True", "NewReplicaSetAvailable")]), "guessed well"),
        ("message: Decryption error".into(), "guessed failed"),
        ("message: Synced with no errors".into(), "guessed well"),
        ("state: detached, robustness: faulted".into(), "guessed failed"),
        (dated("Degraded", 1, "Ready", 2), "failed"),
    ] {
        let verdict = verdict(&judge, "example.com/v1 Site", &format!("status: {{{status}}}"), KindFacts::default());
        assert!(verdict.starts_with(want), "{status}: {verdict}");
    }
}

#[test]
fn a_crd_or_a_storage_class_says_what_a_blank_status_means() {
    let of_crd = |version: &str| {
        let crd = format!(
            "{{metadata: {{}}, spec: {{group: a, scope: Cluster, names: {{kind: A, plural: a}}, versions: [{{name: v1, served: true, storage: true, {version}}}]}}}}"
        );
        KindFacts::of_crd(&parse(&crd), "v1")
    };
    let column = "additionalPrinterColumns: [{name: a, type: string, jsonPath: .status.phase}]";
    let late = KindFacts::of_storage_class(&parse("volumeBindingMode: WaitForFirstConsumer"));
    let (site, claim) = ("example.com/v1 Site", "v1 PersistentVolumeClaim");
    for (kind, fields, facts, want) in [
        (site, "", of_crd(""), "healthy"),
        (site, "", of_crd("subresources: {status: {}}"), "guessed well"),
        (site, "", of_crd(&format!("subresources: {{status: {{}}}}, {column}")), "guessed waits"),
        (claim, "status: {phase: Pending}", late, "healthy"),
        (claim, "metadata: {annotations: {volume.kubernetes.io/selected-node: a}}", late, "waits"),
        (claim, "status: {phase: Pending}", KindFacts::default(), "waits"),
    ] {
        let verdict = verdict(&Judge::default(), kind, fields, facts);
        assert!(verdict.starts_with(want), "{kind} {fields} {facts:?}: {verdict}");
    }
}

#[test]
fn a_rule_replaces_all_else_and_is_evaluated_in_fluxs_order() {
    let judge = judge(
        "healthCheckExprs: [{apiVersion: a.io/v9, kind: Site, inProgress: status.busy, failed: status.bad, current: status.up},
          {apiVersion: a.io/v1, current: 'true'}, {apiVersion: apps/v1, kind: Deployment, current: has(status.replicas)}]",
    );
    let site = "a.io/v1 Site";
    let flux = "source.toolkit.fluxcd.io/v1 HelmRepository";
    for (kind, fields, want) in [
        (site, "status: {busy: true, bad: true, up: true}", "waits it is in progress"),
        (site, "status: {busy: false, bad: true, up: true}", "finally failed"),
        (site, "status: {busy: false, bad: false, up: true, phase: Failed}", "healthy"),
        (site, "status: {busy: false, bad: false, up: false}", "waits `current` is false"),
        (site, "status: {busy: false, bad: true, observedGeneration: 1}", "waits its controller has not seen"),
        (site, "", "waits `inProgress` of its rule cannot be evaluated"),
        ("a.io/v1 Other", "status: {observedGeneration: 1, phase: Failed}", "healthy"),
        ("apps/v1 Deployment", "status: {replicas: 0}", "healthy"),
        ("argoproj.io/v1alpha1 Workflow", "status: {phase: Running}", "waits"),
        ("gloo.solo.io/v1 Upstream", "status: {state: 2}", "finally failed"),
        ("gloo.solo.io/v1 Upstream", "status: {statuses: {a: {state: Rejected}}}", "guessed failed"),
        (flux, "spec: {type: oci}, status: {observedGeneration: -1}", "healthy"),
        (flux, "spec: {}, status: {observedGeneration: -1}", "waits"),
    ] {
        let verdict = verdict(&judge, kind, fields, KindFacts::default());
        assert!(verdict.starts_with(want), "{kind} {fields}: {verdict}");
    }
}

#[test]
fn a_new_rule_does_not_replace_the_earlier_ones_while_those_hold() {
    let options = parse("healthCheckExprs: [{apiVersion: a.io/v1, current: 'true'}]");
    let by = |earlier| {
        verdict(
            &Judge::new(&options, earlier).unwrap(),
            "a.io/v1 Site",
            "status: {phase: Failed}",
            KindFacts::default(),
        )
    };
    assert_eq!(by(None), "healthy");
    assert!(by(Some(&[])).starts_with("guessed failed"));
}

#[test]
fn a_new_generation_does_not_hide_a_failure_from_before() {
    for (kind, status, want) in [
        (
            "apps/v1, kind: Deployment",
            "observedGeneration: 1, conditions: [{type: Progressing, status: 'False'}]",
            true,
        ),
        (
            "apps/v1, kind: Deployment",
            "observedGeneration: 1, conditions: [{type: Progressing, status: 'True'}]",
            false,
        ),
        ("apps/v1, kind: Deployment", "", false),
        ("a.io/v1, kind: Site", "conditions: [{type: Stalled, status: 'True', observedGeneration: 1}]", true),
        ("a.io/v1, kind: Site", "conditions: [{type: Ready, status: 'True', observedGeneration: 1}]", false),
    ] {
        let object = parse(&format!("{{apiVersion: {kind}, metadata: {{generation: 2}}, status: {{{status}}}}}"));
        let verdict = Judge::default().verdict(&object::key(&object), &object, KindFacts::default());
        assert_eq!((verdict.is_final(), verdict.was_final()), (false, want), "{kind} {status}");
    }
}

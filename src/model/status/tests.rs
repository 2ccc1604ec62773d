//! Tables for states, summaries, conditions and Events.

use k8s_openapi::jiff::Timestamp;
use tidegate_api::State;
use tidegate_testing::parse;

use super::conditions::{READY, STALLED, Verdict, WARNING, settle};
use super::*;

#[test]
fn each_state_follows_from_spec_and_status() {
    let current = "{deploymentID: a, stagedDeploymentID: a}";
    let held = "{deploymentID: a, stagedDeploymentID: b}";
    let failed = "conditions: [{type: Deployed, status: 'False', reason: Error}]";
    for (spec, status, want) in [
        ("stagedDeploymentID: a", "{}", State::Pending),
        (current, "{appliedDeploymentID: old, ready: true, nonModified: true}", State::WaitApplied),
        (current, failed, State::ErrApplied),
        (held, "{appliedDeploymentID: a, nonModified: true}", State::NotReady),
        (held, "{appliedDeploymentID: a, ready: true}", State::OutOfSync),
        (current, "{appliedDeploymentID: a, ready: true}", State::Modified),
        (current, "{appliedDeploymentID: a, ready: true, nonModified: true}", State::Ready),
    ] {
        assert_eq!(state(&parse(spec), &parse(status)), want);
    }
}

#[test]
fn a_summary_stays_small_and_never_hides_the_worst() {
    let mut tally = Tally::default();
    for index in 0..500 {
        tally.add(|| format!("c{index}"), &Report { state: State::NotReady, ..Report::default() });
    }
    let modified = vec![parse("{apiVersion: v1, kind: ConfigMap, namespace: web, name: cfg, missing: true}")];
    tally.add(|| "edited".into(), &Report { state: State::Modified, modified, ..Report::default() });
    tally.add(|| "last".into(), &Report::default().failed("refused"));
    tally.add(|| "leaving".into(), &Report { removing: true, ..Report::default() });
    assert_eq!((tally.worst(), tally.fraction()), (Some(State::ErrApplied), "0/502".into()));
    assert_eq!((tally.summary.non_ready_resources.len(), tally.summary.removing), (10, 1));
    assert_eq!(
        tally.message("Cluster"),
        "ErrApplied(1) [Cluster last: refused]; NotReady(500) [Cluster c0]; Modified(1)"
    );
}

#[test]
fn an_event_follows_a_new_cause_and_never_a_new_wording() {
    let conditions = |type_, notices: &[(Cause, &str)]| {
        let notices: Vec<_> = notices.iter().map(|(cause, message)| Notice::new(*cause, message)).collect();
        let verdicts = [Verdict::because(READY, false, STALLED, "text"), Verdict::reporting(type_, type_, &notices)];
        settle(&[], verdicts, Timestamp::UNIX_EPOCH)
    };
    let before = [(Cause::Fetch, "port 1 is closed")];
    for (type_, after, is_new_input, want) in [
        (STALLED, &[(Cause::Fetch, "port 2 is closed")][..], false, None),
        (STALLED, &[(Cause::Fetch, "port 1 is closed")], true, Some(STALLED)),
        (STALLED, &[(Cause::Halted, "port 1 is closed")], false, Some(STALLED)),
        (WARNING, &[(Cause::Fetch, "port 2 is closed")], false, None),
        (WARNING, &[(Cause::Fetch, "port 2 is closed")], true, Some(WARNING)),
        (WARNING, &[(Cause::Fetch, "a"), (Cause::Fetch, "b")], false, Some(WARNING)),
    ] {
        let found = events::between(&conditions(type_, &before), &conditions(type_, after), is_new_input);
        assert_eq!(found.first().map(|event| event.reason.as_str()), want, "{type_} {after:?}");
        assert!(found.iter().all(|event| event.is_warning));
    }
}

#[test]
fn timestamps_move_only_with_the_verdict() {
    let step = |old: &[_], holds, message, second| {
        settle(old, [Verdict::because(READY, holds, "", message)], Timestamp::from_second(second).unwrap())
    };
    let first = step(&[], false, "a", 1);
    assert_eq!(step(&first, false, "a", 2), first);
    let reworded = step(&first, false, "b", 3);
    assert_eq!(reworded[0].last_update_time, "1970-01-01T00:00:03Z");
    assert_eq!(reworded[0].last_transition_time, "1970-01-01T00:00:01Z");
    assert_eq!(step(&reworded, true, "b", 4)[0].last_transition_time, "1970-01-01T00:00:04Z");
}

#[test]
fn drift_counts_on_a_cluster_that_waits() {
    let drift = "ready: true, modifiedStatus: [{name: cfg, missing: true}]";
    let failed = "conditions: [{type: Deployed, status: 'False', reason: Error}]";
    for (spec, status, want) in [
        ("{deploymentID: a, stagedDeploymentID: b}", format!("{{appliedDeploymentID: a, {drift}}}"), 1),
        ("{deploymentID: b, stagedDeploymentID: b}", format!("{{appliedDeploymentID: a, {drift}}}"), 1),
        ("{deploymentID: b, stagedDeploymentID: b}", format!("{{appliedDeploymentID: a, {drift}, {failed}}}"), 0),
        ("{deploymentID: a, stagedDeploymentID: b}", "{appliedDeploymentID: a, ready: true}".into(), 0),
    ] {
        let mut tally = Tally::default();
        tally.add(String::new, &Report::new(&parse(spec), &parse(&status)));
        assert_eq!((tally.summary.drifted, tally.summary.modified), (want, 0), "{spec} {status}");
    }
}

#[test]
fn the_commit_that_runs_is_never_one_that_only_waits() {
    let label = "label".to_owned();
    for (spec, status, want) in [
        ("{deploymentID: a, stagedDeploymentID: b, commit: live}", "{appliedDeploymentID: a}", "live"),
        (
            "{deploymentID: b, stagedDeploymentID: b, commit: new}",
            "{appliedDeploymentID: a, appliedCommit: old}",
            "old",
        ),
        ("{deploymentID: b, lastReady: {deploymentID: a, commit: good}}", "{appliedDeploymentID: a}", "good"),
        ("{deploymentID: a, stagedDeploymentID: a}", "{appliedDeploymentID: a}", "label"),
        ("{deploymentID: a, stagedDeploymentID: b}", "{appliedDeploymentID: a}", ""),
        ("{deploymentID: a, stagedDeploymentID: a, commit: new}", "{}", ""),
    ] {
        let reported: tidegate_api::BundleDeploymentStatus = parse(status);
        let found = applied_commit(&reported.applied_deployment_id, &parse(spec), Some(&label), &reported).to_owned();
        assert_eq!(found, want, "{spec} {status}");
    }
}

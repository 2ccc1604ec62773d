//! Rollbacks and reverts.

use super::*;

#[test]
fn a_rollback_sticks_until_a_retry() {
    let edits: [Case<Fleet>; 5] = [
        ("a a a a", |fleet| {
            fleet.members.push(Member { ring: 1, ..Member::default() });
            fleet.push(|source| source.targets[2] = false);
        }),
        ("a a a", |fleet| fleet.push(|source| source.name = Some("shop".into()))),
        ("a a a", |fleet| fleet.push(|source| source.overlays[1] = "2".into())),
        ("a a a", |fleet| fleet.members[0].value = "x".into()),
        ("a a a", |fleet| fleet.secret += 1),
    ];
    for (want, edit) in edits {
        let mut fleet = gated("");
        assert_eq!(fleet.commit("b"), "b b b");
        assert_eq!(fleet.rolled_back(), "a a a");
        edit(&mut fleet);
        assert_eq!(fleet.after(600), want);
        assert_eq!(fleet.settle().problem.map(|problem| problem.cause), Some(Cause::RolledBack));
        assert!(!fleet.retried().contains('a'), "{}", fleet.running());
    }
}

#[test]
fn a_rollback_also_keeps_the_revision_from_clusters_that_never_got_it() {
    let mut fleet = Fleet::new("012", json!({"maxUnavailable": 1, "onFailure": "Rollback", "progressDeadline": "1m"}));
    assert_eq!(fleet.commit("bad"), "bad a a");
    assert_eq!(fleet.after(60), "a a a");
    fleet.push(|source| source.targets[2] = false);
    assert_eq!(fleet.settled(), "a a -");
}

#[test]
fn going_back_to_what_was_last_ready_needs_no_gate() {
    let mut fleet = gated("soak: 1h, approval: true");
    fleet.commit("b");
    fleet.approve();
    assert_eq!(fleet.after(3600), "b b b");
    fleet.members[1..].iter_mut().for_each(|member| member.is_broken = true);
    fleet.settle();
    assert_eq!(fleet.commit("a"), "a a a");
    // What they left as broken is nothing to go back to.
    fleet.members[1..].iter_mut().for_each(|member| member.is_broken = false);
    fleet.settle();
    assert_eq!(fleet.commit("b"), "b a a");
}

#[test]
fn a_copied_secret_is_held_by_nothing_and_never_rolled_back() {
    let mut fleet = gated("soak: 100s");
    fleet.commit("b");
    let revision = fleet.rollout().revision;
    fleet.wait(50);
    fleet.secret = 1;
    assert_eq!((fleet.settled(), fleet.secrets()), ("b a a".into(), ["1".into()].into()));
    assert_eq!(fleet.after(50), "b b b");
    assert_eq!((fleet.rolled_back(), fleet.secrets()), ("a a a".into(), ["1".into()].into()));
    fleet.secret = 2;
    assert_eq!((fleet.settled(), fleet.secrets()), ("a a a".into(), ["2".into()].into()));
    assert_eq!(fleet.rollout().revision, revision);
}

#[test]
fn a_rollback_that_a_pause_holds_up_outlasts_the_next_revision() {
    let mut fleet = Fleet::new("01", json!({}));
    fleet.commit("b");
    fleet.members[0].is_paused = true;
    assert_eq!(fleet.rolled_back(), "b a");
    fleet.push(|source| source.overlays[1] = "2".into());
    fleet.settle();
    fleet.members[0].is_paused = false;
    assert_eq!(fleet.settled(), "a b2");
}

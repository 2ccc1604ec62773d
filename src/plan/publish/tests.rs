//! Tables of what the publisher plans.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use kube::ResourceExt;
use kube::core::ObjectMeta;
use tidegate_api::{Bundle, labels};
use tidegate_model::source::{Scan, Source, Unpublished, read_time, renames, retired_time};
use tidegate_model::{ApiError, Key};
use tidegate_testing::parse;

use super::fixtures::{FakeHub, at, scan};
use super::{KeepReason, PublishError, PublishStep, SourceState, plan};

fn steps(words: &str, state: &SourceState) -> String {
    let shown = |value: Option<Unpublished>| match value {
        None => "",
        Some(Unpublished::InProgress) => " in progress",
        Some(Unpublished::Unread(_)) => " unread",
    };
    let describe = |step| match step {
        PublishStep::Write(parts) => {
            format!("write {}{}", parts.bundle.name_any(), shown(Unpublished::of(&parts.bundle)))
        }
        PublishStep::Skip { name } => format!("skip {name}"),
        PublishStep::SetBehind { name, is_behind: true } => format!("behind {name}"),
        PublishStep::SetBehind { name, is_behind: false } => format!("caught up {name}"),
        PublishStep::Refuse { name, .. } => format!("refuse {name}"),
        PublishStep::Retire { name, .. } => format!("retire {name}"),
        PublishStep::Unretire { name } => format!("unretire {name}"),
        PublishStep::Keep { name, .. } => format!("keep {name}"),
        PublishStep::SetUnpublished { name, value } => format!("end {name}{}", shown(value)),
    };
    plan(&scan(words), state, at(1)).into_iter().map(describe).collect::<Vec<_>>().join(", ")
}

#[test]
fn several_changes_are_annotated_as_in_progress_from_the_first_step_to_the_last() {
    let cases: [(&[&str], &str, &str); 11] = [
        (&[], "a=1", "write a, end a"),
        (&[], "a=1 b=1", "write a in progress, write b, end a"),
        (&["a=1 b=1"], "a=1 b=1", "skip a, skip b, end a"),
        (&["a=1 b=1"], "a=1 b=2", "write b, skip a, end b"),
        (&["a=1 b=1"], "a=1", "skip a, retire b, end a"),
        (&["a=1 b=1 c=1"], "a=1", "end a in progress, skip a, retire b, retire c, end a"),
        (&["a=1 b=1", "a=1 b=broken"], "a=1 b=1", "write a, write b, caught up b, end a"),
        (&["a=1 b=1"], "a=2", "write a in progress, retire b, end a"),
        (&["a=1 b=1", "a=1"], "a=1 b=1", "write b, unretire b, skip a, end b"),
        (&["a=1 b=1"], "a=2 b=broken", "behind b, write a unread, keep b, end a unread"),
        (&["a=broken b=1"], "a=1 b=1", "write a in progress, write b, end b, end a"),
    ];
    for (published, commit, want) in cases {
        assert_eq!(steps(commit, &FakeHub::with(published).observe()), want, "{published:?}, then {commit}");
    }
}

#[test]
fn an_interrupted_run_is_finished_even_if_one_change_is_left() {
    let mut hub = FakeHub::with(&["a=1 b=1"]);
    hub.publish(&scan("a=2 b=2"), at(1), 1);
    assert_eq!(steps("a=2 b=2", &hub.observe()), "write a in progress, write b, end a");
    assert_eq!(steps("b=2", &hub.observe()), "write b in progress, retire a, end a, end b");
}

#[test]
fn after_a_refusal_the_rest_is_planned_around_it() {
    let mut state = FakeHub::with(&["a=1 b=1 c=1"]).observe();
    state.refused.insert("a".into());
    assert_eq!(steps("a=2 b=2 c=2", &state), "behind a, write b in progress, write c, end b unread");
    state.written.insert("b".into());
    assert_eq!(steps("a=2 b=2 c=2", &state), "behind a, write c, end b unread");
}

#[test]
fn a_bundle_that_the_scan_lacks_is_kept_for_a_reason() {
    for (content, commit, is_protected, want) in [
        ("1", "a=1", false, None),
        ("1", "a=1 b=broken", false, None),
        ("1", "a=1 old=empty", false, Some(KeepReason::FolderEmpty)),
        ("1", "a=1 old=broken", false, Some(KeepReason::FolderUnreadable)),
        ("1", "a=1 ?", false, Some(KeepReason::SearchIncomplete)),
        ("1", "a=broken", false, Some(KeepReason::NothingWritten)),
        ("chart", "a=1 b=broken", false, Some(KeepReason::MayBeRenamed)),
        ("1", "a=1", true, Some(KeepReason::Protected)),
    ] {
        let mut state = FakeHub::with(&[&format!("old={content}")]).observe();
        if is_protected {
            state.protected.insert("old".into());
        }
        let reason = plan(&scan(commit), &state, at(1)).into_iter().find_map(|step| match step {
            PublishStep::Keep { reason, .. } => Some(reason),
            _ => None,
        });
        assert_eq!(reason, want, "{commit}");
    }
}

#[test]
fn a_name_that_is_in_use_is_refused() {
    let owned_by = |owner| Some(PublishError::OwnedBy { name: "a".into(), owner });
    let key = |name| Key::new("fleet", name);
    for (owner, is_deleted, want) in [
        (Some(Source::GitRepo(key("shop"))), false, None),
        (Some(Source::GitRepo(key("shop"))), true, Some(PublishError::BeingDeleted { name: "a".into() })),
        (Some(Source::GitRepo(key("other"))), false, owned_by(Some(Source::GitRepo(key("other"))))),
        (Some(Source::Applied(key("shop"))), false, owned_by(Some(Source::Applied(key("shop"))))),
        (None, false, owned_by(None)),
    ] {
        let labels = owner.as_ref().map(Source::label).map(|(label, name)| [(label.into(), name.into())].into());
        let deletion_timestamp = is_deleted.then_some(Time(at(0)));
        let mut state = FakeHub::default().observe();
        state.others.insert("a".into(), ObjectMeta { labels, deletion_timestamp, ..ObjectMeta::default() });
        let error = match plan(&scan("a=1"), &state, at(1)).remove(0) {
            PublishStep::Refuse { error, .. } => Some(error),
            _ => None,
        };
        assert_eq!(error, want);
    }
}

#[test]
fn only_a_rejection_of_the_bundle_lets_the_run_go_on() {
    for (code, is_refusal) in [(422, true), (413, true), (500, true), (403, false), (409, false), (503, false)] {
        let error = PublishError::of_apply("a", ApiError::Status { code, message: String::new() });
        assert_eq!(matches!(error, Ok(PublishError::Refused { .. })), is_refusal, "{code}");
    }
}

#[test]
fn times_move_only_when_a_bundle_changes() {
    let mut hub = FakeHub::with(&["a=1 b=1 c=1"]);
    hub.publish(&scan("a=1 b=2"), at(1), usize::MAX);
    hub.publish(&scan("a=1 b=2"), at(2), usize::MAX);
    assert_eq!(read_time(&hub.bundles["a"]), Some(at(0)));
    assert_eq!(read_time(&hub.bundles["b"]), Some(at(1)));
    assert_eq!(retired_time(&hub.bundles["c"]), Some(at(1)));
}

#[test]
fn the_commit_label_names_the_last_change_unless_the_source_has_no_status() {
    let key = Key::new("fleet", "shop");
    for (source, want) in [(Source::GitRepo(key.clone()), vec!["b c2"]), (Source::Applied(key), vec!["a c2", "b c2"])] {
        let writes = |words: &str, commit: &str, state: &SourceState| {
            let mut scan = scan(words);
            scan.bundles.iter_mut().for_each(|it| _ = it.labels_mut().insert(labels::COMMIT.into(), commit.into()));
            let written = |step| if let PublishStep::Write(parts) = step { Some(parts.bundle) } else { None };
            plan(&scan, state, at(1)).into_iter().filter_map(written).collect::<Vec<_>>()
        };
        let mut state = SourceState::new(source, []);
        for mut bundle in writes("a=1 b=1", "c1", &state) {
            bundle.annotations_mut().remove(labels::UNPUBLISHED);
            bundle.annotations_mut().insert(format!("{}.prod", labels::REQUESTS), "{}".into());
            state.intact.insert(bundle.name_any());
            state.bundles.insert(bundle.name_any(), bundle.into());
        }
        let shown = |bundle: &Bundle| format!("{} {}", bundle.name_any(), bundle.labels()[labels::COMMIT]);
        assert_eq!(Vec::from_iter(writes("a=1 b=2", "c2", &state).iter().map(shown)), want);
    }
}

#[test]
fn a_bundle_that_was_edited_or_has_lost_its_files_is_written_again() {
    let mut state = FakeHub::with(&["a=1 b=1 c=1 d=1"]).observe();
    state.intact.remove("a");
    std::sync::Arc::make_mut(state.bundles.get_mut("b").unwrap()).spec.resources.clear();
    std::sync::Arc::make_mut(state.bundles.get_mut("c").unwrap())
        .annotations_mut()
        .insert("team".into(), "dropped from fleet.yaml".into());
    assert_eq!(steps("a=1 b=1 c=1 d=1", &state), "write a, write b, write c, skip d, end a");
}

#[test]
fn only_a_new_bundle_is_a_rename_of_a_removed_chart() {
    for (before, want) in [("old=chart", vec!["old"]), ("old=chart new=chart", vec![]), ("old=1", vec![])] {
        let hub = FakeHub::with(&[before, "new=chart", "new=chart"]);
        assert_eq!(renames::renamed_from(&hub.bundles["new"]).collect::<Vec<_>>(), want, "{before}");
    }
}

/// `tidegate apply` of 0.2.0 stored this hash for this Bundle.
#[test]
fn the_hash_of_a_bundles_content_is_that_of_the_first_release() {
    let bundle: Bundle = parse(
        "
        metadata: {name: shop-app, labels: {fleet.cattle.io/commit: abc, team: web}}
        spec:
          defaultNamespace: web
          helm: {values: {b: 1, a: x}}
          resources: [{name: a.yaml, content: '{apiVersion: v1, kind: ConfigMap, metadata: {name: a}}'}]
          targets: [{name: default, clusterGroup: default}]",
    );
    let mut hub = FakeHub::default();
    hub.publish(&Scan { bundles: vec![bundle], ..Scan::default() }, at(0), usize::MAX);
    assert_eq!(hub.bundles["shop-app"].annotations()[labels::READ], "1970-01-01T00:00:00.000Z b03923e4a84b9e90");
}

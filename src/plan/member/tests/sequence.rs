//! Which hooks run, and in which order with the waves.

use serde_json::Value;
use tidegate_api::BundleDeploymentSpec;
use tidegate_model::base::object;
use tidegate_testing::parse;

use crate::member::sequence::{self, Step};
use crate::member::{DesiredObject, Occasion, Progress, Record, Revision};

/// `Kind name wave` or `Kind name event weight`.
fn desired(text: &str) -> DesiredObject {
    let words: Vec<&str> = text.split(' ').collect();
    let annotations = match words[2..] {
        [wave] => format!("tidegate.io/wave: '{wave}'"),
        [events, weight] => format!("helm.sh/hook: '{events}', helm.sh/hook-weight: '{weight}'"),
        _ => String::new(),
    };
    let version = if words[0] == "Job" { "batch/v1" } else { "v1" };
    let object: Value = parse(&format!(
        "{{apiVersion: {version}, kind: {}, metadata: {{name: {}, annotations: {{{annotations}}}}}}}",
        words[0], words[1]
    ));
    DesiredObject { key: object::key(&object), object, ..DesiredObject::default() }
}

/// A step is its names, in brackets for hooks, and with a `!` if it is awaited.
fn shown(objects: &[&str], occasion: Occasion) -> String {
    let all: Vec<DesiredObject> = objects.iter().map(|text| desired(text)).collect();
    let names = |indexes: Vec<usize>| indexes.iter().map(|at| all[*at].key.name.as_str()).collect::<Vec<_>>().join(",");
    let steps = sequence::steps(&all, &Vec::from_iter(0..all.len()), occasion).into_iter().map(|step| match step {
        Step::Hooks(_, hooks) => format!("[{}]", names(hooks)),
        Step::Wave { objects, is_awaited, .. } => names(objects) + if is_awaited { "!" } else { "" },
    });
    steps.collect::<Vec<_>>().join(" ")
}

#[test]
fn each_wave_but_the_last_is_awaited() {
    let objects = ["Namespace ns 9", "Service late 10", "Service app", "Job migrate -1", "Secret a 2", "Secret b 2"];
    assert_eq!(shown(&objects, Occasion::Install), "ns migrate! app! a,b! late");
    assert_eq!(shown(&["Service app"], Occasion::Install), "app");
    assert_eq!(shown(&["Service app", "Job smoke post-sync 0"], Occasion::Install), "app! [smoke]");
}

#[test]
fn a_hook_runs_at_its_events_alone() {
    let objects = [
        "Service app",
        "Job migrate pre-install,pre-upgrade 0",
        "Secret settings pre-upgrade 0",
        "Job backup pre-upgrade -1",
        "Job seed post-install 0",
        "Job undo pre-rollback 0",
        "Job drain pre-delete 0",
    ];
    for (occasion, want) in [
        (Occasion::Install, "[migrate] app [seed]"),
        (Occasion::Upgrade, "[backup,settings,migrate] app"),
        (Occasion::Return, "[settings,undo] app"),
        (Occasion::NewSecret, "[settings] app"),
        (Occasion::WithoutHooks, "app"),
        (Occasion::BeforeRemoval, "[drain] app"),
    ] {
        assert_eq!(shown(&objects, occasion), want, "{occasion:?}");
    }
}

#[test]
fn helm_takes_a_return_for_an_upgrade() {
    for (hook, occasion, want) in [
        ("Job a pre-install,pre-upgrade,pre-delete 0", Occasion::Return, "pre-install,pre-delete"),
        ("Job a post-rollback 0", Occasion::Return, "post-upgrade"),
        ("Secret a pre-upgrade 0", Occasion::Return, "pre-upgrade"),
        ("Job a pre-upgrade,post-rollback 0", Occasion::Upgrade, "pre-upgrade,post-rollback"),
    ] {
        let events = occasion.events_for_helm(&desired(hook).object);
        assert_eq!(events.iter().map(|event| event.name()).collect::<Vec<_>>().join(","), want, "{hook}");
    }
}

#[test]
fn only_an_unasked_rollback_to_what_has_run_here_is_a_return() {
    let mut record =
        Record { applied: Some(Revision { id: "c3:o".into(), ..Revision::default() }), ..Record::default() };
    record.past_revisions.add("c1:o:old-values");
    let spec = |id: &str, rollback| BundleDeploymentSpec { deployment_id: id.into(), rollback, ..Default::default() };
    assert_eq!(Occasion::of(&spec("c1:o:new-values", true), &record), Occasion::Return);
    assert_eq!(Occasion::of(&spec("c3:o", true), &record), Occasion::Return);
    assert_eq!(Occasion::of(&spec("c1:o", false), &record), Occasion::Upgrade);
    assert_eq!(Occasion::of(&spec("c2:o", true), &record), Occasion::Upgrade);
    assert_eq!(Occasion::of(&spec("c1:o", true), &Record::default()), Occasion::Install);
    record.progress = Some(Progress { revision: "c1:o".into(), is_asked: true, ..Progress::default() });
    assert_eq!(Occasion::of(&spec("c1:o", true), &record), Occasion::Upgrade);
}

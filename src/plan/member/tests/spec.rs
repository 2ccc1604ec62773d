//! Which specs are accepted, and what each asks of the agent.

use tidegate_api::{BundleDeployment, Stamp};
use tidegate_testing::parse;

use crate::member::record::{AcceptedSpec, Record, Revision};
use crate::member::spec::{self, Work};

fn stamp(second: u8, sequence: i64) -> Stamp {
    Stamp { time: format!("2026-01-01T00:00:0{second}.000Z"), sequence }
}

/// The revision `1` is applied, from a spec with the stamp `(5, 1)`.
fn record() -> Record {
    Record {
        applied: Some(Revision { id: "1".into(), ..Revision::default() }),
        accepted: Some(AcceptedSpec { uid: "same".into(), stamp: stamp(5, 1), ..AcceptedSpec::default() }),
        ..Record::default()
    }
}

#[test]
fn an_older_spec_is_refused_if_it_would_change_something() {
    for (fields, uid, offered, is_refused) in [
        ("deploymentID: '2'", "same", stamp(6, 0), false),
        ("deploymentID: '2'", "same", stamp(5, 1), false),
        ("deploymentID: '2'", "same", stamp(5, 0), true),
        ("deploymentID: '2'", "other", stamp(5, 0), false),
        ("deploymentID: '2'", "other", stamp(4, 9), true),
        ("deploymentID: '2'", "same", Stamp::default(), false),
        ("deploymentID: '1'", "same", stamp(4, 0), false),
        ("deploymentID: '1', remove: true", "same", stamp(4, 0), true),
    ] {
        let mut deployment = BundleDeployment::new("app", parse(&format!("{{{fields}}}")));
        deployment.metadata.uid = Some(uid.into());
        deployment.spec.stamp = offered.clone();
        assert_eq!(spec::refused_for(&deployment, &record()).is_some(), is_refused, "{fields} {uid} {offered:?}");
        if offered == stamp(4, 0) {
            assert_eq!(spec::accepted(&deployment, &record()).stamp, stamp(5, 1));
        }
    }
}

#[test]
fn a_pause_or_a_closed_window_starts_no_change() {
    let now = "2026-01-02T00:00:00Z".parse().unwrap();
    for (fields, unfinished, want) in [
        ("deploymentID: '1'", false, Work::Prune),
        ("deploymentID: '1'", true, Work::Deploy),
        ("deploymentID: '2'", false, Work::Deploy),
        ("deploymentID: '1', remove: true", false, Work::Remove),
        ("deploymentID: '1', remove: true, paused: true", false, Work::None),
        ("deploymentID: '2', notAfter: '2026-01-01T00:00:00Z'", false, Work::None),
        ("deploymentID: '2', notAfter: '2026-01-03T00:00:00Z'", false, Work::Deploy),
        ("deploymentID: '1', remove: true, notAfter: '2026-01-01T00:00:00Z'", false, Work::None),
    ] {
        let record = Record { unfinished, ..record() };
        assert_eq!(spec::work(&parse(&format!("{{{fields}}}")), &record, now), want, "{fields}");
    }
}

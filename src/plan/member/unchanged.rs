//! Decides which objects of a new revision need no write, so that an update costs what it changes.

use std::collections::BTreeSet;

use tidegate_api::{Options, ResourceKey};
use tidegate_model::base::object::{self, ObjectId};

use super::desired::DesiredObject;
use super::record::Record;
use super::sequence::{self, Occasion, Step};

/// Whether the cluster is known to hold just what the applied revision wrote, under the same options.
///
/// An unfinished revision may have added fields, which only a write takes away. `tidegate sync` also marks the record so.
pub fn may_skip_any(record: &Record, options: &Options) -> bool {
    !record.unfinished && record.applied.as_ref().is_some_and(|applied| applied.options == *options)
}

/// Whether an object may be left out of an update, if it is healthy and has not drifted.
pub fn may_skip(key: &ResourceKey, record: &Record) -> bool {
    // Jobs have rules of their own for running again, and an autoscaler tells how to write its workload.
    record.holds(&ObjectId::from(key)) && !object::is_task(key) && !object::is_autoscaler(key)
}

/// The indexes of the objects not to write. `is_in_sync` says that the cluster has an object just as it is desired.
///
/// A wave that others wait for is written whole, since that is how its health is awaited.
pub fn skipped(
    desired: &[DesiredObject],
    occasion: Occasion,
    is_in_sync: impl Fn(&DesiredObject) -> bool,
) -> BTreeSet<usize> {
    let mut skipped = BTreeSet::new();
    let mut follows_awaited_wave = false;
    for step in sequence::steps(desired, &Vec::from_iter(0..desired.len()), occasion) {
        match step {
            Step::Wave { is_awaited: true, .. } => follows_awaited_wave = true,
            Step::Wave { objects, .. } => {
                let in_sync: Vec<usize> = objects.iter().copied().filter(|&at| is_in_sync(&desired[at])).collect();
                // Without any of its objects, the wave before would count as the last, and would not be awaited.
                let stays = usize::from(follows_awaited_wave && in_sync.len() == objects.len());
                skipped.extend(in_sync.into_iter().skip(stays));
            }
            Step::Hooks(..) => {}
        }
    }
    skipped
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::super::record::Revision;
    use super::*;

    /// Each word is a wave, and then `=` for an object that is in sync, `+` for one that is not, or `h` for a hook.
    fn skipped_of(words: &str) -> Vec<usize> {
        let desired = |word: &str| {
            let mut annotations = json!({"tidegate.io/wave": &word[..1]});
            if word.ends_with('h') {
                annotations["helm.sh/hook"] = "pre-upgrade".into();
            }
            let object = json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": word, "annotations": annotations}});
            DesiredObject { key: object::key(&object), object, ..DesiredObject::default() }
        };
        let all: Vec<_> = words.split(' ').map(desired).collect();
        Vec::from_iter(skipped(&all, Occasion::Upgrade, |it| !it.key.name.ends_with('+')))
    }

    #[test]
    fn only_what_nothing_waits_for_is_skipped() {
        for (words, want) in [
            ("0= 0+ 0=", vec![0, 2]),
            ("0= 0=", vec![0, 1]),
            ("0h 0= 0+", vec![1]),
            ("0= 1= 1+", vec![1]),
            ("0+ 1= 1=", vec![2]),
        ] {
            assert_eq!(skipped_of(words), want, "{words}");
        }
    }

    #[test]
    fn everything_is_written_after_an_unfinished_revision_or_with_other_options() {
        let applied = Record { applied: Some(Revision::default()), ..Record::default() };
        assert!(may_skip_any(&applied, &Options::default()));
        assert!(!may_skip_any(&applied, &Options { force_sync_generation: 1, ..Options::default() }));
        assert!(!may_skip_any(&Record { unfinished: true, ..applied }, &Options::default()));
        assert!(!may_skip_any(&Record::default(), &Options::default()));
    }
}

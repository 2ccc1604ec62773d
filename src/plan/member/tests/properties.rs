//! Nothing unknown ever allows a deletion: generated members are planned for, and again with observations made unknown.

use std::collections::BTreeSet;

use proptest::prelude::*;
use proptest::sample::select;
use proptest::strategy::ValueTree;
use proptest::test_runner::TestRunner;
use tidegate_api::{Options, ResourceKey};
use tidegate_testing::seeded;

use super::fixtures::*;
use crate::member::Seen;
use crate::member::deletion::{PruneContext, Trigger};
use crate::member::desired::{owner, uid};
use crate::member::moves::{Receiver, Receivers, Relation, ValuesRead};
use crate::member::plan::{self, ObservedItem, PruneAction, RemovalPlan, RemovalState};
use crate::member::record::{Item, Record, Release};

const CASES: u32 = 500;
const KINDS: [&str; 4] = ["ConfigMap", "PersistentVolumeClaim", "CustomResourceDefinition", "StatefulSet"];

#[derive(Clone, Copy, Debug, PartialEq)]
enum Step {
    Prune,
    Rollback,
    Removal,
}

#[derive(Clone, Debug)]
struct Member {
    step: Step,
    options: Options,
    is_window_closed: bool,
    has_release: bool,
    items: Vec<ObservedItem>,
    receivers: Seen<Receivers>,
}

/// Which observations become unknown, and how.
#[derive(Clone, Debug)]
struct Outage {
    code: u16,
    items: [bool; KINDS.len()],
    /// The first receiver cannot be rendered.
    one_receiver: bool,
    /// The first receiver is rendered without its values, and so without its objects.
    values: bool,
    all_receivers: bool,
}

fn observed_item(kind: &'static str) -> impl Strategy<Value = ObservedItem> {
    let taken = "labels: {tidegate.io/deployment: other}";
    let kept = "annotations: {helm.sh/resource-policy: keep}";
    let agents = "annotations: {tidegate.io/part-of-agent: 'true'}";
    let usual = select(vec!["", "", "", "", "uid: u2", "labels: {}", "deletionTimestamp: t", taken, kept]);
    let metadata = prop_oneof![15 => usual, 1 => Just(agents)];
    let flags = (prop::bool::weighted(0.8), prop::bool::weighted(0.1));
    (prop::option::weighted(0.9, metadata), flags).prop_map(move |(metadata, (created, stranded))| {
        let name = if metadata == Some(agents) { "tidegate-agent" } else { "x" };
        let item = Item { created, stranded, ..item(kind, name) };
        let holders = if metadata == Some(taken) { vec!["other".into()] } else { Vec::new() };
        ObservedItem {
            live: metadata.map_or(Seen::Absent, |metadata| Seen::Present(live(&item.key, metadata))),
            item,
            holders,
        }
    })
}

fn receiver() -> impl Strategy<Value = Receiver> {
    let relation = select(vec![Relation::Itself, Relation::SameSource, Relation::OtherSource]);
    (prop::sample::subsequence(KINDS.to_vec(), 0..=1), relation).prop_map(|(kinds, relation)| {
        let objects: Vec<_> = kinds.into_iter().map(|kind| key(kind, "x")).collect();
        Receiver::new("other".into(), relation, Ok(keys(&objects, ValuesRead::All)))
    })
}

prop_compose! {
    fn member()(
        step in select(vec![Step::Prune, Step::Rollback, Step::Removal]),
        settings in select(vec!["", "", "deleteCRDResources: true", "keepResources: true"]),
        is_window_closed in prop::bool::weighted(0.1),
        has_release in any::<bool>(),
        items in Vec::from(KINDS.map(observed_item)),
        all in prop::collection::vec(receiver(), 0..3),
    ) -> Member {
        let receivers = Seen::Present(Receivers { all, ..Receivers::default() });
        Member { step, options: options(settings), is_window_closed, has_release, items, receivers }
    }
}

prop_compose! {
    fn outage()(
        code in select(vec![403, 503]),
        items in prop::array::uniform4(prop::bool::weighted(0.3)),
        one_receiver in prop::bool::weighted(0.2),
        values in prop::bool::weighted(0.2),
        all_receivers in prop::bool::weighted(0.1),
    ) -> Outage {
        Outage { code, items, one_receiver, values, all_receivers }
    }
}

impl Member {
    fn during(&self, outage: &Outage) -> Self {
        let mut member = self.clone();
        for (observed, _) in member.items.iter_mut().zip(outage.items).filter(|(_, is_unknown)| *is_unknown) {
            observed.live = failed(outage.code);
        }
        if outage.all_receivers {
            member.receivers = Seen::NOT_READ;
        } else if let Seen::Present(receivers) = &mut member.receivers
            && let Some(first) = receivers.all.first_mut()
        {
            // Outside its own source, a revision that is broken for good counts as absent, and not as unknown.
            let is_sibling = first.relation == Relation::SameSource;
            if outage.one_receiver || (outage.values && !is_sibling) {
                let code = if is_sibling { outage.code } else { 503 };
                *first = Receiver::new("other".into(), first.relation, Err(api_error(code)));
            } else if outage.values {
                *first = Receiver::new("other".into(), first.relation, Ok(keys(&[], ValuesRead::SomeAbsent)));
            }
        }
        member
    }

    fn context(&self) -> PruneContext<'_> {
        let trigger = match self.step {
            Step::Prune => Trigger::Prune,
            Step::Rollback => Trigger::Rollback,
            Step::Removal => Trigger::Removal,
        };
        PruneContext { is_window_closed: self.is_window_closed, ..context(trigger, &self.options, &self.receivers) }
    }

    fn removal(&self) -> Option<RemovalPlan> {
        let mut record =
            Record { inventory: self.items.iter().map(|one| one.item.clone()).collect(), ..Record::default() };
        if self.has_release {
            record.releases.push(Release::of("app", &self.options));
        }
        let state =
            RemovalState { record: &record, items: &self.items, own_releases: &record.releases, skips_hooks: false };
        plan::removal(&state, &self.context()).ok()
    }

    /// The actions of the prune, which a removal reaches only if its own plan proceeds.
    fn actions(&self) -> Vec<PruneAction> {
        let reaches_prune = self.step != Step::Removal
            || matches!(self.removal(), Some(RemovalPlan::Proceed(removal)) if !removal.record.inventory.is_empty());
        if reaches_prune { plan::prune(&self.items, &self.context()) } else { Vec::new() }
    }

    fn deleted(&self) -> BTreeSet<ResourceKey> {
        let deleted = |action| if let PruneAction::Delete(deletion) = action { Some(deletion.key) } else { None };
        self.actions().into_iter().filter_map(deleted).collect()
    }

    fn runs_delete_hooks(&self) -> bool {
        self.step == Step::Removal
            && matches!(self.removal(), Some(RemovalPlan::Proceed(removal)) if removal.uninstalls)
    }
}

proptest! {
    #![proptest_config(seeded(CASES))]

    #[test]
    fn making_an_observation_unknown_never_adds_a_deletion(member in member(), outage in outage()) {
        let blind = member.during(&outage);
        prop_assert!(blind.deleted().is_subset(&member.deleted()));
        prop_assert!(!blind.runs_delete_hooks() || member.runs_delete_hooks());
    }

    #[test]
    fn an_unknown_object_is_neither_deleted_nor_forgotten(member in member(), outage in outage()) {
        let blind = member.during(&outage);
        for (observed, action) in blind.items.iter().zip(blind.actions()) {
            if matches!(observed.live, Seen::Unknown(_)) {
                prop_assert!(matches!(action, PruneAction::Report(_)), "{action:?}");
            }
        }
    }

    #[test]
    fn nothing_is_deleted_while_a_receiver_is_unknown(member in member(), outage in outage()) {
        let has_receiver = matches!(&member.receivers, Seen::Present(receivers) if !receivers.all.is_empty());
        if outage.all_receivers || (has_receiver && (outage.one_receiver || outage.values)) {
            prop_assert_eq!(member.during(&outage).deleted(), BTreeSet::new());
        }
    }

    #[test]
    fn only_the_observed_version_of_our_own_object_is_deleted(member in member()) {
        for (observed, action) in member.items.iter().zip(member.actions()) {
            let PruneAction::Delete(deletion) = action else { continue };
            let Seen::Present(live) = &observed.live else { panic!("{deletion:?} was not seen") };
            prop_assert_eq!(owner(live), Some("app"));
            prop_assert_eq!(uid(live), &observed.item.uid);
            prop_assert_eq!(&deletion.uid, &observed.item.uid);
            prop_assert_eq!(&live["metadata"]["resourceVersion"], &deletion.resource_version);
        }
    }
}

/// The properties would hold trivially if the generated members never allowed a deletion, or no outage prevented one.
#[test]
fn the_generated_cases_reach_deletions() {
    let mut runner = TestRunner::new(seeded(CASES));
    let mut deleting = 0;
    let mut prevented = 0;
    for _ in 0..CASES {
        let (member, outage) = (member(), outage()).new_tree(&mut runner).unwrap().current();
        let deleted = member.deleted();
        deleting += u32::from(!deleted.is_empty());
        prevented += u32::from(member.during(&outage).deleted() != deleted);
    }
    assert!(deleting > CASES / 4 && prevented > CASES / 10, "{deleting} deleting, {prevented} prevented");
}

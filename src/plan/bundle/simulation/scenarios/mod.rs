//! Single mistakes of an operator, by topic, and the steps that they are made of.

mod clusters;
mod gates;
mod removals;
mod rollbacks;

use kube::ResourceExt;
use serde_json::{Value, json};
use tidegate_api::{RolloutStatus, labels};
use tidegate_model::status::Cause;
use tidegate_testing::parse;

use super::fleet::{FATAL, Fleet, Member};
use crate::rollout::{Hold, outcome};

/// What the members run in the end, and an edit.
type Case<T> = (&'static str, fn(&mut T));

/// The ring 0 is a canary with this gate, and the ring 1 is production.
fn strategy(gate: &str, prod: &str) -> Value {
    let partitions =
        format!("[{{name: canary, clusterName: '0', gate: {{{gate}}}}}, {{name: prod, clusterName: '1', {prod}}}]");
    parse(&format!("{{onFailure: Rollback, progressDeadline: 1m, partitions: {partitions}}}"))
}

fn gated(gate: &str) -> Fleet {
    Fleet::new("011", strategy(gate, ""))
}

impl Fleet {
    fn commit(&mut self, base: &str) -> String {
        self.push(|source| source.base = base.into());
        self.settled()
    }

    fn settled(&mut self) -> String {
        self.after(0)
    }

    fn after(&mut self, seconds: i64) -> String {
        self.wait(seconds);
        self.running()
    }

    fn approved(&mut self) -> String {
        self.approve();
        self.settled()
    }

    fn rolled_back(&mut self) -> String {
        self.request(|_, requests| requests.rollback = true);
        self.settled()
    }

    fn own_change_rolled_back(&mut self) -> String {
        self.request(|rollout, requests| requests.rolled_back_changes.push(rollout.history[0].revision.clone()));
        self.settled()
    }

    fn retried(&mut self) -> String {
        self.retry();
        self.settled()
    }

    fn loosened(&mut self) -> String {
        self.request(|rollout, requests| requests.loosened.clone_from(&rollout.loosened));
        self.settled()
    }
}

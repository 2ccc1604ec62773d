//! The rules for ending an agent's earlier credentials. None ends before the agent has stored its successor.

use k8s_openapi::api::coordination::v1::Lease;
use k8s_openapi::jiff::Timestamp;
use kube::ResourceExt;
use kube::api::ObjectMeta;
use tidegate_model::base::names::LASTING_TOKEN;
use tidegate_model::receipt::Receipt;

/// What an agent's Lease tells of its credential.
#[derive(Debug)]
pub enum Heard {
    Nothing,
    /// The last heartbeat of an agent that gives no receipts, by the hub's clock.
    Heartbeat(Timestamp),
    Receipt(Receipt),
}

impl Heard {
    pub fn of(lease: &Lease) -> Self {
        let beat = lease.spec.as_ref().and_then(|spec| spec.renew_time.as_ref());
        match Receipt::declared(lease.annotations()) {
            Some(receipt) => Self::Receipt(receipt),
            None => beat.map_or(Self::Nothing, |beat| Self::Heartbeat(beat.0)),
        }
    }
}

/// Whether the account must be read for [`has_registered`]. `ended_for` is its UID when the bootstrap last ended.
pub fn may_have_registered(heard: &Heard, ended_for: Option<&str>) -> bool {
    match heard {
        Heard::Nothing => false,
        Heard::Heartbeat(_) => true,
        Heard::Receipt(receipt) => Some(receipt.account_uid.as_str()) != ended_for,
    }
}

/// Whether a registration has been completed since the bootstrap last ended. `account` is the agent's.
///
/// Only a bootstrap token can give that account a new UID. So whoever has copied a credential cannot, by writing
/// receipts, end the bootstrap kubeconfig that is meant to revoke it.
pub fn has_registered(heard: &Heard, ended_for: Option<&str>, account: &ObjectMeta) -> bool {
    let is_stored = match heard {
        Heard::Nothing => false,
        Heard::Heartbeat(at) => account.creation_timestamp.as_ref().is_some_and(|created| created.0 <= *at),
        Heard::Receipt(receipt) => account.uid.as_ref() == Some(&receipt.account_uid),
    };
    is_stored && account.uid.as_deref() != ended_for
}

/// The names of Secrets with lasting tokens. The steps are taken in this order.
#[derive(Debug, Default, PartialEq)]
pub struct LastingPlan<'a> {
    pub delete: Vec<&'a str>,
    /// To be named on the renewal account as the next.
    pub offer: Option<&'a str>,
    pub create: Vec<&'a str>,
}

/// Keeps the token that the agent has stored and one to follow it. `fresh` is a name that has never been used.
///
/// The offered one is never deleted, as the agent may have stored it and died before it could say so.
pub fn lasting_tokens<'a>(
    heard: &Heard,
    existing: &'a [String],
    offered: Option<&'a str>,
    fresh: &'a str,
) -> LastingPlan<'a> {
    let existing = || existing.iter().map(String::as_str);
    let is_held = |name: &str| matches!(heard, Heard::Receipt(receipt) if receipt.holds(name));
    let next = offered.filter(|name| name.starts_with(LASTING_TOKEN) && !is_held(name)).unwrap_or(fresh);
    let mut plan = LastingPlan { offer: Some(next).filter(|next| Some(*next) != offered), ..LastingPlan::default() };
    if existing().any(is_held) {
        plan.delete = existing().filter(|name| !is_held(name) && *name != next).collect();
    }
    let fixed = matches!(heard, Heard::Heartbeat(_)).then_some(LASTING_TOKEN);
    plan.create = fixed.into_iter().chain([next]).filter(|name| existing().all(|other| other != *name)).collect();
    plan
}

#[cfg(test)]
mod tests {
    use tidegate_testing::parse;

    use super::*;

    fn beat(time: &str) -> Heard {
        Heard::Heartbeat(format!("2027-01-01T{time}:00Z").parse().unwrap())
    }

    #[test]
    fn a_bootstrap_ends_once_for_each_registration_that_was_stored() {
        let account = parse("{uid: new, creationTimestamp: '2027-01-01T12:00:00Z'}");
        let receipt = |uid: &str| Heard::Receipt(Receipt::new(uid.into(), None));
        for (what, heard, ended_for, want) in [
            ("no agent yet", Heard::Nothing, None, false),
            ("the first registration", receipt("new"), None, true),
            ("a later one", receipt("new"), Some("old"), true),
            ("it died before it stored", receipt("old"), Some("old"), false),
            ("ended already", receipt("new"), Some("new"), false),
            ("a receipt that is made up", receipt("other"), Some("new"), false),
            ("an older agent has checked in", beat("12:00"), Some("old"), true),
            ("an older agent died before it stored", beat("11:59"), Some("old"), false),
            ("an older agent goes on", beat("13:00"), Some("new"), false),
        ] {
            assert_eq!(has_registered(&heard, ended_for, &account), want, "{what}");
            assert!(!want || may_have_registered(&heard, ended_for), "{what}");
        }
    }

    #[test]
    fn a_lasting_token_ends_only_when_its_successor_is_stored() {
        let fixed = LASTING_TOKEN;
        let [one, two, new] = ["agent-renewal-token-1", "agent-renewal-token-2", "agent-renewal-token-new"];
        let holds = |name| Heard::Receipt(Receipt::new("uid".into(), name));
        let plan = |delete, offer, create| LastingPlan { delete, offer, create };
        let nothing = LastingPlan::default;
        for (what, heard, existing, offered, want) in [
            ("a new Cluster", Heard::Nothing, vec![], None, plan(vec![], Some(new), vec![new])),
            ("not taken yet", holds(None), vec![one], Some(one), nothing()),
            ("the first is stored", holds(Some(one)), vec![one], Some(one), plan(vec![], Some(new), vec![new])),
            ("the next may be stored", holds(Some(one)), vec![one, two], Some(two), nothing()),
            ("the next is stored", holds(Some(two)), vec![one, two], Some(two), plan(vec![one], Some(new), vec![new])),
            ("cut short after the offer", holds(Some(one)), vec![one], Some(two), plan(vec![], None, vec![two])),
            ("a late receipt", holds(Some(fixed)), vec![one, two], Some(two), nothing()),
            ("an older agent", beat("12:00"), vec![one], Some(one), plan(vec![], None, vec![fixed])),
            ("just upgraded", holds(Some(fixed)), vec![fixed, one], Some(one), nothing()),
            ("upgraded", holds(Some(one)), vec![fixed, one], Some(one), plan(vec![fixed], Some(new), vec![new])),
        ] {
            let existing: Vec<String> = existing.into_iter().map(String::from).collect();
            assert_eq!(lasting_tokens(&heard, &existing, offered, new), want, "{what}");
        }
    }
}

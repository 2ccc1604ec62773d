//! Who may write over what.

use super::fixtures::*;
use crate::member::ConflictReason::{Foreign, HeldByBundle, HolderSuspended, HookCollision};
use crate::member::ownership::Ownership::{Leave, Take};
use crate::member::ownership::Purpose::{Apply, ChartCrd, CorrectDrift, Hook, Release};
use crate::member::ownership::{Claim, Holder, Ownership, Provenance, Purpose, ownership};
use crate::member::{ConflictReason, DeployError};

const PURPOSES: [Purpose; 5] = [Apply, Hook, ChartCrd, CorrectDrift, Release];

fn decide(purpose: Purpose, claim: &Claim, settings: &str) -> Result<Ownership, ConflictReason> {
    ownership(purpose, &"x", claim, &options(settings)).map_err(|error| match error {
        DeployError::Conflict { reason, .. } => reason,
        other => panic!("{other:?}"),
    })
}

#[test]
fn what_tidegate_did_not_deploy_needs_take_ownership() {
    let foreign = Provenance::default();
    let refused = Err(Foreign);
    // The columns are those of `PURPOSES`.
    for (existing, want) in [
        (None, [Ok(Take); 5]),
        (Some(foreign), [refused, refused, Ok(Leave), refused, refused]),
        (Some(Provenance { is_ours: true, is_labelled: true, ..foreign }), [Ok(Take); 5]),
        (Some(Provenance { is_labelled: true, ..foreign }), [Ok(Take), Ok(Take), Ok(Take), refused, Ok(Take)]),
        (Some(Provenance { is_fleets: true, ..foreign }), [Ok(Take), Ok(Take), Ok(Take), refused, Ok(Take)]),
        (Some(Provenance { is_hook: true, ..foreign }), [Ok(Take), Ok(Take), Ok(Leave), refused, refused]),
        (Some(Provenance { is_recorded: true, ..foreign }), [Ok(Take), refused, Ok(Leave), Ok(Take), refused]),
        (Some(Provenance { is_shared: true, ..foreign }), [Ok(Take), refused, Ok(Leave), Ok(Take), refused]),
    ] {
        let claim = Claim { existing, ..Claim::default() };
        assert_eq!(PURPOSES.map(|purpose| decide(purpose, &claim, "")), want, "{existing:?}");
        assert_eq!(PURPOSES.map(|purpose| decide(purpose, &claim, "helm: {takeOwnership: true}")), [Ok(Take); 5]);
    }
}

#[test]
fn take_ownership_takes_nothing_that_another_bundle_wants() {
    let wants = Holder::unexamined("other".into());
    let gives = Holder { may_want: false, ..wants.clone() };
    let suspended = Holder { is_suspended: true, ..gives.clone() };
    for (purpose, holder, is_given_up, want) in [
        (Apply, &wants, false, Err(HeldByBundle)),
        (Apply, &wants, true, Ok(Leave)),
        (Apply, &gives, false, Ok(Take)),
        (Apply, &suspended, false, Err(HolderSuspended)),
        (Release, &wants, false, Err(HeldByBundle)),
        (Release, &gives, false, Ok(Take)),
        (Hook, &gives, false, Err(HookCollision)),
        (ChartCrd, &gives, false, Ok(Leave)),
        (CorrectDrift, &gives, false, Err(HeldByBundle)),
    ] {
        let existing = Some(Provenance { is_labelled: true, ..Provenance::default() });
        let claim = Claim { existing, holders: vec![holder.clone()], is_given_up };
        assert_eq!(decide(purpose, &claim, "helm: {takeOwnership: true}"), want, "{purpose:?} {claim:?}");
    }
}

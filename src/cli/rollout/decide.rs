//! Decides what `approve`, `rollback` and `retry` write to a Bundle's annotations.
//!
//! Each function takes the Bundle twice: as the command first read it, and as it is now. The two differ after a write
//! has met a conflict. The user's request is about the first, so it never extends to what has appeared since.

use k8s_openapi::jiff::Timestamp;
use kube::ResourceExt;
use tidegate_api::{Bundle, Requests, RolloutStatus, labels};

/// What the user asks of a Bundle's current revision.
pub enum Action {
    /// Give the next approval that the rollout needs.
    Approve,
    /// Let these clusters past gates and windows, or all if there are none. Each is `namespace/name`.
    Bypass { clusters: Vec<String> },
    /// Only a Bundle whose revision came with this commit is rolled back.
    Rollback { commit: String },
    /// Only a Bundle whose revision came with this commit is tried again.
    Retry { commit: String },
}

/// Why nothing is written to a Bundle.
#[derive(Clone, Copy, Debug, PartialEq, thiserror::Error)]
pub enum Refusal {
    #[error("its revision or spec changed while this command ran; look at it, and run the command again")]
    RevisionChanged,
    #[error("another request for this revision came first; look at it, and run the command again")]
    ConflictingRequest,
    #[error("this revision was rolled back; push a fix, or run `tidegate retry`")]
    RolledBack,
    #[error("the rollout is complete; name a cluster that trails with --cluster")]
    Complete,
    #[error("the rollout has halted; push a fix, run `tidegate retry`, or go past the gates with --now")]
    Halted,
    #[error("no gate and no removal waits for approval")]
    NothingWaits,
    #[error("there is no earlier revision to return to")]
    FirstRevision,
    #[error("the latest change did not touch it")]
    OlderCommit,
    #[error("no cluster has an earlier Ready deployment that it may return to; push a fix")]
    Irreversible,
    #[error("its rollout has neither halted nor been rolled back")]
    NotHalted,
}

impl Refusal {
    /// Whether the action did apply to the Bundle, until another writer changed it.
    pub fn is_lost_race(self) -> bool {
        matches!(self, Self::RevisionChanged | Self::ConflictingRequest)
    }
}

#[derive(Debug, PartialEq)]
pub struct Decision {
    /// The new value of the annotation `tidegate.io/requests`.
    pub requests: Requests,
    /// For the user: it completes "revision X ...".
    pub result: String,
}

pub fn request(action: &Action, first: &Bundle, current: &Bundle) -> Result<Decision, Refusal> {
    check_same_revision(first, current)?;
    let rollout = rollout_of(current);
    let earlier = requests_of(first);
    let mut requests = requests_of(current);
    // A retry starts a new attempt, for which approvals must be given again.
    let was_retried = requests.retries != earlier.retries;
    let result = match action {
        Action::Approve | Action::Bypass { .. } if rollout.rolled_back => return Err(Refusal::RolledBack),
        Action::Approve | Action::Bypass { .. } if was_retried => return Err(Refusal::ConflictingRequest),
        Action::Approve if !rollout.halted.is_empty() => return Err(Refusal::Halted),
        Action::Approve => {
            // If another approval has opened this gate since, the next one must stay closed.
            let (list, partition, place) = match next_approval(first).ok_or(Refusal::NothingWaits)? {
                Approval::Start(partition) => (&mut requests.may_start, partition, "for the partition"),
                Approval::Gate(partition) => (&mut requests.approved, partition, "at the gate of"),
            };
            list.retain(|name| *name != partition);
            list.push(partition.clone());
            let scope = if rollout.complete { ", for the clusters that get it from now on" } else { "" };
            format!("is approved {place} {partition}{scope}")
        }
        Action::Bypass { .. } if requests.rollback && !earlier.rollback => return Err(Refusal::ConflictingRequest),
        Action::Bypass { clusters } if clusters.is_empty() && rollout.complete => return Err(Refusal::Complete),
        Action::Bypass { clusters } => {
            if clusters.is_empty() {
                // A rollback that found no cluster to take back has only halted the rollout, and this overrides it.
                requests.rollback = false;
                requests.now.push("*".into());
            }
            requests.now.extend_from_slice(clusters);
            "goes past gates and windows".into()
        }
        Action::Rollback { .. } if rollout.history.len() < 2 => return Err(Refusal::FirstRevision),
        Action::Rollback { commit } if commit_of(&rollout) != commit => return Err(Refusal::OlderCommit),
        Action::Rollback { .. } if rollout.rolled_back => "is rolled back already".into(),
        Action::Rollback { .. } if rollout.irreversible => return Err(Refusal::Irreversible),
        Action::Rollback { .. } => {
            requests.rollback = true;
            "will be rolled back".into()
        }
        Action::Retry { .. } if rollout.halted.is_empty() => return Err(Refusal::NotHalted),
        Action::Retry { commit } if commit_of(&rollout) != commit => return Err(Refusal::OlderCommit),
        // A retry clears all requests, and must clear none that its user has not seen.
        Action::Retry { .. } if requests != earlier => return Err(Refusal::ConflictingRequest),
        Action::Retry { .. } => {
            let retries = rollout.retries.saturating_add(1);
            requests = Requests { revision: rollout.revision, retries, ..Requests::default() };
            "starts again from the first partition".into()
        }
    };
    Ok(Decision { requests, result })
}

/// The new value of `tidegate.io/removals-approved`, which approves the removals that were held up to that time.
///
/// It is the time of the latest removal that the user saw, and never this machine's clock, so it approves no later one.
pub fn removals_approved_until(first: &Bundle, current: &Bundle) -> Result<String, Refusal> {
    check_same_revision(first, current)?;
    let latest_held = |bundle: &Bundle| bundle.status.as_ref().map(|status| status.held_removals.latest.clone());
    let seen = latest_held(first).ok_or(Refusal::NothingWaits)?;
    let time = |text: &str| text.parse::<Timestamp>().ok();
    // An approval that landed in between may cover more, and must not be narrowed.
    if let Some(other) = current.annotations().get(labels::REMOVALS_APPROVED)
        && first.annotations().get(labels::REMOVALS_APPROVED) != Some(other)
        && time(other) > time(&seen)
    {
        return Ok(other.clone());
    }
    Ok(seen)
}

/// A new generation counts as a change, as the controller may not have made its revision yet.
fn check_same_revision(first: &Bundle, current: &Bundle) -> Result<(), Refusal> {
    let is_same = first.uid() == current.uid()
        && first.metadata.generation == current.metadata.generation
        && rollout_of(first).revision == rollout_of(current).revision;
    if is_same { Ok(()) } else { Err(Refusal::RevisionChanged) }
}

pub fn rollout_of(bundle: &Bundle) -> RolloutStatus {
    bundle.status.as_ref().map(|status| status.rollout.clone()).unwrap_or_default()
}

/// The commit that brought the current revision.
pub fn commit_of(rollout: &RolloutStatus) -> &str {
    rollout.history.first().map_or("", |entry| &entry.commit)
}

/// What has been asked of the current revision. Requests for another revision do not count.
fn requests_of(bundle: &Bundle) -> Requests {
    let revision = rollout_of(bundle).revision;
    match bundle.annotations().get(labels::REQUESTS).map(|json| serde_json::from_str::<Requests>(json)) {
        Some(Ok(requests)) if requests.revision == revision => requests,
        _ => Requests { revision, ..Requests::default() },
    }
}

/// Each has the name of a partition.
enum Approval {
    /// For `requireApproval`.
    Start(String),
    /// For `gate.approval`.
    Gate(String),
}

/// The first approval that the revision lacks, in the order of the partitions.
fn next_approval(bundle: &Bundle) -> Option<Approval> {
    let rollout = rollout_of(bundle);
    bundle.spec.rollout_strategy.partitions.iter().enumerate().find_map(|(index, partition)| {
        let name = partition.name(index);
        if rollout.unapproved.contains(&name) {
            return Some(Approval::Start(name));
        }
        let has_passed = rollout.gates.iter().any(|gate| gate.name == name && gate.passed);
        (partition.gate.as_ref()?.approval && !has_passed).then_some(Approval::Gate(name))
    })
}

/// Whether a rollout is under way, and has a gate ahead that needs approval.
pub fn waits_at_gate(bundle: &Bundle) -> bool {
    let rollout = rollout_of(bundle);
    let has_targets = bundle.status.as_ref().is_some_and(|status| status.summary.desired_ready > 0);
    has_targets && !rollout.complete && rollout.halted.is_empty() && next_approval(bundle).is_some()
}

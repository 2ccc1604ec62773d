//! Decides what `approve`, `rollback` and `retry` write to a Bundle's annotations.
//!
//! Each function takes the Bundle twice: as the command first read it, and as it is now. The two differ after a write
//! has met a conflict. The user's request is about the first, so it never extends to what has appeared since.

use k8s_openapi::jiff::Timestamp;
use kube::ResourceExt;
use tidegate_api::{Bundle, HistoryEntry, MissingApproval, Requests, RolloutStatus, labels, outcome};

const FURTHER_BACK: &str =
    "to go further, run `tidegate rollback GITREPO --gitrepo --to COMMIT` with a commit of `tidegate stages`";

/// What the user asks of a Bundle's current revision.
pub enum Action {
    /// Give the next approval that the rollout needs.
    Approve,
    /// Let these clusters past gates and windows, or all if there are none. Each is `namespace/name`.
    Bypass {
        clusters: Vec<String>,
    },
    /// Let weaker gates replace those in force.
    Loosen,
    Rollback(Change),
    /// Only a Bundle whose revision came with this commit is tried again.
    Retry {
        commit: String,
    },
}

/// What is to be rolled back.
#[derive(Debug, PartialEq)]
pub enum Change {
    /// The current revision of each Bundle that this commit changed.
    Commit(String),
    /// These revisions, which came from Clusters.
    OfClusters(Vec<String>),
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
    #[error("no gate and no health rule has been weakened")]
    NotLoosened,
    #[error("it is rolled back already, and a rollback goes one step back; {FURTHER_BACK}")]
    AlreadyRolledBack,
    #[error("there is no earlier revision to return to")]
    FirstRevision,
    #[error("the latest change did not touch it")]
    OlderCommit,
    #[error("no cluster has an earlier Ready deployment that it may return to; push a fix")]
    Irreversible,
    #[error("its rollout has neither halted nor been rolled back, and no cluster is failing")]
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
        Action::Approve | Action::Bypass { .. } if was_retried => return Err(Refusal::ConflictingRequest),
        Action::Approve => approve(&rollout_of(first), &rollout, &mut requests)?,
        Action::Loosen if rollout_of(first).loosened.is_empty() => return Err(Refusal::NotLoosened),
        Action::Loosen => {
            requests.loosened = rollout_of(first).loosened;
            "goes by the present gates and health rules alone".into()
        }
        Action::Bypass { .. } if rollout.rolled_back => return Err(Refusal::RolledBack),
        Action::Bypass { .. } if requests.rollback && !earlier.rollback => return Err(Refusal::ConflictingRequest),
        Action::Bypass { clusters } if clusters.is_empty() && rollout.complete => return Err(Refusal::Complete),
        Action::Bypass { clusters } => bypass(clusters, &rollout, &mut requests),
        Action::Rollback(change) => roll_back(change, current, &earlier, &mut requests)?,
        Action::Retry { .. } if rollout.halted.is_empty() && rollout.refused == 0 && !is_failing(current) => {
            return Err(Refusal::NotHalted);
        }
        // A retry clears requests, and must clear none that its user has not seen.
        Action::Retry { .. } if requests != earlier => return Err(Refusal::ConflictingRequest),
        Action::Retry { .. } if rollout.halted.is_empty() => {
            requests.retries = rollout.retries.saturating_add(1);
            requests.rolled_back_changes.clear();
            match rollout.refused {
                0 => "runs the Jobs and hooks again that have failed".into(),
                _ => "may go to the clusters that were rolled back from it".into(),
            }
        }
        Action::Retry { commit } if commit_of(&rollout) != commit => return Err(Refusal::OlderCommit),
        Action::Retry { .. } => {
            let retries = rollout.retries.saturating_add(1);
            requests = Requests { revision: rollout.revision, retries, ..Requests::default() };
            "starts again from the first partition".into()
        }
    };
    Ok(Decision { requests, result })
}

/// `seen` is the rollout as the user saw it. If another approval has opened a gate since, the next must stay closed.
fn approve(seen: &RolloutStatus, rollout: &RolloutStatus, requests: &mut Requests) -> Result<String, Refusal> {
    let changes: Vec<&HistoryEntry> = seen.history.iter().filter(|entry| entry.awaits_approval).collect();
    let is_over = rollout.complete || !rollout.halted.is_empty();
    let next = seen.missing_approvals.first();
    if !changes.is_empty() && (is_over || next.is_none()) {
        changes.iter().for_each(|entry| add(&mut requests.approved_changes, &entry.revision, rollout));
        let clusters: Vec<&str> = changes.iter().flat_map(|entry| &entry.clusters).map(String::as_str).collect();
        return Ok(format!("may take the changes that came from {}", clusters.join(", ")));
    }
    if rollout.rolled_back {
        return Err(Refusal::RolledBack);
    } else if !rollout.halted.is_empty() {
        return Err(Refusal::Halted);
    }
    let MissingApproval { name, to_start } = next.ok_or(Refusal::NothingWaits)?;
    let list = if *to_start { &mut requests.may_start } else { &mut requests.approved };
    list.retain(|other| other != name);
    list.push(name.clone());
    let place = if *to_start { "for the partition" } else { "at the gate of" };
    let scope = if rollout.complete {
        "; every cluster has this revision already, so the approval is only for clusters that join later"
    } else {
        ""
    };
    Ok(format!("is approved {place} {name}{scope}"))
}

fn bypass(clusters: &[String], rollout: &RolloutStatus, requests: &mut Requests) -> String {
    if clusters.is_empty() {
        // A rollback that found no cluster to take back has only halted the rollout, and this overrides it.
        requests.rollback = false;
        requests.now.push("*".into());
    }
    requests.now.extend_from_slice(clusters);
    for entry in
        rollout.history.iter().filter(|entry| !entry.clusters.is_empty() && entry.outcome == outcome::PROGRESSING)
    {
        requests.now.extend(clusters.iter().map(|cluster| format!("{cluster}@{}", entry.revision)));
    }
    "goes past gates and windows".into()
}

fn roll_back(change: &Change, bundle: &Bundle, earlier: &Requests, requests: &mut Requests) -> Result<String, Refusal> {
    let rollout = rollout_of(bundle);
    let commit = match change {
        Change::Commit(commit) => commit,
        Change::OfClusters(revisions) => {
            let entry =
                rollout.history.iter().find(|it| revisions.contains(&it.revision)).ok_or(Refusal::OlderCommit)?;
            if earlier.rolled_back_changes.contains(&entry.revision) {
                return Err(Refusal::AlreadyRolledBack);
            }
            add(&mut requests.rolled_back_changes, &entry.revision, &rollout);
            let clusters = entry.clusters.join(", ");
            let own = &rollout.revision;
            return Ok(format!(
                "stays, and the change that came from {clusters} will be rolled back; for {own} itself, pass --revision"
            ));
        }
    };
    let has_earlier = rollout.history.iter().filter(|entry| entry.clusters.is_empty()).count() > 1;
    let is_over = rollout.complete || !rollout.halted.is_empty();
    if !has_earlier && rollout.irreversible && !bundle.annotations().contains_key(labels::REPLACES) {
        return Err(Refusal::FirstRevision);
    } else if commit_of(&rollout) != commit {
        return Err(Refusal::OlderCommit);
    } else if rollout.rolled_back && earlier.rollback {
        return Err(Refusal::AlreadyRolledBack);
    } else if rollout.irreversible && is_over && !rollout.rolled_back {
        return Err(Refusal::Irreversible);
    }
    requests.rollback = true;
    Ok(if rollout.rolled_back {
        format!("is rolled back already; {FURTHER_BACK}")
    } else if rollout.irreversible {
        "will halt, but no cluster has an earlier deployment to return to; push a fix".into()
    } else {
        "will be rolled back".into()
    })
}

/// Adds a revision to a list, and drops those that the history no longer has.
fn add(list: &mut Vec<String>, revision: &String, rollout: &RolloutStatus) {
    list.retain(|other| other != revision && rollout.history.iter().any(|entry| entry.revision == *other));
    list.push(revision.clone());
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

fn is_failing(bundle: &Bundle) -> bool {
    bundle.status.as_ref().is_some_and(|status| status.summary.err_applied + status.summary.not_ready > 0)
}

pub fn rollout_of(bundle: &Bundle) -> RolloutStatus {
    bundle.status.as_ref().map(|status| status.rollout.clone()).unwrap_or_default()
}

/// The commit that brought the current revision.
pub fn commit_of(rollout: &RolloutStatus) -> &str {
    rollout.current().map_or("", |entry| &entry.commit)
}

/// What has been asked of the current revision. Requests for another revision do not count.
fn requests_of(bundle: &Bundle) -> Requests {
    let revision = rollout_of(bundle).revision;
    match bundle.annotations().get(labels::REQUESTS).map(|json| serde_json::from_str::<Requests>(json)) {
        Some(Ok(requests)) if requests.revision == revision => requests,
        _ => Requests { revision, ..Requests::default() },
    }
}

/// Whether the rollout has an approval ahead that a plain `approve` is more likely to mean than a held removal.
pub fn waits_at_gate(bundle: &Bundle) -> bool {
    let rollout = rollout_of(bundle);
    let has_others = bundle.status.iter().any(|it| it.summary.desired_ready > 0 || it.held_removals.count == 0);
    let is_under_way = !rollout.complete && rollout.halted.is_empty() && !rollout.missing_approvals.is_empty();
    has_others && (is_under_way || rollout.history.iter().any(|entry| entry.awaits_approval))
}

//! The agent's rules: what it may apply, take over and delete on a member cluster, and what it reports.
//!
//! The agent observes the cluster, passes what it saw to [`plan`], and executes the actions that come back.
//!
//! | To change | Edit |
//! |---|---|
//! | Whether an object may be deleted | [`deletion::disposition`] |
//! | Whether an existing object may be overwritten | [`ownership::ownership`] |
//! | Whether an object is moving to another bundle | [`moves`] |
//! | Whether an object waits for its replacement | [`replacements`] |
//! | The order of writes and deletions | [`plan`] |
//! | Which hooks run, and the order of waves | [`sequence`] |
//! | Which fields are taken from other managers | [`takeover`], [`obstacles`] |
//! | Whether a deployment spec is acted on | [`spec`] |
//! | How soon a failure is retried | [`DeployError::retry`] |
//! | When an object is healthy | [`health`] |

mod confinement;
pub mod deletion;
mod desired;
mod error;
pub mod health;
pub mod inventory;
mod leftover;
pub mod moves;
pub mod obstacles;
pub mod ownership;
pub mod plan;
mod progress;
mod record;
pub mod replacements;
mod seen;
pub mod sequence;
pub mod soak;
pub mod spec;
pub mod status;
pub mod takeover;
#[cfg(test)]
mod tests;
pub mod unchanged;
mod volumes;

pub use confinement::Confinement;
pub use deletion::{Deletion, Disposition, Forecast, KeepReason, NamespaceUse, PruneContext, Trigger, disposition};
pub use desired::{AppliedObjects, DesiredObject, HELM_MANAGER, HOOK_OF, is_terminating, namespace_key, owner, uid};
pub use error::{Awaited, ConflictReason, DeployError, Result, Retry, WithContext};
pub use leftover::{Leftover, WaitReason};
pub use moves::{DesiredKeys, LookAhead, Movable, Receivers, SpecRevision, ValuesRead};
pub use ownership::{Claim, Holder, Ownership, Provenance, Purpose, ownership};
pub use plan::{ApplyAction, HelmState, MemberState, ObservedItem, PruneAction, RemovalPlan, RemovalState, Writer};
pub use progress::{PastRevisions, Progress, Requests};
pub use record::{Adopted, AdoptionStage, Decrypted, Item, JobState, Record, Release, Revision, ValuesSource};
pub use seen::{Cause, Seen};
pub use sequence::{Occasion, Phase};
pub use status::{Findings, Outcome, StatusChange};
pub use volumes::{BoundClaims, is_bound};

//! An object that is no longer desired and is still there, and why its deletion waits.

use std::fmt;

use serde_json::Value;
use tidegate_api::ResourceKey;
use tidegate_model::base::object::items;

use super::seen::Cause;

#[derive(Clone, Debug, PartialEq)]
pub struct Leftover {
    pub key: ResourceKey,
    pub reason: WaitReason,
}

impl Leftover {
    /// Whether it waits only for someone to approve the loss of its data. The deployment counts as done meanwhile.
    pub fn is_kept_volume(&self) -> bool {
        self.reason.class() == WaitClass::Approval
    }
}

/// Its text completes a sentence that begins with the object's name.
#[derive(Clone, Debug, PartialEq)]
pub enum WaitReason {
    /// Something that the decision needs is unknown, or the deletion itself failed.
    Unknown(Cause),
    Terminating {
        finalizers: Vec<String>,
    },
    /// Deleting it would lose data. It holds up nothing, and stays until someone approves that or takes it back.
    KeptVolume {
        uid: String,
    },
    StrandedVolume,
    WindowClosed,
    /// An object of a later wave is still being deleted, and may need this one for that.
    LaterWave,
    /// A rollback does not delete it. The next revision decides.
    RolledBack,
    /// The hub has not staged these bundles or folders yet (`spec.heirs`).
    PendingReceivers(Vec<String>),
    /// The hub has staged a later change for another bundle of the same source, and not yet for this one.
    LaterChange,
    /// This bundle's newest revision has the object.
    MovingTo(String),
    /// This bundle has an object that may replace it, and that does not run yet.
    AwaitsReplacement(String),
    /// It is not known which objects this bundle's newest revision has.
    ReceiverUnknown(String),
}

/// What a leftover waits for. The status names a leftover of the first class that has any.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum WaitClass {
    Hub,
    Deletion,
    OtherBundle,
    Approval,
}

impl WaitReason {
    pub fn terminating(live: &Value) -> Self {
        let finalizers = items(live, "/metadata/finalizers").iter().chain(items(live, "/spec/finalizers"));
        Self::Terminating { finalizers: finalizers.filter_map(Value::as_str).map(String::from).collect() }
    }

    pub fn class(&self) -> WaitClass {
        match self {
            Self::PendingReceivers(_) | Self::LaterChange => WaitClass::Hub,
            Self::MovingTo(_) | Self::AwaitsReplacement(_) | Self::ReceiverUnknown(_) => WaitClass::OtherBundle,
            Self::KeptVolume { .. } => WaitClass::Approval,
            _ => WaitClass::Deletion,
        }
    }

    /// Whether the plan should be made again once the agent has read what it put off.
    pub fn needs_observation(&self) -> bool {
        *self == Self::Unknown(Cause::NotRead)
    }
}

impl fmt::Display for WaitReason {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Unknown(Cause::Failed(error)) => write!(f, "cannot be deleted: {error}"),
            Self::Unknown(Cause::NotRead) => write!(f, "has not been checked yet"),
            Self::Terminating { finalizers } if finalizers.is_empty() => write!(f, "is being deleted"),
            Self::Terminating { finalizers } => write!(f, "is being deleted, and waits for {}", finalizers.join(", ")),
            Self::KeptVolume { .. } => write!(f, "is kept, as deleting it would lose data"),
            Self::StrandedVolume => write!(
                f,
                "is kept, as the bundle's namespace or release name has changed; take that back, or delete it by hand"
            ),
            Self::WindowClosed => write!(f, "waits for the window to be deleted"),
            Self::LaterWave => write!(f, "stays until the objects of the later waves are gone"),
            Self::RolledBack => write!(f, "stays until the revision after the rollback"),
            Self::PendingReceivers(names) => {
                write!(f, "stays until the hub has staged {}, which may take it over", names.join(", "))
            }
            Self::LaterChange => write!(f, "stays until the hub has staged the rest of a later change"),
            Self::MovingTo(bundle) => write!(f, "stays until the bundle {bundle} has taken it over"),
            Self::AwaitsReplacement(bundle) => write!(f, "stays until the bundle {bundle} runs what may replace it"),
            Self::ReceiverUnknown(bundle) => {
                write!(f, "stays until the bundle {bundle} can be rendered, as it may take it over")
            }
        }
    }
}

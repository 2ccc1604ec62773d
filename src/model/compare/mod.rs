//! Drift: how a live object differs from what applying its manifest would make of it.

mod changes;
mod exemptions;
pub mod fields;
mod platform;
mod preserve;
pub mod readback;

pub use changes::{Addition, Restore, ServerMutations, additions, managers};
pub use exemptions::{Exemptions, comparable};
pub use platform::with_platform_items;
pub use preserve::keep_live_fields;

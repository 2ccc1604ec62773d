//! Drift: how a live object differs from what applying its manifest would make of it.

mod changes;
mod exemptions;
pub mod fields;
mod platform;
mod preserve;
pub mod readback;
mod values;

pub use changes::{Addition, KEY_MAPS, Restore, ServerMutations, additions, foreign_keys, has_keys, managers};
pub use exemptions::{Exemptions, comparable};
pub use platform::with_platform_items;
pub use preserve::keep_live_fields;

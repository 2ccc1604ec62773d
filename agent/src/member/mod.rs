//! The agent's way to its own cluster: objects of any kind, watches on them, and the stored records.

mod identities;
mod objects;
mod records;
mod watches;

pub use identities::Identities;
pub use objects::{Objects, Served};
pub use records::{Item, Record, Records, Release, Revision, Standing, ValuesSource};
pub use watches::{Ending, Watch, Watches};

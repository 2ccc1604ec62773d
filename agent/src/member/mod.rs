//! The agent's way to its own cluster: objects of any kind, watches on them, and the stored records.

mod objects;
mod records;
mod watches;

pub use objects::{Objects, Served};
pub use records::{Item, Record, Records, Revision};
pub use watches::{Watch, Watches};

//! The agent's way to its own cluster: objects of any kind, watches on them, and the stored records.

mod identities;
pub mod managers;
mod objects;
mod record;
mod records;
mod watches;

pub use identities::{Accounts, Identities};
pub use objects::{Objects, Served};
pub use record::{Adopted, Item, Record, Release, Revision, Stage, Standing, ValuesSource};
pub use records::Records;
pub use watches::{Ending, Watch, Watches};

//! The agent's way to its own cluster: objects of any kind, watches on them, and the stored records.

pub mod fleet;
mod identities;
pub mod managers;
mod objects;
mod records;
mod watches;

pub use fleet::Fleet;
pub use identities::{Accounts, Identities};
pub use objects::{Objects, Served};
pub use records::{Adopted, Item, Record, Records, Release, Revision, Stage, Standing, ValuesSource};
pub use watches::{Ending, Watch, Watches};

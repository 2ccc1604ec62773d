//! The clients for the agent's own cluster: objects of any kind, watches on them, the stored records, and keys.

pub mod confinement;
mod identities;
mod keys;
pub mod managers;
mod object_api;
mod objects;
mod records;
pub mod refusal;
pub mod services;
mod watches;

pub use identities::{Accounts, Identities};
pub use keys::{Keys, Tenant};
pub use object_api::ObjectApi;
pub use objects::Objects;
pub use records::Records;
pub use watches::{Watch, Watches};

//! What every Tidegate program needs to talk to an API server: connections, caches, work queues and writes.

mod caches;
pub mod checks;
mod config;
pub mod connect;
pub mod hub;
mod index;
pub mod intern;
pub mod kubeconfig;
mod leader;
mod maybe_parsed;
pub mod probes;
pub mod process;
mod queue;
pub mod snapshot;
mod store;
mod transport;
pub mod write;

pub use caches::Caches;
pub use maybe_parsed::MaybeParsed;
pub use queue::{Backoff, Queue};
pub use store::{Change, Store};

//! What every Tidegate program needs to talk to an API server: connections, caches, work queues and writes.

mod caches;
pub mod connect;
mod guard;
pub mod hub;
pub mod intern;
pub mod kubeconfig;
mod leader;
pub mod process;
mod queue;
pub mod snapshot;
mod store;
mod transport;
pub mod vitals;
pub mod write;

pub use caches::Caches;
pub use guard::Guard;
pub use queue::{Backoff, Queue};
pub use store::{Change, Store};

//! What every Tidegate program needs to talk to an API server: connections, caches, work queues and writes.

pub mod connect;
pub mod dispatch;
mod guard;
pub mod hub;
pub mod kubeconfig;
mod leader;
pub mod process;
mod queue;
mod store;
mod transport;
pub mod vitals;
pub mod write;

pub use guard::Guard;
pub use queue::{Backoff, Queue};
pub use store::{Change, Store};

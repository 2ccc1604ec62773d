//! The reads and writes of Tidegate's objects on the hub that more than one program makes.

pub mod heartbeat;
pub mod join;
pub mod publish;
pub mod read;

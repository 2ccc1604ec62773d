//! Tells the hub what is on the member: in each deployment's status, and on the agent's Lease.

pub mod lease;
pub mod read_back;
pub mod status;

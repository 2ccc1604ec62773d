//! Reads from the member and the hub what the planner needs to know. Nothing here writes to a deployed object.

pub mod autoscalers;
pub mod claims;
pub mod live;
pub mod preconditions;
pub mod receivers;
pub mod volumes;

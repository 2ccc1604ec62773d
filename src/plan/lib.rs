//! Tidegate's decisions. Each planner is a pure function from what was observed, and the time, to what is to be done.
//!
//! Nothing here may use a client, a lock, the clock or async code; `clippy.toml` in this folder enforces that.

pub mod audit;
pub mod bundle;
pub mod member;
pub mod notify;
pub mod promotion;
pub mod publish;
pub mod rollout;

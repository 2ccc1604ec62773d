//! The Bundle planner over time: a repository, a hub and agents in memory.

mod fleet;
mod properties;
mod scenarios;

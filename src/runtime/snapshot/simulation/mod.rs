//! Takes a GitRepo with stages through the real snapshots and planners, on a hub and members that exist in memory.

mod hub;
mod member;
mod properties;
mod scenarios;
mod untried;
mod world;

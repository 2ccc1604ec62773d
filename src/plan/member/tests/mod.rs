//! Tables for each of the agent's rules, and seeded properties of its planner.

mod deletion;
mod error;
mod fields;
mod fixtures;
mod health;
mod moves;
mod ownership;
mod plan;
mod properties;
mod sequence;
mod spec;
mod volumes;

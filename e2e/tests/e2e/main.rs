//! End-to-end tests. Most share one lab, each with a hub namespace and agents of its own.

mod applying;
mod cli;
mod drift;
mod git;
mod helm_agrees;
mod identity;
mod kubectl_agrees;
mod removal;
mod restarts;
mod rollout;
mod targeting;
mod world;

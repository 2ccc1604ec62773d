//! The state that the agent's steps work on: what all deployments share, and what one deployment has in hand.

mod agent;
mod deploy;

pub use agent::{Agent, CachedLookAhead};
pub use deploy::{DeployContext, random_run};

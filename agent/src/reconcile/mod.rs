//! Joins the agent's steps into one reconciliation of one deployment. Start reading at `reconciler.rs`.

mod act;
mod checks;
mod deploy;
mod memory;
mod reconciler;
mod remove;
mod supervise;
mod wait;

pub use reconciler::Reconciler;

//! Joins the agent's steps into one reconciliation of one deployment. Start reading at `reconciler.rs`.

mod act;
mod deploy;
mod memory;
mod reconciler;
mod remove;
mod supervise;

pub use reconciler::Reconciler;

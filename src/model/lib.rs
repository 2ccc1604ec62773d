//! The data that Tidegate's decisions are made from, and the rules for one value of it: targeting, templates,
//! manifests, drift, status and the stored formats. It runs no program and calls no server.

pub mod audit;
pub mod base;
pub mod check;
pub mod compare;
mod diagnostic;
mod error;
pub mod expression;
pub mod features;
#[cfg(test)]
mod fuzz;
pub mod health_rule;
mod key;
pub mod manifest;
pub mod receipt;
pub mod relations;
pub mod sops;
pub mod source;
pub mod stages;
pub mod status;
pub mod stored;
pub mod strategy;
pub mod targeting;
pub mod template;
pub mod variant;
pub mod volumes;
pub mod window;

pub use diagnostic::{Diagnostic, Mistake, suggestion};
pub use error::{ApiError, BoxError, describe};
pub use key::Key;

//! Kubernetes manifests: how they are read, patched, placed in namespaces and sorted.

pub mod argo;
pub mod chart;
mod document;
mod encrypted;
mod finish;
pub mod helm_charts;
pub mod kinds;
mod kustomization;
pub mod normalize;
pub mod nulls;
pub mod order;
mod overlay;
pub mod patches;
pub mod placement;
pub mod protection;
pub mod raw;
pub mod references;
mod rendered;
mod repeats;
pub mod restart;
pub mod strategic;

pub use document::Manifest;
pub use encrypted::Encrypted;
pub use finish::{finish, settle_order};
pub use kustomization::Kustomization;
pub use rendered::{Rendered, arrange, arrange_objects};

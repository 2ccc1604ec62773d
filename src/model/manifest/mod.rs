//! Kubernetes manifests: how they are read, patched, placed in namespaces and sorted.

pub mod chart;
mod document;
pub mod kinds;
mod kustomization;
pub mod normalize;
mod overlay;
pub mod patches;
pub mod placement;
pub mod protection;
pub mod raw;
pub mod references;
mod rendered;
pub mod strategic;

pub use document::Manifest;
pub use kustomization::Kustomization;
pub use rendered::{Rendered, arrange, arrange_objects};

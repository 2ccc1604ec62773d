//! Fetches Helm charts on the hub, so that members need no access to where they come from.
//!
//! Every call blocks. Nothing here reads a chart from this machine's own files. To add a kind of chart server, add a
//! variant to `Location`, a module such as `oci`, and a line to `Fetcher::fetch`.

pub(crate) mod access;
pub(crate) mod archive;
mod bases;
mod cache;
mod checksum;
pub(crate) mod client;
mod dependencies;
mod docker_config;
mod fetcher;
mod git;
mod index;
mod layout;
pub(crate) mod location;
pub(crate) mod manifests;
mod metadata;
pub(crate) mod oci;
pub(crate) mod package;
mod patterns;
pub(crate) mod registry;
mod repository;
mod scope;
#[cfg(test)]
mod tests;
pub(crate) mod versions;

pub use access::{Access, Advice};
pub use docker_config::{Helpers, SECRET_KEY as DOCKER_CONFIG_KEY};
pub use fetcher::Fetcher;
pub use location::{check_packaged, is_remote};
pub use package::Package;
pub use tidegate_render::scan::ChartError as Error;

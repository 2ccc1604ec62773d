//! Fetches Helm charts on the hub, so that members need no access to where they come from.
//!
//! Every call blocks. Nothing here reads a chart from this machine's own files. To add a kind of chart server, add a
//! variant to `Location`, a module such as `oci`, and a line to `Fetcher::fetch`.

mod access;
mod archive;
mod bases;
mod cache;
mod checksum;
mod client;
mod dependencies;
mod fetcher;
mod git;
mod index;
mod layout;
mod location;
mod metadata;
mod oci;
mod patterns;
mod registry;
mod repository;
mod scope;
#[cfg(test)]
mod tests;
mod versions;

pub use access::Access;
pub use fetcher::Fetcher;
pub use location::is_remote;
pub use tidegate_render::scan::ChartError as Error;

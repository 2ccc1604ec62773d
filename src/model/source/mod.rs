//! The sources of Bundles: their kinds, the result of scanning one, and how the Bundles of one source relate.

mod annotations;
pub mod dependencies;
pub mod helmop;
mod kind;
pub mod lineage;
pub mod moves;
mod object;
pub mod renames;
pub mod replacements;
mod scan;
pub mod settings;

pub use annotations::{Unpublished, commit_of, folder_of, is_behind, is_retired, read_time, retired_time};
pub use dependencies::is_dependency;
pub use kind::{HELMOP_PREFIX, Source};
pub use object::SourceObject;
pub use scan::{Origin, Scan};

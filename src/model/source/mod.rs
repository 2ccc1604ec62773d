//! Where Bundles come from, and what the Bundles of one source know of each other.

pub mod dependencies;
mod kind;
mod marks;
mod scan;
pub mod succession;

pub use dependencies::is_dependency;
pub use kind::Source;
pub use marks::{folder_of, is_retired, read_at};
pub use scan::{Origin, Scan};

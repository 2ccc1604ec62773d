//! Takes over, in place, what Rancher Fleet deployed under the same name, and hands it back on request.
//!
//! An adoption is a first deploy in which Fleet's objects do not count as someone else's. It deletes none of them.

mod hand_back;
pub mod preview;
mod render;
pub mod steps;

pub use hand_back::hand_back;

//! Works out which objects a revision has on this cluster. Nothing here writes to it.

pub mod chart;
pub mod decrypt;
pub mod look_ahead;
pub mod place;
pub mod revision;
pub mod values;

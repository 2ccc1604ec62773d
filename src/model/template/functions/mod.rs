//! The functions that templates may call, which follow Sprig's. Each file has a group of them, and `table` joins those.

mod args;
mod cases;
mod dicts;
mod encoding;
mod lists;
mod logic;
mod maths;
mod patterns;
mod printing;
mod strings;
mod table;
mod versions;

#[cfg(test)]
pub use table::names;
pub use table::{OUTPUT, SPEND, check, for_engine};

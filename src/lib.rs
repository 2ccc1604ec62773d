//! The `tidegate` command line.

pub mod cli;

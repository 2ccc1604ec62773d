//! Runs the `helm` program against the member, and reads and edits the releases that it stores.

pub mod command;
pub mod exact;
pub mod gateway;
pub mod history;
pub mod post_renderer;
pub mod process;

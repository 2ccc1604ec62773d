//! Sends a Notifier's messages and commit statuses, each in the format of its receiver. Every call here blocks.
//!
//! To add a kind of receiver, add a `NotifierType`, and its request in `messages` or `git_hosts`.

mod git_hosts;
mod messages;
mod receiver;
mod request;
mod text;

pub use receiver::{Failure, Receiver};
pub use request::Sender;

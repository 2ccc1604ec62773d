//! Receives the push webhooks of git hosts. A webhook only triggers a poll: nothing in its body is deployed.

mod payload;
mod provider;
mod receiver;
mod repository;
mod server;

pub use server::{listen, serve};

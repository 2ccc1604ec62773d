//! Has the `sops` program open one encrypted copy of a data key.
//!
//! It never sees the user's file. It is given a file with that one copy and no values, and is asked to encrypt the data
//! key for an age key that is made for this run. So it can reach no other server, and the MAC is checked here as always.

use std::process::Command;

use serde_json::{Value, json};
use tidegate_model::Diagnostic;
use tidegate_model::base::object::text;
use tidegate_render::program::{self, Scratch};

use crate::identity::new_identity;
use crate::services::Request;

/// All that it inherits. The daemon's own cloud identity would serve every tenant alike.
const INHERITED: [&str; 8] =
    ["HTTP_PROXY", "HTTPS_PROXY", "NO_PROXY", "http_proxy", "https_proxy", "no_proxy", "SSL_CERT_FILE", "SSL_CERT_DIR"];
const FILE: &str = "key.json";
const CONFIG: &str = "config.yaml";

/// It blocks.
pub fn open(request: &Request) -> Result<Vec<u8>, Diagnostic> {
    let scratch = Scratch::new()?;
    let own = new_identity();
    let metadata = json!({
        request.kind.field(): [request.entry],
        "lastmodified": "2000-01-01T00:00:00Z",
        "mac": "",
        "version": "3.7.0",
    });
    let file = scratch.write(FILE, json!({"sops": metadata}).to_string().as_bytes())?;
    scratch.write(CONFIG, json!({"creation_rules": [{"age": own.to_public().to_string()}]}).to_string().as_bytes())?;
    scratch.write("secring.gpg", &request.openpgp_keys)?;

    let mut command = Command::new(program::find("sops")?);
    command.args(["--config", CONFIG, "updatekeys", "--yes", FILE]).current_dir(scratch.path());
    command.env_clear().envs(INHERITED.iter().filter_map(|name| Some((name, std::env::var_os(name)?))));
    command.env("HOME", scratch.path()).env("GNUPGHOME", scratch.path()).envs(request.variables.iter().cloned());
    scratch.run(&mut command).map_err(|error| request.without_credentials(&cause(&error.message)))?;

    let written: Option<Value> = std::fs::read(file).ok().and_then(|bytes| serde_json::from_slice(&bytes).ok());
    let opened = written.and_then(|it| age::decrypt(&own, text(&it, "/sops/age/0/enc").as_bytes()).ok());
    opened.ok_or_else(|| "sops gave no data key; it must be version 3.10 or later".into())
}

/// Its message has a time, a summary, the cause in a box of `|`, and advice.
fn cause(message: &str) -> String {
    let cause = message.split_once("FAILED").map_or(message, |(_, rest)| rest);
    let cause = cause.split("Recovery failed").next().unwrap_or_default();
    let words: Vec<&str> = cause.split_whitespace().filter(|word| !["|", "-", "sops:"].contains(word)).collect();
    format!("sops: {}", words.join(" "))
}

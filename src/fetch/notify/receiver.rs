//! Sends one message, and tells from the answer whether and when to send it again.

use std::collections::BTreeMap;
use std::time::Duration;

use k8s_openapi::jiff::Timestamp;
use serde_json::Value;
use tidegate_api::{Notification, NotifierType};
use tidegate_model::Diagnostic;

use super::git_hosts::GitHost;
use super::messages;
use super::request::{Request, Sender};
use crate::http::rate_limits;
use crate::server::{AllowedHosts, Server};

const TIMEOUT: Duration = Duration::from_secs(10);
const ANSWER_BYTES: u64 = 64 << 10;

/// No text has any part of the Secret, and none quotes the receiver, which may be a server that the tenant must not read.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum Failure {
    /// It concerns this message alone.
    #[error("{0}")]
    Refused(String),
    /// No message would get through.
    #[error("{0}")]
    Unavailable(String),
    #[error("its server has asked for a pause")]
    Paused(Duration),
}

pub struct Receiver {
    type_: NotifierType,
    server: Server,
    sender: Sender,
}

impl Receiver {
    /// `secret` is the Secret's data.
    pub fn new(
        type_: NotifierType,
        secret: &BTreeMap<String, Vec<u8>>,
        allowed: &AllowedHosts,
        sender: Sender,
    ) -> Result<Self, Diagnostic> {
        let server = Server::new(secret, allowed, TIMEOUT)?;
        if type_.is_git_host() && server.bearer_or_basic().is_none() {
            return Err("it has no key `token`; add one that may set commit statuses".into());
        }
        Ok(Self { type_, server, sender })
    }

    /// For the URL of each GitRepo, its path on this git host, if it is to get statuses.
    pub fn repositories(&self, urls: &[&str]) -> Vec<Option<String>> {
        GitHost::new(self.type_, &self.server.address).repositories(urls)
    }

    /// The scheme, host and port of its address.
    pub fn origin(&self) -> String {
        self.server.address.origin().ascii_serialization()
    }

    /// The least time between two messages. Slack takes one a second, and GitHub 80 a minute.
    pub fn pace(&self) -> Duration {
        Duration::from_secs(
            matches!(self.type_, NotifierType::Slack | NotifierType::Teams | NotifierType::Github).into(),
        )
    }

    pub fn send(&self, notification: &Notification) -> Result<(), Failure> {
        let Self { type_, server, sender } = self;
        let Request { url, content_type, headers, body } = match type_ {
            NotifierType::Webhook => messages::webhook(server, sender, notification, Timestamp::now()),
            NotifierType::Slack => messages::slack(server, sender, notification),
            NotifierType::Teams => messages::teams(server, sender, notification),
            NotifierType::Alertmanager => messages::alert(server, sender, notification, Timestamp::now()),
            _ => GitHost::new(*type_, &server.address).request(server, sender, notification),
        };
        let request = server.agent.post(&url, TIMEOUT).map_err(|error| Failure::Unavailable(error.to_string()))?;
        let request = headers.into_iter().fold(request, |request, (name, value)| request.header(name, value));
        let sent = request.content_type(content_type).send(body);
        let mut response = sent.map_err(|error| Failure::Unavailable(server.explain(&error)))?;
        if let Some(pause) = rate_limits::asked_for(&response) {
            return Err(Failure::Paused(pause));
        }
        let answer = response.body_mut().with_config().limit(ANSWER_BYTES).read_to_vec().unwrap_or_default();
        judge(*type_, response.status().as_u16(), &answer, &notification.repository)
    }
}

fn judge(type_: NotifierType, code: u16, answer: &[u8], repository: &str) -> Result<(), Failure> {
    let json: Value = serde_json::from_slice(answer).unwrap_or_default();
    let said = |advice: &str| format!("its server answers {code}{}{advice}", if advice.is_empty() { "" } else { "; " });
    Err(match (type_, code) {
        (NotifierType::Slack, 200) if json["ok"] == false => {
            let is_code = |it: &&str| it.len() < 40 && it.bytes().all(|byte| byte.is_ascii_lowercase() || byte == b'_');
            Failure::Unavailable(format!(
                "Slack refuses the message: {}",
                json["error"].as_str().filter(is_code).unwrap_or("?")
            ))
        }
        // It answers a wrong token with its sign-in page.
        (NotifierType::Azuredevops, 203 | 302) => Failure::Unavailable(said("check the token")),
        (_, 200..300) => return Ok(()),
        // The status has this state already.
        (NotifierType::Gitlab, 400) if String::from_utf8_lossy(answer).contains("Cannot transition status") => {
            return Ok(());
        }
        (_, 300..400) => Failure::Unavailable(said("no redirect is followed, so give the final address")),
        (_, 403 | 404 | 422) if type_.is_git_host() => Failure::Refused(said(&format!(
            "check that the address is that of its API, that {repository} has the commit, and that the token may set statuses there"
        ))),
        (_, 401 | 403) => Failure::Unavailable(said("check the token")),
        (_, 404 | 405 | 410) => Failure::Unavailable(said("check the address")),
        (_, 400 | 413 | 422) => Failure::Refused(said("check that the type is right for this address")),
        _ => Failure::Unavailable(said("")),
    })
}

#[cfg(test)]
mod tests {
    use NotifierType::*;

    use super::*;

    #[test]
    fn an_answer_counts_as_delivery_only_if_it_is_one() {
        for (type_, code, answer, want) in [
            (Webhook, 204, "", "delivered"),
            (Webhook, 302, "", "unavailable"),
            (Webhook, 404, "", "unavailable"),
            (Webhook, 422, "sesame", "refused"),
            (Slack, 200, "ok", "delivered"),
            (Slack, 200, r#"{"ok": false, "error": "sesame 1"}"#, "unavailable"),
            (Gitlab, 400, r#"{"message": "Cannot transition status via :run from :running"}"#, "delivered"),
            (Gitlab, 409, "", "unavailable"),
            (Github, 404, "", "refused"),
            (Azuredevops, 203, "<html>", "unavailable"),
        ] {
            let result = judge(type_, code, answer.as_bytes(), "o/r");
            assert!(!format!("{result:?}").contains("sesame"));
            let found = match result {
                Ok(()) => "delivered",
                Err(Failure::Refused(_)) => "refused",
                Err(_) => "unavailable",
            };
            assert_eq!(found, want, "{type_:?} {code}");
        }
    }
}

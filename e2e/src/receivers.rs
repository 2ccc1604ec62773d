//! Stands in for the receivers of Notifiers that cannot run here. Each refuses what its provider's documentation rules out.

use std::io::{BufReader, Read, Write};
use std::net::TcpListener;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Context, bail, ensure};
use base64::prelude::{BASE64_STANDARD, Engine};
use hmac::{Hmac, KeyInit, Mac};
use k8s_openapi::jiff::Timestamp;
use parking_lot::{Mutex, MutexGuard};
use serde_json::Value;
use sha2::Sha256;
use tidegate_model::base::object::{items, text};

use crate::require;
use crate::server::{Head, serve};

pub const TOKEN: &str = "open-sesame";

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Provider {
    Webhook,
    Slack,
    Teams,
    GitHub,
    GitLab,
    BitbucketCloud,
    BitbucketDataCenter,
    AzureDevOps,
}

pub struct Call {
    pub target: String,
    pub body: Value,
    pub at: Instant,
}

#[derive(Default)]
pub struct State {
    /// While it is set, each call gets this code and `Retry-After`.
    pub outage: Option<(u16, Option<u64>)>,
    pub accepted: Vec<Call>,
    /// Those that came during an outage.
    pub turned_away: Vec<Call>,
    /// The rules that calls have broken.
    pub violations: Vec<String>,
}

pub struct Receiver {
    pub url: String,
    state: Arc<Mutex<State>>,
}

impl Receiver {
    pub fn start(provider: Provider) -> anyhow::Result<Self> {
        let listener = TcpListener::bind("127.0.0.1:0")?;
        let url = format!("http://{}", listener.local_addr()?);
        let state = Arc::<Mutex<State>>::default();
        let shared = state.clone();
        serve(listener, move |mut socket| {
            let mut reader = BufReader::new(&socket);
            let head = Head::read(&mut reader)?;
            let mut raw = String::new();
            reader.take(header(&head, "content-length").parse().unwrap_or(0)).read_to_string(&mut raw)?;
            let (code, more, body) = answer(provider, &mut shared.lock(), &head, &raw);
            Ok(write!(
                socket,
                "HTTP/1.1 {code} \r\nConnection: close\r\n{more}Content-Length: {}\r\n\r\n{body}",
                body.len()
            )?)
        });
        Ok(Self { url, state })
    }

    pub fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock()
    }

    /// The bodies that it has accepted, if no call has broken a rule.
    pub fn bodies(&self) -> anyhow::Result<Vec<Value>> {
        let state = self.state();
        ensure!(state.violations.is_empty(), "{:?}", state.violations);
        Ok(state.accepted.iter().map(|call| call.body.clone()).collect())
    }
}

fn header<'a>(head: &'a Head, name: &str) -> &'a str {
    head.headers.get(name).map_or("", String::as_str)
}

/// The code, more headers and the body.
fn answer(provider: Provider, state: &mut State, head: &Head, raw: &str) -> (u16, String, &'static str) {
    let call =
        Call { target: head.target.clone(), body: serde_json::from_str(raw).unwrap_or_default(), at: Instant::now() };
    if let Some((code, pause)) = state.outage {
        state.turned_away.push(call);
        return (code, pause.map(|seconds| format!("Retry-After: {seconds}\r\n")).unwrap_or_default(), "");
    }
    let is_same_job = |old: &&Call| old.target == call.target && old.body["name"] == call.body["name"];
    let was_running = state.accepted.iter().rfind(is_same_job).is_some_and(|old| old.body["state"] == "running");
    if provider == Provider::GitLab && was_running && matches!(text(&call.body, "/state"), "running" | "pending") {
        return (400, String::new(), r#"{"message": "Cannot transition status via :run from :running"}"#);
    }
    if let Err(error) = check(provider, head, raw, &call, state.accepted.last()) {
        state.violations.push(format!("{provider:?} {}: {error}: {raw}", head.target));
        return if provider == Provider::Slack {
            (200, String::new(), r#"{"ok": false}"#)
        } else {
            (422, String::new(), "")
        };
    }
    state.accepted.push(call);
    match provider {
        Provider::Slack => (200, String::new(), r#"{"ok": true}"#),
        Provider::Webhook | Provider::BitbucketDataCenter => (204, String::new(), ""),
        Provider::Teams => (202, String::new(), ""),
        _ => (201, String::new(), "{}"),
    }
}

fn check(provider: Provider, head: &Head, raw: &str, call: &Call, last: Option<&Call>) -> anyhow::Result<()> {
    let body = &call.body;
    let type_ = if provider == Provider::Webhook { "application/cloudevents+json" } else { "application/json" };
    ensure!(head.method == "POST" && header(head, "content-type").starts_with(type_), "the method or the content type");
    let login = |name: &str, want: String| require(header(head, name) == want, format!("the header {name}"));
    let bearer = || login("authorization", format!("Bearer {TOKEN}"));
    let since_last = last.map_or(Duration::MAX, |last| call.at - last.at);
    let states = |names: &str| require(names.split(' ').any(|name| body["state"] == name), "the state");
    match provider {
        Provider::Webhook => cloud_event(head, raw, body),
        Provider::Slack => {
            ensure!(since_last >= Duration::from_secs(1), "more than one a second");
            route(head, "/api/chat.postMessage").and(bearer()).and(slack(body))
        }
        Provider::Teams => teams(raw, body),
        Provider::GitHub => {
            ensure!(since_last >= Duration::from_millis(750), "more than 80 a minute");
            ensure!(!header(head, "user-agent").is_empty(), "no User-Agent");
            ensure!(text(body, "/description").chars().all(|c| c.len_utf8() < 4), "a character of four bytes");
            route(head, "/api/v3/repos/*/*/statuses/SHA").and(bearer()).and(states("error failure pending success"))?;
            fields(body, &[("state", 9)], &[("context", 255), ("description", 140), ("target_url", 2_048)])
        }
        Provider::GitLab => {
            route(head, "/api/v4/projects/*/statuses/SHA").and(login("private-token", TOKEN.into()))?;
            states("pending running success failed canceled skipped")?;
            fields(body, &[("state", 9)], &[("name", 255), ("ref", 255), ("description", 255), ("target_url", 255)])
        }
        Provider::BitbucketCloud => {
            route(head, "/2.0/repositories/*/*/commit/SHA/statuses/build").and(bearer())?;
            states("SUCCESSFUL FAILED INPROGRESS STOPPED")?;
            fields(body, &[("state", 10), ("key", 40), ("url", 2_048)], &[("name", 255), ("description", 255)])
        }
        Provider::BitbucketDataCenter => {
            route(head, "/rest/api/latest/projects/*/repos/*/commits/SHA/builds").and(bearer())?;
            states("SUCCESSFUL FAILED INPROGRESS CANCELLED UNKNOWN")?;
            fields(body, &[("state", 10), ("key", 255), ("url", 450)], &[("name", 255), ("description", 255)])
        }
        Provider::AzureDevOps => {
            route(head, "/*/*/_apis/git/repositories/*/commits/SHA/statuses?api-version=7.1")?;
            login("authorization", format!("Basic {}", BASE64_STANDARD.encode(format!(":{TOKEN}"))))?;
            states("notSet pending succeeded failed error notApplicable")?;
            let mut rest = body.clone();
            fields(
                &rest.as_object_mut().and_then(|it| it.remove("context")).context("no context")?,
                &[("name", 128)],
                &[("genre", 128)],
            )?;
            fields(&rest, &[("state", 13)], &[("description", 4_000), ("targetUrl", 2_048)])
        }
    }
}

/// In the pattern, `*` is any one segment, and `SHA` a whole commit.
fn route(head: &Head, pattern: &str) -> anyhow::Result<()> {
    let fits = |(found, wanted): (&str, &str)| match wanted {
        "*" => !found.is_empty(),
        "SHA" => found.len() == 40 && found.bytes().all(|digit| digit.is_ascii_hexdigit()),
        _ => found == wanted,
    };
    let has_all = head.target.split('/').count() == pattern.split('/').count();
    require(has_all && head.target.split('/').zip(pattern.split('/')).all(fits), "the route")
}

/// Each is a text, with its most characters. There may be no other.
fn fields(body: &Value, required: &[(&str, usize)], optional: &[(&str, usize)]) -> anyhow::Result<()> {
    for (name, _) in required {
        ensure!(body[name].as_str().is_some_and(|text| !text.is_empty()), "no {name}");
    }
    for (name, value) in body.as_object().context("no object")? {
        let (_, most) = required
            .iter()
            .chain(optional)
            .find(|(known, _)| known == name)
            .with_context(|| format!("the field {name}"))?;
        let value = value.as_str().with_context(|| format!("{name} is no text"))?;
        ensure!(value.chars().count() <= *most, "{name} is too long");
        ensure!(!name.to_lowercase().ends_with("url") || value.starts_with("http"), "{name} is no URL");
    }
    Ok(())
}

fn cloud_event(head: &Head, raw: &str, body: &Value) -> anyhow::Result<()> {
    ensure!(body["specversion"] == "1.0" && body["data"].is_object(), "no CloudEvent");
    text(body, "/time").parse::<Timestamp>()?;
    let mut attributes = body.clone();
    attributes.as_object_mut().map(|all| all.remove("data"));
    let required = [("specversion", 3), ("id", 255), ("source", 2_048), ("type", 255)];
    fields(&attributes, &required, &[("time", 40), ("subject", 255), ("datacontenttype", 255)])?;
    let sign = |text: &str| -> anyhow::Result<String> {
        let mac = Hmac::<Sha256>::new_from_slice(TOKEN.as_bytes())?.chain_update(text).finalize();
        Ok(format!("sha256={}", hex::encode(mac.into_bytes())))
    };
    let time = header(head, "x-timestamp");
    ensure!(header(head, "x-signature") == sign(raw)?, "the signature");
    ensure!(header(head, "x-timestamp-signature") == sign(&format!("{time}.{raw}"))?, "the signature of the time");
    ensure!((Timestamp::now().as_second() - time.parse::<i64>()?).abs() < 300, "the time");
    require(!head.headers.values().any(|value| value.contains(TOKEN)), "the key was sent")
}

fn slack(body: &Value) -> anyhow::Result<()> {
    ensure!(!text(body, "/channel").is_empty(), "no channel");
    ensure!((1..=40_000).contains(&text(body, "/text").len()) && items(body, "/blocks").len() <= 50, "its size");
    for block in items(body, "/blocks") {
        let most = match (text(block, "/type"), text(block, "/text/type")) {
            ("header", "plain_text") => 150,
            ("section", "plain_text" | "mrkdwn") => 3_000,
            other => bail!("the block {other:?}"),
        };
        ensure!((1..=most).contains(&text(block, "/text/text").chars().count()), "the size of a block");
    }
    Ok(())
}

fn teams(raw: &str, body: &Value) -> anyhow::Result<()> {
    let [attachment] = items(body, "/attachments") else { bail!("not one attachment") };
    let card = &attachment["content"];
    ensure!(raw.len() <= 28_000 && body["type"] == "message", "its size or type");
    ensure!(attachment["contentType"] == "application/vnd.microsoft.card.adaptive", "the content type");
    ensure!(card["type"] == "AdaptiveCard" && card["version"] == "1.4", "no card of version 1.4");
    for block in items(card, "/body") {
        let is_run = |run: &Value| run["type"] == "TextRun" && !text(run, "/text").is_empty();
        ensure!(block["type"] == "RichTextBlock" && items(block, "/inlines").iter().all(is_run), "an element");
    }
    let is_link = |action: &Value| action["type"] == "Action.OpenUrl" && text(action, "/url").starts_with("http");
    require(items(card, "/actions").iter().all(is_link), "an action")
}

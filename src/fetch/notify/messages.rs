//! The requests for a webhook, Slack, Teams and Alertmanager.

use std::time::Duration;

use hmac::{Hmac, KeyInit, Mac};
use k8s_openapi::jiff::Timestamp;
use serde_json::{Value, json};
use sha2::Sha256;
use tidegate_api::{EventType, Notification};

use super::request::{Request, Sender, below};
use super::text::{for_slack, inert};
use crate::server::Server;

/// How long an alert fires if it is not sent again.
const ALERT_LIFETIME: Duration = Duration::from_secs(15 * 60);

fn event_name(notification: &Notification) -> String {
    notification.event.map(|event| format!("{event:?}")).unwrap_or_default()
}

fn first_repo(notification: &Notification) -> &str {
    notification.git_repos.first().map_or("", String::as_str)
}

/// A structured CloudEvent. Its body is the same in each attempt.
pub fn webhook(server: &Server, sender: &Sender, notification: &Notification, now: Timestamp) -> Request {
    let Notification { id, time, git_repos, stage, commit, commit_message, bundles, clusters, .. } = notification;
    let namespace = &sender.notifier.namespace;
    let mut event = json!({
        "specversion": "1.0",
        "id": id,
        "source": format!("/apis/tidegate.io/v1alpha1/namespaces/{namespace}/notifiers/{}", sender.notifier.name),
        "type": format!("io.tidegate.{}", event_name(notification)),
        "time": time,
        "datacontenttype": "application/json",
        "data": {
            "namespace": namespace, "gitRepo": first_repo(notification), "gitRepos": git_repos, "stage": stage,
            "commit": commit, "commitMessage": commit_message, "bundles": bundles, "clusters": clusters,
            "clusterCount": notification.cluster_count, "totalClusters": notification.total_clusters,
            "message": with_command(notification), "command": notification.command,
            "url": sender.link(notification).unwrap_or_default(), "audit": notification.audit,
        },
    });
    if !git_repos.is_empty() {
        event["subject"] = first_repo(notification).into();
    }
    // The token is the key of the signature, and must never be sent.
    let login = server.basic().filter(|_| server.text("password").is_some() || server.text("username").is_none());
    let mut request = Request::json(server.address.clone(), login, &event);
    request.content_type = "application/cloudevents+json";
    if let Some(mac) = server.text("token").and_then(|key| Hmac::<Sha256>::new_from_slice(key.as_bytes()).ok()) {
        let sign =
            |text: &str| format!("sha256={}", hex::encode(mac.clone().chain_update(text).finalize().into_bytes()));
        let sent_at = now.as_second().to_string();
        let timed = sign(&format!("{sent_at}.{}", request.body));
        let signature = sign(&request.body);
        request.headers.extend([
            ("X-Signature", signature),
            ("X-Timestamp", sent_at),
            ("X-Timestamp-Signature", timed),
        ]);
    }
    request
}

fn with_command(Notification { message, command, .. }: &Notification) -> String {
    if command.is_empty() { message.clone() } else { format!("{message}; run `{command}`") }
}

/// What a chat message has below its text.
fn details(notification: &Notification) -> Vec<String> {
    let Notification { commit_message, bundles, clusters, command, .. } = notification;
    let list = |names: &[String]| {
        format!("{}{}", names[..names.len().min(10)].join(", "), if names.len() > 10 { ", …" } else { "" })
    };
    let is_named =
        matches!(notification.event, Some(EventType::ClusterOffline | EventType::ClusterOnline | EventType::Audit));
    let all = [
        ("Commit", commit_message.clone()),
        ("Bundles", list(bundles)),
        ("Clusters", list(clusters)),
        ("Run", command.clone()),
    ];
    all.into_iter()
        .filter(|(_, text)| !text.is_empty() && !is_named)
        .map(|(label, text)| format!("{label}: {text}"))
        .collect()
}

fn title(sender: &Sender, notification: &Notification) -> String {
    format!("{} in {}", event_name(notification), sender.notifier.namespace)
}

pub fn slack(server: &Server, sender: &Sender, notification: &Notification) -> Request {
    let plain = |text: &str, length| json!({"type": "plain_text", "text": for_slack(text, length), "emoji": false});
    let mut blocks = vec![json!({"type": "header", "text": plain(&title(sender, notification), 150)})];
    let lines = [notification.message.clone()].into_iter().chain(details(notification));
    blocks.extend(lines.map(|line| json!({"type": "section", "text": plain(&line, 3_000)})));
    blocks.extend(sender.link(notification).map(|url| {
        json!({"type": "section", "text": {"type": "mrkdwn", "verbatim": true, "text": format!("<{url}|Open the dashboard>")}})
    }));
    let mut body = json!({
        "text": for_slack(&with_command(notification), 3_000), "blocks": blocks,
        "mrkdwn": false, "unfurl_links": false, "unfurl_media": false,
    });
    if let Some(channel) = server.text("channel") {
        body["channel"] = channel.into();
    }
    let request = Request::json(server.address.clone(), server.bearer_or_basic(), &body);
    Request { content_type: "application/json; charset=utf-8", ..request }
}

/// An Adaptive Card for a workflow. A TextBlock would read Markdown, and a TextRun does not.
pub fn teams(server: &Server, sender: &Sender, notification: &Notification) -> Request {
    let line = |text: &str, weight: &str| json!({"type": "RichTextBlock", "inlines": [{"type": "TextRun", "text": inert(text, 2_000), "weight": weight}]});
    let lines =
        [notification.message.clone()].into_iter().chain(details(notification)).map(|text| line(&text, "Default"));
    let body: Vec<Value> = [line(&title(sender, notification), "Bolder")].into_iter().chain(lines).collect();
    let link = sender
        .link(notification)
        .map(|url| json!({"type": "Action.OpenUrl", "title": "Open the dashboard", "url": url}));
    let card = json!({"type": "AdaptiveCard", "version": "1.4", "body": body, "actions": Vec::from_iter(link), "msteams": {"width": "Full"}});
    let attachment = json!({"contentType": "application/vnd.microsoft.card.adaptive", "content": card});
    Request::json(
        server.address.clone(),
        server.bearer_or_basic(),
        &json!({"type": "message", "attachments": [attachment]}),
    )
}

/// Alertmanager tells alerts apart by their labels, so the ID is one of them.
pub fn alert(server: &Server, sender: &Sender, notification: &Notification, now: Timestamp) -> Request {
    let severity = match notification.event {
        Some(
            EventType::RolloutFailed | EventType::SourceFailed | EventType::ClusterOffline | EventType::RolledBack,
        ) => "warning",
        _ => "info",
    };
    let mut labels = json!({
        "alertname": format!("Tidegate{}", event_name(notification)), "event": event_name(notification), "severity": severity,
        "namespace": sender.notifier.namespace, "gitrepo": first_repo(notification), "stage": notification.stage,
        "commit": notification.commit, "id": notification.id,
    });
    labels.as_object_mut().into_iter().for_each(|labels| labels.retain(|_, value| value != ""));
    let mut alert = json!({
        "labels": labels,
        "annotations": {"summary": inert(&notification.message, 2_000), "description": inert(&details(notification).join(". "), 2_000)},
        "startsAt": notification.time,
        "endsAt": if notification.resolved { now } else { now + ALERT_LIFETIME }.to_string(),
    });
    if let Some(url) = sender.link(notification) {
        alert["generatorURL"] = url.into();
    }
    let has_route = server.address.path().trim_end_matches('/').ends_with("/api/v2/alerts");
    let url = below(&server.address, if has_route { "" } else { "api/v2/alerts" }.split('/'));
    let mut request = Request::json(url, server.bearer_or_basic(), &json!([alert]));
    request.headers.extend(server.text("tenant").map(|tenant| ("X-Scope-OrgID", tenant.into())));
    request
}

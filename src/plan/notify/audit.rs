//! The message for an entry of the audit trail.

use tidegate_api::{AuditAction, AuditEntry, EventType, Notification};
use tidegate_model::audit::user_of;

use super::snapshot::Snapshot;
use super::wording::{self, in_stage, some_of};

/// Whether the entry is about one of the objects that a Notifier selects.
pub fn is_selected(snapshot: &Snapshot, entry: &AuditEntry) -> bool {
    match entry.kind.as_str() {
        "Cluster" => snapshot.clusters.iter().any(|cluster| entry.names.contains(&cluster.name)),
        _ if entry.git_repo.is_empty() => snapshot.sources.iter().any(|source| entry.names.contains(&source.key.name)),
        _ => snapshot.sources.iter().any(|source| source.key.name == entry.git_repo),
    }
}

pub fn notification(entry: &AuditEntry) -> Notification {
    let verb = match entry.action {
        Some(AuditAction::Approve) => "approved",
        Some(AuditAction::Promote) => "promoted",
        Some(AuditAction::Pause) => "paused",
        Some(AuditAction::Resume) => "resumed",
        Some(AuditAction::Pin) => "pinned",
        Some(AuditAction::Unpin) => "unpinned",
        Some(AuditAction::Retry) => "retried",
        Some(AuditAction::Rollback) => "rolled back",
        Some(AuditAction::Edit) | None => "edited",
    };
    let place = in_stage(&entry.stage);
    let kind = format!("{}{}", entry.kind, if entry.names.len() > 1 { "s" } else { "" });
    let mut message = format!("{} {verb} the {kind} {}{place}", user_of(entry), some_of(&entry.names));
    // A source goes to the commit. A Bundle's request is about the revision that it has.
    let is_goal = entry.kind != "Bundle" && matches!(entry.action, Some(AuditAction::Rollback | AuditAction::Promote));
    let link = if is_goal { ", to " } else { ", " };
    let commit = if entry.commit.is_empty() { String::new() } else { wording::commit(&entry.commit) };
    for (before, text) in
        [(link, &commit), (": ", &entry.detail), ("; reason: ", &entry.reason), ("; refused: ", &entry.refusal)]
    {
        if !text.is_empty() {
            message += &format!("{before}{text}");
        }
    }
    let named = |kind: &str| if entry.kind == kind { entry.names.clone() } else { Vec::new() };
    Notification {
        event: Some(EventType::Audit),
        git_repos: Vec::from_iter(Some(entry.git_repo.clone()).filter(|name| !name.is_empty())),
        stage: entry.stage.clone(),
        commit: entry.commit.clone(),
        bundles: named("Bundle"),
        clusters: named("Cluster"),
        message,
        audit: Some(entry.clone()),
        ..Notification::default()
    }
}

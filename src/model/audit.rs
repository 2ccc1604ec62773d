//! The annotation in which a command says who has steered an object.
//!
//! It is part of the write that steers, so there is never one without the other. It has the user's name, a line break
//! and JSON, since the admission policy that checks the name cannot parse JSON.

use serde::{Deserialize, Serialize};
use tidegate_api::{AuditAction, AuditEntry, labels};

use crate::base::limits;
use crate::stored::versioned::{self, Format};

/// That of the one AuditTrail of a namespace.
pub const TRAIL_NAME: &str = "tidegate";

#[derive(Serialize, Deserialize)]
pub struct Record {
    pub action: AuditAction,
    /// By the clock of the user's machine.
    pub time: String,
    pub stage: String,
    pub commit: String,
    pub detail: String,
    pub reason: String,
    /// The user for whom the writer acts, if that is another.
    #[serde(default, skip_serializing_if = "String::is_empty", rename = "for")]
    pub on_behalf_of: String,
}

impl Format for Record {
    const NEWEST: u32 = 1;

    fn lowest_version(&self) -> u32 {
        1
    }
}

/// The key and the value. Each run of a command has an `id` of its own, so none replaces another's that is still unread.
pub fn annotation(id: &str, writer: &str, record: &Record) -> (String, String) {
    let prefix = if record.on_behalf_of.is_empty() { labels::AUDIT_PREFIX } else { labels::VOUCHED_AUDIT_PREFIX };
    (format!("{prefix}{id}"), format!("{writer}\n{}", String::from_utf8_lossy(&versioned::write(record))))
}

/// `None` for any other annotation.
pub fn read(key: &str, value: &str) -> Option<AuditEntry> {
    let id = key.strip_prefix(labels::AUDIT_PREFIX)?.into();
    let (writer, json) = value.split_once('\n')?;
    let Record { action, time, stage, commit, detail, reason, on_behalf_of } = versioned::read(json.as_bytes()).ok()?;
    // The admission policy cannot see into the JSON, so only the key shows that the writer may name another.
    let (user, via) =
        if key.starts_with(labels::VOUCHED_AUDIT_PREFIX) { (&*on_behalf_of, writer) } else { (writer, "") };
    let [user, via, stage, commit, detail] = [user, via, &stage, &commit, &detail].map(|text| limits::cut(text, 500));
    let reason = reason.chars().take(500).collect();
    Some(AuditEntry {
        id,
        action: Some(action),
        time,
        user,
        via,
        stage,
        commit,
        detail,
        reason,
        ..AuditEntry::default()
    })
}

/// Who did it, as far as that is known.
pub fn user_of(entry: &AuditEntry) -> String {
    match entry {
        AuditEntry { user, .. } if user.is_empty() => "unknown".into(),
        AuditEntry { user, verified: false, .. } => format!("{user} (unverified)"),
        AuditEntry { user, via, .. } if !via.is_empty() => format!("{user} (via {via})"),
        AuditEntry { user, .. } => user.clone(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_stored_form_stays_readable() {
        let json = r#"{"version":1,"action":"Pause","time":"t","stage":"","commit":"","detail":"","reason":"a\nb"}"#;
        let entry = read("tidegate.io/audit.7", &format!("alice\n{json}")).unwrap();
        assert_eq!([&entry.id, &entry.user, &entry.reason], ["7", "alice", "a\nb"]);
        assert_eq!(entry.action, Some(AuditAction::Pause));
        let vouched = format!("alice\n{}", json.replace('}', r#","for":"bob"}"#));
        let users = ["tidegate.io/audit.7", "tidegate.io/audit.for-7"].map(|key| read(key, &vouched).unwrap().user);
        assert_eq!(users, ["alice", "bob"]);
        assert_eq!(read("tidegate.io/paused", &format!("alice\n{json}")), None);
    }
}

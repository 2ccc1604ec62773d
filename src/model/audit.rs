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
}

impl Format for Record {
    const NEWEST: u32 = 1;

    fn lowest_version(&self) -> u32 {
        1
    }
}

/// The key and the value. Each run of a command has an `id` of its own, so none replaces another's that is still unread.
pub fn annotation(id: &str, user: &str, record: &Record) -> (String, String) {
    (format!("{}{id}", labels::AUDIT_PREFIX), format!("{user}\n{}", String::from_utf8_lossy(&versioned::write(record))))
}

/// `None` for any other annotation.
pub fn read(key: &str, value: &str) -> Option<AuditEntry> {
    let id = key.strip_prefix(labels::AUDIT_PREFIX)?;
    let (user, json) = value.split_once('\n')?;
    let Record { action, time, stage, commit, detail, reason } = versioned::read(json.as_bytes()).ok()?;
    let [user, stage, commit, detail] = [user, &stage, &commit, &detail].map(|text| limits::cut(text, 500));
    let reason = reason.chars().take(500).collect();
    Some(AuditEntry {
        id: id.into(),
        action: Some(action),
        time,
        user,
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
        assert_eq!(read("tidegate.io/paused", &format!("alice\n{json}")), None);
    }
}

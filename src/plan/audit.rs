//! Decides what the AuditTrail of a namespace holds.

use k8s_openapi::jiff::Timestamp;
use serde_json::json;
use tidegate_api::{AuditAction, AuditEntry, AuditTrailSpec, HandledRequest, PromotionAction};
use tidegate_model::base::names::sha256_hex;
use tidegate_model::source::Source;
use tidegate_model::stages::ALL;
use tidegate_model::status::conditions::time;

const ENTRIES: usize = 1_000;
const BYTES: usize = 500_000;
const NAMES: usize = 50;

/// The entry for a request in an Assignment. That keeps it for long, so it may be one that the trail has dropped.
pub fn of_promotion(trail: &AuditTrailSpec, source: &Source, handled: &HandledRequest) -> Option<AuditEntry> {
    let request = &handled.request;
    let (action, detail) = match request.action? {
        PromotionAction::Promote if request.now => (AuditAction::Promote, "now, past the stages before it".into()),
        PromotionAction::Promote => (AuditAction::Promote, String::new()),
        PromotionAction::Rollback if request.now => {
            (AuditAction::Rollback, "now, even where the commit was held".into())
        }
        PromotionAction::Rollback => (AuditAction::Rollback, String::new()),
        PromotionAction::Retry => (AuditAction::Retry, String::new()),
        PromotionAction::Pin => (AuditAction::Pin, request.cluster.clone()),
        PromotionAction::Unpin => (AuditAction::Unpin, request.cluster.clone()),
        PromotionAction::Fetch => return None,
    };
    let made = time(handled.time.parse().ok()?);
    (made > trail.dropped_until).then(|| AuditEntry {
        // A renamed GitRepo takes its requests along, so its name is no part of this.
        id: sha256_hex(json!([request, made]).to_string())[..16].into(),
        time: made,
        user: request.requested_by.clone(),
        via: request.via.clone(),
        verified: handled.verified,
        action: Some(action),
        kind: if matches!(source, Source::HelmOp(_)) { "HelmOp" } else { "GitRepo" }.into(),
        names: vec![source.key().name.clone()],
        git_repo: source.repo().unwrap_or_default().name,
        stage: if handled.stage == ALL { String::new() } else { handled.stage.clone() },
        commit: if handled.commit.is_empty() { request.commit.clone() } else { handled.commit.clone() },
        detail,
        reason: request.reason.clone(),
        refusal: handled.refusal.clone(),
        ..AuditEntry::default()
    })
}

/// Adds those that the trail lacks. One command on several Bundles makes one entry.
pub fn append(trail: &AuditTrailSpec, mut found: Vec<AuditEntry>, now: Timestamp) -> AuditTrailSpec {
    let AuditTrailSpec { mut entries, mut dropped_until } = trail.clone();
    found.sort_by_key(|entry| entry.time.parse::<Timestamp>().ok());
    for new in found {
        let is_same = |old: &&mut AuditEntry| (&old.id, &old.user, old.action) == (&new.id, &new.user, new.action);
        if let Some(old) = entries.iter_mut().find(is_same) {
            let more: Vec<String> = new.names.into_iter().filter(|name| !old.names.contains(name)).collect();
            let room = if new.kind == "Bundle" { NAMES.saturating_sub(old.names.len()) } else { 0 };
            old.names.extend(more.into_iter().take(room));
            continue;
        }
        // The time may be that of a user's clock, which must not put an entry before an earlier one.
        let (earliest, sequence) = entries.last().map(|last| (last.time.clone(), last.sequence)).unwrap_or_default();
        let time = time(new.time.parse().unwrap_or(now).min(now)).max(earliest);
        entries.push(AuditEntry { sequence: sequence + 1, time, ..new });
    }
    let mut bytes = 0;
    let fits = |entry: &&AuditEntry| {
        bytes += json!(entry).to_string().len();
        bytes <= BYTES
    };
    let kept = entries.iter().rev().take(ENTRIES).take_while(fits).count();
    if let Some(last) = entries.drain(..entries.len() - kept).next_back() {
        dropped_until = last.time;
    }
    AuditTrailSpec { entries, dropped_until }
}

#[cfg(test)]
mod tests {
    use tidegate_model::Key;
    use tidegate_testing::parse;

    use super::*;

    fn entry(id: &str, user: &str, name: &str, second: i64) -> AuditEntry {
        let time = time(Timestamp::from_second(second).unwrap());
        parse(&format!("{{id: '{id}', user: {user}, kind: Bundle, names: [{name}], time: '{time}'}}"))
    }

    #[test]
    fn one_command_is_one_entry_and_no_clock_reorders_them() {
        let now = Timestamp::from_second(100).unwrap();
        let first =
            append(&AuditTrailSpec::default(), vec![entry("x", "ann", "a", 50), entry("x", "ann", "b", 50)], now);
        let found = vec![entry("x", "ann", "b", 50), entry("x", "bob", "c", 1), entry("y", "ann", "a", 999)];
        let shown = |it: &AuditEntry| format!("{} {} {} {}", it.sequence, it.user, it.names.concat(), &it.time[14..19]);
        let all: Vec<String> = append(&first, found, now).entries.iter().map(shown).collect();
        assert_eq!(all, ["1 ann ab 00:50", "2 bob c 00:50", "3 ann a 01:40"]);
    }

    #[test]
    fn the_trail_is_bounded_and_takes_no_request_again_that_it_has_dropped() {
        let source = Source::GitRepo(Key::new("fleet", "shop"));
        let handled: HandledRequest = parse("{request: {action: Promote}, time: '1970-01-01T00:00:05.500Z'}");
        let now = Timestamp::from_second(9_000).unwrap();
        for (reason, want) in [(0, 1_000..=1_000), (2_000, 200..=250)] {
            let empty = AuditTrailSpec::default();
            let later = (10..1_100)
                .map(|at| AuditEntry { reason: "r".repeat(reason), ..entry(&at.to_string(), "ann", "a", at) });
            let trail = append(&empty, later.chain([of_promotion(&empty, &source, &handled).unwrap()]).collect(), now);
            assert!(want.contains(&trail.entries.len()), "{}", trail.entries.len());
            assert_eq!(trail.entries.last().unwrap().sequence, 1_091);
            assert_eq!(of_promotion(&trail, &source, &handled), None);
        }
    }
}

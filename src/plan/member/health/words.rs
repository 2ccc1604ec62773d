//! What the words in a status suggest, in the types and reasons of conditions and in fields such as `phase`.

const FAILURE_STEMS: [&str; 12] = [
    "fail", "error", "invalid", "reject", "crash", "abort", "cancel", "degrade", "unhealth", "exceed", "expire",
    "conflict",
];
const FAILURES: [&str; 32] = [
    "rolledback",
    "notfound",
    "backoff",
    "faulted",
    "faulty",
    "err",
    "broken",
    "stalled",
    "terminal",
    "fatal",
    "critical",
    "denied",
    "forbidden",
    "unauthorized",
    "unreachable",
    "unavailable",
    "unrecoverable",
    "unschedulable",
    "unsuccessful",
    "unsupported",
    "unable",
    "cannot",
    "disconnected",
    "offline",
    "lost",
    "timeout",
    "blocked",
    "misconfigured",
    "noncompliant",
    "violation",
    "impaired",
    "fallback",
];
/// These are failures as a state, and not in the name of a condition, as in `ScaleDown`.
const FAILED_STATES: [&str; 6] = ["outofsync", "red", "down", "warn", "warning", "bad"];
const SUCCESSES: [&str; 39] = [
    "ready",
    "available",
    "healthy",
    "synced",
    "succeeded",
    "success",
    "successful",
    "successfully",
    "reconciled",
    "accepted",
    "admitted",
    "programmed",
    "established",
    "valid",
    "deployed",
    "installed",
    "configured",
    "applied",
    "initialized",
    "provisioned",
    "resolved",
    "uptodate",
    "compliant",
    "connected",
    "bound",
    "complete",
    "completed",
    "running",
    "active",
    "online",
    "ok",
    "green",
    "created",
    "operational",
    "exists",
    "normal",
    "stable",
    "done",
    "finished",
];
const UNFINISHED: [&str; 22] = [
    "bootstrap",
    "requires",
    "required",
    "progress",
    "inprogress",
    "wait",
    "new",
    "init",
    "initial",
    "submitted",
    "queued",
    "unknown",
    "yellow",
    "unready",
    "notready",
    "upgrade",
    "restart",
    "rollout",
    "switchover",
    "failover",
    "inconclusive",
    "partial",
];
/// These end in `ing`, and are no step on the way to something else.
const LASTING: [&str; 14] = [
    "running",
    "serving",
    "working",
    "listening",
    "watching",
    "monitoring",
    "streaming",
    "replicating",
    "operating",
    "publishing",
    "nothing",
    "binding",
    "string",
    "existing",
];
/// As the type of a condition, these are true for a while only.
const ACTIVITIES: [&str; 21] = [
    "progressing",
    "reconciling",
    "updating",
    "upgrading",
    "creating",
    "deploying",
    "provisioning",
    "installing",
    "initializing",
    "issuing",
    "pending",
    "progress",
    "rolling",
    "restarting",
    "starting",
    "applying",
    "processing",
    "waiting",
    "unpacking",
    "bootstrapping",
    "restoring",
];

/// The mildest comes first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Tone {
    Neutral,
    Good,
    Unfinished,
    Bad,
}

/// A name or a sentence, as words in lower case.
pub struct Words(Vec<String>);

impl Words {
    pub fn of(text: &str) -> Self {
        let mut spaced = String::new();
        let letters: Vec<char> = text.chars().take(200).collect();
        for (index, letter) in letters.iter().enumerate() {
            let follows_word = index > 0 && letters[index - 1].is_lowercase();
            // The last capital of `DNSReady` starts a word.
            let starts_word = letters.get(index + 1).is_some_and(|next| next.is_lowercase());
            if letter.is_uppercase() && (follows_word || starts_word) {
                spaced.push(' ');
            }
            spaced.push(if letter.is_alphabetic() { letter.to_ascii_lowercase() } else { ' ' });
        }
        let mut joined = Vec::from_iter(spaced.split_whitespace()).join(" ");
        for phrase in ["up to date", "out of sync", "non compliant", "time out", "rolled back", "not found", "back off"]
        {
            joined = joined.replace(phrase, &phrase.replace(' ', ""));
        }
        Self(joined.replace("timed out", "timeout").split(' ').map(String::from).collect())
    }

    pub fn has(&self, any: &[&str]) -> bool {
        self.0.iter().any(|word| any.contains(&word.as_str()))
    }

    pub fn first(&self) -> &str {
        self.0.first().map_or("", String::as_str)
    }

    pub fn last(&self) -> &str {
        self.0.last().map_or("", String::as_str)
    }

    pub fn is_negated(&self) -> bool {
        self.has(&["no", "not", "without"])
    }

    pub fn name_failure(&self) -> bool {
        let is_failure = |word: &String| {
            FAILURES.contains(&word.as_str())
                || (FAILURE_STEMS.iter().any(|stem| word.starts_with(stem)) && word != "failover")
        };
        self.0.iter().any(is_failure)
    }

    /// As in `MissingPeerConfigs` or `NoMatchingNode`.
    pub fn name_lack(&self) -> bool {
        if self.is_negated() { self.has(&["matching", "match", "matched"]) } else { self.has(&["missing"]) }
    }

    pub fn name_success(&self) -> bool {
        self.has(&SUCCESSES)
    }

    pub fn name_activity(&self) -> bool {
        self.has(&ACTIVITIES)
    }

    /// For the value of a field such as `phase`.
    pub fn tone(&self) -> Tone {
        let is_under_way = |word: &String| word.len() > 5 && word.ends_with("ing") && !LASTING.contains(&word.as_str());
        if self.name_failure() || self.has(&FAILED_STATES) {
            if self.first() == "no" { Tone::Good } else { Tone::Bad }
        } else if self.has(&["complete", "completed", "succeeded", "successful", "successfully"]) {
            if self.is_negated() { Tone::Unfinished } else { Tone::Good }
        } else if self.has(&UNFINISHED) || self.0.iter().any(is_under_way) || self.has(&["not"]) {
            Tone::Unfinished
        } else if self.name_success() {
            Tone::Good
        } else {
            Tone::Neutral
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_state_is_read_in_any_spelling() {
        for (tone, states) in [
            (
                Tone::Good,
                &["Running", "HEALTH_OK", "Cluster in healthy state", "UpToDate", "UpgradeComplete", "NoErrors"][..],
            ),
            (
                Tone::Unfinished,
                &["Setting up primary", "NotReady", "RequiresApproval", "IN_PROGRESS", "yellow", "Failover"],
            ),
            (
                Tone::Bad,
                &[
                    "CreateFailed",
                    "DNSError",
                    "HEALTH_ERR",
                    "TimedOut",
                    "ROLLED_BACK",
                    "NonCompliant",
                    "ConfigOutOfSync",
                    "red",
                ],
            ),
            (Tone::Neutral, &["", "open", "Paused", "Suspended", "Streaming"]),
        ] {
            states.iter().for_each(|state| assert_eq!(Words::of(state).tone(), tone, "{state}"));
        }
    }
}

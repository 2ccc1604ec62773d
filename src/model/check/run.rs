//! Decides when one check is measured next, and which measurements are worth a report.

use std::time::Duration;

use k8s_openapi::jiff::Timestamp;
use tidegate_api::{CheckOutcome, CheckRequest, CheckResult};

use super::answer::Measurement;
use crate::base::limits;
use crate::status::conditions::time;

/// A server that was down is asked again this soon, however long the interval is.
const RETRY: Duration = Duration::from_secs(10);

/// The result after one more measurement. `None` if `last` says the same, as each report costs a write to the hub.
pub fn next_result(
    last: Option<&CheckResult>,
    request: &CheckRequest,
    Measurement { outcome, message }: Measurement,
    now: Timestamp,
) -> Option<CheckResult> {
    let failures = last.map_or(0, |last| last.failures).max(request.failures);
    let result = CheckResult {
        name: request.check.name.clone(),
        cluster: String::new(),
        run: request.run.clone(),
        outcome,
        message,
        query: limits::cut(request.check.query(), limits::DETAIL_BYTES / 2),
        failures: failures.saturating_add((outcome == CheckOutcome::Failed).into()),
        time: time(now),
        soak_ended_at: request.soak_ended_at.clone(),
    };
    let says_the_same = |last: &CheckResult| {
        (last.outcome, last.failures, &last.soak_ended_at) == (outcome, result.failures, &result.soak_ended_at)
            && (outcome == CheckOutcome::Passed || last.message == result.message)
    };
    (!last.is_some_and(says_the_same)).then_some(result)
}

/// Whether the cluster has failed the check, so that no later measurement can matter.
pub fn is_over(last: Option<&CheckResult>, request: &CheckRequest) -> bool {
    last.map_or(0, |last| last.failures).max(request.failures) > request.check.failure_limit
}

/// The time from a measurement to the next.
pub fn pause_after(outcome: CheckOutcome, interval: Duration) -> Duration {
    if outcome == CheckOutcome::Error { interval.min(RETRY) } else { interval }
}

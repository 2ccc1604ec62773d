//! Checks of any API server: its version and its clock.

use k8s_openapi::api::coordination::v1::Lease;
use k8s_openapi::jiff::fmt::rfc2822::DateTimeParser;
use k8s_openapi::jiff::{SignedDuration, Timestamp};
use kube::Client;
use tidegate_model::base::versions;

use super::finding::Finding;

/// An agent judges windows by its own clock, and a minute is the finest step of most schedules.
const LARGEST_SKEW: SignedDuration = SignedDuration::from_secs(30);

pub struct About {
    pub git_version: String,
    /// How far its clock is ahead of this machine's.
    pub ahead_by: Option<SignedDuration>,
}

impl About {
    pub async fn read(client: &Client) -> kube::Result<Self> {
        let git_version = client.apiserver_version().await?.git_version;
        let request = http::Request::get("/version").body(Vec::new().into()).map_err(kube::Error::HttpError)?;
        let answer = client.send(request).await?;
        let date = answer.headers().get(http::header::DATE);
        let time = date.and_then(|date| DateTimeParser::new().parse_timestamp(date.as_bytes()).ok());
        Ok(Self { git_version, ahead_by: time.map(|time| time.duration_since(Timestamp::now())) })
    }

    pub fn version(&self) -> Finding {
        match versions::check_kubernetes(&self.git_version) {
            Ok(()) => Finding::ok("Kubernetes", &self.git_version),
            Err(error) => Finding::failed("Kubernetes", error),
        }
    }
}

/// Whether its holder has renewed a Lease within its duration.
pub fn is_renewed(lease: &Lease, now: Timestamp) -> bool {
    let spec = lease.spec.clone().unwrap_or_default();
    let duration = SignedDuration::from_secs(spec.lease_duration_seconds.unwrap_or_default().into());
    spec.renew_time.is_some_and(|renewed| now.duration_since(renewed.0) <= duration)
}

pub fn is_skewed(difference: SignedDuration) -> bool {
    difference.abs() > LARGEST_SKEW
}

/// `ahead_by` is how far the clock of `other` is ahead of that of `one`.
pub fn clock(one: &str, other: &str, ahead_by: Option<SignedDuration>) -> Finding {
    match ahead_by {
        None => Finding::unknown("Clock", format!("{one} or {other} does not tell its time")),
        Some(difference) if is_skewed(difference) => {
            let side = if difference.is_positive() { "ahead of" } else { "behind" };
            let seconds = difference.as_secs().abs();
            Finding::failed("Clock", format!("{other} is {seconds} s {side} {one}; synchronise both, as with NTP"))
        }
        Some(_) => Finding::ok("Clock", format!("{one} and {other} agree")),
    }
}

#[cfg(test)]
mod tests {
    use super::super::finding::Verdict;
    use super::*;

    #[test]
    fn clocks_may_differ_by_half_a_minute_either_way() {
        for (seconds, want) in [
            (Some(-1), Verdict::Ok),
            (Some(31), Verdict::Failed),
            (Some(-31), Verdict::Failed),
            (None, Verdict::Unknown),
        ] {
            assert_eq!(clock("a", "b", seconds.map(SignedDuration::from_secs)).result, want, "{seconds:?}");
        }
    }
}

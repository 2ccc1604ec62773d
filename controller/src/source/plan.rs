//! The source reconciler's decisions, as pure functions: whether to read again, and when to go on.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use k8s_openapi::jiff::Timestamp;
use kube::ResourceExt;
use tidegate_api::Bundle;
use tidegate_model::source::read_time;
use tidegate_model::targeting::policy::Rules;
use tidegate_plan::bundle::Version;
use tidegate_render::scan::FolderIndex;
use tidegate_signature::Refusal;

use super::admit::DEFAULT_INTERVAL;
use super::outcome::Outcome;
use crate::hub::state::Reading;

const FIRST_RETRY: Duration = Duration::from_secs(5);
const LONGEST_RETRY: Duration = Duration::from_secs(60);

/// Whether a poll would repeat a fetch that has failed under this same spec.
pub fn is_retry_of_fetch(last: &Reading, version: &Version) -> bool {
    last.fetch_error.is_some() && last.version == *version
}

/// All that a source's Bundles depend on, apart from the commit.
#[derive(Clone, Default, PartialEq)]
pub struct Inputs {
    pub version: Version,
    pub labels: BTreeMap<String, String>,
    pub rules: Rules,
    /// The `resourceVersion` of each Secret with chart credentials.
    pub secret_versions: Vec<String>,
    /// It has the revisions of its earlier name, and keeps none of its own.
    pub has_predecessor: bool,
}

/// Changes when a Bundle is edited or recreated, and when the hub is restored from a backup.
#[derive(Clone, Default, PartialEq)]
pub struct BundleVersion {
    pub name: String,
    version: Version,
    read_at: Option<Timestamp>,
}

impl BundleVersion {
    pub fn of(bundle: &Bundle) -> Self {
        Self { name: bundle.name_any(), version: Version::of(bundle), read_at: read_time(bundle) }
    }
}

/// By name, the Bundles of a SourceRevision. They hold no files.
pub type Entries = BTreeMap<String, Bundle>;

/// A commit that was published, with what it was read with and what it produced.
#[derive(Default)]
pub struct Publication {
    pub commit: String,
    pub inputs: Inputs,
    pub bundles: Vec<BundleVersion>,
    /// It has a SourceRevision.
    pub is_kept: bool,
    pub kept: Entries,
    pub folders: Arc<FolderIndex>,
}

/// The commit that need not be read again, as that would only produce the Bundles that the hub has. `intact` counts
/// those that are still as they were published.
pub fn current_commit(last: &Publication, inputs: &Inputs, intact: usize) -> Option<String> {
    (last.inputs == *inputs && last.bundles.len() == intact).then(|| last.commit.clone())
}

/// Whether to poll again soon, for a cause on the hub. Secrets are not watched, so every error in credentials is retried.
pub fn needs_retry(outcome: &Outcome) -> bool {
    match outcome {
        Outcome::Refused(_) | Outcome::Unchanged { .. } | Outcome::FetchFailed { .. } => false,
        Outcome::Published { published, .. } => published.has_transient_error,
        Outcome::Unverified { refusal, .. } => matches!(refusal, Refusal::NoKeys(_)),
        Outcome::NoChartCredentials(_) | Outcome::NoCredentials(_) | Outcome::PublishFailed { .. } => true,
    }
}

/// The wait after the source's server has failed, and had done so `failures` times before. Hosts ban an address whose logins
/// keep failing, so a lasting failure is tried no more often than a poll.
pub fn refetch_delay(interval: Option<Duration>, failures: u32) -> Duration {
    doubled(interval, failures, 8)
}

/// The same for a chart server. Registries count each request against a quota.
pub fn rescan_delay(interval: Option<Duration>, failures: u32) -> Duration {
    doubled(interval, failures, 40)
}

/// It ends at so many intervals, of at most the default length, or at one interval if that is longer.
fn doubled(interval: Option<Duration>, failures: u32, intervals: u32) -> Duration {
    let interval = interval.unwrap_or(DEFAULT_INTERVAL);
    let longest = interval.max(interval.min(DEFAULT_INTERVAL) * intervals);
    (interval.min(FIRST_RETRY) * (1 << failures.min(20))).min(longest)
}

/// The longest back-off before a retry. A retry is never later than the next poll would be.
pub fn longest_backoff(interval: Option<Duration>) -> Duration {
    interval.unwrap_or(LONGEST_RETRY).min(LONGEST_RETRY)
}

#[cfg(test)]
mod tests {
    use tidegate_model::source::Scan;
    use tidegate_runtime::hub::publish::Published;

    use super::*;
    use crate::source::outcome::Scanned;

    fn generation(generation: i64) -> Version {
        Version { generation, ..Version::default() }
    }

    #[test]
    fn an_edit_of_the_spec_does_not_wait_among_the_retries() {
        for (fetch_error, now, want) in [(Some("down"), 1, true), (Some("down"), 2, false), (None, 1, false)] {
            let fetch_error = fetch_error.map(Into::into);
            let last = Reading { version: generation(1), fetch_error, ..Reading::default() };
            assert_eq!(is_retry_of_fetch(&last, &generation(now)), want);
        }
    }

    #[test]
    fn a_commit_is_read_again_when_an_input_or_a_bundle_differs() {
        let same = Inputs::default;
        let last = Publication { commit: "c1".into(), bundles: vec![BundleVersion::default()], ..Default::default() };
        assert_eq!(current_commit(&last, &same(), 1).as_deref(), Some("c1"));

        for (what, inputs, intact) in [
            ("spec", Inputs { version: generation(2), ..same() }, 1),
            ("labels", Inputs { labels: [("a".into(), "b".into())].into(), ..same() }, 1),
            ("Secret", Inputs { secret_versions: vec!["2".into()], ..same() }, 1),
            ("Bundle", same(), 0),
        ] {
            assert_eq!(current_commit(&last, &inputs, intact), None, "{what}");
        }
    }

    #[test]
    fn only_a_failure_on_the_hub_is_retried_at_once() {
        let unchanged = || Outcome::Unchanged { head: "c1".into(), signer: None };
        let down = || Outcome::FetchFailed { head: None, message: "down".into() };
        let published = |transient, has_transient_error| Outcome::Published {
            scanned: Scanned {
                scan: Box::new(Scan { transient, failures: vec![Default::default()], ..Scan::default() }),
                ..Scanned::default()
            },
            published: Published { has_transient_error, ..Published::default() },
        };
        for (outcome, want) in [
            (unchanged(), false),
            (published(false, false), false),
            (published(true, false), false),
            (published(false, true), true),
            (down(), false),
        ] {
            assert_eq!(needs_retry(&outcome), want);
        }
        let short = Duration::from_secs(5);
        for (interval, want) in [(Some(short), short), (Some(short * 100), LONGEST_RETRY), (None, LONGEST_RETRY)] {
            assert_eq!(longest_backoff(interval), want);
        }
    }

    #[test]
    fn a_server_that_keeps_failing_is_asked_ever_less() {
        for (interval, refetches, rescan) in
            [(15, [5, 10, 80, 120], 600), (1, [1, 2, 8, 8], 40), (3_600, [5, 10, 80, 3_600], 3_600)]
        {
            let interval = Some(Duration::from_secs(interval));
            assert_eq!([0, 1, 4, u32::MAX].map(|failures| refetch_delay(interval, failures).as_secs()), refetches);
            assert_eq!(rescan_delay(interval, 99).as_secs(), rescan);
        }
    }
}

//! The GitRepo reconciler's decisions, as pure functions: whether to poll, whether to read again, and when to go on.

use std::collections::BTreeMap;
use std::time::Duration;

use k8s_openapi::jiff::Timestamp;
use kube::ResourceExt;
use tidegate_api::{Bundle, GitRepo, GitRepoSpec};
use tidegate_fetch::git::{Address, Scheme};
use tidegate_fetch::{Network, Reach};
use tidegate_model::base::syntax;
use tidegate_model::source::read_time;
use tidegate_model::targeting::Criteria;
use tidegate_model::targeting::policy::Rules;
use tidegate_model::variant::check_decryption;
use tidegate_model::{Diagnostic, health_rule, stages};
use tidegate_plan::bundle::Version;
use tidegate_signature::Refusal;

use super::outcome::Outcome;
use crate::hub::state::Reading;

const DEFAULT_INTERVAL: Duration = Duration::from_secs(15);
const SHORTEST_INTERVAL: Duration = Duration::from_millis(100);
const FIRST_RETRY: Duration = Duration::from_secs(5);
const LONGEST_RETRY: Duration = Duration::from_secs(60);

/// A GitRepo that may be polled.
pub struct Admitted {
    /// With the defaults of its namespace's rules.
    pub spec: GitRepoSpec,
    /// The time between polls, unless polling is disabled.
    pub interval: Option<Duration>,
}

pub fn admit(repo: &GitRepo, rules: &Rules, allows_local: bool) -> Result<Admitted, Diagnostic> {
    let spec = &repo.spec;
    syntax::short_name(&repo.name_any()).map_err(|error| format!("metadata.name: {error}"))?;
    if spec.repo.is_empty() {
        return Err("spec.repo is empty; give the repository's URL".into());
    }
    if !allows_local && Address::parse(&spec.repo).is_ok_and(|address| address.scheme == Scheme::Local) {
        let hint = "give an https or ssh URL";
        return Err(format!("spec.repo is a path on the hub, which this controller does not read; {hint}").into());
    }
    Criteria::of_each("target", &spec.targets)?;
    stages::parse(&spec.stages)?;
    health_rule::check(&spec.health_check_exprs).map_err(|mistake| mistake.in_list("spec.healthCheckExprs"))?;
    spec.decryption.iter().try_for_each(check_decryption)?;
    if let Some(verify) = &spec.verify {
        syntax::secret_name(&verify.secret_name).map_err(|error| error.prefixed("spec.verify.secretName"))?;
    }
    let written = if spec.polling_interval.is_empty() { "0" } else { &spec.polling_interval };
    let interval = syntax::duration(written).map_err(|error| format!("spec.pollingInterval: {error}"))?;
    let interval = if interval.is_zero() { DEFAULT_INTERVAL } else { interval.max(SHORTEST_INTERVAL) };
    Ok(Admitted { spec: rules.admit(spec)?, interval: (!spec.disable_polling).then_some(interval) })
}

/// Where the repository's submodules, charts and redirects may lead.
pub fn reach(spec: &GitRepoSpec, rules: &Rules, local_addresses: &[Network]) -> Reach {
    Reach {
        patterns: rules.repo_patterns(),
        is_remote: !Address::parse(&spec.repo).is_ok_and(|address| address.is_on_this_machine()),
        listed: local_addresses.to_vec(),
    }
}

/// Whether a poll would repeat a fetch that has failed under this same spec.
pub fn is_retry_of_fetch(last: &Reading, version: &Version) -> bool {
    last.fetch_error.is_some() && last.version == *version
}

/// All that a GitRepo's Bundles depend on, apart from the commit.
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

/// A commit that was published, with what it was read with and what it produced.
pub struct Publication {
    pub commit: String,
    pub inputs: Inputs,
    pub bundles: Vec<BundleVersion>,
    /// It has a SourceRevision.
    pub is_kept: bool,
}

/// The commit that need not be read again, as that would only produce the Bundles that are `live` on the hub.
pub fn current_commit(last: &Publication, inputs: &Inputs, live: &[BundleVersion]) -> Option<String> {
    (last.inputs == *inputs && last.bundles == live).then(|| last.commit.clone())
}

/// Whether to poll again soon, for a cause on the hub. Secrets are not watched, so every error in credentials is retried.
pub fn needs_retry(outcome: &Outcome) -> bool {
    match outcome {
        Outcome::Refused(_) | Outcome::Unchanged { .. } | Outcome::FetchFailed { .. } => false,
        Outcome::Published { published, .. } => published.has_transient_error,
        Outcome::Unverified { refusal, .. } => matches!(refusal, Refusal::NoKeys(_)),
        Outcome::NoChartCredentials(_) | Outcome::NoGitCredentials(_) | Outcome::PublishFailed { .. } => true,
    }
}

/// The wait after the git server has failed, and had done so `failures` times before. Hosts ban an address whose logins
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
    use tidegate_fetch::git::GitError;
    use tidegate_model::source::Scan;
    use tidegate_runtime::hub::publish::Published;
    use tidegate_testing::parse;

    use super::*;

    fn generation(generation: i64) -> Version {
        Version { generation, ..Version::default() }
    }

    #[test]
    fn a_spec_is_refused_or_gives_its_interval() {
        for (spec, want) in [
            ("repo: 'https://host/a'", Ok(Some(DEFAULT_INTERVAL))),
            ("repo: 'https://host/a', pollingInterval: 0s", Ok(Some(DEFAULT_INTERVAL))),
            ("repo: 'https://host/a', pollingInterval: 1ms", Ok(Some(SHORTEST_INTERVAL))),
            ("repo: 'https://host/a', pollingInterval: 5m", Ok(Some(Duration::from_secs(300)))),
            ("repo: 'https://host/a', disablePolling: true", Ok(None)),
            ("repo: 'https://host/a', pollingInterval: soon", Err(())),
            ("repo: 'https://host/a', decryption: {}", Ok(Some(DEFAULT_INTERVAL))),
            ("repo: 'https://host/a', decryption: {location: Hub}", Err(())),
            ("repo: 'https://host/a', decryption: {secretName: other/keys}", Err(())),
            ("repo: 'https://host/a', verify: {}", Err(())),
            ("repo: ''", Err(())),
            ("repo: /srv/a", Err(())),
        ] {
            let repo = GitRepo::new("shop", parse(&format!("{{{spec}}}")));
            let admitted = admit(&repo, &Rules::default(), false);
            assert_eq!(admitted.map(|admitted| admitted.interval).map_err(drop), want, "{spec}");
        }
        assert!(admit(&GitRepo::new("shop", parse("repo: /srv/a")), &Rules::default(), true).is_ok());
    }

    #[test]
    fn only_a_repository_on_this_machine_or_the_operator_opens_loopback() {
        let loopback = std::net::Ipv4Addr::LOCALHOST.into();
        let refused = Err(tidegate_fetch::Refusal::Loopback(loopback));
        for (repo, listed, want) in [
            ("https://host/a", None, refused),
            ("https://host/a", Some("127.0.0.1"), Ok(())),
            ("git://127.0.0.1:9/a", None, Ok(())),
            ("/srv/a", None, Ok(())),
        ] {
            let spec = GitRepoSpec { repo: repo.into(), ..GitRepoSpec::default() };
            let listed = listed.map(|network| network.parse().unwrap());
            assert_eq!(reach(&spec, &Rules::default(), listed.as_slice()).check_ip(loopback), want, "{repo}");
        }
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
        let intact = || vec![BundleVersion::default()];
        let last = Publication { commit: "c1".into(), inputs: same(), bundles: intact(), is_kept: true };
        assert_eq!(current_commit(&last, &same(), &intact()).as_deref(), Some("c1"));

        let edited = BundleVersion { version: generation(2), ..BundleVersion::default() };
        let restored = BundleVersion { read_at: Some(Timestamp::UNIX_EPOCH), ..BundleVersion::default() };
        for (what, inputs, live) in [
            ("spec", Inputs { version: generation(2), ..same() }, intact()),
            ("labels", Inputs { labels: [("a".into(), "b".into())].into(), ..same() }, intact()),
            ("Secret", Inputs { secret_versions: vec!["2".into()], ..same() }, intact()),
            ("deleted Bundle", same(), vec![]),
            ("edited Bundle", same(), vec![edited]),
            ("restored Bundle", same(), vec![restored]),
        ] {
            assert_eq!(current_commit(&last, &inputs, &live), None, "{what}");
        }
    }

    #[test]
    fn only_a_failure_on_the_hub_is_retried_at_once() {
        let unchanged = || Outcome::Unchanged { head: "c1".into(), signer: None };
        let down = || Outcome::FetchFailed { head: None, error: GitError::Failed("down".into()), ignored_secret: None };
        let published = |transient, has_transient_error| Outcome::Published {
            commit: "c1".into(),
            scan: Box::new(Scan { transient, failures: vec![Default::default()], ..Scan::default() }),
            signer: None,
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

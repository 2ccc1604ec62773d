//! Decides whether a source may be polled, how often, and where its fetches may lead.

use std::time::Duration;

use tidegate_api::{GitRepo, HelmOp};
use tidegate_fetch::artifacts::{Remote, is_artifact};
use tidegate_fetch::git::{Address, Scheme};
use tidegate_fetch::{Network, Reach, charts};
use tidegate_model::base::{limits, syntax};
use tidegate_model::source::{SourceObject, helmop};
use tidegate_model::targeting::Criteria;
use tidegate_model::targeting::policy::Rules;
use tidegate_model::variant::check_decryption;
use tidegate_model::{Diagnostic, health_rule, stages};

pub const DEFAULT_INTERVAL: Duration = Duration::from_secs(15);
const SHORTEST_INTERVAL: Duration = Duration::from_millis(100);

pub struct Admitted {
    /// With the defaults of its namespace's rules.
    pub object: SourceObject,
    /// The time between polls, unless polling is disabled.
    pub interval: Option<Duration>,
}

pub fn admit(object: &SourceObject, rules: &Rules, allows_local: bool) -> Result<Admitted, Diagnostic> {
    syntax::short_name(&object.source().key().name).map_err(|error| format!("metadata.name: {error}"))?;
    stages::parse(object.stages())?;
    match object {
        SourceObject::GitRepo(repo) => gitrepo(repo, rules, allows_local),
        SourceObject::HelmOp(helmop) => chart(helmop, rules),
    }
}

fn gitrepo(repo: &GitRepo, rules: &Rules, allows_local: bool) -> Result<Admitted, Diagnostic> {
    let spec = &repo.spec;
    if spec.repo.is_empty() {
        return Err("spec.repo is empty; give the repository's URL".into());
    }
    if !allows_local && Address::parse(&spec.repo).is_ok_and(|address| address.scheme == Scheme::Local) {
        let hint = "give an https or ssh URL";
        return Err(format!("spec.repo is a path on the hub, which this controller does not read; {hint}").into());
    }
    if is_artifact(&spec.repo) {
        if !spec.branch.is_empty() {
            return Err("spec.branch: an artifact has no branches; name its tag in spec.revision".into());
        }
        Remote::new(&spec.repo, &spec.revision).map_err(|error| format!("spec.repo and spec.revision: {error}"))?;
    }
    Criteria::of_each("target", &spec.targets)?;
    health_rule::check(&spec.health_check_exprs).map_err(|mistake| mistake.in_list("spec.healthCheckExprs"))?;
    spec.decryption.iter().try_for_each(check_decryption)?;
    if let Some(verify) = &spec.verify {
        syntax::secret_name(&verify.secret_name).map_err(|error| error.prefixed("spec.verify.secretName"))?;
    }
    let interval = interval(&spec.polling_interval)?.unwrap_or(DEFAULT_INTERVAL);
    let admitted = GitRepo { spec: rules.admit(spec)?, ..repo.clone() };
    Ok(Admitted {
        object: SourceObject::GitRepo(admitted.into()),
        interval: (!spec.disable_polling).then_some(interval),
    })
}

fn chart(helmop: &HelmOp, rules: &Rules) -> Result<Admitted, Diagnostic> {
    let spec = &helmop.spec;
    let charts = helmop::charts(&spec.bundle);
    if charts.len() > limits::CHARTS {
        return Err(
            format!("spec.targets name more than the limit of {} charts; split the HelmOp", limits::CHARTS).into()
        );
    }
    for (field, helm) in &charts {
        charts::check_packaged(helm).map_err(|error| format!("{field}: {error}"))?;
        rules.admit_chart(helm).map_err(|error| error.prefixed(field))?;
    }
    Criteria::of_each("target", spec.bundle.targets.iter().map(|target| &target.matcher))?;
    let admitted = HelmOp { spec: rules.admit_helmop(spec)?, ..helmop.clone() };
    Ok(Admitted { object: SourceObject::HelmOp(admitted.into()), interval: interval(&spec.polling_interval)? })
}

/// `None` if it is unset or zero.
fn interval(written: &str) -> Result<Option<Duration>, Diagnostic> {
    let interval = syntax::duration(if written.is_empty() { "0" } else { written });
    let interval = interval.map_err(|error| format!("spec.pollingInterval: {error}"))?;
    Ok((!interval.is_zero()).then(|| interval.max(SHORTEST_INTERVAL)))
}

/// Where the source's submodules, charts and redirects may lead.
pub fn reach(object: &SourceObject, rules: &Rules, local_addresses: &[Network]) -> Reach {
    let (url, patterns) = match object {
        SourceObject::GitRepo(repo) => (&repo.spec.repo, rules.repo_patterns()),
        SourceObject::HelmOp(helmop) => {
            let helm = &helmop.spec.bundle.options.helm;
            (if helm.repo.is_empty() { &helm.chart } else { &helm.repo }, rules.helmop_patterns())
        }
    };
    // Only the host matters here.
    let address = Address::parse(&url.replacen("oci://", "https://", 1).replacen("@sha256:", "/", 1));
    Reach { patterns, is_remote: !address.is_ok_and(|it| it.is_on_this_machine()), listed: local_addresses.to_vec() }
}

#[cfg(test)]
mod tests {
    use tidegate_testing::parse;

    use super::*;

    fn gitrepo(spec: &str) -> SourceObject {
        SourceObject::GitRepo(GitRepo::new("shop", parse(&format!("{{{spec}}}"))).into())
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
            ("repo: 'oci://host/a', revision: ^1", Ok(Some(DEFAULT_INTERVAL))),
            ("repo: 'oci://host/a', branch: main", Err(())),
            ("repo: 'oci://host/A'", Err(())),
            ("repo: ''", Err(())),
            ("repo: /srv/a", Err(())),
        ] {
            let admitted = admit(&gitrepo(spec), &Rules::default(), false);
            assert_eq!(admitted.map(|admitted| admitted.interval).map_err(drop), want, "{spec}");
        }
        assert!(admit(&gitrepo("repo: /srv/a"), &Rules::default(), true).is_ok());
    }

    #[test]
    fn only_a_repository_on_this_machine_or_the_operator_opens_loopback() {
        let loopback = std::net::Ipv4Addr::LOCALHOST.into();
        let refused = Err(tidegate_fetch::Refusal::Loopback(loopback));
        for (repo, listed, want) in [
            ("https://host/a", None, refused.clone()),
            ("oci://host/a", None, refused),
            ("oci://localhost:5000/a", None, Ok(())),
            ("https://host/a", Some("127.0.0.1"), Ok(())),
            ("git://127.0.0.1:9/a", None, Ok(())),
            ("/srv/a", None, Ok(())),
        ] {
            let spec = gitrepo(&format!("repo: '{repo}'"));
            let listed = listed.map(|network| network.parse().unwrap());
            assert_eq!(reach(&spec, &Rules::default(), listed.as_slice()).check_ip(loopback), want, "{repo}");
        }
    }

    #[test]
    fn a_helmop_names_packaged_charts_and_polls_only_if_asked() {
        let web = "helm: {repo: 'https://host', chart: web, version: 1.x}";
        for (spec, want) in [
            (web, Ok(None)),
            (&format!("{web}, pollingInterval: 1m"), Ok(Some(60))),
            ("helm: {repo: 'oci://host/web'}", Ok(None)),
            ("helm: {chart: 'oci://host/web'}", Ok(None)),
            ("helm: {chart: 'https://host/web.tgz'}", Ok(None)),
            ("", Err("spec.helm:")),
            ("helm: {chart: web}", Err("spec.helm:")),
            ("helm: {repo: 'https://host'}", Err("spec.helm:")),
            ("helm: {repo: 'oci://host/charts', chart: web}", Err("spec.helm:")),
            ("helm: {chart: 'https://host/web.tgz', version: 1.0.0}", Err("spec.helm:")),
            ("helm: {chart: 'https://host/web.git'}", Err("spec.helm:")),
            (&format!("{web}, targets: [{{}}, {{helm: {{repo: 'ftp://host'}}}}]"), Err("spec.targets[1].helm:")),
            (&format!("{web}, pollingInterval: 1d"), Err("spec.pollingInterval:")),
        ] {
            let helmop = SourceObject::HelmOp(HelmOp::new("web", parse(&format!("{{{spec}}}"))).into());
            let admitted = admit(&helmop, &Rules::default(), false).map(|it| it.interval.map(|it| it.as_secs()));
            let field = admitted.as_ref().map_err(|error| error.message.split(' ').next().unwrap());
            assert_eq!(field.copied(), want, "{spec}");
        }
    }
}

//! The rules for the tenant of one namespace, from all its GitRepoRestrictions and Policies.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::{LabelSelector, LabelSelectorRequirement};
use serde_json::json;
use tidegate_api::{GitRepoSpec, HelmOpPolicy, HelmOpSpec, HelmOptions, Options, PolicyFields, RestrictionFields};

use crate::diagnostic::Diagnostic;
use crate::targeting::repo_patterns::RepoPatterns;
use crate::targeting::selector;

/// Tidegate's own service accounts. They are administrators, and share a namespace with the tenants' accounts.
const OWN_ACCOUNTS: [&str; 2] = ["tidegate-agent", "tidegate-controller"];
/// How messages refer to the rules.
const RULES: &str = "the GitRepoRestrictions and Policies of this namespace";

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Rules {
    lists: RestrictionFields,
    requires_account: bool,
    forbids_namespaces: bool,
    requires_verify: bool,
    pub forbids_override_targets: bool,
    helmop: HelmOpPolicy,
}

impl Rules {
    /// Both are given in the order of their names. Lists are joined, the first default counts, and all selectors must
    /// match.
    pub fn new(restrictions: &[&RestrictionFields], policies: &[&PolicyFields]) -> Self {
        let as_restriction = |policy: &&PolicyFields| RestrictionFields {
            default_service_account: policy.git_repo.default_service_account.clone(),
            allowed_service_accounts: policy.allowed_service_accounts.clone(),
            default_client_secret_name: policy.git_repo.default_client_secret_name.clone(),
            allowed_client_secret_names: policy.git_repo.allowed_client_secret_names.clone(),
            allowed_repo_patterns: policy.git_repo.allowed_repo_patterns.clone(),
            ..RestrictionFields::default()
        };
        let mut all = RestrictionFields::default();
        for one in restrictions.iter().copied().cloned().chain(policies.iter().map(as_restriction)) {
            or_default(&mut all.default_service_account, &one.default_service_account);
            or_default(&mut all.default_client_secret_name, &one.default_client_secret_name);
            all.allowed_service_accounts.extend(one.allowed_service_accounts);
            all.allowed_client_secret_names.extend(one.allowed_client_secret_names);
            all.allowed_repo_patterns.extend(one.allowed_repo_patterns);
            all.allowed_target_namespaces.extend(one.allowed_target_namespaces);
            narrow(&mut all.allowed_target_namespace_selector, one.allowed_target_namespace_selector);
        }
        let any = |is_so: fn(&PolicyFields) -> bool| policies.iter().any(|policy| is_so(policy));
        let mut helmop = HelmOpPolicy::default();
        for one in policies.iter().map(|policy| policy.helm_op.clone()) {
            or_default(&mut helmop.default_service_account, &one.default_service_account);
            or_default(&mut helmop.default_helm_secret_name, &one.default_helm_secret_name);
            helmop.allowed_helm_secret_names.extend(one.allowed_helm_secret_names);
            helmop.allowed_helm_repo_patterns.extend(one.allowed_helm_repo_patterns);
            helmop.allowed_chart_patterns.extend(one.allowed_chart_patterns);
        }
        Self {
            requires_account: any(|policy| policy.require_service_account) || !all.allowed_service_accounts.is_empty(),
            forbids_namespaces: any(|policy| policy.require_service_account)
                && !any(|policy| policy.allow_namespace_creation),
            forbids_override_targets: any(|policy| policy.git_repo.forbid_override_targets),
            requires_verify: any(|policy| policy.git_repo.require_verify),
            helmop,
            lists: all,
        }
    }

    /// The credentials of a GitRepo, and those of a HelmOp, that names none.
    pub fn default_secrets(&self) -> [&str; 2] {
        [&self.lists.default_client_secret_name, &self.helmop.default_helm_secret_name]
    }

    pub fn repo_patterns(&self) -> RepoPatterns {
        RepoPatterns(self.lists.allowed_repo_patterns.clone())
    }

    /// The spec with the defaults, unless it breaks a rule.
    pub fn admit(&self, spec: &GitRepoSpec) -> Result<GitRepoSpec, Diagnostic> {
        let mut spec = spec.clone();
        let lists = &self.lists;
        or_default(&mut spec.service_account, &lists.default_service_account);
        or_default(&mut spec.client_secret_name, &lists.default_client_secret_name);
        self.check_account("spec.serviceAccount", &spec.service_account)?;
        self.check_namespace("spec.targetNamespace", &spec.target_namespace)?;
        if self.requires_verify && spec.verify.is_none() {
            return Err(
                format!("spec.verify is required by {RULES}; name a Secret with the signers' keys there").into()
            );
        }
        if !spec.client_secret_name.is_empty() {
            one_of("spec.clientSecretName", &spec.client_secret_name, &lists.allowed_client_secret_names)?;
        }
        let is_allowed = self.repo_patterns().allow(spec.repo.trim());
        if !is_allowed.map_err(|error| Diagnostic::new(format!("allowedRepoPatterns in {RULES}: {error}")))? {
            return Err(Diagnostic::new(format!(
                "spec.repo is not allowed by {RULES}; all of it must match one of: {}",
                lists.allowed_repo_patterns.join(", ")
            )));
        }
        Ok(spec)
    }

    /// A tenant whose GitRepos are limited to some servers must not reach others through a HelmOp.
    pub fn helmop_patterns(&self) -> RepoPatterns {
        match &self.helmop.allowed_helm_repo_patterns[..] {
            [] => self.repo_patterns(),
            own => RepoPatterns(own.to_vec()),
        }
    }

    /// The spec with the defaults, unless it breaks a rule. Its charts are for [`Self::admit_chart`].
    pub fn admit_helmop(&self, spec: &HelmOpSpec) -> Result<HelmOpSpec, Diagnostic> {
        let mut spec = spec.clone();
        let options = &mut spec.bundle.options;
        or_default(&mut options.service_account, &self.helmop.default_service_account);
        or_default(&mut spec.helm_secret_name, &self.helmop.default_helm_secret_name);
        let mut account = options.service_account.clone();
        or_default(&mut account, &self.lists.default_service_account);
        self.check_account("spec.serviceAccount", &account)?;
        if !spec.helm_secret_name.is_empty() {
            one_of("spec.helmSecretName", &spec.helm_secret_name, &self.helmop.allowed_helm_secret_names)?;
        }
        if self.requires_verify && self.helmop.allowed_helm_repo_patterns.is_empty() {
            let advice = "to allow HelmOps, list their servers in a Policy's helmOp.allowedHelmRepoPatterns";
            return Err(format!("{RULES} require signatures, which a HelmOp does not check; {advice}").into());
        }
        Ok(spec)
    }

    /// A chart in a registry has its name at the end of its URL.
    pub fn admit_chart(&self, HelmOptions { repo, chart, .. }: &HelmOptions) -> Result<(), Diagnostic> {
        let address = if repo.is_empty() { chart } else { repo }.trim_end_matches('/');
        let name = match address.starts_with("oci://") {
            true => address.rsplit('/').next().and_then(|last| last.split([':', '@']).next()).unwrap_or_default(),
            false => chart,
        };
        let names = RepoPatterns(self.helmop.allowed_chart_patterns.clone());
        for (what, patterns, text) in [("server", self.helmop_patterns(), address), ("name", names, name)] {
            let allows =
                |text: &str| patterns.allow(text).map_err(|error| error.prefixed(format!("a pattern in {RULES}")));
            if !allows(text)? && !allows(&format!("{text}/"))? {
                let listed = patterns.0.join(", ");
                return Err(format!(
                    "the chart's {what} is not allowed by {RULES}; all of it must match one of: {listed}"
                )
                .into());
            }
        }
        Ok(())
    }

    /// Applies the rules to the merged options of one cluster, whoever wrote the Bundle.
    pub fn confine(&self, options: &mut Options) -> Result<(), Diagnostic> {
        or_default(&mut options.service_account, &self.lists.default_service_account);
        self.check_account("serviceAccount", &options.service_account)?;
        self.check_namespace("namespace", &options.namespace)?;
        if self.forbids_namespaces {
            options.create_namespace = Some(false);
        }
        narrow(&mut options.allowed_target_namespace_selector, self.lists.allowed_target_namespace_selector.clone());
        options.allowed_target_namespaces.clone_from(&self.lists.allowed_target_namespaces);
        if options.is_confined() {
            // A CRD that the bundle made before it was confined serves other namespaces too.
            options.delete_crd_resources = None;
            self.check_values_from(options)?;
        }
        let parsed = options.allowed_target_namespace_selector.as_ref().map(selector::parse).transpose();
        parsed.map(drop).map_err(|error| error.prefixed("allowedTargetNamespaceSelector"))
    }

    fn check_account(&self, field: &str, account: &str) -> Result<(), Diagnostic> {
        let allowed = &self.lists.allowed_service_accounts;
        let defaults = [&*self.lists.default_service_account, &self.helmop.default_service_account];
        let is_restricted = self.requires_account || defaults != ["", ""];
        if account.is_empty() && self.requires_account {
            return Err(Diagnostic::new(format!("{field} is required by {RULES}; set it")));
        } else if is_restricted && allowed.is_empty() && OWN_ACCOUNTS.contains(&account) {
            return Err(format!("{field} {account} is Tidegate's own, which {RULES} do not allow; name another").into());
        } else if self.requires_account && allowed.is_empty() && !defaults.contains(&account) {
            // The accounts of all tenants share one namespace on the member.
            return Err(Diagnostic::new(format!(
                "{field} {} is not allowed, as {RULES} require an account and list none; add it to allowedServiceAccounts",
                json!(account)
            )));
        }
        one_of(field, account, allowed)
    }

    /// Only the agent can tell which namespaces a selector matches, so it checks these again.
    fn check_values_from(&self, options: &Options) -> Result<(), Diagnostic> {
        for source in &options.helm.values_from {
            for (kind, named) in [("ConfigMap", &source.config_map_key_ref), ("Secret", &source.secret_key_ref)] {
                for named in named.iter().filter(|it| !it.namespace.is_empty() && !options.copies(kind, &it.name)) {
                    one_of("helm.valuesFrom: the namespace", &named.namespace, &self.lists.allowed_target_namespaces)
                        .map_err(|error| error.about("/helm/valuesFrom"))?;
                }
            }
        }
        Ok(())
    }

    fn check_namespace(&self, field: &str, namespace: &str) -> Result<(), Diagnostic> {
        let allowed = &self.lists.allowed_target_namespaces;
        if namespace.is_empty() && (!allowed.is_empty() || self.lists.allowed_target_namespace_selector.is_some()) {
            return Err(Diagnostic::new(format!("{field} is required by {RULES}; set it")));
        }
        one_of(field, namespace, allowed)
    }
}

fn or_default(value: &mut String, default: &str) {
    if value.is_empty() {
        default.clone_into(value);
    }
}

/// An empty list allows any value.
fn one_of(field: &str, value: &str, allowed: &[String]) -> Result<(), Diagnostic> {
    if allowed.is_empty() || allowed.iter().any(|other| other == value) {
        return Ok(());
    }
    let allowed = allowed.join(", ");
    Err(Diagnostic::new(format!("{field} {} is not allowed by {RULES}; use one of: {allowed}", json!(value))))
}

/// Makes `selector` also require all that `by` does.
fn narrow(selector: &mut Option<LabelSelector>, by: Option<LabelSelector>) {
    let Some(LabelSelector { match_labels, match_expressions }) = by else { return };
    let equals = |(key, value)| LabelSelectorRequirement { key, operator: "In".into(), values: Some(vec![value]) };
    let more = match_labels.into_iter().flatten().map(equals).chain(match_expressions.into_iter().flatten());
    selector.get_or_insert_default().match_expressions.get_or_insert_default().extend(more);
}

#[cfg(test)]
mod tests {
    use tidegate_testing::parse;

    use super::*;

    #[test]
    fn a_required_account_must_be_listed_or_be_the_default() {
        let default = "gitRepo: {defaultServiceAccount: own}";
        for (policy, account, is_allowed) in [
            ("", "own", false),
            ("allowedServiceAccounts: [own]", "own", true),
            (default, "", true),
            (default, "own", true),
            (default, "other", false),
        ] {
            let rules = Rules::new(&[], &[&parse(&format!("{{requireServiceAccount: true, {policy}}}"))]);
            let spec = GitRepoSpec { service_account: account.into(), ..GitRepoSpec::default() };
            let mut options = Options { service_account: account.into(), ..Options::default() };
            assert_eq!(rules.admit(&spec).is_ok(), is_allowed, "{policy} {account}");
            assert_eq!(rules.confine(&mut options).is_ok(), is_allowed, "{policy} {account}");
        }
    }

    #[test]
    fn a_confined_bundle_takes_values_only_from_its_namespaces_and_deletes_no_crd() {
        let confined = Rules::new(&[&parse("allowedTargetNamespaces: [web, shared]")], &[]);
        for (namespace, more, want) in [
            ("''", "", Ok(())),
            ("shared", "", Ok(())),
            ("other", "", Err("/helm/valuesFrom")),
            ("other", "allowedTargetNamespaces: [other]", Err("/helm/valuesFrom")),
            ("other", "downstreamResources: [{kind: secret, name: s}]", Ok(())),
        ] {
            let helm = format!("helm: {{valuesFrom: [{{secretKeyRef: {{name: s, namespace: {namespace}}}}}]}}");
            let written: Options = parse(&format!("{{namespace: web, deleteCRDResources: true, {helm}, {more}}}"));
            let mut options = written.clone();
            assert_eq!(confined.confine(&mut options).map_err(|error| error.option), want, "{namespace} {more}");
            assert_eq!(options.allowed_target_namespaces, ["web", "shared"]);
            assert_eq!(options.delete_crd_resources, None);
            let id = |options| crate::stored::DeploymentId::new("s-1", options);
            assert_eq!(id(&options), id(&written));

            let mut free = written;
            assert_eq!(Rules::default().confine(&mut free), Ok(()));
            assert!(!free.is_confined() && free.delete_crd_resources == Some(true));
        }
    }

    #[test]
    fn a_helmop_is_held_to_its_own_rules_or_else_to_those_for_gitrepos() {
        let for_git = "gitRepo: {allowedRepoPatterns: ['https://git/.*']}";
        let own = "helmOp: {allowedHelmRepoPatterns: ['https://charts/', 'oci://r/.*'], allowedChartPatterns: [web]}";
        let web = "helm: {repo: 'https://charts', chart: web}";
        for (policy, spec, want) in [
            ("", web, "ok"),
            (for_git, web, "server is not allowed"),
            (&format!("{for_git}, {own}"), web, "ok"),
            (own, "helm: {repo: 'https://charts', chart: db}", "name is not allowed"),
            (own, "helm: {repo: 'oci://r/web'}", "ok"),
            (own, "helm: {repo: 'oci://r/db'}", "name is not allowed"),
            (own, "helm: {chart: 'https://other/web.tgz'}", "server is not allowed"),
            ("gitRepo: {requireVerify: true}", web, "require signatures"),
            (&format!("gitRepo: {{requireVerify: true}}, {own}"), web, "ok"),
            ("requireServiceAccount: true", web, "serviceAccount is required"),
            (
                "requireServiceAccount: true, helmOp: {defaultServiceAccount: a, defaultHelmSecretName: s}",
                web,
                "ok a s",
            ),
            ("helmOp: {allowedHelmSecretNames: [s]}", "helmSecretName: other", "use one of: s"),
        ] {
            let rules = Rules::new(&[], &[&parse(&format!("{{{policy}}}"))]);
            let outcome = rules.admit_helmop(&parse(&format!("{{{spec}}}"))).and_then(|spec| {
                rules.admit_chart(&spec.bundle.options.helm)?;
                Ok(format!("ok {} {}", spec.bundle.options.service_account, spec.helm_secret_name))
            });
            let outcome = outcome.unwrap_or_else(|error| error.message);
            assert!(outcome.contains(want), "{policy} {spec}: {outcome}");
        }
    }

    #[test]
    fn each_rule_refuses_what_it_forbids() {
        let team = "allowedRepoPatterns: ['https://git.example.com/team/.*']";
        let url = "repo: 'https://git.example.com/team";
        for (restriction, policy, spec, want) in [
            ("", "", "repo: a", "ok  "),
            (
                "defaultServiceAccount: r",
                "gitRepo: {defaultServiceAccount: p, defaultClientSecretName: s}",
                "repo: a",
                "ok r s",
            ),
            ("allowedServiceAccounts: [r]", "allowedServiceAccounts: [p]", "repo: a, serviceAccount: p", "ok p "),
            ("allowedServiceAccounts: [r]", "", "repo: a, serviceAccount: other", "use one of: r"),
            ("allowedServiceAccounts: [r]", "", "repo: a", "serviceAccount is required"),
            ("", "requireServiceAccount: true", "repo: a, serviceAccount: tidegate-agent", "Tidegate's own"),
            (
                "allowedClientSecretNames: [s]",
                "",
                "repo: a, clientSecretName: other",
                "clientSecretName \"other\" is not",
            ),
            ("allowedTargetNamespaces: [web]", "", "repo: a", "targetNamespace is required"),
            ("allowedTargetNamespaceSelector: {}", "", "repo: a", "targetNamespace is required"),
            ("", "gitRepo: {requireVerify: true}", "repo: a", "spec.verify is required"),
            ("", "gitRepo: {requireVerify: true}", "repo: a, verify: {secretName: s}", "ok"),
            (team, "", &format!("{url}/web'"), "ok"),
            (team, "", &format!("{url}/../other/web'"), "spec.repo is not allowed"),
            (team, "", "repo: 'https://evil.example/https://git.example.com/team/web'", "spec.repo is not allowed"),
            ("allowedRepoPatterns: ['a|b']", "", "repo: ab", "spec.repo is not allowed"),
            ("allowedRepoPatterns: ['a)|(?:b', a]", "", "repo: a", "not a regular expression"),
        ] {
            let rules = Rules::new(&[&parse(&format!("{{{restriction}}}"))], &[&parse(&format!("{{{policy}}}"))]);
            let admitted = rules.admit(&parse(&format!("{{{spec}}}")));
            let outcome = admitted.map_or_else(
                |error| error.message,
                |spec| format!("ok {} {}", spec.service_account, spec.client_secret_name),
            );
            assert!(outcome.contains(want), "{restriction} {policy} {spec}: {outcome}");
        }
    }
}

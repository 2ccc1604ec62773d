//! Reads a source's credentials for git, registries and charts from the hub. Each poll reads them, so no change is missed.
//!
//! The reconciler retries every error here: a Secret can be created or corrected with no change to the source.

use std::collections::BTreeMap;

use k8s_openapi::api::core::v1::{ConfigMap, Secret};
use kube::{Api, Client, ResourceExt};
use tidegate_api::{GitRepo, HelmOp};
use tidegate_fetch::charts::{Access, Advice, DOCKER_CONFIG_KEY};
use tidegate_fetch::git::{Auth, GITHUB_APP_KEYS, GitHubApp};
use tidegate_model::base::names::SYSTEM_NAMESPACE;
use tidegate_model::source::helmop;
use tidegate_model::{Diagnostic, describe};

const DEFAULT_SECRET: &str = "gitcredential";
const HOSTS_CONFIG_MAP: &str = "known-hosts";
const HOSTS_KEY: &str = "known_hosts";
const BASIC: &str = "kubernetes.io/basic-auth";
const SSH: &str = "kubernetes.io/ssh-auth";

pub struct GitCredentials {
    pub auth: Auth,
    /// What is wrong with the default Secret. That is no error, as the repository may be public.
    pub ignored_secret: Option<Diagnostic>,
}

pub struct ChartCredentials {
    pub access: Access,
    /// The `resourceVersion` of each Secret that was read.
    pub secret_versions: Vec<String>,
}

pub async fn for_git(client: &Client, repo: &GitRepo) -> Result<GitCredentials, Diagnostic> {
    let namespace = repo.namespace().unwrap_or_default();
    let is_named = !repo.spec.client_secret_name.is_empty();
    let name = if is_named { &repo.spec.client_secret_name } else { DEFAULT_SECRET };
    let secret = Api::<Secret>::namespaced(client.clone(), &namespace).get_opt(name).await;
    let secret = secret.map_err(|error| format!("cannot read the Secret {name}: {}", describe(&error)))?;
    let mut auth = Auth::default();
    let mut ignored_secret = None;
    match secret.as_ref().map(git_auth) {
        Some(Ok(found)) => auth = found,
        Some(Err(error)) if is_named => return Err(error),
        Some(Err(error)) => ignored_secret = Some(error),
        None if is_named => {
            let hint = "create it, or correct spec.clientSecretName";
            return Err(Diagnostic::new(format!("the Secret {name} does not exist in {namespace}; {hint}")));
        }
        None => {}
    }
    if !auth.ssh_private_key.is_empty() && auth.known_hosts.trim().is_empty() {
        let shared = Api::<ConfigMap>::namespaced(client.clone(), SYSTEM_NAMESPACE).get_opt(HOSTS_CONFIG_MAP).await;
        let shared =
            shared.map_err(|error| format!("cannot read the ConfigMap {HOSTS_CONFIG_MAP}: {}", describe(&error)))?;
        auth.known_hosts = shared.and_then(|shared| shared.data?.remove(HOSTS_KEY)).unwrap_or_default();
    }
    auth.ca_bundle.clone_from(&repo.spec.ca_bundle.0);
    auth.insecure_skip_tls_verify = repo.spec.insecure_skip_tls_verify;
    Ok(GitCredentials { auth, ignored_secret })
}

/// Goes by the type, so that a GitRepo cannot send just any Secret with a `password` to a server of its choice.
fn git_auth(secret: &Secret) -> Result<Auth, Diagnostic> {
    let text = |key: &str| {
        let bytes = secret.data.as_ref().and_then(|data| data.get(key)).map_or(&[][..], |value| &value.0);
        String::from_utf8_lossy(bytes).trim_end_matches(['\r', '\n']).to_owned()
    };
    let unusable = |reason: &str| Err(Diagnostic::new(format!("the Secret {} {reason}", secret.name_any())));
    match secret.type_.as_deref().unwrap_or("Opaque") {
        BASIC => Ok(Auth { username: text("username"), password: text("password"), ..Auth::default() }),
        SSH => Ok(Auth {
            ssh_private_key: text("ssh-privatekey"),
            ssh_passphrase: text("passphrase"),
            known_hosts: text(HOSTS_KEY),
            ..Auth::default()
        }),
        _ if GITHUB_APP_KEYS.iter().any(|key| !text(key).is_empty()) => {
            let app = GitHubApp::new(GITHUB_APP_KEYS.map(text));
            let app = app.map_err(|error| error.prefixed(format!("the Secret {}", secret.name_any())))?;
            Ok(Auth { github_app: Some(app.into()), ..Auth::default() })
        }
        other => unusable(&format!("has the type {other}; create it again as {BASIC} or {SSH}")),
    }
}

pub async fn for_charts(client: &Client, repo: &GitRepo) -> Result<ChartCredentials, Diagnostic> {
    let spec = &repo.spec;
    let api = Api::<Secret>::namespaced(client.clone(), &repo.namespace().unwrap_or_default());
    let common = named_secret(&api, "helmSecretName", &spec.helm_secret_name).await?;
    let by_path = named_secret(&api, "helmSecretNameForPaths", &spec.helm_secret_name_for_paths).await?;
    let secret_versions = common.iter().chain(&by_path).filter_map(Secret::resource_version).collect();
    let access = Access::from_secrets(
        common.map(data).as_ref(),
        by_path.map(data).as_ref(),
        &spec.helm_repo_url_regex,
        spec.insecure_skip_tls_verify,
    )?;
    Ok(ChartCredentials { access, secret_versions })
}

/// For a GitRepo that is an artifact. `gitcredential` is for git servers, so it is no default here.
pub async fn for_registry(client: &Client, repo: &GitRepo) -> Result<Access, Diagnostic> {
    let spec = &repo.spec;
    let api = Api::<Secret>::namespaced(client.clone(), &repo.namespace().unwrap_or_default());
    let secret = named_secret(&api, "clientSecretName", &spec.client_secret_name).await?.unwrap_or_default();
    let is_login = secret.type_.as_deref() == Some(BASIC);
    let mut entries = data(secret);
    // As for git, the type keeps a GitRepo from sending just any Secret with a `password` to a server of its choice.
    if !is_login && entries.contains_key("password") {
        let types = format!("{BASIC} or kubernetes.io/dockerconfigjson");
        return Err(
            format!("the Secret {} has another type; create it again as {types}", spec.client_secret_name).into()
        );
    }
    entries.retain(|key, _| ["username", "password", "basicHTTP", DOCKER_CONFIG_KEY].contains(&key.as_str()));
    entries.insert("cacerts".into(), spec.ca_bundle.0.clone());
    let advice = Advice {
        for_login: Some("set spec.clientSecretName to a Secret with username and password, or with .dockerconfigjson"),
        for_authority: "put that in spec.caBundle",
        for_plain_http: "set basicHTTP in the Secret that spec.clientSecretName names",
    };
    Access::for_servers(&entries, [spec.repo.trim()], spec.insecure_skip_tls_verify, advice)
}

pub async fn for_helmop(client: &Client, helmop: &HelmOp) -> Result<Access, Diagnostic> {
    let spec = &helmop.spec;
    let api = Api::<Secret>::namespaced(client.clone(), &helmop.namespace().unwrap_or_default());
    let secret = named_secret(&api, "helmSecretName", &spec.helm_secret_name).await?.unwrap_or_default();
    let charts = helmop::charts(&spec.bundle);
    let urls = charts.iter().flat_map(|(_, helm)| [helm.repo.as_str(), &helm.chart]);
    let advice = Advice {
        for_login: Some("set spec.helmSecretName to a Secret with username and password, or with .dockerconfigjson"),
        for_authority: "put that in cacerts, in the Secret that spec.helmSecretName names",
        for_plain_http: "set basicHTTP in the Secret that spec.helmSecretName names",
    };
    let access = Access::for_servers(&data(secret), urls, spec.insecure_skip_tls_verify, advice);
    access.map_err(|error| error.prefixed("spec.helmSecretName"))
}

fn data(secret: Secret) -> BTreeMap<String, Vec<u8>> {
    secret.data.into_iter().flatten().map(|(key, bytes)| (key, bytes.0)).collect()
}

/// The Secret that a field of the spec names, or `None` if the field is unset.
async fn named_secret(api: &Api<Secret>, field: &str, name: &str) -> Result<Option<Secret>, Diagnostic> {
    if name.is_empty() {
        return Ok(None);
    }
    match api.get_opt(name).await {
        Ok(Some(secret)) => Ok(Some(secret)),
        Ok(None) => Err(format!("spec.{field}: the Secret {name} does not exist; create it in this namespace").into()),
        Err(error) => Err(format!("spec.{field}: cannot read the Secret {name}: {}", describe(&error)).into()),
    }
}

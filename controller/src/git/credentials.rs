//! Reads a GitRepo's credentials for git and for charts from the hub. Each poll reads them, so no change is missed.
//!
//! The reconciler retries every error here: a Secret can be created or corrected with no change to the GitRepo.

use std::collections::BTreeMap;

use k8s_openapi::api::core::v1::{ConfigMap, Secret};
use kube::{Api, Client, ResourceExt};
use tidegate_api::GitRepo;
use tidegate_fetch::charts::Access;
use tidegate_fetch::git::Auth;
use tidegate_model::base::names::SYSTEM_NAMESPACE;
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
        _ if !text("github_app_id").is_empty() => {
            unusable("is for a GitHub App, which is not supported; use a token or a deploy key")
        }
        other => unusable(&format!("has the type {other}; create it again as {BASIC} or {SSH}")),
    }
}

pub async fn for_charts(client: &Client, repo: &GitRepo) -> Result<ChartCredentials, Diagnostic> {
    let spec = &repo.spec;
    let api = Api::<Secret>::namespaced(client.clone(), &repo.namespace().unwrap_or_default());
    let common = chart_secret(&api, "helmSecretName", &spec.helm_secret_name).await?;
    let by_path = chart_secret(&api, "helmSecretNameForPaths", &spec.helm_secret_name_for_paths).await?;
    let secret_versions = common.iter().chain(&by_path).filter_map(Secret::resource_version).collect();
    let data = |secret: Secret| -> BTreeMap<String, Vec<u8>> {
        secret.data.into_iter().flatten().map(|(key, bytes)| (key, bytes.0)).collect()
    };
    let access = Access::from_secrets(
        common.map(data).as_ref(),
        by_path.map(data).as_ref(),
        &spec.helm_repo_url_regex,
        spec.insecure_skip_tls_verify,
    )?;
    Ok(ChartCredentials { access, secret_versions })
}

/// The Secret that a field of the spec names, or `None` if the field is unset.
async fn chart_secret(api: &Api<Secret>, field: &str, name: &str) -> Result<Option<Secret>, Diagnostic> {
    if name.is_empty() {
        return Ok(None);
    }
    match api.get_opt(name).await {
        Ok(Some(secret)) => Ok(Some(secret)),
        Ok(None) => Err(format!("spec.{field}: the Secret {name} does not exist; create it beside the GitRepo").into()),
        Err(error) => Err(format!("spec.{field}: cannot read the Secret {name}: {}", describe(&error)).into()),
    }
}

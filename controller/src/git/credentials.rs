//! Gathers a GitRepo's credentials from the hub. They are read at every poll, so that no change is missed.

use anyhow::{anyhow, bail};
use k8s_openapi::api::core::v1::{ConfigMap, Secret};
use kube::{Api, Client, ResourceExt};
use tidegate_api::GitRepo;
use tidegate_fetch::git::Auth;
use tidegate_model::base::names::SYSTEM_NAMESPACE;
use tidegate_model::error::describe;

const DEFAULT_SECRET: &str = "gitcredential";
const HOSTS_CONFIG_MAP: &str = "known-hosts";
const HOSTS_KEY: &str = "known_hosts";
const BASIC: &str = "kubernetes.io/basic-auth";
const SSH: &str = "kubernetes.io/ssh-auth";

/// Also tells why the default Secret was passed over, if it was. It must not stand in the way of public repositories.
pub async fn of(client: &Client, repo: &GitRepo) -> anyhow::Result<(Auth, Option<String>)> {
    let (spec, namespace) = (&repo.spec, repo.namespace().unwrap_or_default());
    let is_named = !spec.client_secret_name.is_empty();
    let name = if is_named { &spec.client_secret_name } else { DEFAULT_SECRET };
    let secret = Api::<Secret>::namespaced(client.clone(), &namespace).get_opt(name).await;
    let secret = secret.map_err(|error| anyhow!("cannot read the Secret {name}: {}", describe(&error)))?;
    let (mut auth, passed_over) = match secret.as_ref().map(read) {
        Some(Ok(auth)) => (auth, None),
        Some(Err(reason)) if is_named => bail!("the Secret {name} {reason}"),
        Some(Err(reason)) => (Auth::default(), Some(format!("the Secret {name} {reason}"))),
        None if is_named => {
            bail!("the Secret {name} does not exist in {namespace}; create it, or mend spec.clientSecretName")
        }
        None => (Auth::default(), None),
    };
    if !auth.ssh_private_key.is_empty() && auth.known_hosts.trim().is_empty() {
        let shared = Api::<ConfigMap>::namespaced(client.clone(), SYSTEM_NAMESPACE).get_opt(HOSTS_CONFIG_MAP).await;
        let shared =
            shared.map_err(|error| anyhow!("cannot read the ConfigMap {HOSTS_CONFIG_MAP}: {}", describe(&error)))?;
        auth.known_hosts = shared.and_then(|shared| shared.data?.remove(HOSTS_KEY)).unwrap_or_default();
    }
    auth.ca_bundle.clone_from(&spec.ca_bundle.0);
    auth.insecure_skip_tls_verify = spec.insecure_skip_tls_verify;
    Ok((auth, passed_over))
}

/// Goes by the type, so that a GitRepo cannot send just any Secret with a `password` to a server of its choice.
fn read(secret: &Secret) -> Result<Auth, String> {
    let text = |key: &str| {
        let bytes = secret.data.as_ref().and_then(|data| data.get(key)).map_or(&[][..], |value| &value.0);
        String::from_utf8_lossy(bytes).trim_end_matches(['\r', '\n']).to_owned()
    };
    match secret.type_.as_deref().unwrap_or("Opaque") {
        BASIC => Ok(Auth { username: text("username"), password: text("password"), ..Auth::default() }),
        SSH => Ok(Auth { ssh_private_key: text("ssh-privatekey"), known_hosts: text(HOSTS_KEY), ..Auth::default() }),
        _ if !text("github_app_id").is_empty() => {
            Err("is for a GitHub App, which is not supported; use a token or a deploy key".into())
        }
        other => Err(format!("has the type {other}; make it anew as {BASIC} or {SSH}")),
    }
}

//! The credentials that a GitRepo has for remote charts.

use std::collections::BTreeMap;

use anyhow::{Context, anyhow};
use k8s_openapi::api::core::v1::Secret;
use kube::{Api, Client, ResourceExt};
use tidegate_api::GitRepo;
use tidegate_fetch::charts::Access;

/// Also gives the versions of the Secrets that they came from.
pub async fn of(client: &Client, repo: &GitRepo) -> anyhow::Result<(Access, Vec<String>)> {
    let (secrets, spec) =
        (Api::<Secret>::namespaced(client.clone(), &repo.namespace().unwrap_or_default()), &repo.spec);
    let (mut versions, mut data) = (Vec::new(), [None, None]);
    let named =
        [("helmSecretName", &spec.helm_secret_name), ("helmSecretNameForPaths", &spec.helm_secret_name_for_paths)];
    for ((field, name), data) in named.into_iter().zip(&mut data).filter(|((_, name), _)| !name.is_empty()) {
        let secret =
            secrets.get_opt(name).await.with_context(|| format!("spec.{field}: cannot read the Secret {name}"))?;
        let secret = secret
            .with_context(|| format!("spec.{field}: the Secret {name} does not exist; create it beside the GitRepo"))?;
        versions.extend(secret.resource_version());
        *data = Some(secret.data.into_iter().flatten().map(|(key, bytes)| (key, bytes.0)).collect::<BTreeMap<_, _>>());
    }
    let access = Access::from_secrets(
        data[0].as_ref(),
        data[1].as_ref(),
        &spec.helm_repo_url_regex,
        spec.insecure_skip_tls_verify,
    );
    Ok((access.map_err(|error| anyhow!(error))?, versions))
}

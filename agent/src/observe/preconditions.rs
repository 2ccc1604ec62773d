//! Checks that the member has what a deployment's options refer to, before anything is written.

use k8s_openapi::api::core::v1::{Namespace, ServiceAccount};
use kube::core::SelectorExt;
use kube::{Api, ResourceExt};
use tidegate_model::targeting::selector;
use tidegate_plan::member::{DeployError, Result};

use crate::context::DeployContext;

/// The server lets any name be impersonated, so a misspelt account would only show as a lack of rights.
pub async fn service_account(cx: &DeployContext<'_>) -> Result<()> {
    let identities = &cx.agent.identities;
    let Some(account) = identities.account(cx.options) else { return Ok(()) };
    let namespace = &identities.namespace;
    let accounts = Api::<ServiceAccount>::namespaced(identities.own().client.clone(), namespace);
    if accounts.get_metadata_opt(account).await?.is_none() {
        return Err(DeployError::invalid(format!(
            "the member has no service account {account} in {namespace}; create it, or set the agent's serviceAccountNamespace"
        )));
    }
    Ok(())
}

/// The target namespace must match `allowedTargetNamespaceSelector` already, or a bundle could label any to match.
pub async fn namespace_labels(cx: &DeployContext<'_>) -> Result<()> {
    let Some(written) = &cx.options.allowed_target_namespace_selector else { return Ok(()) };
    let selector = selector::parse(written)?;
    let name = cx.options.target_namespace();
    let found = Api::<Namespace>::all(cx.agent.identities.own().client.clone()).get_metadata_opt(name).await?;
    if !found.is_some_and(|found| selector.matches(found.labels())) {
        return Err(DeployError::invalid(format!(
            "the member has no namespace {name} that matches the allowedTargetNamespaceSelector {selector}; ask for one"
        )));
    }
    Ok(())
}

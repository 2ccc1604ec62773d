//! The items that AKS and OpenShift append to lists which an apply replaces whole. They are no drift, and stay.

use serde_json::Value;

use super::fields;
use crate::base::object::{self, items, text};

/// The field manager of AKS that keeps admission webhooks away from its own namespaces.
const AKS_MANAGER: &str = "admissionsenforcer";
const AKS_KEYS: [&str; 2] = ["control-plane", "kubernetes.azure.com/managedby"];

/// `manifest` with those items of `live`. `previous` is the manifest that was applied before, and `own` our manager.
pub fn with_platform_items(manifest: &Value, previous: &Value, live: &Value, own: &str) -> Value {
    let key = object::key(manifest);
    let mut result = manifest.clone();
    if key.group().is_empty() && key.kind == "ServiceAccount" && manifest["imagePullSecrets"].is_array() {
        let is_by_controller = fields::by_manager(live)
            .any(|(name, set)| name != own && !name.starts_with("kubectl") && set.get("f:imagePullSecrets").is_some());
        let openshift_prefix = format!("{}-dockercfg-", key.name);
        let is_added = |item: &Value| is_by_controller || text(item, "/name").starts_with(&openshift_prefix);
        keep_items(&mut result, previous, live, "imagePullSecrets", is_added);
    }
    if key.group() == "admissionregistration.k8s.io"
        && let Some(Value::Array(webhooks)) = result.get_mut("webhooks")
    {
        let is_by_aks = fields::by_manager(live).any(|(name, _)| name == AKS_MANAGER);
        let is_added = |item: &Value| is_by_aks || AKS_KEYS.contains(&text(item, "/key"));
        for webhook in webhooks {
            let previous = selector_of(previous, &webhook["name"]);
            let live = selector_of(live, &webhook["name"]);
            if let Some(selector) = webhook.get_mut("namespaceSelector").filter(|selector| selector.is_object()) {
                keep_items(selector, previous, live, "matchExpressions", is_added);
            }
        }
    }
    result
}

fn selector_of<'a>(configuration: &'a Value, name: &Value) -> &'a Value {
    let webhook = items(configuration, "/webhooks").iter().find(|webhook| webhook["name"] == *name);
    webhook.map_or(&Value::Null, |webhook| &webhook["namespaceSelector"])
}

/// The three values are versions of the map that has the list `field`.
fn keep_items(desired: &mut Value, previous: &Value, live: &Value, field: &str, is_added: impl Fn(&Value) -> bool) {
    let pointer = format!("/{field}");
    let own = items(desired, &pointer);
    let is_from_git = |item: &Value| own.contains(item) || items(previous, &pointer).contains(item);
    let all = items(live, &pointer);
    let (added, rest): (Vec<&Value>, Vec<&Value>) = all.iter().partition(|item| !is_from_git(item) && is_added(item));
    if !added.is_empty() {
        // The live order stays if it can, since another order would count as a change.
        let list = if rest.into_iter().eq(own) { all.to_vec() } else { own.iter().chain(added).cloned().collect() };
        desired[field] = list.into();
    }
}

#[cfg(test)]
mod tests {
    use tidegate_testing::parse;

    use super::*;

    #[test]
    fn only_what_the_platform_appended_stays() {
        let account = |names: &str, manager: &str| -> Value {
            let list: Vec<String> = names.split(' ').map(|name| format!("{{name: {name}}}")).collect();
            parse(&format!(
                "{{apiVersion: v1, kind: ServiceAccount, imagePullSecrets: [{}], metadata: {{name: app,
                  managedFields: [{{manager: {manager}, fieldsV1: {{'f:imagePullSecrets': {{}}}}}}]}}}}",
                list.join(",")
            ))
        };
        for (previous, manifest, live, manager, want) in [
            ("a", "a", "x a", "controller", "x a"),
            ("a", "b", "a x", "controller", "b x"),
            ("a", "a", "a x", "kubectl-edit", "a"),
            ("a", "a", "a x", "tidegate", "a"),
            ("a", "a", "a app-dockercfg-k2", "tidegate", "a app-dockercfg-k2"),
        ] {
            let result = with_platform_items(
                &account(manifest, "m"),
                &account(previous, "m"),
                &account(live, manager),
                "tidegate",
            );
            assert_eq!(result, account(want, "m"), "{live} by {manager}");
        }
    }
}

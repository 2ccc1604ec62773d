//! The rules for installing an agent: with which kubeconfig, into which namespace, and when to do it again.

use std::time::Duration;

use k8s_openapi::api::core::v1::Secret;
use kube::ResourceExt;
use serde_json::{Value, json};
use tidegate_api::{Cluster, ClusterSpec, labels};
use tidegate_model::base::names::{SYSTEM_NAMESPACE, sha256_hex};
use tidegate_model::base::syntax;
use tidegate_model::{Diagnostic, Key};
use tidegate_runtime::hub::join::BOOTSTRAP_LIFETIME;

/// The Secret that holds the member's kubeconfig, if the hub is to install its agent.
pub fn secret_of(cluster: &Cluster) -> Option<Key> {
    let spec = &cluster.spec;
    if spec.kube_config_secret.is_empty() {
        return None;
    }
    Some(match spec.kube_config_secret_namespace.as_str() {
        "" => Key::new(&cluster.namespace()?, &spec.kube_config_secret),
        namespace => Key::new(namespace, &spec.kube_config_secret),
    })
}

/// The Secret, if a Cluster in `namespace` may use it. One from another namespace must be shared explicitly, or anyone
/// who may create a Cluster could reach another tenant's member. The error does not reveal whether it exists.
pub fn permitted_secret(key: &Key, secret: Option<Secret>, namespace: &str) -> Result<Secret, Diagnostic> {
    let advice = format!("spec.kubeConfigSecret: create the Secret {key}");
    if key.namespace == namespace {
        return secret.ok_or(advice.into());
    }
    let is_shared = |secret: &Secret| {
        let shared_with = secret.annotations().get(labels::SHARED_WITH);
        shared_with.is_some_and(|list| list.split(',').any(|one| one.trim() == namespace))
    };
    secret.filter(is_shared).ok_or(format!("{advice}, annotated {}={namespace}", labels::SHARED_WITH).into())
}

/// The namespace to install into. A running agent is never moved, as its inventory would stay behind.
pub fn agent_namespace(cluster: &Cluster) -> Result<&str, Diagnostic> {
    let desired = match cluster.spec.agent_namespace.as_str() {
        "" => SYSTEM_NAMESPACE,
        namespace => namespace,
    };
    syntax::dns_label(desired).map_err(|error| error.prefixed("spec.agentNamespace"))?;
    match cluster.status.as_ref().map(|status| &status.agent) {
        Some(agent) if !agent.offline && agent.namespace != desired => Err(Diagnostic::new(format!(
            "an agent runs in {}, with its inventory; set spec.agentNamespace to that",
            agent.namespace
        ))),
        _ => Ok(desired),
    }
}

pub fn has_checked_in(cluster: &Cluster) -> bool {
    cluster.status.as_ref().is_some_and(|status| !status.agent.last_seen.is_empty())
}

/// Whether to install again with the same settings, because the bootstrap token may have expired unused.
/// `since_install` is `None` if this process has not installed the agent.
pub fn needs_new_token(cluster: &Cluster, since_install: Option<Duration>) -> bool {
    !has_checked_in(cluster) && since_install.is_none_or(|elapsed| elapsed >= BOOTSTRAP_LIFETIME)
}

/// The agent is installed again when this changes. It is stored in the Cluster's status, so a change to what is hashed
/// would reinstall every agent. The image is left out, so that upgrading the hub does not upgrade the fleet at once.
pub fn inputs_hash(spec: &ClusterSpec, member: &Value, namespace: &str, hub: &Value) -> String {
    let inputs = json!([
        member["clusters"],
        values(spec),
        namespace,
        spec.private_repo_url,
        spec.redeploy_agent_generation,
        hub
    ]);
    sha256_hex(inputs.to_string())[..16].to_owned()
}

/// The values of the agent's chart that the Cluster sets.
pub fn values(spec: &ClusterSpec) -> Value {
    let scheduling = &spec.agent_scheduling_customization;
    let mut values = json!({
        "env": spec.agent_env_vars,
        "tolerations": spec.agent_tolerations,
        "affinity": spec.agent_affinity,
        "resources": spec.agent_resources,
        "imagePullSecrets": spec.agent_pull_secrets,
        "hostNetwork": spec.host_network,
        "priorityClass": scheduling.priority_class,
        "podDisruptionBudget": scheduling.pod_disruption_budget,
    });
    // To Helm, null would remove the chart's default.
    if let Value::Object(fields) = &mut values {
        fields.retain(|_, value| !value.is_null());
    }
    values
}

/// The chart's `image` value. A `registry` that is not empty replaces the one in the reference, if that has one.
pub fn image(reference: &str, registry: &str) -> Value {
    let without_digest = reference.split('@').next().unwrap_or(reference);
    // A colon before a slash is that of a port.
    let (repository, tag) = match without_digest.rfind(':').filter(|colon| !reference[*colon..].contains('/')) {
        Some(colon) => (&reference[..colon], &reference[colon + 1..]),
        None => (reference, ""),
    };
    let path = match repository.split_once('/') {
        Some((host, path)) if host.contains(['.', ':']) => path,
        _ => repository,
    };
    let repository =
        if registry.is_empty() { repository.into() } else { format!("{}/{path}", registry.trim_end_matches('/')) };
    json!({"repository": repository, "tag": tag})
}

#[cfg(test)]
mod tests {
    use tidegate_testing::parse;

    use super::*;

    fn cluster(spec: &str, agent: &str) -> Cluster {
        parse(&format!("{{metadata: {{name: a, namespace: own}}, spec: {{{spec}}}, status: {{agent: {{{agent}}}}}}}"))
    }

    #[test]
    fn a_secret_of_another_namespace_must_be_shared() {
        for (namespace, annotations, is_permitted) in [
            ("own", Some(""), true),
            ("own", None, false),
            ("other", Some(""), false),
            ("other", Some("tidegate.io/shared-with: 'a, own'"), true),
            ("other", Some("tidegate.io/shared-with: owner"), false),
        ] {
            let secret = annotations.map(|annotations| parse(&format!("metadata: {{annotations: {{{annotations}}}}}")));
            let result = permitted_secret(&Key::new(namespace, "s"), secret, "own");
            assert_eq!(result.is_ok(), is_permitted, "{namespace} {annotations:?}");
        }
    }

    #[test]
    fn a_running_agent_is_never_moved() {
        for (spec, agent, want) in [
            ("", "offline: true", Some(SYSTEM_NAMESPACE)),
            ("agentNamespace: new", "namespace: new", Some("new")),
            ("agentNamespace: new", "namespace: old", None),
            ("agentNamespace: new", "namespace: old, offline: true", Some("new")),
            ("agentNamespace: New", "offline: true", None),
        ] {
            assert_eq!(agent_namespace(&cluster(spec, agent)).ok(), want, "{spec} {agent}");
        }
    }

    #[test]
    fn an_agent_that_never_came_up_gets_a_new_token() {
        let seen = "lastSeen: '2027-01-01T00:00:00Z'";
        for (agent, since_install, want) in [
            ("", None, true),
            ("", Some(BOOTSTRAP_LIFETIME / 2), false),
            ("", Some(BOOTSTRAP_LIFETIME), true),
            (seen, None, false),
            (seen, Some(BOOTSTRAP_LIFETIME), false),
        ] {
            assert_eq!(needs_new_token(&cluster("", agent), since_install), want, "{agent} {since_install:?}");
        }
    }

    #[test]
    fn the_hash_of_an_install_never_changes() {
        let spec =
            parse("{agentEnvVars: [{name: A}], hostNetwork: true, privateRepoURL: r, redeployAgentGeneration: 1}");
        assert_eq!(inputs_hash(&spec, &json!({"clusters": ["member"]}), "home", &json!("hub")), "8207425c90d93c1e");
    }

    #[test]
    fn a_private_registry_replaces_the_images_own() {
        for (reference, registry, want) in [
            ("tidegate", "", ["tidegate", ""]),
            ("example.com:5000/a/tidegate:1@sha256:2", "", ["example.com:5000/a/tidegate", "1@sha256:2"]),
            ("example.com:5000/a/tidegate", "mirror.example/", ["mirror.example/a/tidegate", ""]),
            ("a/tidegate:1", "mirror.example", ["mirror.example/a/tidegate", "1"]),
        ] {
            let image = image(reference, registry);
            assert_eq!([&image["repository"], &image["tag"]], want, "{reference}");
        }
    }
}

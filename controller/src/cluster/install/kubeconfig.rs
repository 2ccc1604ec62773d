//! Reads a member's kubeconfig as data. One that would run a program or read a file is refused.

use serde_json::{Map, Value, json};
use tidegate_model::base::object::{items, text};
use tidegate_model::base::yaml;

const CLUSTER_FIELDS: [&str; 6] = [
    "server",
    "certificate-authority-data",
    "insecure-skip-tls-verify",
    "tls-server-name",
    "proxy-url",
    "disable-compression",
];
const USER_FIELDS: [&str; 5] = ["token", "client-certificate-data", "client-key-data", "username", "password"];

/// Why a kubeconfig is refused. None is transient, none repeats a value, and each completes a sentence.
#[derive(Debug, PartialEq, thiserror::Error)]
pub enum KubeconfigError {
    #[error("is not YAML")]
    NotYaml,
    #[error("lacks its current {0}")]
    Lacks(&'static str),
    #[error("has {field:?} in its {section}; it may run no program and read no file, so use only: {}", allowed.join(", "))]
    FieldNotAllowed { field: String, section: &'static str, allowed: &'static [&'static str] },
    #[error("has no server that starts with https://")]
    NoServer,
    #[error("has no credentials")]
    NoCredentials,
}

/// A kubeconfig with nothing but the current context's server and credentials.
pub fn flatten(bytes: &[u8]) -> Result<Value, KubeconfigError> {
    let file = yaml::read(bytes).unwrap_or_default().into_iter().next().ok_or(KubeconfigError::NotYaml)?.value;
    let entry = |section: &'static str, name: &str| {
        let listed = items(&file, &format!("/{section}s"));
        let found = listed.iter().find(|entry| entry["name"] == name || (name.is_empty() && listed.len() == 1));
        found.and_then(|entry| entry[section].as_object().cloned()).ok_or(KubeconfigError::Lacks(section))
    };
    let context = Value::from(entry("context", text(&file, "/current-context"))?);
    let checked = |section: &'static str, allowed: &'static [&'static str]| {
        let mut fields: Map<String, Value> = entry(section, text(&context, &format!("/{section}")))?;
        fields.retain(|field, value| field != "extensions" && !value.is_null());
        if let Some(field) = fields.keys().find(|field| !allowed.contains(&field.as_str())) {
            return Err(KubeconfigError::FieldNotAllowed { field: field.clone(), section, allowed });
        }
        Ok(Value::from(fields))
    };
    let cluster = checked("cluster", &CLUSTER_FIELDS)?;
    let user = checked("user", &USER_FIELDS)?;
    // Without either, Helm would fall back on the service account of the controller's own pod.
    if !text(&cluster, "/server").starts_with("https://") {
        return Err(KubeconfigError::NoServer);
    }
    if USER_FIELDS.iter().all(|field| text(&user, &format!("/{field}")).is_empty()) {
        return Err(KubeconfigError::NoCredentials);
    }
    Ok(json!({
        "apiVersion": "v1",
        "kind": "Config",
        "current-context": "member",
        "clusters": [{"name": "member", "cluster": cluster}],
        "users": [{"name": "member", "user": user}],
        "contexts": [{"name": "member", "context": {"cluster": "member", "user": "member"}}],
    }))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_data_is_taken() {
        let refused = |field: &str, section, allowed| {
            Err(KubeconfigError::FieldNotAllowed { field: field.into(), section, allowed })
        };
        let server = "server: 'https://a'";
        for (cluster, user, want) in [
            (server, "token: t", Ok(json!([{"name": "member", "user": {"token": "t"}}]))),
            (server, "exec: {command: sh}", refused("exec", "user", &USER_FIELDS[..])),
            (server, "auth-provider: {name: gcp}", refused("auth-provider", "user", &USER_FIELDS)),
            (server, "tokenFile: /token", refused("tokenFile", "user", &USER_FIELDS)),
            (server, "client-key: /key", refused("client-key", "user", &USER_FIELDS)),
            ("certificate-authority: /ca", "token: t", refused("certificate-authority", "cluster", &CLUSTER_FIELDS)),
            ("", "token: t", Err(KubeconfigError::NoServer)),
            (server, "", Err(KubeconfigError::NoCredentials)),
        ] {
            let file = format!(
                "{{current-context: c, contexts: [{{name: c, context: {{cluster: k, user: u}}}}], clusters: [{{name: k, cluster: {{{cluster}}}}}],
                  users: [{{name: other, user: {{exec: {{command: sh}}}}}}, {{name: u, user: {{{user}}}}}]}}"
            );
            assert_eq!(flatten(file.as_bytes()).map(|flat| flat["users"].clone()), want, "{cluster} {user}");
        }
    }
}

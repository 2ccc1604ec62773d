//! Reads a member's kubeconfig as data. One that would run a program or read a file is refused.

use anyhow::{Context, bail, ensure};
use serde_json::{Map, Value, json};
use tidegate_model::base::object::{items, text};

const OF_A_CLUSTER: [&str; 6] = [
    "server",
    "certificate-authority-data",
    "insecure-skip-tls-verify",
    "tls-server-name",
    "proxy-url",
    "disable-compression",
];
const OF_A_USER: [&str; 5] = ["token", "client-certificate-data", "client-key-data", "username", "password"];

/// A kubeconfig with nothing but the current context's server and credentials. No error repeats a value.
pub fn flatten(bytes: &[u8]) -> anyhow::Result<Value> {
    let file = tidegate_model::base::yaml::read(bytes)
        .ok()
        .and_then(|documents| documents.into_iter().next())
        .context("is not YAML")?
        .value;
    let entry = |kind: &str, name: &str| {
        let listed = items(&file, &format!("/{kind}s"));
        let found = listed.iter().find(|entry| entry["name"] == name || (name.is_empty() && listed.len() == 1));
        found.and_then(|entry| entry[kind].as_object().cloned()).with_context(|| format!("lacks its current {kind}"))
    };
    let context = Value::from(entry("context", text(&file, "/current-context"))?);
    let plain = |kind: &str, allowed: &[&str]| {
        let mut fields: Map<String, Value> = entry(kind, text(&context, &format!("/{kind}")))?;
        fields.retain(|field, value| field != "extensions" && !value.is_null());
        if let Some(field) = fields.keys().find(|field| !allowed.contains(&field.as_str())) {
            bail!(
                "has {field:?} in its {kind}; it may run no program and read no file, so use only: {}",
                allowed.join(", ")
            );
        }
        Ok(Value::from(fields))
    };
    let (cluster, user) = (plain("cluster", &OF_A_CLUSTER)?, plain("user", &OF_A_USER)?);
    // With less, Helm would fall back on the account of the controller's own pod.
    ensure!(text(&cluster, "/server").starts_with("https://"), "has no server that starts with https://");
    ensure!(OF_A_USER.iter().any(|field| !text(&user, &format!("/{field}")).is_empty()), "has no credentials");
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
    #[test]
    fn only_data_is_taken() {
        for (cluster, user, want) in [
            ("server: 'https://a'", "token: t", "\"token\":\"t\""),
            ("server: 'https://a'", "exec: {command: sh}", "has \"exec\" in its user"),
            ("server: 'https://a'", "auth-provider: {name: gcp}", "has \"auth-provider\""),
            ("server: 'https://a'", "tokenFile: /token", "has \"tokenFile\""),
            ("server: 'https://a'", "client-key: /key", "has \"client-key\""),
            (
                "server: 'https://a', certificate-authority: /ca",
                "token: t",
                "has \"certificate-authority\" in its cluster",
            ),
            ("", "token: t", "has no server"),
            ("server: 'https://a'", "", "has no credentials"),
        ] {
            let file = format!(
                "{{current-context: c, contexts: [{{name: c, context: {{cluster: k, user: u}}}}], clusters: [{{name: k, cluster: {{{cluster}}}}}],
                  users: [{{name: other, user: {{exec: {{command: sh}}}}}}, {{name: u, user: {{{user}}}}}]}}"
            );
            let said = super::flatten(file.as_bytes()).map_or_else(|error| error.to_string(), |flat| flat.to_string());
            assert!(said.contains(want) && !said.contains("command"), "{cluster} {user}: {said}");
        }
    }
}

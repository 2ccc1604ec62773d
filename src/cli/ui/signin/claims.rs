//! Makes a Kubernetes user of the claims of an ID token, as an API server with OIDC would.

use serde_json::Value;

/// Kubernetes and kubeadm give rights to such names, so no provider may hand them out.
const RESERVED: [&str; 2] = ["system:", "kubeadm:"];

#[derive(clap::Args, Clone)]
pub struct Mapping {
    /// The claim that has the user's name
    #[arg(long = "oidc-username-claim", value_name = "CLAIM", default_value = "email")]
    pub username_claim: String,
    /// The claim that has their groups
    #[arg(long = "oidc-groups-claim", value_name = "CLAIM", default_value = "groups")]
    pub groups_claim: String,
    /// What to put before each name, as the API server's flag of this name does [default: nothing]
    #[arg(long = "oidc-username-prefix", value_name = "TEXT")]
    pub username_prefix: Option<String>,
    /// The same for each group [default: nothing]
    #[arg(long = "oidc-groups-prefix", value_name = "TEXT")]
    pub groups_prefix: Option<String>,
}

/// Someone who has signed in, by the names that RBAC knows. The name is never empty.
#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Person {
    pub name: String,
    pub groups: Vec<String>,
}

#[derive(Debug, PartialEq, thiserror::Error)]
pub enum Refusal {
    #[error(
        "the provider gives no name in the claim {0}; have the operator check --oidc-username-claim and the scopes"
    )]
    NoName(String),
    #[error("the provider has not verified your e-mail address")]
    Unverified,
    #[error("your name is one that Kubernetes reserves, or is no text on one line")]
    InvalidName,
}

impl Mapping {
    pub fn person(&self, claims: &Value) -> Result<Person, Refusal> {
        let name = claims[&self.username_claim].as_str().filter(|name| !name.trim().is_empty());
        let name = name.ok_or_else(|| Refusal::NoName(self.username_claim.clone()))?;
        let is_verified =
            matches!(&claims["email_verified"], Value::Null | Value::Bool(true)) || claims["email_verified"] == "true";
        if self.username_claim == "email" && !is_verified {
            return Err(Refusal::Unverified);
        }
        let prefixed = |prefix: &Option<String>, name: &str| {
            let whole = format!("{}{name}", prefix.as_deref().unwrap_or_default());
            let is_reserved = RESERVED.iter().any(|start| whole.starts_with(start));
            (!name.is_empty() && !is_reserved && whole.len() <= 500 && !whole.contains(char::is_control))
                .then_some(whole)
        };
        let groups = match &claims[&self.groups_claim] {
            Value::Array(all) => &all[..],
            one => std::slice::from_ref(one),
        };
        let mut groups: Vec<String> =
            groups.iter().filter_map(|group| prefixed(&self.groups_prefix, group.as_str()?)).collect();
        groups.sort();
        Ok(Person { name: prefixed(&self.username_prefix, name).ok_or(Refusal::InvalidName)?, groups })
    }
}

#[cfg(test)]
mod tests {
    use tidegate_testing::parse;

    use super::*;

    #[test]
    fn no_claim_gives_an_empty_or_a_reserved_name() {
        let no_name = || Err(Refusal::NoName("email".into()));
        for (claims, prefix, want) in [
            ("{email: a@b, groups: [ops, 'system:masters', 'kubeadm:cluster-admins', '', 7]}", None, Ok("a@b ops")),
            ("{email: a@b, email_verified: 'true', groups: ops}", Some("oidc:"), Ok("oidc:a@b oidc:ops")),
            ("{sub: a}", None, no_name()),
            ("{email: ' ', groups: [ops]}", Some("oidc:"), no_name()),
            ("{email: [a@b]}", None, no_name()),
            ("{email: a@b, email_verified: false}", None, Err(Refusal::Unverified)),
            ("{email: 'system:admin'}", None, Err(Refusal::InvalidName)),
            (r#"{email: "a\nb"}"#, None, Err(Refusal::InvalidName)),
        ] {
            let prefix: Option<String> = prefix.map(String::from);
            let username_claim = "email".into();
            let groups_claim = "groups".into();
            let mapping =
                Mapping { username_claim, groups_claim, username_prefix: prefix.clone(), groups_prefix: prefix };
            let found = mapping.person(&parse(claims)).map(|it| format!("{} {}", it.name, it.groups.join(" ")));
            assert_eq!(found, want.map(String::from), "{claims}");
        }
    }
}

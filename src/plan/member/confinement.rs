//! Decides what a chart may reach on the member when its tenant is confined to namespaces.

use std::collections::BTreeSet;

/// The namespaces of a confined tenant, as the member has them now.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Confinement(pub BTreeSet<String>);

impl Confinement {
    /// `listed` is `allowedTargetNamespaces`, and `selected` are those that the selector matches, if there is one. A
    /// namespace must satisfy both. `None` if there is neither.
    pub fn new(listed: &[String], selected: Option<BTreeSet<String>>) -> Option<Self> {
        let Some(mut selected) = selected else {
            return (!listed.is_empty()).then(|| Self(listed.iter().cloned().collect()));
        };
        selected.retain(|name| listed.is_empty() || listed.contains(name));
        Some(Self(selected))
    }

    pub fn has(&self, namespace: &str) -> bool {
        self.0.contains(namespace)
    }

    /// Whether a request to the API server is for discovery, or stays within the namespaces.
    pub fn allows_request(&self, is_read: bool, path: &str) -> bool {
        let segments: Vec<&str> = path.trim_matches('/').split('/').collect();
        let hides_a_step = ["%2e", "%2f"].iter().any(|code| path.to_ascii_lowercase().contains(code));
        if hides_a_step || segments.iter().any(|segment| matches!(*segment, "" | "." | "..")) {
            return false;
        }
        match segments[..] {
            ["version" | "api" | "apis"] | ["api" | "apis", _] | ["apis", _, _] | ["openapi", ..] => is_read,
            ["api", _, "namespaces", namespace] => is_read && self.has(namespace),
            ["api", _, "namespaces", namespace, _, ..] | ["apis", _, _, "namespaces", namespace, _, ..] => {
                self.has(namespace)
            }
            _ => false,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_namespace_must_be_both_listed_and_selected() {
        let names = |text: &str| text.split_whitespace().map(String::from).collect::<BTreeSet<_>>();
        for (listed, selected, want) in [
            ("", None, None),
            ("a b", None, Some("a b")),
            ("", Some("b c"), Some("b c")),
            ("a b", Some("b c"), Some("b")),
            ("", Some(""), Some("")),
        ] {
            let found = Confinement::new(&Vec::from_iter(names(listed)), selected.map(names));
            assert_eq!(found, want.map(names).map(Confinement), "{listed} {selected:?}");
        }
    }

    #[test]
    fn a_request_is_for_discovery_or_within_the_namespaces() {
        let confinement = Confinement(["web".into()].into());
        for (path, may_read, may_write) in [
            ("/version", true, false),
            ("/api/v1", true, false),
            ("/apis/apps/v1", true, false),
            ("/openapi/v3/apis/apps/v1", true, false),
            ("/api/v1/namespaces/web", true, false),
            ("/api/v1/namespaces/web/secrets", true, true),
            ("/apis/apps/v1/namespaces/web/deployments/a", true, true),
            ("/api/v1/namespaces", false, false),
            ("/api/v1/namespaces/other", false, false),
            ("/api/v1/namespaces/other/secrets/a", false, false),
            ("/api/v1/secrets", false, false),
            ("/api/v1/nodes/web", false, false),
            ("/apis/apps/v1/deployments", false, false),
            ("/apis/example.com/v1/namespaces/web", false, false),
            ("/apis/apiextensions.k8s.io/v1/customresourcedefinitions/a", false, false),
            ("/api/v1/namespaces/web/../other/secrets", false, false),
            ("/api/v1/namespaces/web/%2E%2E/other/secrets", false, false),
            ("/openapi/../api/v1/secrets", false, false),
            ("/logs", false, false),
        ] {
            let found = [true, false].map(|is_read| confinement.allows_request(is_read, path));
            assert_eq!(found, [may_read, may_write], "{path}");
        }
    }
}

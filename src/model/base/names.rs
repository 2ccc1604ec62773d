//! The names that Tidegate derives. Those that Fleet also derives are equal byte for byte.

use md5::Md5;
use sha2::{Digest, Sha256};

/// The namespace of Tidegate's own objects, on the hub and on members.
pub const SYSTEM_NAMESPACE: &str = "tidegate-system";
/// The Secret on a member with its agent's tokens for the hub.
pub const AGENT_CREDENTIAL: &str = "tidegate-agent";
/// The Lease, in that namespace, of the controller that has no shard.
pub const CONTROLLER_LEASE: &str = "tidegate-controller";
/// The hub namespace that the CLI uses by default.
pub const DEFAULT_WORKSPACE: &str = "fleet-default";
/// The hub namespace that Fleet's examples use for a single cluster.
pub const LOCAL_WORKSPACE: &str = "fleet-local";
/// The field manager of everything that Tidegate writes.
pub const FIELD_MANAGER: &str = "tidegate";

/// In a cluster namespace: the agent's service account, and the Lease that it renews as its heartbeat.
pub const AGENT: &str = "agent";
/// In a cluster namespace: the account that can only request tokens for itself and for [`AGENT`].
pub const RENEWAL: &str = "agent-renewal";
/// In a cluster namespace: the account that can only request a token for [`RENEWAL`].
pub const BOOTSTRAP: &str = "agent-bootstrap";

/// In a cluster namespace on a hub that issues only short-lived tokens: the Secret with a token for [`RENEWAL`] that
/// does not expire, for an agent that cannot replace its token. For the others, it is the start of a random name.
pub const LASTING_TOKEN: &str = "agent-renewal-token";
/// In a token's namespace: the account that can only ask to enrol.
pub const ENROLMENT: &str = "enrolment";
/// The start of the names of those namespaces.
pub const TOKEN_PREFIX: &str = "token-";
/// In the hub's system namespace: the ConfigMap in which the chart says how members join.
pub const JOIN_SETTINGS: &str = "tidegate-join";

/// The deployment ID that `tidegate cluster remove-orphan` writes, as the hub no longer knows the real one.
pub const ORPHAN: &str = "orphan";

const MAX_BUNDLE_NAME: usize = 53;

pub fn sha256_hex(bytes: impl AsRef<[u8]>) -> String {
    hex::encode(Sha256::digest(bytes))
}

fn md5_hex(text: &str) -> String {
    hex::encode(Md5::digest(text))
}

pub(super) fn is_lower_alphanumeric(c: char) -> bool {
    c.is_ascii_lowercase() || c.is_ascii_digit()
}

/// The name of the Bundle for `folder` of the repository `repo`. Both paths are clean and relative.
pub fn bundle(repo: &str, folder: &str, options_file: &str) -> String {
    let extension = options_file.rfind('.').filter(|dot| !options_file[*dot..].contains('/'));
    let options = &options_file[..extension.unwrap_or(options_file.len())];
    let parts: Vec<&str> = [repo, folder, options].into_iter().filter(|part| !part.is_empty()).collect();
    slug(&parts.join("/"))
}

/// The name of a bundle's Helm release, unless it sets one.
pub fn release(bundle: &str) -> String {
    slug(bundle)
}

/// Makes a DNS label of a path as Fleet does. A hash keeps two paths apart if characters are dropped or it is cut.
fn slug(path: &str) -> String {
    let mut flat = path.replace('/', "-");
    if !flat.chars().all(|c| is_lower_alphanumeric(c) || c == '-') {
        flat = format!("{flat}-{}", &md5_hex(&flat)[..8]);
    }
    let lower = flat.to_lowercase();
    let words: Vec<&str> = lower.split(|c| !is_lower_alphanumeric(c)).filter(|word| !word.is_empty()).collect();
    let name = words.join("-");
    match name.len() {
        0 => md5_hex(path)[..24].to_owned(),
        1..=MAX_BUNDLE_NAME => name,
        _ => format!("{}-{}", name[..47].trim_end_matches('-'), &md5_hex(&name)[..5]),
    }
}

/// Joins `parts` with dashes into at most 63 bytes, ending in a hash if they do not fit.
pub fn concat(parts: &[&str]) -> String {
    let whole = parts.join("-");
    if whole.len() < 64 {
        return whole;
    }
    let keep = whole.floor_char_boundary(if is_lower_alphanumeric(whole.as_bytes()[56].into()) { 57 } else { 56 });
    format!("{}-{}", &whole[..keep], &sha256_hex(&whole)[..62 - keep])
}

/// The hub namespace that holds the deployments of a Cluster.
pub fn cluster_namespace(namespace: &str, name: &str) -> String {
    let identity = format!("{namespace}::{name}");
    let hash = sha256_hex(&identity.as_bytes()[..identity.len().min(100)]);
    concat(&["cluster", namespace, name, &hash[..12]])
}

/// The start of the name of the hub namespace of each token that has had this name.
pub fn token_prefix(namespace: &str, name: &str) -> String {
    format!("{TOKEN_PREFIX}{name:.24}-{:.16}-", sha256_hex(format!("{namespace}/{name}")))
}

/// The hub namespace in which agents ask to enrol with a token.
pub fn token_namespace(namespace: &str, name: &str, uid: &str) -> String {
    format!("{}{uid:.8}", token_prefix(namespace, name))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn bundle_names_equal_fleets() {
        let long = "clusters/production/eu-west/monitoring/prometheus";
        let cut_at_dash = "clusters/production/eu-north/monitoring/Grafana";
        for (repo, folder, options, want) in [
            ("shop", "", "", "shop"),
            ("shop", "apps/web", "", "shop-apps-web"),
            ("shop", "apps/Web_UI", "", "shop-apps-web-ui-5a04b15a"),
            ("shop", "charts/v1.2", "", "shop-charts-v1-2-c687ff1a"),
            ("platform-services", long, "", "platform-services-clusters-production-eu-west-m-1dd5d"),
            ("platform-services", cut_at_dash, "", "platform-services-clusters-production-eu-north-5f548"),
            ("shop", "kustomize", "overlays/dev.yaml", "shop-kustomize-overlays-dev"),
            ("shop", "apps/web", "fleet.yaml", "shop-apps-web-fleet"),
            ("bundle.name.example.com", "", "", "bundle-name-example-com-645ef821"),
            ("a--b", "", "", "a-b"),
            ("---", "", "", "9efc314b65237d5d646e1b81"),
        ] {
            assert_eq!(bundle(repo, folder, options), want);
        }
    }

    #[test]
    fn cluster_namespaces_equal_fleets() {
        for (namespace, name, want) in [
            ("fleet-local", "local", "cluster-fleet-local-local-1a3d67d0a899"),
            ("fleet-default", "edge-01", "cluster-fleet-default-edge-01-cf72106ea0ee"),
            (
                "fleet-default",
                "store-berlin-alexanderplatz-0042",
                "cluster-fleet-default-store-berlin-alexanderplatz-0042-e4-bf40c",
            ),
        ] {
            assert_eq!(cluster_namespace(namespace, name), want);
        }
    }
}

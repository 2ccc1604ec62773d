//! The versions of Kubernetes and Helm that Tidegate works with.

use crate::diagnostic::Diagnostic;

const OLDEST_KUBERNETES: (u64, u64) = (1, 29);
const HELM_MAJOR: u64 = 4;

/// Vendors add their own endings, as in `v1.30.2+k3s1` or `v1.29.6-eks-db838b0`.
fn major_and_minor(version: &str) -> Option<(u64, u64)> {
    let mut numbers = version.trim().trim_start_matches('v').split(|it: char| !it.is_ascii_digit());
    Some((numbers.next()?.parse().ok()?, numbers.next()?.parse().ok()?))
}

/// A version that cannot be read passes.
pub fn check_kubernetes(version: &str) -> Result<(), Diagnostic> {
    let (major, minor) = OLDEST_KUBERNETES;
    match major_and_minor(version) {
        Some(found) if found < OLDEST_KUBERNETES => {
            Err(format!("Kubernetes {version} is not supported; upgrade the cluster to {major}.{minor} or later")
                .into())
        }
        _ => Ok(()),
    }
}

/// A version that cannot be read passes. Other major versions have other flags and plugins.
pub fn check_helm(version: &str) -> Result<(), Diagnostic> {
    match major_and_minor(version) {
        Some((major, _)) if major != HELM_MAJOR => {
            Err(format!("Helm {} is not supported; put Helm {HELM_MAJOR} first on the PATH", version.trim()).into())
        }
        _ => Ok(()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_version_that_is_known_to_be_unsupported_is_refused() {
        for (version, want) in
            [("v1.28.15", false), ("v1.9.0", false), ("v1.29.6-eks-db838b0", true), ("v1.40.2+k3s1", true), ("", true)]
        {
            assert_eq!(check_kubernetes(version).is_ok(), want, "{version}");
        }
        for (version, want) in [("v3.19.0\n", false), ("v4.2", true), ("v5.0.0-rc.1", false), ("devel", true)] {
            assert_eq!(check_helm(version).is_ok(), want, "{version}");
        }
    }
}

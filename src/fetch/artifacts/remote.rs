//! A repository in a registry, and the artifact that a revision names there.

use tidegate_api::Signature;
use tidegate_model::base::object::{items, text};
use tidegate_model::base::version_range::Range;

use super::tree::Unpacked;
use super::{cosign, layers};
use crate::charts::client::shown;
use crate::charts::location::Reference;
use crate::charts::registry::Registry;
use crate::charts::{Access, Error, manifests, versions};

pub(super) const REVISION: &str = "org.opencontainers.image.revision";

pub fn is_artifact(url: &str) -> bool {
    url.trim().starts_with("oci://")
}

pub struct Remote {
    pub(super) reference: Reference,
}

/// What a revision stands for now.
pub struct Head {
    pub digest: String,
    /// Its tag, or empty if it was named by its digest.
    pub version: String,
}

pub struct Artifact {
    pub tree: Unpacked,
    /// The git commit that it says it was made from.
    pub commit: Option<String>,
}

impl Remote {
    /// `revision` is a tag, a digest, a range of versions, or empty. The URL may end in a tag or a digest too.
    pub fn new(url: &str, revision: &str) -> Result<Self, Error> {
        let revision = revision.trim();
        let digest = manifests::parse_digest(revision).map(|_| revision.to_lowercase());
        let mut reference = Reference::parse(url.trim(), if digest.is_some() { "" } else { revision })?;
        reference.digest = digest.or(reference.digest);
        let version = &reference.version;
        if !version.is_empty() && !manifests::is_tag(&version.replace('+', "_")) && Range::parse(version).is_err() {
            return Err(Error::permanent(format!(
                "{version:?} is no tag, digest or range; write one such as 1.2.3 or ~1.2"
            )));
        }
        Ok(Self { reference })
    }

    /// The same repository, whatever tag or digest its URL has.
    pub fn at(&self, revision: &str) -> Result<Self, Error> {
        Self::new(self.reference.url.as_str(), revision)
    }

    /// `HOST/PATH@DIGEST`, as cosign and ORAS take it.
    pub fn with_digest(&self, digest: &str) -> String {
        format!("{}@{digest}", shown(&self.reference.url).trim_start_matches("oci://"))
    }

    /// `running` is the version that is deployed. A range never leads to a lower one.
    pub fn resolve(&self, access: &Access, running: &str) -> Result<Head, Error> {
        let Reference { url, version, digest } = &self.reference;
        self.open(access, |registry| {
            let tag = match version.as_str() {
                _ if digest.is_some() => "".into(),
                "" => "latest".into(),
                range if is_range(range) => {
                    let offered = manifests::versions(registry)?.unwrap_or_default();
                    let offered: Vec<&str> = offered.iter().map(String::as_str).collect();
                    versions::pick_newest(&offered, range, &[running.into()])
                        .map_err(|error| error.about(shown(url)))?
                }
                tag if versions::is_exact(tag) => tag.replace('_', "+"),
                tag => tag.to_owned(),
            };
            let named = digest.as_ref().unwrap_or(&tag);
            let digest = manifests::digest(registry, named)?.ok_or_else(|| self.lacks(named))?;
            Ok(Head { digest, version: tag })
        })
    }

    pub fn pull(&self, access: &Access, digest: &str) -> Result<Artifact, Error> {
        self.open(access, |registry| {
            let mut manifest = manifests::get(registry, digest)?.ok_or_else(|| self.lacks(digest))?.json;
            if let [only] = items(&manifest, "/manifests") {
                let digest = text(only, "/digest");
                manifest = manifests::get(registry, digest)?.ok_or_else(|| self.lacks(digest))?.json;
            }
            let tree = layers::unpack(registry, &manifest)?;
            Ok(Artifact { tree, commit: manifest["annotations"][REVISION].as_str().and_then(commit_in) })
        })
    }

    /// Those that cosign has attached to it. Whether they are valid is for the caller to check.
    pub fn signatures(&self, access: &Access, digest: &str) -> Result<Vec<Signature>, Error> {
        self.open(access, |registry| cosign::signatures(registry, digest))
    }

    fn open<T>(&self, access: &Access, work: impl FnOnce(&mut Registry) -> Result<T, Error>) -> Result<T, Error> {
        work(&mut Registry::new(&self.reference.url, &access.identity(""))?)
    }

    fn lacks(&self, named: &str) -> Error {
        Error::transient(format!(
            "{} has no {named}; push it, or correct the URL or the revision",
            shown(&self.reference.url)
        ))
    }
}

/// `1.2` is a tag like any other, but nobody means `1.x` as one.
fn is_range(text: &str) -> bool {
    let may_be_tag = manifests::is_tag(&text.replace('+', "_")) && !text.to_lowercase().ends_with(".x");
    !may_be_tag && Range::parse(text).is_ok()
}

/// Flux writes `main@sha1:COMMIT`, or in earlier releases `main/COMMIT`.
fn commit_in(revision: &str) -> Option<String> {
    let digits = revision.rsplit([':', '/']).next()?;
    (digits.len() == 40 && digits.bytes().all(|digit| digit.is_ascii_hexdigit())).then(|| digits.to_lowercase())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_what_cannot_be_meant_as_a_tag_is_a_range() {
        for range in ["1.x", "1.2.X", "*", "^1", "~1.2", ">=1.0.0 <2", "1 - 2"] {
            assert!(is_range(range), "{range}");
        }
        for tag in ["latest", "1", "1.2", "v1.2.3", "1.2.3+up4", "20240105", "x", "linux.x"] {
            assert!(!is_range(tag) && Remote::new("oci://r/a", tag).is_ok(), "{tag}");
        }
        for (url, revision) in [("oci://r/a", "sha256:12"), ("oci://r/a", "a b"), ("oci://r/a:1", "2"), ("oci://r", "")]
        {
            assert!(Remote::new(url, revision).is_err(), "{url} {revision}");
        }
    }

    #[test]
    fn the_commit_is_found_in_each_form() {
        let commit = "a".repeat(40);
        for before in ["", "main@sha1:", "release/1/"] {
            assert_eq!(commit_in(&format!("{before}{commit}")).as_ref(), Some(&commit));
        }
        assert_eq!(commit_in("v1.2.3"), None);
    }
}

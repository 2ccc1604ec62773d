//! Finds the signature that stands for a commit: that of the tag which leads to it, or else its own.

use git2::{ObjectType, Oid, Repository};
use k8s_openapi::ByteString;
use tidegate_api::Signature;

use super::error::GitError;
use super::mirror::Mirrors;
use super::origin::Origin;
use super::remote::Head;

/// It is kept with the commit on the hub.
const SIGNED_BYTES: usize = 128 << 10;
const ARMORS: [&str; 3] =
    ["-----BEGIN PGP SIGNATURE-----", "-----BEGIN SSH SIGNATURE-----", "-----BEGIN SIGNED MESSAGE-----"];

pub struct Signed {
    /// The commit or the tag, for messages.
    pub subject: String,
    pub signature: Option<Signature>,
}

/// Fetches the commit, and makes `head` name exactly that one. So what is read later is what was signed.
pub fn signed(mirrors: &mut Mirrors, origin: &Origin, head: &mut Head) -> Result<Signed, GitError> {
    let (repository, commit) = mirrors.fetch("", origin, head)?;
    head.commit = commit.to_string();
    let mut subject = format!("the commit {:.12}", head.commit);
    let mut found =
        repository.extract_signature(&commit, None).ok().map(|(armored, it)| (armored.to_vec(), it.to_vec()));
    if let Some((id, name)) = &head.tag
        && let Some(of_tag) = of_tag(&repository, *id, name, commit)?
    {
        subject = format!("the tag {name}");
        found = Some(of_tag);
    }
    let signature = found.filter(|(armored, payload)| armored.len() + payload.len() <= SIGNED_BYTES);
    let signature = signature.map(|(armored, payload)| Signature {
        armored: String::from_utf8_lossy(&armored).into(),
        artifact: String::new(),
        payload: ByteString(payload),
    });
    Ok(Signed { subject, signature })
}

type SignatureAndPayload = (Vec<u8>, Vec<u8>);

/// `None` if the tag is not signed. A server could also offer an old signed tag under a new name, and that counts as none.
fn of_tag(repository: &Repository, id: Oid, name: &str, commit: Oid) -> Result<Option<SignatureAndPayload>, GitError> {
    let moved = |_| GitError::Failed(format!("its tag {name} has changed during the fetch"));
    let tag = repository.find_tag(id).map_err(moved)?;
    if tag.name_bytes() != name.as_bytes() || tag.as_object().peel(ObjectType::Commit)?.id() != commit {
        return Ok(None);
    }
    let bytes = repository.odb()?.read(id)?.data().to_vec();
    let starts_signature =
        |at: &usize| bytes[at - 1] == b'\n' && ARMORS.iter().any(|armor| bytes[*at..].starts_with(armor.as_bytes()));
    Ok((1..bytes.len()).rfind(starts_signature).map(|at| (bytes[at..].to_vec(), bytes[..at].to_vec())))
}

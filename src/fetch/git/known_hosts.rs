//! Checks an SSH server's key against text in OpenSSH's `known_hosts` format.

use base64::prelude::{BASE64_STANDARD, BASE64_STANDARD_NO_PAD, Engine};
use hmac::{Hmac, KeyInit, Mac};
use sha1::Sha1;
use sha2::{Digest, Sha256};

use super::error::GitError;

/// Why a server's key is not trusted.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Distrust {
    Revoked,
    /// No key is listed for the server.
    UnknownHost,
    /// Only other keys are listed for it.
    Differs,
}

/// What `known_hosts` says of one server.
pub struct KnownHost<'a> {
    host: &'a str,
    port: u16,
    /// The type and the bytes of each key.
    trusted: Vec<(&'a str, Vec<u8>)>,
    revoked: Vec<Vec<u8>>,
}

impl<'a> KnownHost<'a> {
    /// Lines that cannot be read, and `@cert-authority` lines, give no trust.
    pub fn find(known_hosts: &'a str, host: &'a str, port: u16) -> Self {
        let name = if port == 22 { host.to_owned() } else { format!("[{host}]:{port}") };
        let mut known = Self { host, port, trusted: Vec::new(), revoked: Vec::new() };
        for line in known_hosts.lines().filter(|line| !line.trim_start().starts_with('#')) {
            let mut words = line.split_whitespace().peekable();
            let marker = words.next_if(|word| word.starts_with('@'));
            let [names, kind, key, ..] = words.collect::<Vec<_>>()[..] else { continue };
            match (marker, BASE64_STANDARD.decode(key)) {
                _ if !covers(names, &name) => {}
                (None, Ok(key)) => known.trusted.push((kind, key)),
                (Some("@revoked"), Ok(key)) => known.revoked.push(key),
                _ => {}
            }
        }
        known
    }

    /// The algorithms to ask the server for. It has several keys, and must present one that is listed.
    pub fn algorithms(&self) -> Vec<&'a str> {
        let usable = self.trusted.iter().filter(|(_, key)| !self.revoked.contains(key));
        let of_kind = |kind| if kind == "ssh-rsa" { vec!["rsa-sha2-512", "rsa-sha2-256", kind] } else { vec![kind] };
        usable.flat_map(|(kind, _)| of_kind(*kind)).collect()
    }

    pub fn check(&self, key: &[u8]) -> Result<(), GitError> {
        let Some(distrust) = self.distrust(key) else { return Ok(()) };
        let Self { host, port, .. } = self;
        let shown = format!("the host key of {host} (SHA256:{})", BASE64_STANDARD_NO_PAD.encode(Sha256::digest(key)));
        let scan = format!("the output of `ssh-keyscan -p {port} {host}`");
        Err(GitError::Failed(match distrust {
            Distrust::Revoked => format!("{shown} is revoked in known_hosts"),
            Distrust::UnknownHost => {
                format!("{shown} is unknown; if it is the right one, add {scan} to known_hosts in the Secret")
            }
            Distrust::Differs => {
                format!("{shown} differs from known_hosts; if the server's key was really changed, put {scan} there")
            }
        }))
    }

    fn distrust(&self, key: &[u8]) -> Option<Distrust> {
        if self.revoked.iter().any(|revoked| revoked == key) {
            Some(Distrust::Revoked)
        } else if self.trusted.is_empty() {
            Some(Distrust::UnknownHost)
        } else if self.trusted.iter().any(|(_, trusted)| trusted == key) {
            None
        } else {
            Some(Distrust::Differs)
        }
    }
}

/// Whether the first field of a line, a hash or a list of patterns, stands for `name`.
fn covers(names: &str, name: &str) -> bool {
    if let Some((salt, hash)) = names.strip_prefix("|1|").and_then(|hashed| hashed.split_once('|')) {
        let Ok(salt) = BASE64_STANDARD.decode(salt) else { return false };
        let Ok(hash) = BASE64_STANDARD.decode(hash) else { return false };
        return Hmac::<Sha1>::new_from_slice(&salt).is_ok_and(|mac| mac.chain_update(name).verify_slice(&hash).is_ok());
    }
    let matches = |pattern: &str| {
        let pattern = pattern.strip_prefix('[').and_then(|rest| rest.strip_suffix("]:22")).unwrap_or(pattern);
        wildcard(pattern.to_ascii_lowercase().as_bytes(), name.as_bytes())
    };
    names.split(',').any(matches) && !names.split(',').filter_map(|pattern| pattern.strip_prefix('!')).any(matches)
}

fn wildcard(pattern: &[u8], name: &[u8]) -> bool {
    // `reached[n]` is whether the pattern so far matches the first `n` bytes of the name.
    let mut reached = vec![false; name.len() + 1];
    reached[0] = true;
    for &wanted in pattern {
        if wanted == b'*' {
            (1..=name.len()).for_each(|end| reached[end] |= reached[end - 1]);
        } else {
            for end in (1..=name.len()).rev() {
                reached[end] = reached[end - 1] && (wanted == b'?' || wanted == name[end - 1]);
            }
            reached[0] = false;
        }
    }
    reached[name.len()]
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_key_is_trusted_only_for_the_hosts_that_its_line_names() {
        // `a2V5` is "key", and `b2xk` is "old".
        for (lines, port, want) in [
            ("git.example.com ssh-ed25519 a2V5 a comment", 22, None),
            ("# comment\r\n\r\nbroken\r\nother,GIT.example.com\tssh-rsa a2V5\r\n", 22, None),
            ("git.example.com ssh-rsa b2xk\ngit.example.com ssh-rsa a2V5", 22, None),
            ("*.exampl?.com ssh-rsa a2V5", 22, None),
            ("[git.example.com]:22 ssh-rsa a2V5", 22, None),
            ("[git.example.com]:2222 ssh-rsa a2V5", 2222, None),
            ("[*.example.com]:* ssh-rsa a2V5", 2222, None),
            ("|1|HQhLNhL8hgoXoLidcdbSbyiuJJU=|VPn+ruGkMGusvGBmhBrIytoOiZE= ssh-rsa a2V5", 2222, None),
            (
                "|1|HQhLNhL8hgoXoLidcdbSbyiuJJU=|VPn+ruGkMGusvGBmhBrIytoOiZE= ssh-rsa a2V5",
                22,
                Some(Distrust::UnknownHost),
            ),
            ("", 2222, Some(Distrust::UnknownHost)),
            ("git.example.com ssh-rsa a2V5", 2222, Some(Distrust::UnknownHost)),
            ("[git.example.com]:2222 ssh-rsa a2V5", 22, Some(Distrust::UnknownHost)),
            ("example.com,git.example,*.org ssh-rsa a2V5", 22, Some(Distrust::UnknownHost)),
            ("*.example.com,!git.* ssh-rsa a2V5", 22, Some(Distrust::UnknownHost)),
            ("#,git.example.com ssh-rsa a2V5", 22, Some(Distrust::UnknownHost)),
            ("@cert-authority * ssh-rsa a2V5", 22, Some(Distrust::UnknownHost)),
            ("git.example.com ssh-rsa b2xk", 22, Some(Distrust::Differs)),
            ("git.example.com ssh-rsa a2V5\n@revoked * ssh-rsa a2V5", 22, Some(Distrust::Revoked)),
            ("git.example.com ssh-rsa a2V5\n@revoked * ssh-rsa b2xk", 22, None),
        ] {
            let known = KnownHost::find(lines, "git.example.com", port);
            assert_eq!(known.distrust(b"key"), want, "{lines}");
            assert_eq!(known.check(b"key").is_ok(), want.is_none(), "{lines}");
        }
    }

    #[test]
    fn the_server_is_asked_for_a_kind_of_key_that_is_listed() {
        let lines = "a ssh-ed25519 a2V5\na ssh-rsa b2xk\nb ecdsa-sha2-nistp256 a2V5";
        assert_eq!(
            KnownHost::find(lines, "a", 22).algorithms(),
            ["ssh-ed25519", "rsa-sha2-512", "rsa-sha2-256", "ssh-rsa"]
        );
    }
}

//! Checks downloaded bytes against a hash.

use sha2::Digest;

#[derive(Clone, Debug, PartialEq)]
pub struct Checksum {
    algorithm: Algorithm,
    hash: Vec<u8>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Algorithm {
    Md5,
    Sha1,
    Sha256,
    Sha512,
}

impl Algorithm {
    fn name(self) -> &'static str {
        match self {
            Self::Md5 => "md5",
            Self::Sha1 => "sha1",
            Self::Sha256 => "sha256",
            Self::Sha512 => "sha512",
        }
    }

    fn hash(self, bytes: &[u8]) -> Vec<u8> {
        match self {
            Self::Md5 => md5::Md5::digest(bytes).to_vec(),
            Self::Sha1 => sha1::Sha1::digest(bytes).to_vec(),
            Self::Sha256 => sha2::Sha256::digest(bytes).to_vec(),
            Self::Sha512 => sha2::Sha512::digest(bytes).to_vec(),
        }
    }
}

impl Checksum {
    /// `algorithm:hex`, or the hex digits alone, whose number tells the algorithm.
    pub fn parse(text: &str) -> Option<Self> {
        let (name, digits) = text.split_once(':').unwrap_or(("", text));
        let hash = hex::decode(digits).ok()?;
        let algorithm = match hash.len() {
            16 => Algorithm::Md5,
            20 => Algorithm::Sha1,
            32 => Algorithm::Sha256,
            64 => Algorithm::Sha512,
            _ => return None,
        };
        (name.is_empty() || name.eq_ignore_ascii_case(algorithm.name())).then_some(Self { algorithm, hash })
    }

    /// The checksum that `bytes` really have, if it is not this one.
    pub fn mismatch(&self, bytes: &[u8]) -> Option<String> {
        let actual = self.algorithm.hash(bytes);
        (actual != self.hash).then(|| format!("{}:{}", self.algorithm.name(), hex::encode(actual)))
    }
}

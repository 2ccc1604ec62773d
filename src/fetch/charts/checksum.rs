//! Checks downloaded bytes against a hash.

use sha2::Digest;

#[derive(Clone)]
pub struct Checksum {
    algorithm: &'static str,
    compute: fn(&[u8]) -> Vec<u8>,
    hash: Vec<u8>,
}

impl Checksum {
    /// `algorithm:hex`, or the hex digits alone, whose number tells the algorithm.
    pub fn parse(text: &str) -> Option<Self> {
        let (name, digits) = text.split_once(':').unwrap_or(("", text));
        let hash = hex::decode(digits).ok()?;
        let checksum = match hash.len() {
            16 => Self::new::<md5::Md5>("md5", hash),
            20 => Self::new::<sha1::Sha1>("sha1", hash),
            32 => Self::new::<sha2::Sha256>("sha256", hash),
            64 => Self::new::<sha2::Sha512>("sha512", hash),
            _ => return None,
        };
        (name.is_empty() || name.eq_ignore_ascii_case(checksum.algorithm)).then_some(checksum)
    }

    fn new<D: Digest>(algorithm: &'static str, hash: Vec<u8>) -> Self {
        Self { algorithm, compute: |bytes| D::digest(bytes).to_vec(), hash }
    }

    pub fn hex(&self) -> String {
        hex::encode(&self.hash)
    }

    /// The checksum that `bytes` really have, if it is not this one.
    pub fn mismatch(&self, bytes: &[u8]) -> Option<String> {
        let actual = (self.compute)(bytes);
        (actual != self.hash).then(|| format!("{}:{}", self.algorithm, hex::encode(actual)))
    }
}

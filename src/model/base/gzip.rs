//! Compression, with a bound on what unpacking may yield.

use std::io::{self, Read};

use flate2::Crc;
use flate2::read::MultiGzDecoder;

/// Deflate, with no name, time or operating system.
const HEADER: [u8; 10] = [0x1f, 0x8b, 8, 0, 0, 0, 0, 0, 0, 0xff];
const LEVEL: u8 = 6;

/// Not flate2's encoder, since any crate of the build may switch that to zlib-rs, and `pgp` does. That gives other
/// bytes, and each call leaves a hole of 380 KB that glibc does not fill again.
pub fn pack(bytes: &[u8]) -> Vec<u8> {
    let mut crc = Crc::new();
    crc.update(bytes);
    let deflated = miniz_oxide::deflate::compress_to_vec(bytes, LEVEL);
    [&HEADER[..], &deflated, &crc.sum().to_le_bytes(), &crc.amount().to_le_bytes()].concat()
}

pub fn unpack(packed: &[u8], limit: usize) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    MultiGzDecoder::new(packed).take(limit as u64 + 1).read_to_end(&mut bytes)?;
    if bytes.len() > limit {
        return Err(io::Error::other(format!("it unpacks to more than the limit of {limit} bytes")));
    }
    Ok(bytes)
}

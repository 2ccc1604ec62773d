//! Functions that encode, decode or hash.

use base64::prelude::{BASE64_STANDARD, Engine};
use gotmpl::Value;
use sha2::Digest;

use super::args::{Args, Function, Outcome};
use crate::template::{budget, data};

pub const FUNCTIONS: &[Function] = &[
    ("b64enc", 1..=1, |a| Ok(BASE64_STANDARD.encode(a.str(0)?).into())),
    ("b64dec", 1..=1, |a| {
        let bytes =
            BASE64_STANDARD.decode(a.str(0)?.replace(['\r', '\n'], "")).map_err(|_| "the text is not base64")?;
        decoded(bytes)
    }),
    ("b32enc", 1..=1, |a| Ok(base32(a.str(0)?.as_bytes()).into())),
    ("b32dec", 1..=1, |a| decoded(from_base32(a.str(0)?).ok_or("the text is not base32")?)),
    ("sha1sum", 1..=1, hash::<sha1::Sha1>),
    ("sha256sum", 1..=1, hash::<sha2::Sha256>),
    ("sha512sum", 1..=1, hash::<sha2::Sha512>),
    ("adler32sum", 1..=1, |a| Ok(adler32(a.str(0)?).to_string().into())),
    ("toJson mustToJson", 1..=1, |a| Ok(escape(&data::to_json(a.any(0))?.to_string(), "<>&"))),
    ("toRawJson mustToRawJson", 1..=1, |a| Ok(escape(&data::to_json(a.any(0))?.to_string(), ""))),
    ("toPrettyJson mustToPrettyJson", 1..=1, |a| {
        budget::spend(margins(a.any(0), 0))?;
        Ok(escape(&format!("{:#}", data::to_json(a.any(0))?), "<>&"))
    }),
    ("fromJson", 1..=1, |a| Ok(from_json(a.str(0)?).unwrap_or(Value::Nil))),
    ("mustFromJson", 1..=1, |a| Ok(from_json(a.str(0)?).ok_or("the text is not JSON")?)),
];

const BASE32: &[u8; 32] = b"ABCDEFGHIJKLMNOPQRSTUVWXYZ234567";

fn decoded(bytes: Vec<u8>) -> Outcome {
    Ok(String::from_utf8(bytes).map_err(|_| "the decoded bytes are not UTF-8")?.into())
}

fn base32(bytes: &[u8]) -> String {
    let mut text = String::new();
    for group in bytes.chunks(5) {
        let bits = (0..5).fold(0u64, |bits, at| bits << 8 | u64::from(group.get(at).copied().unwrap_or(0)));
        let digit = |at: usize| char::from(BASE32[(bits >> (35 - 5 * at) & 31) as usize]);
        text.extend((0..8).map(|at| if at * 5 < group.len() * 8 { digit(at) } else { '=' }));
    }
    text
}

fn from_base32(text: &str) -> Option<Vec<u8>> {
    let mut bytes = Vec::new();
    let mut bits = 0usize;
    let mut held = 0;
    for digit in text.trim_end_matches('=').bytes() {
        bits = bits << 5 | BASE32.iter().position(|known| *known == digit)?;
        held += 5;
        if held >= 8 {
            held -= 8;
            bytes.push((bits >> held) as u8);
        }
    }
    text.len().is_multiple_of(8).then_some(bytes)
}

fn hash<H: Digest>(args: Args) -> Outcome {
    Ok(hex::encode(H::digest(args.str(0)?)).into())
}

fn adler32(text: &str) -> u32 {
    const MODULUS: u32 = 65521;
    let mut low = 1;
    let mut high = 0;
    for byte in text.bytes() {
        low = (low + u32::from(byte)) % MODULUS;
        high = (high + low) % MODULUS;
    }
    high << 16 | low
}

/// Go escapes more characters in JSON than it has to, which shows in a hash of the text.
fn escape(json: &str, also: &str) -> Value {
    let mut escaped = String::with_capacity(json.len());
    for c in json.chars() {
        if also.contains(c) || matches!(c, '\u{2028}' | '\u{2029}') {
            escaped += &format!("\\u{:04x}", u32::from(c));
        } else {
            escaped.push(c);
        }
    }
    escaped.into()
}

/// The spaces that indenting `value` takes.
fn margins(value: &Value, depth: usize) -> usize {
    2 * depth
        + match value {
            Value::List(items) => items.iter().map(|item| margins(item, depth + 1)).sum(),
            Value::Map(map) => map.values().map(|item| margins(item, depth + 1)).sum(),
            _ => 0,
        }
}

fn from_json(text: &str) -> Option<Value> {
    serde_json::from_str(text).ok().as_ref().map(data::from_json)
}

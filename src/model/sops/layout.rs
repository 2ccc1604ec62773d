//! Where the values, the comments and the metadata of an encrypted file are in its text.

use std::ops::Range;

use super::ciphertext::{Ciphertext, PREFIX};
use crate::diagnostic::Diagnostic;

#[derive(Default)]
pub struct Layout {
    /// In the order of the file, which is that of the MAC.
    pub leaves: Vec<Leaf>,
    pub comments: Vec<Comment>,
    pub metadata: Vec<Range<usize>>,
}

pub struct Leaf {
    pub span: Range<usize>,
    pub line: usize,
    /// The keys that lead to it, each with a `:` after it. Its encryption is bound to this.
    pub path: String,
    pub content: Content,
}

pub enum Content {
    /// As the MAC counts it.
    Plain(Vec<u8>),
    Encrypted(Ciphertext),
}

impl Content {
    /// For a value that is text in the file.
    pub fn of(text: &str, line: usize) -> Result<Self, Diagnostic> {
        if !text.starts_with(PREFIX) {
            return Ok(Self::Plain(text.into()));
        }
        let damaged = || Diagnostic::new("an encrypted value is damaged; restore the file from git").at_line(line);
        Ciphertext::parse(text).map(Self::Encrypted).ok_or_else(damaged)
    }
}

pub struct Comment {
    /// With the `#` or the `-` before it.
    pub span: Range<usize>,
    pub ciphertext: Ciphertext,
    /// Its encryption is bound to the path of its map, which is one of these.
    pub paths: Vec<String>,
}

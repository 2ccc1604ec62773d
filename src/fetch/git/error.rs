//! Why a git repository could not be read.

use std::fmt::Display;
use std::io;

use tidegate_model::Diagnostic;

use crate::reach::Refusal;

/// In the messages, "it" is the repository or its server. The caller adds the URL, masked.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum GitError {
    /// The URL or a setting is wrong.
    #[error("{0}")]
    Invalid(String),
    /// The server refuses the credentials, is not trusted, or lacks what was asked for. Or the network, the server,
    /// libgit2 or the disk failed, or a limit was reached.
    #[error("{0}")]
    Failed(String),
    /// The repository, or a redirect, leads to an address that is out of its reach.
    #[error("{0}")]
    Forbidden(String),
}

impl GitError {
    /// Whether the same request may succeed later, as after a push or a change on the server.
    pub fn is_transient(&self) -> bool {
        !matches!(self, Self::Invalid(_))
    }

    /// Names what the error is about.
    pub(super) fn about(self, subject: impl Display) -> Self {
        self.map_message(|message| format!("{subject}: {message}"))
    }

    pub(super) fn map_message(mut self, change: impl FnOnce(&str) -> String) -> Self {
        let (Self::Invalid(text) | Self::Failed(text) | Self::Forbidden(text)) = &mut self;
        *text = change(text);
        self
    }
}

/// Takes libgit2's message, without its class and code.
impl From<git2::Error> for GitError {
    fn from(error: git2::Error) -> Self {
        Self::Failed(error.message().trim().into())
    }
}

impl From<ssh2::Error> for GitError {
    fn from(error: ssh2::Error) -> Self {
        Self::Failed(format!("SSH: {}", error.message()))
    }
}

impl From<io::Error> for GitError {
    fn from(error: io::Error) -> Self {
        Self::Failed(error.to_string())
    }
}

impl From<Refusal> for GitError {
    fn from(refusal: Refusal) -> Self {
        Self::Forbidden(refusal.to_string())
    }
}

impl From<Diagnostic> for GitError {
    fn from(error: Diagnostic) -> Self {
        Self::Invalid(error.to_string())
    }
}

/// For the methods of a `Tree`, which fail with `io::Error`.
pub fn to_io(error: git2::Error) -> io::Error {
    io::Error::other(error.message().to_owned())
}

//! The result of an observation, which keeps "it is not there" apart from "we could not tell".

use super::error::DeployError;

/// `Unknown` never allows a deletion.
#[derive(Clone, Debug, PartialEq)]
pub enum Seen<T> {
    Present(T),
    /// The server said that it does not exist.
    Absent,
    Unknown(Cause),
}

#[derive(Clone, Debug, PartialEq)]
pub enum Cause {
    /// It is costly to read, so the agent waits until a plan asks for it.
    NotRead,
    Failed(DeployError),
}

impl<T> Seen<T> {
    pub const NOT_READ: Self = Self::Unknown(Cause::NotRead);

    pub fn as_ref(&self) -> Seen<&T> {
        match self {
            Self::Present(value) => Seen::Present(value),
            Self::Absent => Seen::Absent,
            Self::Unknown(cause) => Seen::Unknown(cause.clone()),
        }
    }
}

impl<T, E: Into<DeployError>> From<Result<Option<T>, E>> for Seen<T> {
    fn from(read: Result<Option<T>, E>) -> Self {
        match read {
            Ok(Some(value)) => Self::Present(value),
            Ok(None) => Self::Absent,
            Err(error) => Self::Unknown(Cause::Failed(error.into())),
        }
    }
}

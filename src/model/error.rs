//! A failed call to a Kubernetes API server, as plain data that a planner can take and a test can make.

use std::error::Error;

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum ApiError {
    /// The server answered with this HTTP status.
    #[error("{message}")]
    Status { code: u16, message: String },
    /// No answer came, or none that could be read.
    #[error("{0}")]
    NoAnswer(String),
}

impl ApiError {
    /// The HTTP status, if the server answered.
    pub fn code(&self) -> Option<u16> {
        match self {
            Self::Status { code, .. } => Some(*code),
            Self::NoAnswer(_) => None,
        }
    }

    /// Whether the server was unreachable, overloaded or failing, so that the same call may succeed later.
    pub fn is_transient(&self) -> bool {
        self.code().is_none_or(|code| code >= 429)
    }
}

impl From<&kube::Error> for ApiError {
    fn from(error: &kube::Error) -> Self {
        let message = describe(error);
        match error {
            kube::Error::Api(status) => Self::Status { code: status.code, message },
            _ => Self::NoAnswer(message),
        }
    }
}

impl From<kube::Error> for ApiError {
    fn from(error: kube::Error) -> Self {
        Self::from(&error)
    }
}

/// An error and its causes on one line, without the client library's wrapping.
pub fn describe(error: &(dyn Error + 'static)) -> String {
    let mut parts = Vec::new();
    for cause in std::iter::successors(Some(error), |error| (*error).source()) {
        match cause.downcast_ref::<kube::Error>() {
            Some(kube::Error::Api(status)) => parts.push(status.message.trim().to_owned()),
            Some(error @ (kube::Error::Service(_) | kube::Error::HyperError(_))) => {
                let root = std::iter::successors(Some(error as &dyn Error), |error| (*error).source()).last();
                parts.push(format!("cannot reach the API server: {}", root.unwrap_or(error)));
            }
            _ => {
                let text = cause.to_string();
                if !parts.last().is_some_and(|last: &String| last.contains(&text)) {
                    parts.push(text);
                }
                continue;
            }
        }
        break;
    }
    parts.join(": ")
}

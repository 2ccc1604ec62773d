//! A failed call to a Kubernetes API server, as plain data that a planner can take and a test can make.

use std::error::Error;

/// Any error, for code that only logs it or passes it on.
pub type BoxError = Box<dyn Error + Send + Sync>;

/// Wrap it as a source, and not with `#[error(transparent)]`, which would hide it from [`ApiError::find`].
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum ApiError {
    /// The server answered with this HTTP status.
    #[error("{message}")]
    Status { code: u16, message: String },
    /// A 404 that names no object: the server does not serve the kind, as when its CRD is not installed.
    #[error("{0}")]
    NotServed(String),
    /// No answer came, or none that could be read.
    #[error("{0}")]
    NoAnswer(String),
}

impl ApiError {
    /// The failed API call that is `error` or one of its causes, if there is one.
    pub fn find(error: &(dyn Error + 'static)) -> Option<Self> {
        causes(error).find_map(|cause| match cause.downcast_ref::<kube::Error>() {
            Some(from_client) => Some(from_client.into()),
            None => cause.downcast_ref().cloned(),
        })
    }

    /// The HTTP status, if the server answered.
    pub fn code(&self) -> Option<u16> {
        match self {
            Self::Status { code, .. } => Some(*code),
            Self::NotServed(_) => Some(404),
            Self::NoAnswer(_) => None,
        }
    }

    /// Whether the server was unreachable, overloaded or failing, so that the same call may succeed later.
    pub fn is_transient(&self) -> bool {
        self.code().is_none_or(|code| code == 429 || code >= 500)
    }
}

impl From<&kube::Error> for ApiError {
    fn from(error: &kube::Error) -> Self {
        let message = describe(error);
        let kube::Error::Api(status) = error else { return Self::NoAnswer(message) };
        let names_object = status.details.as_ref().is_some_and(|details| !details.name.is_empty());
        if status.code == 404 && !names_object {
            return Self::NotServed(message);
        }
        Self::Status { code: status.code, message }
    }
}

impl From<kube::Error> for ApiError {
    fn from(error: kube::Error) -> Self {
        Self::from(&error)
    }
}

/// `error`, then its source, and so on.
fn causes<'a>(error: &'a (dyn Error + 'static)) -> impl Iterator<Item = &'a (dyn Error + 'static)> {
    std::iter::successors(Some(error), |error| (*error).source())
}

/// An error and its causes on one line, without the client library's wrapping.
pub fn describe(error: &(dyn Error + 'static)) -> String {
    let mut parts = Vec::new();
    for cause in causes(error) {
        match cause.downcast_ref::<kube::Error>() {
            Some(kube::Error::Api(status)) => parts.push(status.message.trim().to_owned()),
            Some(error @ (kube::Error::Service(_) | kube::Error::HyperError(_))) => {
                let root = causes(error).last();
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

#[cfg(test)]
mod tests {
    use tidegate_testing::parse;

    use super::*;

    #[derive(Debug, thiserror::Error)]
    #[error("{0}")]
    struct Wrapped(#[from] ApiError);

    #[test]
    fn a_missing_kind_differs_from_a_missing_object_whatever_the_wording() {
        for (status, is_not_served) in [
            (r#"{code: 404, message: 'no "bundles" here'}"#, true),
            ("{code: 404, message: gone, details: {}}", true),
            ("{code: 404, message: gone, details: {name: shop}}", false),
        ] {
            let error = ApiError::from(kube::Error::Api(parse(status)));
            assert_eq!(matches!(error, ApiError::NotServed(_)), is_not_served, "{status}");
            assert_eq!(error.code(), Some(404));
        }
    }

    #[test]
    fn a_failed_call_is_found_among_the_causes() {
        let conflict = ApiError::Status { code: 409, message: "changed".into() };
        let wrapped = Wrapped(conflict.clone());
        assert_eq!(ApiError::find(&wrapped), Some(conflict));
        assert_eq!(describe(&wrapped), "changed");
        assert_eq!(ApiError::find(&std::fmt::Error), None);
    }
}

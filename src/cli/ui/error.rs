//! An answer that is no success.

use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Response};
use serde_json::json;

#[derive(Clone, Debug)]
pub struct Failure(pub StatusCode, pub String);

impl Failure {
    pub fn not_found(error: impl ToString) -> Self {
        Self(StatusCode::NOT_FOUND, error.to_string())
    }

    pub fn forbidden(error: impl ToString) -> Self {
        Self(StatusCode::FORBIDDEN, error.to_string())
    }

    /// The request does not fit the state that its object has now.
    pub fn conflict(error: impl std::fmt::Display) -> Self {
        Self(StatusCode::CONFLICT, format!("{error:#}"))
    }

    pub fn unavailable(error: impl ToString) -> Self {
        Self(StatusCode::SERVICE_UNAVAILABLE, error.to_string())
    }
}

impl IntoResponse for Failure {
    fn into_response(self) -> Response {
        (self.0, [(header::CONTENT_TYPE, "application/json")], json!({"error": self.1}).to_string()).into_response()
    }
}

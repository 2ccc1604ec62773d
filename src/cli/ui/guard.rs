//! Keeps other sites from reading the dashboard, from framing it, and from acting through it.

use std::sync::Arc;

use axum::extract::{Request, State};
use axum::http::{HeaderValue, Method, header};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};

use super::error::Failure;
use super::shared::Shared;
use super::signin::{host_of, is_loopback};

/// Trusted Types make the browser refuse any markup that a script would insert.
const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; \
                      form-action 'none'; frame-ancestors 'none'; base-uri 'none'; require-trusted-types-for 'script'";

pub async fn guard(State(shared): State<Arc<Shared>>, request: Request, next: Next) -> Response {
    // A page elsewhere can point its own name at loopback, and would then read the hub with the user's rights.
    let is_local = host_of(request.headers()).is_some_and(|host| is_loopback(host.host()));
    let site = request.headers().get("sec-fetch-site");
    let mut response = if shared.signin.is_none() && !is_local {
        Failure::forbidden("open the dashboard as localhost or 127.0.0.1").into_response()
    } else if request.method() == Method::POST && site.is_some_and(|site| site != "same-origin") {
        // The route also asks for the session's token, which covers a browser that does not say this.
        Failure::forbidden("only the dashboard's own page may send this").into_response()
    } else {
        next.run(request).await
    };
    let headers = [
        (header::CONTENT_SECURITY_POLICY, POLICY),
        (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
        (header::REFERRER_POLICY, "no-referrer"),
        (header::CACHE_CONTROL, "no-store"),
    ];
    response.headers_mut().extend(headers.map(|(name, value)| (name, HeaderValue::from_static(value))));
    response
}

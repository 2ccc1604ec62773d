//! Sends a request that a library has made, with Tidegate's settings for TLS and the proxy. It blocks.

use std::io;
use std::time::Duration;

use ::http::{Method, Request, Response};
use url::Url;

use crate::http::{Agent, Settings};

const TIMEOUT: Duration = Duration::from_secs(15);
const ANSWER_BYTES: u64 = 1 << 20;

/// A GET or a POST. It follows no redirect.
pub fn send(request: Request<Vec<u8>>) -> io::Result<Response<Vec<u8>>> {
    let url = Url::parse(&request.uri().to_string()).map_err(io::Error::other)?;
    let settings = Settings {
        user_agent: "tidegate",
        ca_bundle: &[],
        insecure_skip_verify: false,
        connect_timeout: TIMEOUT,
        idle_timeout: TIMEOUT,
        reach: None,
    };
    let agent = Agent::new(&settings).map_err(io::Error::other)?;
    let headers = request.headers().iter();
    let sent = if request.method() == Method::POST {
        let post = agent.post(&url, TIMEOUT).map_err(io::Error::other)?;
        headers.fold(post, |post, (name, value)| post.header(name, value)).send(request.body())
    } else {
        let get = agent.get(&url, TIMEOUT).map_err(io::Error::other)?;
        headers.fold(get, |get, (name, value)| get.header(name, value)).call()
    };
    let (head, mut body) = sent.map_err(io::Error::other)?.into_parts();
    Ok(Response::from_parts(head, body.with_config().limit(ANSWER_BYTES).read_to_vec().map_err(io::Error::other)?))
}

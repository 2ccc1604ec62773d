//! Builds the HTTP stack of a client. kube's own has no TCP keepalive, so a watch on a server that has vanished would
//! look healthy for five minutes, and a response that stops halfway would never end.

use std::time::Duration;

use hyper_util::client::legacy;
use hyper_util::client::legacy::connect::HttpConnector;
use hyper_util::rt::{TokioExecutor, TokioTimer};
use kube::client::retry::RetryPolicy;
use kube::client::{ClientBuilder, ConfigExt};
use kube::{Client, Config};
use tower::{BoxError, ServiceBuilder};
use tower_http::decompression::DecompressionLayer;

/// How long a call may wait for its answer to begin, retries included.
const CALL_TIMEOUT: Duration = Duration::from_secs(40);
const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
/// The silence after which a connection is probed. Three more probes without an answer end it.
const KEEPALIVE: Duration = Duration::from_secs(15);

pub fn client(mut config: Config) -> Result<Client, BoxError> {
    let timeout = tower::timeout::TimeoutLayer::new(CALL_TIMEOUT);
    // Keepalive would only probe the proxy, so kube's own stack is as good.
    if config.proxy_url.is_some() {
        config.connect_timeout = Some(CONNECT_TIMEOUT);
        return Ok(ClientBuilder::try_from(config)?.with_layer(&timeout).build());
    }
    let mut tcp = HttpConnector::new();
    tcp.enforce_http(false);
    tcp.set_nodelay(true);
    tcp.set_connect_timeout(Some(CONNECT_TIMEOUT));
    tcp.set_keepalive(Some(KEEPALIVE));
    tcp.set_keepalive_interval(Some(KEEPALIVE / 3));
    tcp.set_keepalive_retries(Some(3));
    let connector = config.rustls_https_connector_with_connector(tcp)?;
    let connections = legacy::Builder::new(TokioExecutor::new()).pool_timer(TokioTimer::new()).build(connector);
    let retries = RetryPolicy::new(Duration::from_millis(50), Duration::from_secs(2), 10, true)?;
    let service = ServiceBuilder::new()
        .layer(timeout)
        .layer(config.base_uri_layer())
        .layer(DecompressionLayer::new().gzip(!config.disable_compression))
        .option_layer(config.default_retry.then(|| tower::retry::RetryLayer::new(retries)))
        .option_layer(config.auth_layer()?)
        .layer(config.extra_headers_layer()?)
        .map_err(BoxError::from)
        .service(connections);
    Ok(Client::new(service, config.default_namespace))
}

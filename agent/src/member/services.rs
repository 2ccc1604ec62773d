//! Sends the request of a gate's check to a Service of the member, in plain HTTP.

use std::net::{IpAddr, SocketAddr};

use http_body_util::{BodyExt, Limited};
use hyper_util::rt::TokioIo;
use k8s_openapi::api::core::v1;
use kube::Api;
use tidegate_api::Check;
use tidegate_model::check::{self, Answer, MAX_BODY_BYTES, Service, TIMEOUT};
use tidegate_model::{BoxError, Diagnostic, describe};
use tidegate_plan::member::Confinement;
use tokio::net::{TcpStream, lookup_host};

use super::objects::Objects;

/// `objects` has the deployment's identity, which must be allowed to read the Service.
pub async fn ask(objects: &Objects, confinement: Option<Confinement>, check: &Check) -> Result<Answer, Diagnostic> {
    let written = check.server().map_or("", |server| &server.service);
    let service = Service::parse(written)?;
    let about = |cause: String| Diagnostic::new(format!("the Service {written}: {cause}"));
    if confinement.is_some_and(|allowed| !allowed.has(service.namespace)) {
        return Err(about("it is outside the namespaces that the bundle is confined to".into()));
    }
    let asked = async {
        let addresses = addresses(objects, &service).await?;
        get(&addresses, &format!("{}.{}.svc", service.name, service.namespace), &check::path_and_query(check)).await
    };
    let answer = tokio::time::timeout(TIMEOUT, asked).await;
    answer.map_err(|_| about(format!("it did not answer within {TIMEOUT:?}")))?.map_err(|it| about(describe(&*it)))
}

async fn addresses(objects: &Objects, service: &Service<'_>) -> Result<Vec<SocketAddr>, BoxError> {
    let found = Api::<v1::Service>::namespaced(objects.client.clone(), service.namespace).get_opt(service.name).await?;
    let spec = found.and_then(|found| found.spec).ok_or("the cluster has no such Service")?;
    let ports = spec.ports.unwrap_or_default();
    let is_it =
        |port: &&v1::ServicePort| port.name.as_deref() == Some(service.port) || port.port.to_string() == service.port;
    let listed = ports.iter().find(is_it).map(|port| port.port.to_string());
    let port: u16 = listed.or(ports.is_empty().then(|| service.port.into())).ok_or("it has no such port")?.parse()?;
    if let Some(ip) = spec.cluster_ip.and_then(|ip| ip.parse::<IpAddr>().ok()) {
        return Ok(vec![(ip, port).into()]);
    }
    // Whoever makes a Service chooses its external name and its endpoints, and must not steer the agent that way.
    if spec.external_name.is_some() {
        return Err("it is an ExternalName; name the Service that it stands for, or use secretName".into());
    }
    let host = format!("{}.{}.svc", service.name, service.namespace);
    let is_allowed = |address: &SocketAddr| match address.ip().to_canonical() {
        ip if ip.is_loopback() || ip.is_unspecified() => false,
        IpAddr::V4(ip) => !ip.is_link_local(),
        IpAddr::V6(ip) => !ip.is_unicast_link_local(),
    };
    let allowed: Vec<SocketAddr> = lookup_host((host, port)).await?.filter(is_allowed).collect();
    if allowed.is_empty() { Err("it leads to a loopback or link-local address".into()) } else { Ok(allowed) }
}

async fn get(addresses: &[SocketAddr], host: &str, path: &str) -> Result<Answer, BoxError> {
    let stream = TcpStream::connect(addresses).await?;
    let (mut sender, connection) = hyper::client::conn::http1::handshake(TokioIo::new(stream)).await?;
    let request =
        http::Request::get(if path.is_empty() { "/" } else { path }).header("Host", host).body(String::new())?;
    let exchange = async move {
        let (head, body) = sender.send_request(request).await?.into_parts();
        let body = Limited::new(body, MAX_BODY_BYTES).collect().await?.to_bytes().into();
        Ok(Answer { code: head.status.as_u16(), body })
    };
    // The connection ends once the exchange has dropped its sender.
    tokio::join!(exchange, connection).0
}

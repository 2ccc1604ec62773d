//! Turns a kubeconfig into the settings of a client.
//!
//! kube's own loader reads `NO_PROXY` in another way than kubectl: a domain does not cover its subdomains, and an empty
//! item is fatal.

use base64::prelude::{BASE64_STANDARD, Engine};
use kube::Config;
use kube::config::{Cluster, Kubeconfig};
use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;
use tidegate_model::BoxError;
use tidegate_model::base::proxy;

pub fn of(kubeconfig: Kubeconfig, context: Option<String>) -> Result<Config, BoxError> {
    let name = context.or(kubeconfig.current_context).ok_or("it has no current context; pass --context")?;
    let context = kubeconfig.contexts.into_iter().find(|it| it.name == name).and_then(|it| it.context);
    let context = context.ok_or_else(|| format!("it has no context {name:?}"))?;
    let cluster = kubeconfig.clusters.into_iter().find(|it| it.name == context.cluster).and_then(|it| it.cluster);
    let cluster = cluster.ok_or_else(|| format!("it has no cluster {:?}", context.cluster))?;
    let user = kubeconfig.auth_infos.into_iter().find(|it| Some(&it.name) == context.user.as_ref());

    let mut config = Config::new(cluster.server.as_ref().ok_or("its cluster has no server")?.parse()?);
    config.auth_info = user.and_then(|user| user.auth_info).unwrap_or_default();
    if let Some(exec) = config.auth_info.exec.as_mut().filter(|exec| exec.provide_cluster_info) {
        exec.cluster = Some((&cluster).try_into()?);
    }
    let server = &config.cluster_url;
    let from_environment = || {
        let is_tls = server.scheme_str() != Some("http");
        let port = server.port_u16().unwrap_or(if is_tls { 443 } else { 80 });
        proxy::from_environment(is_tls, server.host().unwrap_or_default(), port).map(|(_, value)| value)
    };
    let proxy = cluster.proxy_url.clone().filter(|url| !url.is_empty()).or_else(from_environment);
    let with_scheme = |url: String| if url.contains("://") { url } else { format!("http://{url}") };
    config.proxy_url =
        proxy.map(|url| with_scheme(url).parse()).transpose().map_err(|_| "the proxy's URL is not valid")?;
    config.root_cert = authorities(&cluster)?;
    config.default_namespace = context.namespace.unwrap_or(config.default_namespace);
    config.accept_invalid_certs = cluster.insecure_skip_tls_verify.unwrap_or_default();
    config.disable_compression = cluster.disable_compression.unwrap_or_default();
    config.tls_server_name = cluster.tls_server_name;
    Ok(config)
}

fn authorities(cluster: &Cluster) -> Result<Option<Vec<Vec<u8>>>, BoxError> {
    let pem = match (&cluster.certificate_authority_data, &cluster.certificate_authority) {
        (Some(data), _) if !data.is_empty() => BASE64_STANDARD.decode(data.replace(char::is_whitespace, ""))?,
        (_, Some(path)) if !path.is_empty() => {
            std::fs::read(path).map_err(|error| format!("cannot read {path}: {error}"))?
        }
        _ => return Ok(None),
    };
    let certificates = CertificateDer::pem_slice_iter(&pem).map(|found| found.map(|der| der.to_vec()));
    Ok(Some(certificates.collect::<Result<_, _>>()?))
}

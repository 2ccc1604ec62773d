//! A real mutating admission webhook, for the tests of drift.

use std::io::{BufReader, Read, Write};
use std::net::TcpListener;

use base64::prelude::{BASE64_STANDARD, Engine};
use rustls::{ServerConnection, StreamOwned};
use serde_json::{Value, json};

use crate::Cluster;
use crate::server::{Certificate, Head, serve, tls};

/// Has `mutate` give a JSON Patch for each request to create or update a Deployment in the namespace.
pub fn mutate_deployments(cluster: &Cluster, namespace: &str, mutate: fn(&Value) -> Value) -> anyhow::Result<()> {
    let (tls, authority) = tls(Certificate::Issued)?;
    let listener = TcpListener::bind("127.0.0.1:0")?;
    let url = format!("https://127.0.0.1:{}", listener.local_addr()?.port());
    serve(listener, move |socket| {
        let mut stream = BufReader::new(StreamOwned::new(ServerConnection::new(tls.clone())?, socket));
        let length = Head::read(&mut stream)?.headers.get("content-length").map_or(Ok(0), |length| length.parse())?;
        let mut review: Value = serde_json::from_reader((&mut stream).take(length))?;
        let patch = BASE64_STANDARD.encode(mutate(&review["request"]).to_string());
        review["response"] =
            json!({"uid": review["request"]["uid"], "allowed": true, "patchType": "JSONPatch", "patch": patch});
        let body = review.to_string();
        let head = "HTTP/1.1 200 OK\r\nConnection: close\r\nContent-Type: application/json";
        write!(stream.get_mut(), "{head}\r\nContent-Length: {}\r\n\r\n{body}", body.len())?;
        Ok(stream.get_mut().flush()?)
    });
    let configuration = json!({
        "apiVersion": "admissionregistration.k8s.io/v1",
        "kind": "MutatingWebhookConfiguration",
        "metadata": {"name": namespace},
        "webhooks": [{
            "name": "mutate.example.com",
            "admissionReviewVersions": ["v1"],
            "sideEffects": "None",
            "timeoutSeconds": 30,
            "clientConfig": {"url": url, "caBundle": BASE64_STANDARD.encode(authority)},
            "namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": namespace}},
            "rules": [{"apiGroups": ["apps"], "apiVersions": ["v1"], "resources": ["deployments"], "operations": ["CREATE", "UPDATE"]}],
        }],
    });
    cluster.apply(&configuration.to_string()).map(drop)
}

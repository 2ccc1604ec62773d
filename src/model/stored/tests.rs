//! Pins the names and hashes of what is stored, and checks that it reads back the same.

use kube::ResourceExt;
use serde_json::json;
use tidegate_api::{Bundle, BundleResource, Content, Options};
use tidegate_testing::parse;

use super::*;

fn payload() -> Payload {
    Payload { objects: vec![parse("{kind: ConfigMap, apiVersion: v1, metadata: {name: a}}")], ..Payload::default() }
}

fn open(chunks: &[Content]) -> Result<Payload, crate::diagnostic::Diagnostic> {
    Payload::open(
        &chunks.iter().flat_map(|chunk| chunk.spec.content.0.clone()).collect::<Vec<_>>(),
        &chunks[0].spec.sha256sum,
    )
}

#[test]
fn names_and_ids_never_change() {
    assert_eq!(
        payload().to_contents(b"key").unwrap()[0].name_any(),
        "s-a8a6e57e35ce4c5e9abe506810fb1be326b7553dbb5ed5e1c7d0575c5a351"
    );
    assert_ne!(payload().name(b"key"), payload().name(b"another key"));
    let id = DeploymentId::new("s-1", &parse("{namespace: web, forceSyncGeneration: 2}"));
    assert_eq!(id.as_str(), "s-1:ed915210b3053dcb58de64514f5672e149fdf44a837b95462eb954f406566368");
    assert_eq!(
        values::PackedValues::new(&parse::<crate::variant::DeploymentValues>("{values: {a: 1}}"), b"key").unwrap().hash,
        "fa11ec72b671b6420aa32f3e4ddafd4bb6593137"
    );
}

#[test]
fn options_that_change_no_object_change_no_id() {
    let quiet =
        "{keepResources: true, createNamespace: true, yaml: {overlays: [a]}, schedule: x, helm: {timeoutSeconds: 5},
                  diff: {comparePatches: [{kind: A}]}, correctDrift: {enabled: true}}";
    assert_eq!(DeploymentId::new("s-1", &parse(quiet)), DeploymentId::new("s-1", &Options::default()));
}

#[test]
fn only_whole_content_of_a_known_version_opens() {
    let chunks = payload().to_contents(b"key").unwrap();
    assert_eq!(open(&chunks), Ok(payload()));
    assert!(Payload::open(&chunks[0].spec.content.0, "0").unwrap_err().message.contains("damaged"));
    let refusal = versioned::read::<Payload>(br#"{"version": 3}"#);
    assert_eq!(refusal, Err(versioned::ReadError::TooNew { version: 3, newest: 2 }));
}

#[test]
fn a_bundle_is_stored_without_its_values_and_its_large_files() {
    let mut bundle: Bundle =
        parse("{metadata: {name: a, namespace: one}, spec: {targets: [{helm: {values: {word: hunter2}}}]}}");
    let noise = (0..40_000_u32).map(|index| crate::base::names::sha256_hex(index.to_le_bytes())).collect();
    bundle.spec.resources.push(BundleResource { name: "a".into(), content: noise, ..BundleResource::default() });
    let mut parts = Parts::of(bundle.clone()).unwrap();
    assert!(
        parts.contents.len() > 1
            && parts.bundle.spec.resources.is_empty()
            && !json!(parts.bundle).to_string().contains("hunter2")
    );
    assert!(open(&parts.contents[..1]).is_err());
    assert_eq!(
        parts.bundle.spec.contents_id, "s-ee3b260a4941386d946daf8a9abbf2f8066836562d3213000c2ec8f704f4b",
        "a stored Bundle refers to its files by this name"
    );

    let joined = Parts::join(&parts.bundle, open(&parts.contents).ok(), parts.values.as_ref()).unwrap();
    assert_eq!(joined.resources, bundle.spec.resources);
    assert_eq!(joined.targets, bundle.spec.targets);
    parts.bundle.metadata.namespace = Some("two".into());
    assert!(
        Parts::join(&parts.bundle, open(&parts.contents).ok(), None).unwrap_err().message.contains("this namespace")
    );
}

#[test]
fn files_with_no_secret_stay_in_the_bundle() {
    let bundle: Bundle =
        parse("{metadata: {name: a}, spec: {resources: [{name: a.yaml, content: 'kind: ConfigMap'}]}}");
    let parts = Parts::of(bundle.clone()).unwrap();
    assert!(parts.values.is_none() && parts.bundle.spec == bundle.spec);
}

#[test]
fn a_stored_bundle_shows_no_secret_value_or_patch() {
    let patches = "patches: [{operations: [{path: /data/a, value: hunter2}]}]";
    let templated = "helm: {templateValues: {word: hunter2}}";
    for spec in [
        "resources: [{name: secret.yaml, content: 'kind: Secret'}, {name: a.env, content: hunter2}]".into(),
        patches.into(),
        templated.into(),
        "helm: {repo: 'https://me:hunter2@host', chart: web}".into(),
        "helm: {chart: 'git::ssh://host/web?sshkey=hunter2'}".into(),
        format!("resources: [{{name: a, content: b}}], targets: [{{name: a}}, {{{patches}}}, {{{templated}}}]"),
    ] {
        let bundle: Bundle = parse(&format!("{{metadata: {{name: a, namespace: one}}, spec: {{{spec}}}}}"));
        let parts = Parts::of(bundle.clone()).unwrap();
        assert!(parts.contents.is_empty() && !json!(parts.bundle).to_string().contains("hunter2"), "{spec}");
        let joined = Parts::join(&parts.bundle, None, parts.values.as_ref()).unwrap();
        assert_eq!(joined, tidegate_api::BundleSpec { values_hash: parts.bundle.spec.values_hash, ..bundle.spec });
    }
}

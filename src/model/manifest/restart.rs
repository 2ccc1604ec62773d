//! `downstreamResources[].restart`: puts a hash of each copy into the pod templates that read it.

use std::collections::BTreeMap;

use serde_json::Value;
use tidegate_api::labels;

use super::kinds;
use crate::base::object::{self, text};

/// The hashes that the hub has put on the copies, by kind and name.
pub struct CopyHashes(BTreeMap<(String, String), String>);

impl CopyHashes {
    pub fn of(copies: &[Value]) -> Self {
        let entry = |copy: &Value| {
            let hash = copy["metadata"]["annotations"][labels::COPY_HASH].as_str()?;
            Some(((text(copy, "/kind").to_owned(), text(copy, "/metadata/name").to_owned()), hash.to_owned()))
        };
        Self(copies.iter().filter_map(entry).collect())
    }

    /// `namespace` is that of the copies. A Job's template is immutable, and a CronJob's next pod reads the copy anew.
    pub fn annotate(&self, workload: &mut Value, namespace: &str) {
        let key = object::key(workload);
        let is_job = key.group() == "batch" && kinds::is_namespaced(&key).is_some();
        let Some(template) = workload.pointer_mut("/spec/template").filter(|_| key.namespace == namespace && !is_job)
        else {
            return;
        };
        let read = self.0.iter().filter(|((kind, name), _)| refers_to(&template["spec"], kind, name));
        let hashes: Vec<&str> = read.map(|(_, hash)| hash.as_str()).collect();
        let is_map = |value: &Value| value.is_null() || value.is_object();
        if !hashes.is_empty() && is_map(&template["metadata"]) && is_map(&template["metadata"]["annotations"]) {
            template["metadata"]["annotations"][labels::COPY_HASH] = hashes.join(",").into();
        }
    }
}

/// Whether a variable or a volume of the pod comes from that Secret or ConfigMap.
fn refers_to(value: &Value, kind: &str, name: &str) -> bool {
    let keys = if kind == "Secret" {
        ["secret", "secretRef", "secretKeyRef"]
    } else {
        ["configMap", "configMapRef", "configMapKeyRef"]
    };
    match value {
        Value::Array(items) => items.iter().any(|item| refers_to(item, kind, name)),
        Value::Object(fields) => fields.iter().any(|(key, field)| {
            let names_it = field["name"] == name || field["secretName"] == name;
            (names_it && keys.contains(&key.as_str())) || refers_to(field, kind, name)
        }),
        _ => false,
    }
}

#[cfg(test)]
mod tests {
    use tidegate_testing::parse;

    use super::*;

    #[test]
    fn only_a_workload_that_reads_the_copy_gets_its_hash() {
        let copy = parse("{kind: Secret, metadata: {name: db, annotations: {tidegate.io/copy-hash: abc}}}");
        let hashes = CopyHashes::of(&[copy, parse("{kind: Secret, metadata: {name: plain}}")]);
        let variable = "containers: [{env: [{valueFrom: {secretKeyRef: {name: db}}}]}]";
        for (kind, namespace, pod, want) in [
            ("apps/v1, kind: Deployment", "shop", variable, "abc"),
            ("apps/v1, kind: Deployment", "shop", "volumes: [{secret: {secretName: db}}]", "abc"),
            ("apps/v1, kind: DaemonSet", "shop", "volumes: [{projected: {sources: [{secret: {name: db}}]}}]", "abc"),
            ("apps/v1, kind: Deployment", "shop", "containers: [{envFrom: [{configMapRef: {name: db}}]}]", ""),
            ("apps/v1, kind: Deployment", "shop", "containers: [{envFrom: [{secretRef: {name: plain}}]}]", ""),
            ("apps/v1, kind: Deployment", "other", variable, ""),
            ("batch/v1, kind: Job", "shop", variable, ""),
        ] {
            let mut workload = parse(&format!(
                "{{apiVersion: {kind}, metadata: {{namespace: {namespace}}}, spec: {{template: {{spec: {{{pod}}}}}}}}}"
            ));
            hashes.annotate(&mut workload, "shop");
            assert_eq!(text(&workload, "/spec/template/metadata/annotations/tidegate.io~1copy-hash"), want, "{pod}");
        }
    }
}

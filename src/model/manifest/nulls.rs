//! Drops the blank fields of a custom resource that its schema gives a type.
//!
//! The server drops those from what `kubectl apply` sends, and refuses them in a server-side apply.

use serde_json::Value;

use crate::base::object::{self, items};

pub fn has_any(value: &Value) -> bool {
    match value {
        Value::Object(fields) => fields.values().any(|field| field.is_null() || has_any(field)),
        Value::Array(items) => items.iter().any(has_any),
        _ => false,
    }
}

/// A null stays where `crd` calls the field nullable, or leaves its content open.
pub fn drop_typed(resource: &mut Value, crd: &Value) {
    let api_version = object::key(resource).api_version;
    let version = api_version.rsplit('/').next().unwrap_or_default();
    if let Some(found) = items(crd, "/spec/versions").iter().find(|found| found["name"] == version) {
        walk(resource, &found["schema"]["openAPIV3Schema"]);
    }
}

fn walk(value: &mut Value, schema: &Value) {
    match value {
        Value::Object(fields) => fields.retain(|name, field| {
            let own = schema["properties"].get(name).unwrap_or(&schema["additionalProperties"]);
            walk(field, own);
            !field.is_null() || !own.is_object() || own["nullable"] == true
        }),
        Value::Array(items) => items.iter_mut().for_each(|item| walk(item, &schema["items"])),
        _ => {}
    }
}

#[cfg(test)]
mod tests {
    use tidegate_testing::parse;

    use super::*;

    #[test]
    fn a_null_stays_only_where_the_schema_allows_it() {
        let crd = parse(
            "spec: {versions: [{name: v1, schema: {openAPIV3Schema: {properties: {
               typed: {type: object}, nullable: {type: string, nullable: true}, open: {type: object},
               map: {additionalProperties: {type: string}}, list: {items: {properties: {a: {type: string}}}}}}}}]}",
        );
        let mut resource: Value = parse(
            "{apiVersion: a/v1, typed: null, nullable: null, open: {a: null}, map: {a: null}, list: [{a: null}]}",
        );
        assert!(has_any(&resource));
        drop_typed(&mut resource, &crd);
        assert_eq!(
            resource,
            parse::<Value>("{apiVersion: a/v1, nullable: null, open: {a: null}, map: {}, list: [{}]}")
        );
    }
}

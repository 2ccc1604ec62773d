//! How values are stored: schemaless ones without pruning, and zero ones not at all.

use std::borrow::Cow;

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

/// Fleet leaves zero values out of its objects, and dashboards expect the same of us.
pub(crate) fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

/// A map of any shape.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct AnyMap(pub Map<String, Value>);

/// A value of any type.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct AnyValue(pub Value);

impl JsonSchema for AnyMap {
    fn schema_name() -> Cow<'static, str> {
        "AnyMap".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({"type": "object", "nullable": true, "x-kubernetes-preserve-unknown-fields": true})
    }
}

impl JsonSchema for AnyValue {
    fn schema_name() -> Cow<'static, str> {
        "AnyValue".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({"x-kubernetes-preserve-unknown-fields": true})
    }
}

//! Interprets the API server's refusal of an object. Where the server gives only text, this is the one place that reads it.

use tidegate_api::ResourceKey;
use tidegate_model::base::secrets::Masker;
use tidegate_model::{ApiError, describe};
use tidegate_plan::member::{DeployError, DesiredObject};

/// How the server's message begins when a manifest does not fit the schema.
const SCHEMA_MISMATCH: &str = "failed to create typed patch object";

/// Whether the object itself is at fault. The server answers 500 to a field that the schema lacks.
pub fn is_invalid(error: &kube::Error) -> bool {
    !refused_fields(error).is_empty()
        || matches!(error, kube::Error::Api(status) if status.message.starts_with(SCHEMA_MISMATCH))
}

/// The fields whose values failed the server's validation.
pub fn refused_fields(error: &kube::Error) -> Vec<&str> {
    let kube::Error::Api(status) = error else { return Vec::new() };
    let causes = status.details.iter().filter(|_| status.code == 422).flat_map(|details| &details.causes);
    let mut fields: Vec<&str> = causes.map(|cause| cause.field.as_str()).filter(|field| !field.is_empty()).collect();
    fields.dedup();
    fields
}

/// Whether `one` refuses some fields, and only such as `other` refuses too.
pub fn is_subset(one: &kube::Error, other: &kube::Error) -> bool {
    let fields = refused_fields(one);
    !fields.is_empty() && fields.iter().all(|field| refused_fields(other).contains(field))
}

/// Why each field is refused, unless all are immutable. The server has no code for that, and each kind its own words.
pub fn causes_unless_immutable(error: &kube::Error) -> Option<String> {
    const IMMUTABLE: [&str; 5] =
        ["immutable", "may not change", "cannot change", "updates to statefulset spec", "may not be changed"];
    let kube::Error::Api(status) = error else { return None };
    let causes = status.details.iter().flat_map(|details| &details.causes);
    let mutable = causes.filter(|cause| !IMMUTABLE.iter().any(|words| cause.message.contains(words)));
    let texts: Vec<String> = mutable.map(|cause| format!("{}: {}", cause.field, cause.message)).collect();
    (!texts.is_empty()).then(|| texts.join("; "))
}

/// The server refuses every apply to a custom resource that holds a version, a type or a field which its CRD lacks in
/// some version that `managedFields` names.
pub fn is_outdated_custom_resource(error: &kube::Error) -> bool {
    const SIGNS: [&str; 3] = [
        "request to convert CR to an invalid group/version",
        "failed to create typed live object",
        "field not declared in schema",
    ];
    let message = describe(error);
    !is_invalid(error) && SIGNS.iter().any(|sign| message.contains(sign))
}

/// The error of a call about an object, with the object's name and without the data of a Secret.
pub fn about(desired: &DesiredObject, error: &kube::Error) -> DeployError {
    let error = if is_invalid(error) {
        let message = describe(error);
        let detail = message.strip_prefix(SCHEMA_MISMATCH).and_then(|rest| rest.split_once("): "));
        DeployError::invalid(detail.map_or(message.as_str(), |(_, cause)| cause))
    } else {
        DeployError::Api(ApiError::from(error))
    };
    masked(desired, error)
}

/// The error with the object's name, and without the data of a Secret.
pub fn masked(desired: &DesiredObject, error: DeployError) -> DeployError {
    let mut masker = Masker::default();
    masker.learn_object(&desired.object);
    masker.learn_object(desired.to_send());
    error.masked(&masker).context(&desired.key)
}

pub fn unknown_kind(key: &ResourceKey) -> DeployError {
    DeployError::invalid(format!(
        "{key}: this cluster has no kind {} in {}; check the spelling, or deploy its CRD",
        key.kind, key.api_version
    ))
}

#[cfg(test)]
mod tests {
    use serde_json::json;
    use tidegate_model::base::object;

    use super::*;

    #[test]
    fn a_refusal_keeps_its_class_and_shows_no_secret() {
        let object = json!({"apiVersion": "v1", "kind": "Secret", "stringData": {"password": "hunter2"}});
        let desired = DesiredObject { key: object::key(&object), object, ..DesiredObject::default() };
        for (code, message, is_transient) in [
            (503, "cannot store hunter2", true),
            (403, "the policy forbids hunter2", false),
            (500, "failed to create typed patch object (a/b): hunter2 is no field", false),
        ] {
            let error = kube::Error::Api(kube::core::Status::failure(message, "").with_code(code).boxed());
            let error = about(&desired, &error);
            assert_eq!(error.is_transient(), is_transient, "{message}");
            assert!(!format!("{error} {error:?}").contains("hunter2"), "{error:?}");
        }
    }
}

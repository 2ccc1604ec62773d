//! Tells the objects that are still encrypted, those that are meant to be, and those that have stand-ins.

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::Value;
use tidegate_api::labels;

use super::ciphertext::{PREFIX, STAND_IN};
use crate::base::object::{self, text};
use crate::diagnostic::Diagnostic;

fn is_for_operator(document: &Value) -> bool {
    text(document, "/kind").ends_with("SopsSecret") || document["metadata"]["annotations"][labels::DECRYPT] == "false"
}

/// Whether a document is encrypted, and is not for an operator on the member to decrypt.
pub fn is_to_decrypt(document: &Value) -> bool {
    let sops = &document["sops"];
    (sops["mac"].is_string() || sops["lastmodified"].is_string()) && !is_for_operator(document)
}

/// Refuses ciphertext that has reached an object by some way that is not decrypted, such as a List or pasted text.
pub fn check_decrypted(object: &Value) -> Result<(), Diagnostic> {
    let advice = "keep it in a file as SOPS wrote it, so that it can be decrypted";
    if is_to_decrypt(object) {
        return Err(format!("it is encrypted; {advice}").into());
    }
    // A CRD's descriptions may have examples.
    if is_for_operator(object) || object["kind"] == "CustomResourceDefinition" {
        return Ok(());
    }
    let data = object["data"].as_object().into_iter().flatten().filter(|_| object::is_secret(&object::key(object)));
    let decoded = |value: &Value| BASE64_STANDARD.decode(value.as_str().unwrap_or_default()).unwrap_or_default();
    let mut encoded = data.filter(|(_, value)| has_loose_ciphertext(&String::from_utf8_lossy(&decoded(value))));
    match encoded.next().map(|(key, _)| format!(".data.{key}")).or_else(|| path_of_ciphertext(object)) {
        Some(path) => Err(format!("{} is still encrypted; {advice}", path.trim_start_matches('.')).into()),
        None => Ok(()),
    }
}

/// A whole file, with its metadata, is for the workload to decrypt.
fn has_loose_ciphertext(text: &str) -> bool {
    text.contains(PREFIX) && (text.starts_with(PREFIX) || (text.contains(",iv:") && !text.contains("lastmodified")))
}

fn path_of_ciphertext(value: &Value) -> Option<String> {
    match value {
        Value::String(text) => has_loose_ciphertext(text).then(String::new),
        Value::Array(items) => {
            items.iter().enumerate().find_map(|(at, item)| Some(format!("[{at}]{}", path_of_ciphertext(item)?)))
        }
        Value::Object(map) => map.iter().find_map(|(key, item)| Some(format!(".{key}{}", path_of_ciphertext(item)?))),
        _ => None,
    }
}

/// Whether a render with no key cannot tell which object this is.
pub fn is_unknown(object: &Value) -> bool {
    ["/apiVersion", "/kind", "/metadata/name", "/metadata/namespace"]
        .iter()
        .any(|at| text(object, at).contains(STAND_IN))
}

/// Whether an object of a render with no key may have a stand-in. In a Secret, one may be encoded beyond recognition.
pub fn may_have_stand_in(object: &Value) -> bool {
    object::is_secret(&object::key(object)) || object.to_string().contains(STAND_IN)
}

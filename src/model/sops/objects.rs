//! Tells the objects that are still encrypted, those that are meant to be, and those that have stand-ins.

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::Value;
use tidegate_api::labels;

use super::ciphertext::{PREFIX, STAND_IN};
use crate::base::object::{self, text};
use crate::diagnostic::Diagnostic;

/// Whether a document is encrypted, and is not for an operator on the member to decrypt.
pub fn is_to_decrypt(document: &Value) -> bool {
    let is_for_operator = text(document, "/kind").ends_with("SopsSecret")
        || document["metadata"]["annotations"][labels::DECRYPT] == "false";
    let sops = &document["sops"];
    (sops["mac"].is_string() || sops["lastmodified"].is_string()) && !is_for_operator
}

/// Refuses ciphertext that has reached an object by some way that is not decrypted, such as a List or pasted text.
pub fn check_decrypted(object: &Value) -> Result<(), Diagnostic> {
    let advice = "keep it in a file as SOPS wrote it, so that it can be decrypted";
    if is_to_decrypt(object) {
        return Err(format!("it is encrypted; {advice}").into());
    }
    let is_kept = object["metadata"]["annotations"][labels::DECRYPT] == "false";
    if object::is_secret(&object::key(object)) && !is_kept {
        // Base64 of whole groups of three bytes is the same whatever follows.
        for (field, start) in [("stringData", PREFIX.into()), ("data", BASE64_STANDARD.encode(PREFIX))] {
            for (key, value) in object[field].as_object().into_iter().flatten() {
                if value.as_str().is_some_and(|text| text.starts_with(PREFIX) || text.starts_with(&start)) {
                    return Err(format!("{field}.{key} is still encrypted; {advice}").into());
                }
            }
        }
    }
    Ok(())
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

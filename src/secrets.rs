//! Keeps the data of Secrets out of what is shown.

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::Value;

const MASK: &str = "***";

/// Hides the values in a patch to a Secret, and leaves the keys. Annotations can embed the whole Secret.
pub fn mask_patch(patch: &mut Value) {
    for pointer in ["/data", "/stringData", "/metadata/annotations"] {
        if let Some(Value::Object(values)) = patch.pointer_mut(pointer) {
            values.values_mut().filter(|value| !value.is_null()).for_each(|value| *value = MASK.into());
        }
    }
}

/// Hides the values of `secret` in a message of the API server, which echoes what it refuses.
pub fn mask_message(message: &str, secret: &Value) -> String {
    let mut forms = Vec::new();
    for value in secret["data"].as_object().into_iter().flat_map(|data| data.values()) {
        let written = value.as_str().map_or_else(|| value.to_string(), str::to_owned);
        forms.extend(BASE64_STANDARD.decode(&written).ok().and_then(|bytes| String::from_utf8(bytes).ok()));
        forms.push(written);
    }
    forms.retain(|form| !form.is_empty());
    forms.sort_by_key(|form| std::cmp::Reverse(form.len()));
    forms.iter().fold(message.to_owned(), |message, form| message.replace(form, MASK))
}

/// A URL without the user name and password in it.
pub fn mask_url(url: &str) -> String {
    match url.split_once("://").and_then(|(scheme, rest)| Some((scheme, rest.rsplit_once('@')?.1))) {
        Some((scheme, rest)) => format!("{scheme}://{MASK}@{rest}"),
        None => url.to_owned(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn values_are_hidden_in_either_form() {
        let secret = serde_json::json!({"data": {"a": "aHVudGVyMg==", "pin": 4711, "none": ""}});
        assert_eq!(mask_message("hunter2, aHVudGVyMg== or 4711", &secret), "***, *** or ***");
    }

    #[test]
    fn a_password_is_hidden_whatever_it_holds() {
        assert_eq!(mask_url("https://me:p@ss/w@example.com/repo"), "https://***@example.com/repo");
        assert_eq!(mask_url("https://example.com/repo"), "https://example.com/repo");
    }
}

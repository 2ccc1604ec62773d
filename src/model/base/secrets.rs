//! Keeps the data of Secrets out of what is shown.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use base64::prelude::{BASE64_STANDARD, Engine};
use regex::{Captures, Regex};
use serde_json::Value;

use super::outline::Outline;

const MASK: &str = "***";

/// Hides the values in a patch to a Secret, and leaves the keys. Annotations can embed the whole Secret.
pub fn mask_patch(patch: &mut Value) {
    for pointer in ["/data", "/stringData", "/metadata/annotations"] {
        if let Some(Value::Object(values)) = patch.pointer_mut(pointer) {
            values.values_mut().filter(|value| !value.is_null()).for_each(|value| *value = MASK.into());
        }
    }
}

/// Hides every value, and leaves the keys.
pub fn mask_leaves(patch: &mut Value) {
    match patch {
        Value::Null => {}
        Value::Object(map) => map.values_mut().for_each(mask_leaves),
        _ => *patch = MASK.into(),
    }
}

/// Whether a Secret's value, in base64, holds a private key in PEM, or cannot be decoded to tell.
pub fn may_hold_a_key(encoded: &str) -> bool {
    BASE64_STANDARD.decode(encoded).map_or(true, |bytes| String::from_utf8_lossy(&bytes).contains("PRIVATE KEY"))
}

static WORD: LazyLock<Regex> = LazyLock::new(|| Regex::new("[0-9A-Za-z]+").expect("the pattern is valid"));

/// Hides secret values in the messages of servers and programs, which echo what they refuse. It is first given the
/// values to hide, with the `learn_` methods.
#[derive(Default)]
pub struct Masker {
    forms: Vec<String>,
    /// Those of the decrypted values. A server that parses a value quotes the part at which it fails.
    words: BTreeSet<String>,
    /// The files of a chart that may have rendered a Secret in a form that is not among those.
    withheld_chart: Option<Vec<String>>,
    /// The account that the bundle acts as. It comes from no template, so a refusal may name it.
    pub user: Option<String>,
}

impl Masker {
    /// From now on, [`Self::mask_rendered`] keeps nothing of a message but its outline.
    pub fn withhold_render_of(&mut self, chart_files: Vec<String>) {
        self.withheld_chart = Some(chart_files);
    }

    /// For a message that may quote what a chart's templates made.
    pub fn mask_rendered(&self, message: &str) -> String {
        match &self.withheld_chart {
            Some(files) => {
                let refusal =
                    self.user.as_ref().map(|user| format!("User \"{user}\" cannot")).filter(|it| message.contains(it));
                let refusal = refusal.map(|refusal| format!(" ({refusal} do this)")).unwrap_or_default();
                format!("{}{refusal}", Outline::of(message, files))
            }
            None => {
                let message = self.mask(message);
                // What comes first names the object.
                let (subject, cause) = message.split_at(message.find(": ").unwrap_or(0));
                let hide =
                    |word: &Captures| if self.words.contains(&word[0]) { MASK.into() } else { word[0].to_owned() };
                format!("{subject}{}", WORD.replace_all(cause, hide))
            }
        }
    }

    /// Learns the data of an object, if it is a Secret, in both its forms.
    pub fn learn_object(&mut self, object: &Value) {
        if crate::base::object::is_secret(&crate::base::object::key(object)) {
            let data = object["data"].as_object().into_iter().flat_map(|data| data.values());
            for encoded in data.filter_map(Value::as_str) {
                self.forms.extend(BASE64_STANDARD.decode(encoded).ok().and_then(|bytes| String::from_utf8(bytes).ok()));
                self.forms.push(encoded.into());
            }
            self.learn_strings(&object["stringData"]);
        }
    }

    /// Learns every string and number in a value, also as a chart would encode it.
    pub fn learn_strings(&mut self, value: &Value) {
        match value {
            Value::String(text) => self.forms.extend([text.clone(), BASE64_STANDARD.encode(text)]),
            Value::Number(number) => self.learn_strings(&number.to_string().into()),
            Value::Array(items) => items.iter().for_each(|item| self.learn_strings(item)),
            Value::Object(map) => map.values().for_each(|item| self.learn_strings(item)),
            _ => {}
        }
    }

    /// Learns the values that were decrypted.
    pub fn learn_decrypted(&mut self, secrets: &[String]) {
        for secret in secrets {
            self.learn_strings(&secret.as_str().into());
            // A whole file has many ordinary words, which a message needs too.
            let shortest = if secret.trim().contains('\n') { 8 } else { 3 };
            self.words
                .extend(WORD.find_iter(secret).filter(|word| word.len() >= shortest).map(|word| word.as_str().into()));
        }
    }

    /// Masks each string in a value. One that is a secret as a whole is hidden however short it is.
    pub fn mask_strings(&self, value: &mut Value) {
        match value {
            Value::String(text) if self.forms.contains(text) => *text = MASK.into(),
            Value::String(text) => *text = self.mask(text),
            Value::Number(number) if self.forms.contains(&number.to_string()) => *value = MASK.into(),
            Value::Array(items) => items.iter_mut().for_each(|item| self.mask_strings(item)),
            Value::Object(map) => map.values_mut().for_each(|item| self.mask_strings(item)),
            _ => {}
        }
    }

    /// Learns Helm values from git, but only in the single quotes that Helm's schema errors put them in. Most values
    /// are ordinary names, which other messages must be able to show.
    pub fn learn_values(&mut self, values: &Value) {
        let mut plain = Self::default();
        plain.learn_strings(values);
        self.forms.extend(plain.forms.iter().map(|text| format!("'{text}'")));
    }

    /// A short value is hidden only where it stands in quotes: masking it within words would give it away.
    pub fn mask(&self, message: &str) -> String {
        // A server quotes a value with its line breaks and quotes escaped.
        let escaped: Vec<String> = self.forms.iter().map(|form| Value::from(form.as_str()).to_string()).collect();
        let escaped = escaped.iter().map(|quoted| &quoted[1..quoted.len() - 1]);
        let plain = self.forms.iter().flat_map(|form| [form.as_str(), form.trim()]);
        let mut forms: Vec<&str> = plain.chain(escaped).filter(|form| !form.is_empty()).collect();
        forms.sort_by_key(|form| std::cmp::Reverse(form.len()));
        forms.into_iter().fold(message.to_owned(), |message, form| match form.len() {
            ..6 => message
                .replace(&format!("\"{form}\""), &format!("\"{MASK}\""))
                .replace(&format!("value: {form}:"), &format!("value: {MASK}:"))
                .replace(&format!("Value:{form}}}"), &format!("Value:{MASK}}}")),
            _ => message.replace(form, MASK),
        })
    }
}

/// A URL without the user name and password in it.
pub fn mask_url(url: &str) -> String {
    match url.split_once("://").and_then(|(scheme, rest)| Some((scheme, rest.rsplit_once('@')?.1))) {
        Some((scheme, rest)) => format!("{scheme}://{MASK}@{rest}"),
        None => url.to_owned(),
    }
}

/// Hides the login of each URL in a text.
pub fn mask_logins(text: &str) -> String {
    static LOGIN: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"://[^/\s]*@").expect("the pattern is valid"));
    LOGIN.replace_all(text, format!("://{MASK}@")).into()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_refusal_quotes_no_part_of_a_decrypted_value() {
        let mut masker = Masker::default();
        masker.learn_decrypted(&["sesame * web".into(), "the file\nhunter2hunter2\n".into()]);
        let refusal = r#"cronjob web: the value "sesame * web": parsing "sesame", near hunter2hunter2"#;
        assert_eq!(masker.mask_rendered(refusal), r#"cronjob web: the value "***": parsing "***", near ***"#);
    }

    #[test]
    fn values_are_hidden_in_either_form() {
        let mut masker = Masker::default();
        masker.learn_object(
            &serde_json::json!({"apiVersion": "v1", "kind": "Secret", "data": {"a": "aHVudGVyMg==", "b": "ZQ=="}}),
        );
        assert_eq!(masker.mask(r#"refused hunter2, aHVudGVyMg== and "e""#), r#"refused ***, *** and "***""#);
    }

    #[test]
    fn a_value_is_hidden_where_it_is_escaped() {
        let mut masker = Masker::default();
        masker.learn_strings(&"line one\nline \"two\"".into());
        assert_eq!(masker.mask(r#"refused "line one\nline \"two\"""#), r#"refused "***""#);
    }

    #[test]
    fn a_number_and_an_encoded_value_are_hidden() {
        let mut masker = Masker::default();
        masker.learn_strings(&serde_json::json!({"pin": 4711, "word": "hunter2"}));
        assert_eq!(masker.mask("got {Value:4711}, aHVudGVyMg=="), "got {Value:***}, ***");
    }

    #[test]
    fn a_password_is_hidden_whatever_it_holds() {
        assert_eq!(mask_url("https://me:p@ss/w@example.com/repo"), "https://***@example.com/repo");
        assert_eq!(mask_url("https://example.com/repo"), "https://example.com/repo");
    }
}

//! Reads a settings file into a type as leniently as Fleet does, but reports what it ignores.
//!
//! The type's schema guides the walk: keys match in any letter case, null is absent, an unknown key is a warning and
//! a wrong type is an error. So is a misspelt key without which a change would go out unchecked. Each
//! message has the line and the field.

use schemars::generate::SchemaSettings;
use schemars::{JsonSchema, Schema};
use serde::de::DeserializeOwned;
use serde_json::{Map, Value};
use tidegate_model::base::yaml::Lines;
use tidegate_model::base::{pointer, syntax, yaml};
use tidegate_model::targeting::selector;
use tidegate_model::{Diagnostic, suggestion};

use super::safety_keys;

/// The schema that [`read`] needs. Making it takes ten times as long as reading a file, so keep it for the next one.
pub fn schema_of<T: JsonSchema>() -> Schema {
    SchemaSettings::openapi3()
        .with(|settings| settings.inline_subschemas = true)
        .into_generator()
        .into_root_schema_for::<T>()
}

/// The first document of `bytes` as a `T`, with the lines of its keys. An empty file gives the default.
pub fn read<T: DeserializeOwned + Default>(
    bytes: &[u8],
    schema: &Schema,
    warnings: &mut Vec<Diagnostic>,
) -> Result<(T, Lines), Diagnostic> {
    let (documents, lines) = yaml::read_with_lines(bytes)?;
    let mut documents = documents.into_iter();
    let Some(first) = documents.next() else { return Ok(Default::default()) };
    if let Some(second) = documents.next() {
        return Err(
            Diagnostic::new("a second document would not be read; merge it into the first").at_line(second.line)
        );
    }
    if let Some(error) = first.repeated_key {
        return Err(error);
    }
    let value = Walk { text: &yaml::decode(bytes)?, lines: &lines, warnings }.value(
        first.value,
        schema.as_value(),
        &Position::default(),
    )?;
    Ok((serde_json::from_value(value).map_err(|error| Diagnostic::new(error.to_string()))?, lines))
}

/// Where a value is: as a JSON Pointer into the file, and as a field's name for messages.
#[derive(Default)]
struct Position {
    pointer: String,
    field: String,
}

impl Position {
    fn key(&self, written: &str, name: &str) -> Self {
        let dot = if self.field.is_empty() { "" } else { "." };
        Self { pointer: pointer::join(&self.pointer, written), field: format!("{}{dot}{name}", self.field) }
    }

    fn item(&self, index: usize) -> Self {
        Self { pointer: format!("{}/{index}", self.pointer), field: format!("{}[{index}]", self.field) }
    }

    /// Matches both `selector` and names such as `clusterSelector`.
    fn is_selector(&self) -> bool {
        self.field.ends_with("elector")
    }

    fn is_in_selector(&self) -> bool {
        self.field.contains("elector.")
    }
}

struct Walk<'a> {
    text: &'a str,
    lines: &'a Lines,
    warnings: &'a mut Vec<Diagnostic>,
}

impl Walk<'_> {
    fn value(&mut self, value: Value, schema: &Value, at: &Position) -> Result<Value, Diagnostic> {
        if let Some(choices) = choices(schema) {
            let fits = value.as_str().is_some_and(|text| choices.contains(&text));
            return if fits { Ok(value) } else { Err(self.wrong(at, &format!("one of {}", choices.join(", ")))) };
        }
        if let Some(problem) = syntax_problem(at, &value) {
            return Err(self.message_at(at, format!("{}: {problem}", at.field)));
        }
        let wanted = if schema["x-kubernetes-int-or-string"] == true { Some("limit") } else { schema["type"].as_str() };
        match (wanted, value) {
            (None, value)
            | (Some("string" | "limit"), value @ Value::String(_))
            | (Some("boolean"), value @ Value::Bool(_)) => Ok(value),
            (Some("integer"), value) if value.is_i64() => Ok(value),
            (Some("limit"), value) if value.as_i64().is_some_and(|number| i32::try_from(number).is_ok()) => Ok(value),
            (Some("object"), Value::Object(map)) => self.map(map, schema, at).map(Value::Object),
            (Some("array"), Value::Array(items)) => (items.into_iter().enumerate())
                .filter(|(_, item)| !item.is_null())
                .map(|(index, item)| self.value(item, &schema["items"], &at.item(index)))
                .collect(),
            (Some("string"), Value::Null) => Ok("".into()),
            (Some("string"), value @ (Value::Bool(_) | Value::Number(_)))
                if at.is_in_selector() && self.is_spelt(at, &value) =>
            {
                self.warn(at, format!("{} is read as \"{value}\"; put it in quotes to keep it as written", at.field));
                Ok(value.to_string().into())
            }
            (Some("string"), Value::Bool(_) | Value::Number(_)) => Err(self.wrong(at, "text; put it in quotes")),
            (Some("string"), _) => Err(self.wrong(at, "text")),
            (Some("boolean"), _) => Err(self.wrong(at, "true or false, without quotes")),
            (Some("integer"), _) => Err(self.wrong(at, "a whole number, without quotes")),
            (Some("limit"), _) => Err(self.wrong(at, "a whole number or a percentage")),
            (Some("array"), _) => Err(self.wrong(at, "a list")),
            (Some(_), Value::Bool(flag)) if schema["properties"]["enabled"].is_object() => {
                Err(self.wrong(at, &format!("a map, such as {{enabled: {flag}}}")))
            }
            (Some(_), _) => Err(self.wrong(at, "a map")),
        }
    }

    fn map(
        &mut self,
        map: Map<String, Value>,
        schema: &Value,
        at: &Position,
    ) -> Result<Map<String, Value>, Diagnostic> {
        let Some(fields) = schema["properties"].as_object() else {
            let entry = |(key, value): (String, Value)| {
                self.value(value, &schema["additionalProperties"], &at.key(&key, &key)).map(|value| (key, value))
            };
            return map.into_iter().map(entry).collect();
        };
        let mut known = Map::new();
        let has_namespace = map.keys().any(|key| ["namespace", "defaultnamespace"].contains(&&*key.to_lowercase()));
        for (key, value) in map {
            match fields.iter().find(|(name, _)| name.eq_ignore_ascii_case(&key)) {
                Some((name, _)) if value.is_null() && name == "gate" => {
                    return Err(self.wrong(&at.key(&key, name), "a map; `gate: {}` waits for all its clusters"));
                }
                Some(_) if value.is_null() => {}
                Some((name, field)) => {
                    let at = at.key(&key, name);
                    let value = self.value(value, field, &at)?;
                    if known.insert(name.clone(), value.clone()).is_some_and(|other| other != value) {
                        return Err(
                            self.message_at(&at, format!("{} is given twice, in different case; merge them", at.field))
                        );
                    }
                }
                None => {
                    let mut hint = suggestion(&key, fields.keys().map(String::as_str));
                    if at.is_selector() {
                        hint = format!(", so the selector may match everything; labels go under matchLabels{hint}");
                    }
                    // It is a GitRepo's field, and without either of these the objects would land in `default`.
                    let is_of_gitrepo = key == "targetNamespace" && fields.contains_key("defaultNamespace");
                    if is_of_gitrepo {
                        hint = "; did you mean \"namespace\" or \"defaultNamespace\"?".into();
                    }
                    let is_unsafe = (is_of_gitrepo && !has_namespace && at.field.is_empty())
                        || at.is_selector()
                        || safety_keys::is_unsafe_to_ignore(&at.field, fields, &key, &value);
                    let at = at.key(&key, &key);
                    if is_unsafe {
                        let hint = if hint.is_empty() { "; check its spelling and its indentation" } else { &hint };
                        return Err(
                            self.message_at(&at, format!("the unknown key {} cannot be ignored{hint}", at.field))
                        );
                    }
                    self.warn(&at, format!("the unknown key {} is ignored{hint}", at.field));
                }
            }
        }
        let mut required = schema["required"].as_array().into_iter().flatten().filter_map(Value::as_str);
        match required.find(|name| !known.contains_key(*name)) {
            Some(name) => Err(self.wrong(at, &format!("a map with the key {name}"))),
            None => Ok(known),
        }
    }

    /// Whether its line has the value as it was read. `1.10` and `yes` would select by another label than is meant.
    fn is_spelt(&self, at: &Position, value: &Value) -> bool {
        let line = self.lines.get(&at.pointer).and_then(|line| self.text.lines().nth(line - 1));
        let spelling = value.to_string();
        line.is_none_or(|line| {
            line.split(|c: char| c.is_whitespace() || ",:[]{}".contains(c)).any(|word| word == spelling)
        })
    }

    fn warn(&mut self, at: &Position, message: String) {
        self.warnings.push(self.message_at(at, message));
    }

    fn wrong(&self, at: &Position, wanted: &str) -> Diagnostic {
        let field = if at.field.is_empty() { "the file" } else { &at.field };
        self.message_at(at, format!("{field} must be {wanted}"))
    }

    fn message_at(&self, at: &Position, message: String) -> Diagnostic {
        Diagnostic { line: self.lines.get(&at.pointer).copied(), ..Diagnostic::new(message) }
    }
}

/// What is wrong with a duration or an operator. It is checked here, where its line is known.
fn syntax_problem(at: &Position, value: &Value) -> Option<Diagnostic> {
    let text = match value {
        Value::String(text) if !text.is_empty() => text.clone(),
        Value::Number(number) => number.to_string(),
        _ => return None,
    };
    let is_duration = at.field.starts_with("rolloutStrategy.")
        && [".gate.soak", ".progressDeadline"].iter().any(|name| at.field.ends_with(name));
    if is_duration {
        syntax::duration(&text).err()
    } else if at.is_in_selector() && at.field.ends_with("].operator") {
        selector::check_operator(&text).err()
    } else {
        None
    }
}

/// The values of an enum's schema.
fn choices(schema: &Value) -> Option<Vec<&str>> {
    // An optional enum is the first of two alternatives.
    let schema = schema["anyOf"].get(0).unwrap_or(schema);
    Some(schema["oneOf"].as_array()?.iter().filter_map(|choice| choice["enum"][0].as_str()).collect())
}

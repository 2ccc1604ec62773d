//! Copies a JSON value, replacing each key and string that is templated.

use std::cell::OnceCell;
use std::fmt;

use serde_json::{Map, Value};

use super::compile::OPEN;
use super::context::Context;
use super::{budget, engine, typing};
use crate::base::limits;
use crate::diagnostic::Diagnostic;

/// A string that starts with this stands for the label that the rest names.
pub const LABEL_PREFIX: &str = "global.fleet.clusterLabels.";

/// Where a value is. It is spelt out only for an error.
pub enum Path<'a> {
    Field(&'a str),
    Key(&'a Path<'a>, &'a str),
    Index(&'a Path<'a>, usize),
}

impl Path<'_> {
    pub fn error(&self, problem: impl fmt::Display) -> Diagnostic {
        let cut = |text: &str| limits::cut(text, limits::DETAIL_BYTES);
        Diagnostic::new(format!("{}: {}", cut(&self.to_string()), cut(&problem.to_string())))
    }
}

impl fmt::Display for Path<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Path::Field(field) => write!(f, "{field}"),
            Path::Key(parent, key) if key.contains('.') => write!(f, "{parent}[{key:?}]"),
            Path::Key(parent, key) => write!(f, "{parent}.{key}"),
            Path::Index(parent, index) => write!(f, "{parent}[{index}]"),
        }
    }
}

/// Evaluates the templates in one set of values, for one cluster.
pub struct Walk<'a> {
    cluster: &'a Context,
    /// Whether `${ }` is evaluated. Labels are substituted either way.
    templates: bool,
    /// Made for the first template, as most values have none.
    variables: OnceCell<gotmpl::Value>,
}

impl<'a> Walk<'a> {
    /// All templates of one walk share one budget.
    pub fn start(cluster: &'a Context, templates: bool) -> Self {
        budget::refill();
        Self { cluster, templates, variables: OnceCell::new() }
    }

    /// `labels` says whether label substitution reaches this far. In a list, it reaches only the maps.
    pub fn value(&self, value: &Value, path: &Path, labels: bool) -> Result<Value, Diagnostic> {
        match value {
            Value::String(text) => match text.strip_prefix(LABEL_PREFIX) {
                Some(label) if labels => Ok(self.cluster.label(label).into()),
                _ if self.is_template(text) => self.scalar(text, path),
                _ => Ok(value.clone()),
            },
            Value::Array(items) => (items.iter().enumerate())
                .map(|(index, item)| self.value(item, &Path::Index(path, index), labels && item.is_object()))
                .collect(),
            Value::Object(map) => self.map(map, path, labels).map(Value::Object),
            _ => Ok(value.clone()),
        }
    }

    pub fn map(&self, map: &Map<String, Value>, path: &Path, labels: bool) -> Result<Map<String, Value>, Diagnostic> {
        let mut result = Map::new();
        for (key, item) in map {
            let path = Path::Key(path, key);
            let key = if self.is_template(key) {
                let key = self.key(key, &path)?;
                // Otherwise a label could choose which neighbour to overwrite.
                if result.contains_key(&key) || (map.contains_key(&key) && !self.is_template(&key)) {
                    return Err(path.error("the key comes out the same as another key of its map; make them differ"));
                }
                key
            } else {
                key.clone()
            };
            result.insert(key, self.value(item, &path, labels)?);
        }
        Ok(result)
    }

    /// The value of a template that yields a YAML document.
    pub fn document(&self, source: &str, path: &Path) -> Result<Value, Diagnostic> {
        let value = if self.is_template(source) {
            self.run(source).and_then(|output| typing::document(&output))
        } else {
            typing::document(source)
        };
        value.and_then(budget::spend_on_result).map_err(|problem| path.error(problem))
    }

    fn key(&self, source: &str, path: &Path) -> Result<String, Diagnostic> {
        match self.scalar(source, path)? {
            Value::String(key) => Ok(key),
            key @ (Value::Bool(_) | Value::Number(_)) => Ok(key.to_string()),
            _ => Err(path.error("the key comes out empty, or as a map or a list; use default or quote")),
        }
    }

    fn scalar(&self, source: &str, path: &Path) -> Result<Value, Diagnostic> {
        let value = self.run(source).and_then(|output| {
            let value = typing::scalar(source, output.clone())?;
            Ok(if self.cluster.respells { value } else { typing::keeping_spelling(value, &output) })
        });
        value.and_then(budget::spend_on_result).map_err(|problem| path.error(problem))
    }

    fn run(&self, source: &str) -> Result<String, Diagnostic> {
        engine::run(source, self.variables.get_or_init(|| self.cluster.variables()))
    }

    fn is_template(&self, text: &str) -> bool {
        self.templates && text.contains(OPEN)
    }
}

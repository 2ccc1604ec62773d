//! Runs one template.

use std::fmt;
use std::sync::LazyLock;

use gotmpl::{MissingKey, Template, TemplateError, Value};

use super::{compile, context, functions};
use crate::diagnostic::{Diagnostic, suggestion};

/// How much longer than its source the output of a template may be.
const OUTPUT_BYTES: usize = 1 << 20;
const NAME: &str = "value";

/// Its clones share the function table.
static ENGINE: LazyLock<Template> =
    LazyLock::new(|| Template::new("").missing_key(MissingKey::Error).funcs(functions::for_engine()));

pub fn run(source: &str, variables: &Value) -> Result<String, Diagnostic> {
    let template = ENGINE.clone().add_parse_tree(NAME, compile::compile(source)?);
    let mut output = Bounded { text: String::new(), limit: source.len() + OUTPUT_BYTES };
    template.execute_template_fmt(&mut output, NAME, variables).map_err(|error| explain(error, source))?;
    Ok(output.text)
}

/// A buffer that refuses to grow past its limit.
struct Bounded {
    text: String,
    limit: usize,
}

impl fmt::Write for Bounded {
    fn write_str(&mut self, more: &str) -> fmt::Result {
        if self.text.len() + more.len() > self.limit {
            return Err(fmt::Error);
        }
        self.text.write_str(more)
    }
}

/// A message that holds nothing of the cluster's data, as it ends up in a status. The gotmpl crate reports a failed
/// function only as text, so this is the one place that reads such text.
fn explain(error: TemplateError, source: &str) -> String {
    match error {
        TemplateError::MissingKey { key } if key.starts_with("Cluster") => {
            format!("the key {key:?} is missing{}", suggestion(&key, context::VARIABLES))
        }
        TemplateError::MissingKey { key } => {
            format!("the key {key:?} is missing; set it on the cluster, or read it with get and default")
        }
        TemplateError::Write => format!("the result is larger than the limit of {} MiB", OUTPUT_BYTES >> 20),
        TemplateError::Exec(message) => match message.strip_prefix("fail: ") {
            Some(reason) if !source.contains(reason) => "the template calls fail".into(),
            _ if message.starts_with("can't use ") => "a range over a number takes only one variable".into(),
            _ => message,
        },
        TemplateError::FuncPanic { name, .. } => format!("{name} cannot handle its arguments"),
        other => other.to_string(),
    }
}

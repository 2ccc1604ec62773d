//! CEL expressions from repositories, with bounds on their time and memory.

mod cost;
#[cfg(test)]
mod tests;

use std::collections::HashMap;
use std::sync::{Arc, LazyLock};
use std::time::Duration;

use cel::{Context, Deadline, Env, ExecutionError, Program, RuntimeOptions, extensions};
use serde_json::Value;

use crate::diagnostic::Diagnostic;

const MAX_BYTES: usize = 2000;
/// The items that all the macros of one evaluation, such as `exists`, may visit.
const MAX_ITERATIONS: u64 = 10_000;
/// For macros that do much with each item. An ordinary expression takes microseconds.
const MAX_TIME: Duration = Duration::from_secs(1);
/// The parser recurses on every operator, with large frames.
const PARSER_STACK: usize = 64 << 20;
/// These look like variables in `sets.contains(…)`.
const NAMESPACES: [&str; 4] = ["sets", "strings", "base64", "optional"];
const TYPES: [&str; 10] = ["bool", "bytes", "double", "int", "list", "map", "null_type", "string", "type", "uint"];

/// It has the extensions that Flux has, so that published rules work unchanged.
static ENVIRONMENT: LazyLock<Arc<Env>> = LazyLock::new(|| {
    let mut environment = Env::stdlib();
    for extension in [extensions::strings, extensions::sets, extensions::encoders] {
        environment.add_extension(extension).expect("the extensions do not overlap");
    }
    environment.set_options(RuntimeOptions::default().with_max_iterations(MAX_ITERATIONS));
    Arc::new(environment)
});

#[derive(Debug)]
pub struct Expression {
    program: Program,
    source: String,
    has_macro: bool,
}

impl Expression {
    pub fn compile(source: &str) -> Result<Self, Diagnostic> {
        if source.len() > MAX_BYTES {
            return Err(format!("the expression is longer than the limit of {MAX_BYTES} bytes").into());
        }
        std::thread::scope(|scope| {
            let parser = std::thread::Builder::new().stack_size(PARSER_STACK).spawn_scoped(scope, || parse(source));
            let parser = parser.map_err(|error| format!("cannot start a thread to read the expression: {error}"))?;
            parser.join().unwrap_or_else(|_| Err("the expression is not valid CEL".into()))
        })
    }

    /// Whether it loops, as `exists` and `map` do.
    pub fn has_macro(&self) -> bool {
        self.has_macro
    }

    /// The names that it needs values for, sorted.
    pub fn variables(&self) -> Vec<String> {
        let references = self.program.references();
        let is_variable = |name: &&str| !NAMESPACES.contains(name) && !TYPES.contains(name);
        let mut names: Vec<String> = references.variables().into_iter().filter(is_variable).map(String::from).collect();
        names.sort();
        names
    }

    /// Each field of `variables` is one. A name that it lacks is an empty map, so that `has(status.phase)` works before
    /// an object has a status.
    pub fn holds(&self, variables: &Value) -> Result<bool, Diagnostic> {
        let deadline = Deadline::after(MAX_TIME);
        let mut context = Context::with_env(ENVIRONMENT.clone());
        context.set_interrupt(&deadline);
        let empty = Value::Object(Default::default());
        for name in self.variables() {
            let value = to_cel(variables.get(&name).unwrap_or(&empty));
            context.add_variable_from_value(name, value);
        }
        match self.program.execute(&context) {
            Ok(cel::Value::Bool(holds)) => Ok(holds),
            Ok(_) => Err("it must give true or false; compare the value, as with ==".into()),
            Err(error) => Err(explain(&error, &self.source).into()),
        }
    }
}

fn parse(source: &str) -> Result<Expression, Diagnostic> {
    let program = ENVIRONMENT.compile(source).map_err(|errors| {
        let first = errors.errors.first();
        let place = first.map(|error| format!(" at line {}, column {} of it", error.pos.0, error.pos.1));
        let reason = first.and_then(|error| error.msg.split(" expecting ").next()).unwrap_or_default();
        format!("the expression is not valid CEL{}: {reason}", place.unwrap_or_default())
    })?;
    let has_macro = cost::check(program.expression())?;
    let is_known = |name: &&str| {
        let mut spellings = NAMESPACES.iter().map(|namespace| format!("{namespace}.{name}")).chain([(*name).into()]);
        !name.starts_with(char::is_alphabetic) || spellings.any(|name| ENVIRONMENT.function(&name).is_some())
    };
    if let Some(unknown) = program.references().functions().into_iter().filter(|name| !is_known(name)).min() {
        return Err(format!("CEL has no function {unknown}").into());
    }
    Ok(Expression { program, source: source.into(), has_macro })
}

/// Most of the library's messages quote values, which may come from a Secret.
fn explain(error: &ExecutionError, source: &str) -> String {
    match error {
        ExecutionError::NoSuchKey(key) if source.contains(key.as_str()) => {
            format!("there is no field {key}; if that is normal, test for it with has()")
        }
        ExecutionError::NoSuchKey(_) => "a map lacks the key that is looked up in it".into(),
        ExecutionError::Interrupted => format!("it takes longer than the limit of {MAX_TIME:?}"),
        ExecutionError::IterationBudgetExceeded { limit } => format!("it visits more than the limit of {limit} items"),
        ExecutionError::NoSuchOverload(types) => types.to_string(),
        ExecutionError::IndexOutOfBounds(_) => "a list has no item at that index".into(),
        _ => "a value has the wrong type, or is out of range".into(),
    }
}

/// As in Kubernetes, a whole number is an `int`. The library's own conversion would make it a `uint`.
fn to_cel(value: &Value) -> cel::Value {
    match value {
        Value::Null => cel::Value::Null,
        Value::Bool(value) => (*value).into(),
        Value::Number(number) => number.as_i64().map_or_else(|| number.as_f64().unwrap_or_default().into(), Into::into),
        Value::String(text) => text.as_str().into(),
        Value::Array(items) => items.iter().map(to_cel).collect::<Vec<_>>().into(),
        Value::Object(map) => map.iter().map(|(key, it)| (key.clone(), to_cel(it))).collect::<HashMap<_, _>>().into(),
    }
}

//! The signature of a template function, and the reading of its arguments by type.

use std::ops::RangeInclusive;

use gotmpl::Value;

use crate::diagnostic::Diagnostic;
use crate::template::data::{self, Dict};

/// An error must not quote an argument, which may be a cluster's data.
pub type Outcome<T = Value> = Result<T, Diagnostic>;
/// The names of a function with spaces between them, how many arguments it takes, and its body.
pub type Function = (&'static str, RangeInclusive<usize>, fn(Args) -> Outcome);
/// No limit on the number of arguments.
pub const MANY: usize = usize::MAX;

#[derive(Clone, Copy)]
pub struct Args<'a>(pub &'a [Value]);

impl<'a> Args<'a> {
    /// Nil if there are not that many.
    pub fn any(self, at: usize) -> &'a Value {
        self.0.get(at).unwrap_or(&Value::Nil)
    }

    pub fn from(self, at: usize) -> &'a [Value] {
        self.0.get(at..).unwrap_or_default()
    }

    pub fn str(self, at: usize) -> Outcome<&'a str> {
        self.any(at).as_str().ok_or_else(|| self.wrong(at, "a string"))
    }

    /// Any value, as it is printed.
    pub fn text(self, at: usize) -> String {
        data::text(self.any(at))
    }

    pub fn int(self, at: usize) -> Outcome<i64> {
        let number = match self.any(at) {
            Value::Int(number) => Some(*number),
            Value::Float(number) => data::whole(*number),
            _ => None,
        };
        number.ok_or_else(|| self.wrong(at, "an integer"))
    }

    pub fn count(self, at: usize) -> Outcome<usize> {
        usize::try_from(self.int(at)?).map_err(|_| format!("argument {} must not be negative", at + 1).into())
    }

    pub fn list(self, at: usize) -> Outcome<&'a [Value]> {
        if let Value::List(items) = self.any(at) { Ok(items) } else { Err(self.wrong(at, "a list")) }
    }

    pub fn dict(self, at: usize) -> Outcome<&'a Dict> {
        static EMPTY: Dict = Dict::new();
        match self.any(at) {
            Value::Map(map) => Ok(map),
            Value::Nil => Ok(&EMPTY),
            _ => Err(self.wrong(at, "a dict")),
        }
    }

    pub fn wrong(self, at: usize, wanted: &str) -> Diagnostic {
        format!("argument {} must be {wanted}, not {}", at + 1, self.any(at).type_name()).into()
    }
}

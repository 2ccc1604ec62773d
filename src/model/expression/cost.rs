//! Refuses an expression that could take too much memory, stack or time. The library can stop only between the items of
//! a macro, and not within a function.

use std::cell::Cell;
use std::collections::BTreeMap;
use std::rc::Rc;

use cel::IdedExpr;
use cel::common::ast::{CallExpr, ComprehensionExpr, EntryExpr, Expr, LiteralValue};

use crate::diagnostic::Diagnostic;

/// The library recurses on the nesting when it evaluates.
const MAX_DEPTH: usize = 40;
/// How many times the size of its input a value may have.
const MAX_COPIES: u64 = 32;
const MAX_SEARCHED_COPIES: u64 = 8;
/// The operators and functions whose result is a flag or a number.
const SMALL: [&str; 20] = [
    "_==_",
    "_!=_",
    "_<_",
    "_<=_",
    "_>_",
    "_>=_",
    "_&&_",
    "_||_",
    "!_",
    "@in",
    "@not_strictly_false",
    "size",
    "contains",
    "startsWith",
    "endsWith",
    "matches",
    "hasValue",
    "int",
    "double",
    "timestamp",
];

/// The work of these grows with the product of their arguments' sizes.
const SEARCHES: [&str; 4] = ["indexOf", "lastIndexOf", "matches", "split"];

/// Returns whether it has a macro.
pub fn check(expression: &IdedExpr) -> Result<bool, Diagnostic> {
    let scope = Scope::default();
    scope.copies(expression)?;
    Ok(scope.has_macro.get())
}

/// Refuses a search in which both what is sought and where could be large.
fn check_search(call: &CallExpr, input: Copies) -> Result<(), Diagnostic> {
    let name = call.func_name.as_str();
    let is_of_sets = call.target.as_ref().is_some_and(|it| matches!(&it.expr, Expr::Ident(name) if name == "sets"));
    let is_written_out = |argument: &IdedExpr| match &argument.expr {
        Expr::Literal(LiteralValue::String(text)) => !text.inner().is_empty(),
        Expr::List(_) => is_of_sets,
        _ => false,
    };
    if !is_of_sets && !SEARCHES.contains(&name) {
        Ok(())
    } else if !call.args.iter().any(is_written_out) {
        Err(format!("{name} could take too long; write out the text or the list that it looks for").into())
    } else if input.count > MAX_SEARCHED_COPIES {
        Err(format!("{name} could take too long; use it on a field, and not on a value that is built up").into())
    } else {
        Ok(())
    }
}

/// An upper bound for the size of a value.
#[derive(Clone, Copy, Default)]
struct Copies {
    count: u64,
    /// It holds something from outside the innermost macro, which a `map` would repeat for each item.
    is_outer: bool,
}

impl std::iter::Sum for Copies {
    fn sum<I: Iterator<Item = Self>>(all: I) -> Self {
        all.fold(Self::default(), |sum, it| Self { count: sum.count + it.count, is_outer: sum.is_outer || it.is_outer })
    }
}

#[derive(Clone, Default)]
struct Scope<'a> {
    /// The variables of the macros around the expression.
    bound: BTreeMap<&'a str, Copies>,
    depth: usize,
    /// Shared by all scopes of one expression.
    has_macro: Rc<Cell<bool>>,
}

impl<'a> Scope<'a> {
    fn copies(&self, expression: &'a IdedExpr) -> Result<Copies, Diagnostic> {
        if self.depth > MAX_DEPTH {
            return Err(format!("the expression is nested deeper than the limit of {MAX_DEPTH}").into());
        }
        let inner = Self { depth: self.depth + 1, ..self.clone() };
        let copies = match &expression.expr {
            Expr::Ident(name) => self.bound.get(name.as_str()).copied().unwrap_or(Copies { count: 1, is_outer: true }),
            Expr::Select(select) => inner.copies(&select.operand)?,
            Expr::List(list) => inner.sum(&list.elements)?,
            Expr::Map(map) => inner.sum(map.entries.iter().flat_map(|entry| match &entry.expr {
                EntryExpr::MapEntry(entry) => vec![&entry.key, &entry.value],
                EntryExpr::StructField(field) => vec![&field.value],
            }))?,
            Expr::Call(call) => inner.of_call(call)?,
            Expr::Comprehension(comprehension) => inner.of_macro(comprehension)?,
            Expr::Struct(_) => return Err("the expression cannot make a message; write a map instead".into()),
            Expr::Literal(_) | Expr::Unspecified => Copies::default(),
        };
        if copies.count > MAX_COPIES {
            return Err("the expression could build too large a value; use fewer `+`, `replace` and `join`".into());
        }
        Ok(copies)
    }

    fn sum(&self, all: impl IntoIterator<Item = &'a IdedExpr>) -> Result<Copies, Diagnostic> {
        all.into_iter().map(|expression| self.copies(expression)).sum()
    }

    fn of_call(&self, call: &'a CallExpr) -> Result<Copies, Diagnostic> {
        let sum = self.sum(call.target.as_deref().into_iter().chain(&call.args))?;
        check_search(call, sum)?;
        // These put one of their arguments between any two characters or items.
        let repeated = |index: usize| {
            let factor = match call.args.get(index).map(|argument| &argument.expr) {
                Some(Expr::Literal(LiteralValue::String(text))) => text.inner().len() as u64 + 1,
                Some(_) => MAX_COPIES + 1,
                None => 1,
            };
            Copies { count: sum.count.max(1) * factor, ..sum }
        };
        Ok(match call.func_name.as_str() {
            "format" => return Err("the function format is not available; join strings with +".into()),
            "replace" => repeated(1),
            "join" => repeated(0),
            "encode" | "quote" => Copies { count: sum.count.max(1) * 2, ..sum },
            name if SMALL.contains(&name) => Copies::default(),
            _ => sum,
        })
    }

    fn of_macro(&self, comprehension: &'a ComprehensionExpr) -> Result<Copies, Diagnostic> {
        self.has_macro.set(true);
        let range = self.copies(&comprehension.iter_range)?;
        let start = self.copies(&comprehension.accu_init)?;
        let mut inner = self.clone();
        inner.bound.values_mut().for_each(|copies| copies.is_outer = true);
        inner.bound.insert(&comprehension.iter_var, Copies { count: range.count.max(1), is_outer: false });
        let is_list = matches!(&comprehension.accu_init.expr, Expr::List(list) if list.elements.is_empty());
        // The macros of optionals keep a value in place of a result so far.
        let kept = Copies { count: start.count.max(u64::from(!is_list)), ..start };
        inner.bound.insert(&comprehension.accu_var, kept);
        let step = inner.sum([&comprehension.loop_cond, &comprehension.loop_step])?;
        let result = inner.copies(&comprehension.result)?;
        if !is_list {
            return Ok(result);
        }
        if step.is_outer {
            return Err("the result of a `map` may hold only its own variable and constants".into());
        }
        Ok(Copies { count: step.count, is_outer: range.is_outer })
    }
}

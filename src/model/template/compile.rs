//! Turns the text of a template into a checked tree, with calls added that count its work against the budget.
//!
//! The engine alone would notice a bad function only on reaching it, and would let a loop run for minutes.

use std::{mem, thread};

use gotmpl::TemplateError;
use gotmpl::parse::{
    ActionNode, BranchNode, CommandNode, Expr, ListNode, Node, Number, Parser, PipeNode, Pos, SmolStr,
};

use super::{budget, functions};
use crate::diagnostic::Diagnostic;

/// What starts an action, in position of Go's `{{`.
pub const OPEN: &str = "${";
const KEEP_AS_TEXT: &str =
    "to keep ${NAME} as text, write ${`${NAME}`}, or set helm.disablePreProcess to leave all Helm values alone";
const NO_DEFINITIONS: &str = "define, block and template are not available, as each string is a template of its own";
/// In Sprig, these change the dict that they are given.
const MUTATORS: [&str; 6] = ["set", "unset", "merge", "mustMerge", "mergeOverwrite", "mustMergeOverwrite"];
/// The nesting of blocks and parentheses. The engine recurses on it.
const DEPTH: usize = 50;
/// The parser recurses on `else if` with no bound of its own.
const CHAINED_ELSES: usize = 100;

pub fn compile(source: &str) -> Result<ListNode, Diagnostic> {
    let openings = source.matches(OPEN).count() + source.matches('(').count();
    let mut tree = if openings <= DEPTH { parse(source) } else { parse_on_large_stack(source) }?;
    Compiler { variables: vec!["$".into()], operands: 0, depth: 0 }.list(&mut tree)?;
    Ok(tree)
}

/// Within its own bounds, the parser can still use up the 2 MiB of an ordinary thread.
fn parse_on_large_stack(source: &str) -> Result<ListNode, Diagnostic> {
    thread::scope(|scope| {
        let parser = thread::Builder::new().stack_size(8 << 20).spawn_scoped(scope, || parse(source));
        let parser = parser.map_err(|error| format!("cannot start a thread to read the template: {error}"))?;
        parser.join().unwrap_or_else(|_| Err("the template cannot be read".into()))
    })
}

fn parse(source: &str) -> Result<ListNode, Diagnostic> {
    if source.split(OPEN).filter(|action| is_chained_else(action)).count() > CHAINED_ELSES {
        return Err(format!(
            "the string has more than the limit of {CHAINED_ELSES} \"else if\"; look up a dict instead"
        )
        .into());
    }
    let read = |text: &str| Parser::new(text, OPEN, "}").and_then(Parser::parse);
    // The parser lets an `end` be missing or one too many. An action added at the end shows both, as it then does
    // not come last in the tree.
    let (mut tree, definitions) =
        read(&format!("{source}${{0}}")).map_err(|error| syntax_error(read(source).err().unwrap_or(error)))?;
    if !definitions.is_empty() {
        return Err(NO_DEFINITIONS.into());
    }
    match tree.nodes.pop() {
        Some(Node::Action(last)) if last.pos.offset >= source.len() => Ok(tree),
        _ => Err(format!("invalid template: an end is missing, or an end or else has no block; {KEEP_AS_TEXT}").into()),
    }
}

fn is_chained_else(action: &str) -> bool {
    let after_else = action.trim_start_matches('-').trim_start().strip_prefix("else");
    after_else.is_some_and(|rest| !rest.trim_start().starts_with(['}', '-']))
}

fn syntax_error(error: TemplateError) -> String {
    let (TemplateError::Parse { line, col, message, .. } | TemplateError::Lex { line, col, message, .. }) = error
    else {
        return format!("invalid template; {KEEP_AS_TEXT}");
    };
    // What follows these quotes the text, which may be a password that happens to hold a delimiter.
    let reason = [", got ", ": "].iter().fold(&*message, |text, mark| text.split(mark).next().unwrap_or(text));
    format!("invalid template at line {line}, column {col} of the string: {reason}; {KEEP_AS_TEXT}")
}

/// Walks a parsed template, checks its functions and variables, and adds the calls to the budget.
struct Compiler {
    /// The variables that are in scope.
    variables: Vec<SmolStr>,
    /// The number of operands so far, as a measure of the template's size.
    operands: usize,
    depth: usize,
}

impl Compiler {
    fn list(&mut self, list: &mut ListNode) -> Result<(), Diagnostic> {
        let scope = self.variables.len();
        for node in &mut list.nodes {
            match node {
                Node::Action(ActionNode { pos, pipe }) => {
                    self.pipe(pipe)?;
                    if pipe.decl.is_empty() {
                        pipe.commands.push(call(*pos, functions::OUTPUT, None));
                    }
                }
                Node::If(branch) | Node::With(branch) => self.branch(branch)?,
                Node::Range(branch) => self.range(branch)?,
                Node::List(list) => self.list(list)?,
                Node::Template(_) | Node::Define(_) => return Err(NO_DEFINITIONS.into()),
                Node::Text(_) | Node::Break(_) | Node::Continue(_) => self.operands += 1,
            }
        }
        self.variables.truncate(scope);
        Ok(())
    }

    fn nested(
        &mut self,
        levels: usize,
        inside: impl FnOnce(&mut Self) -> Result<(), Diagnostic>,
    ) -> Result<(), Diagnostic> {
        if self.depth + levels > DEPTH {
            return Err(format!("the template is nested deeper than the limit of {DEPTH}").into());
        }
        self.depth += levels;
        inside(self)?;
        self.depth -= levels;
        Ok(())
    }

    fn branch(&mut self, branch: &mut BranchNode) -> Result<(), Diagnostic> {
        let scope = self.variables.len();
        self.pipe(&mut branch.pipe)?;
        self.nested(1, |this| {
            [&mut branch.body].into_iter().chain(&mut branch.else_body).try_for_each(|b| this.list(b))
        })?;
        self.variables.truncate(scope);
        Ok(())
    }

    /// Makes each iteration start by counting the size of the loop's body against the budget.
    fn range(&mut self, branch: &mut BranchNode) -> Result<(), Diagnostic> {
        let before = self.operands;
        let pos = branch.pos;
        self.branch(branch)?;
        let work = Number::Int(((self.operands - before) * budget::ITEM) as i64);
        let commands = vec![call(pos, functions::SPEND, Some(Expr::Number(pos, work)))];
        let pipe = PipeNode { pos, decl: Vec::new(), commands, is_assign: false };
        branch.body.nodes.insert(0, Node::Action(ActionNode { pos, pipe }));
        Ok(())
    }

    fn pipe(&mut self, pipe: &mut PipeNode) -> Result<(), Diagnostic> {
        // Each mutation will put parentheses around all that comes before it.
        let mutations = pipe.commands.iter().filter(|command| is_mutation(command)).count();
        self.nested(mutations, |this| this.commands(&mut pipe.commands))?;
        if pipe.is_assign {
            pipe.decl.iter().try_for_each(|name| self.variable(name))?;
        } else {
            self.variables.extend(pipe.decl.iter().cloned());
        }
        assign_mutations(pipe)
    }

    fn commands(&mut self, commands: &mut [CommandNode]) -> Result<(), Diagnostic> {
        for (index, command) in commands.iter_mut().enumerate() {
            let arguments = command.args.len().saturating_sub(1) + usize::from(index > 0);
            for (position, operand) in command.args.iter_mut().enumerate() {
                self.operand(operand, if position == 0 { arguments } else { 0 })?;
            }
        }
        Ok(())
    }

    /// `arguments` is how many the operand is given, should it be a function.
    fn operand(&mut self, operand: &mut Expr, arguments: usize) -> Result<(), Diagnostic> {
        self.operands += 1;
        match operand {
            Expr::Identifier(_, name) => function(name, arguments),
            Expr::Variable(_, name, _) => self.variable(name),
            Expr::Pipe(_, pipe) => self.nested(1, |this| this.pipe(pipe)),
            Expr::Chain(_, inner, _) => self.operand(inner, arguments),
            _ => Ok(()),
        }
    }

    fn variable(&self, name: &SmolStr) -> Result<(), Diagnostic> {
        if self.variables.iter().rev().any(|known| known == name) {
            return Ok(());
        }
        Err(format!("the variable {name} is not defined in this string; {KEEP_AS_TEXT}").into())
    }
}

fn function(name: &str, arguments: usize) -> Result<(), Diagnostic> {
    // A word on its own is more likely meant for a shell than for us.
    functions::check(name, arguments).map_err(|problem| match arguments {
        0 => format!("{problem}; {KEEP_AS_TEXT}").into(),
        _ => problem,
    })
}

fn is_mutation(command: &CommandNode) -> bool {
    matches!(command.args.first(), Some(Expr::Identifier(_, name)) if MUTATORS.contains(&name.as_str()))
}

/// The engine's values cannot change, so `set $d "k" 1` becomes `($d = set $d "k" 1)`.
fn assign_mutations(pipe: &mut PipeNode) -> Result<(), Diagnostic> {
    let pos = pipe.pos;
    let discarded = pipe.decl.iter().any(|name| name == "$_");
    for command in mem::take(&mut pipe.commands) {
        let target = is_mutation(&command).then(|| command.args.get(1).cloned());
        pipe.commands.push(command);
        match target {
            Some(Some(Expr::Variable(_, name, fields))) if fields.is_empty() => {
                let inner =
                    PipeNode { pos, decl: vec![name], commands: mem::take(&mut pipe.commands), is_assign: true };
                pipe.commands.push(CommandNode { pos, args: vec![Expr::Pipe(pos, inner)] });
            }
            Some(_) if discarded => {
                return Err("set, unset and merge change only a dict that is given as a variable, such as $d".into());
            }
            _ => {}
        }
    }
    Ok(())
}

fn call(pos: Pos, function: &str, argument: Option<Expr>) -> CommandNode {
    CommandNode { pos, args: [Expr::Identifier(pos, function.into())].into_iter().chain(argument).collect() }
}

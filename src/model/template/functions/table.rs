//! The table of all functions: checks a call by name, and hands the functions to the template engine.

use std::collections::BTreeMap;
use std::sync::{Arc, LazyLock};

use gotmpl::{FuncMap, TemplateError, Value, ValueFunc};

use super::args::{Args, Function, MANY, Outcome};
use super::{cases, dicts, encoding, lists, logic, maths, patterns, printing, strings, versions};
use crate::diagnostic::suggestion;
use crate::template::{budget, data};

/// Turns the value of an action into text. No template can spell this name, nor the next.
pub const OUTPUT: &str = "<output>";
/// Takes its argument from the budget.
pub const SPEND: &str = "<spend>";

/// These read only a small part of a dict or list, so the rest does not count against the budget.
const LOOKUPS: [&str; 5] = ["dig", "get", "hasKey", "index", "len"];

/// The functions of Sprig and Helm that are left out on purpose, after the reason.
const REFUSED: [(&str, &str); 5] = [
    (
        "is random, so every pass would deploy again",
        "randAlpha randAlphaNum randAscii randNumeric randBytes randInt shuffle uuidv4 bcrypt htpasswd encryptAES \
         genPrivateKey genCA genCAWithKey genSelfSignedCert genSelfSignedCertWithKey genSignedCert genSignedCertWithKey",
    ),
    (
        "depends on the clock or the time zone, so a later pass could deploy again",
        "now ago date dateInZone date_in_zone dateModify date_modify mustDateModify must_date_modify htmlDate \
         htmlDateInZone toDate mustToDate unixEpoch durationRound",
    ),
    ("reads the network", "getHostByName"),
    ("reads the environment of the hub", "env expandenv"),
    ("exists only within a chart's own templates", "include tpl lookup required toYaml fromYaml toToml"),
];

static TABLE: LazyLock<BTreeMap<&str, &Function>> = LazyLock::new(|| {
    let groups = [
        cases::FUNCTIONS,
        dicts::FUNCTIONS,
        encoding::FUNCTIONS,
        lists::FUNCTIONS,
        logic::FUNCTIONS,
        maths::FUNCTIONS,
        patterns::FUNCTIONS,
        printing::FUNCTIONS,
        strings::FUNCTIONS,
        versions::FUNCTIONS,
    ];
    groups.into_iter().flatten().flat_map(|function| function.0.split(' ').map(move |name| (name, function))).collect()
});

#[cfg(test)]
pub fn names() -> impl Iterator<Item = &'static str> {
    TABLE.keys().copied()
}

/// Whether `name` may be called with that many arguments.
pub fn check(name: &str, arguments: usize) -> Outcome<()> {
    let takes = match TABLE.get(name) {
        Some((_, takes, _)) => takes,
        // The engine evaluates these itself, so as to stop at the argument that decides.
        None if matches!(name, "and" | "or") => &(1..=MANY),
        None => return Err(absent(name, arguments).into()),
    };
    let wanted = match (*takes.start(), *takes.end()) {
        _ if takes.contains(&arguments) => return Ok(()),
        (least, MANY) => format!("at least {least}"),
        (least, most) if least == most => least.to_string(),
        (least, most) => format!("{least} to {most}"),
    };
    Err(format!("wrong number of arguments for {name}: it takes {wanted} and is given {arguments}").into())
}

fn absent(name: &str, arguments: usize) -> String {
    match REFUSED.iter().find(|(_, names)| names.split(' ').any(|refused| refused == name)) {
        Some((reason, _)) => format!("the function {name} is refused: it {reason}"),
        None if arguments == 0 => format!("unknown function {name:?}"),
        None => format!("unknown function {name:?}{}", suggestion(name, TABLE.keys().copied())),
    }
}

/// The functions as the engine takes them, each counting its arguments and its result against the budget.
pub fn for_engine() -> FuncMap {
    let mut map = FuncMap::new();
    for (&name, (_, _, body)) in TABLE.iter() {
        let is_lookup = LOOKUPS.contains(&name);
        let metered = move |args: Args| -> Outcome {
            let mut read = args.0.iter().filter(|arg| !is_lookup || arg.as_str().is_some());
            read.try_for_each(budget::spend_on)?;
            let result = body(args)?;
            budget::spend_on(&result)?;
            Ok(result)
        };
        map.insert(name.into(), adapt(move |args| metered(args).map_err(|problem| problem.prefixed(name))));
    }
    map.insert(OUTPUT.into(), adapt(output));
    map.insert(SPEND.into(), adapt(|args| budget::spend(args.count(0)?).map(|()| "".into())));
    map
}

fn adapt(body: impl Fn(Args) -> Outcome + Send + Sync + 'static) -> ValueFunc {
    Arc::new(move |args| body(Args(args)).map_err(|error| TemplateError::Exec(error.message)))
}

fn output(args: Args) -> Outcome {
    budget::spend_on(args.any(0))?;
    Ok(match args.any(0) {
        kept @ (Value::Nil | Value::String(_)) => kept.clone(),
        other => data::text(other).into(),
    })
}

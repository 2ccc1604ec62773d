//! Functions that change the case of a string.

use super::args::Function;

pub const FUNCTIONS: &[Function] = &[
    ("upper", 1..=1, |a| Ok(a.str(0)?.chars().map(upper).collect::<String>().into())),
    ("lower", 1..=1, |a| Ok(a.str(0)?.chars().map(lower).collect::<String>().into())),
    ("title", 1..=1, |a| Ok(initials(a.str(0)?, |c| !c.is_alphanumeric() && c != '_', upper).into())),
    ("untitle", 1..=1, |a| Ok(initials(a.str(0)?, char::is_whitespace, lower).into())),
    ("snakecase", 1..=1, |a| Ok(separated(a.str(0)?, '_').into())),
    ("kebabcase", 1..=1, |a| Ok(separated(a.str(0)?, '-').into())),
    ("camelcase", 1..=1, |a| Ok(camel(a.str(0)?).into())),
];

/// Go maps one character to one, so `ß` stays as it is.
fn upper(c: char) -> char {
    Some(c.to_uppercase()).filter(|mapped| mapped.len() == 1).and_then(|mut mapped| mapped.next()).unwrap_or(c)
}

fn lower(c: char) -> char {
    c.to_lowercase().next().unwrap_or(c)
}

fn initials(text: &str, is_gap: fn(char) -> bool, change: fn(char) -> char) -> String {
    let before = [' '].into_iter().chain(text.chars());
    before.zip(text.chars()).map(|(before, c)| if is_gap(before) { change(c) } else { c }).collect()
}

fn is_connector(c: char) -> bool {
    c == '-' || c == '_' || c.is_whitespace()
}

/// A word starts at a capital, or at digits that lead into small letters, as in `floor_3rd`.
fn separated(text: &str, separator: char) -> String {
    let chars: Vec<char> = text.chars().collect();
    let mut result = String::new();
    let mut in_numbered_word = false;
    for (at, &c) in chars.iter().enumerate() {
        let before = at.checked_sub(1).map_or(' ', |before| chars[before]);
        let mut after = chars[at + 1..].iter();
        in_numbered_word &= c.is_lowercase() || c.is_numeric();
        let starts_word = if c.is_uppercase() {
            !before.is_uppercase() || after.next().is_some_and(|next| next.is_lowercase())
        } else if c.is_numeric() && !before.is_numeric() && !in_numbered_word {
            in_numbered_word = after.find(|next| !next.is_numeric()).is_some_and(|next| next.is_lowercase());
            in_numbered_word
        } else {
            false
        };
        if starts_word && before.is_alphanumeric() {
            result.push(separator);
        }
        result.push(if is_connector(c) { separator } else { lower(c) });
    }
    result
}

/// Drops the last connector before each word but the first, and gives every word a capital.
fn camel(text: &str) -> String {
    let mut result = String::new();
    let mut has_word = false;
    let mut before = ' ';
    let mut in_capitals = false;
    for c in text.chars() {
        if is_connector(before) && !is_connector(c) {
            if has_word {
                result.pop();
            }
            has_word = true;
            in_capitals = c.is_uppercase();
            result.push(upper(c));
        } else {
            in_capitals &= c.is_uppercase();
            result.push(if in_capitals { lower(c) } else { c });
        }
        before = c;
    }
    result
}

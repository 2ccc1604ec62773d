//! Versions and version ranges, read as Helm reads them.
//!
//! `semver::VersionReq` is Cargo's dialect, in which `1.2.3` also matches 1.3.0 and `||` does not exist.

use semver::{BuildMetadata, Prerelease, Version};

use crate::diagnostic::Diagnostic;

/// The version in `text`, which may start with `v` and may lack its minor and patch numbers.
///
/// Sort with [`Version::cmp_precedence`] to ignore what follows a `+`, as Helm does.
pub fn version(text: &str) -> Option<Version> {
    let (numbers, mut version) = split_suffixes(text)?;
    for (index, part) in numbers.split('.').enumerate() {
        *slot(&mut version, index)? = number(part)?;
    }
    Some(version)
}

/// The dotted numbers of `text`, and a version 0.0.0 that holds what follows them.
fn split_suffixes(text: &str) -> Option<(&str, Version)> {
    let mut text = text.strip_prefix('v').unwrap_or(text);
    let mut version = Version::new(0, 0, 0);
    if let Some((rest, build)) = text.split_once('+') {
        text = rest;
        version.build = BuildMetadata::new(build).ok().filter(|build| !build.is_empty())?;
    }
    if let Some((rest, pre)) = text.split_once('-') {
        text = rest;
        version.pre = Prerelease::new(pre).ok().filter(|pre| !pre.is_empty())?;
    }
    Some((text, version))
}

/// The major, minor or patch number.
fn slot(version: &mut Version, index: usize) -> Option<&mut u64> {
    [&mut version.major, &mut version.minor, &mut version.patch].into_iter().nth(index)
}

fn number(text: &str) -> Option<u64> {
    text.parse().ok().filter(|_| !text.starts_with('+'))
}

/// A set of versions, such as `>=1.2 <2 || ^3`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Range {
    /// A version must meet every condition of one of these.
    alternatives: Vec<Vec<Condition>>,
}

impl Range {
    /// Empty text is an error: whether it means any version is for the caller to say.
    pub fn parse(text: &str) -> Result<Range, Diagnostic> {
        let alternatives = text.split("||").map(conditions).collect::<Option<_>>();
        alternatives.map(|alternatives| Range { alternatives }).ok_or_else(|| {
            format!("{text:?} is not a version or a range; write one such as \"1.2.3\", \"1.2.x\" or \">=1.2 <2\"")
                .into()
        })
    }

    /// A pre-release matches only an alternative that itself names a pre-release, as `>=1.2.0-0` does.
    pub fn matches(&self, version: &Version) -> bool {
        self.alternatives.iter().any(|conditions| {
            (version.pre.is_empty() || conditions.iter().any(|condition| !condition.base.pre.is_empty()))
                && conditions.iter().all(|condition| condition.holds(version))
        })
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Operator {
    Is,
    IsNot,
    Above,
    Below,
    AtLeast,
    AtMost,
    Tilde,
    Caret,
}

/// Longer spellings come before their prefixes.
const OPERATORS: [(&str, Operator); 11] = [
    ("!=", Operator::IsNot),
    (">=", Operator::AtLeast),
    ("=>", Operator::AtLeast),
    ("<=", Operator::AtMost),
    ("=<", Operator::AtMost),
    ("~>", Operator::Tilde),
    ("=", Operator::Is),
    (">", Operator::Above),
    ("<", Operator::Below),
    ("~", Operator::Tilde),
    ("^", Operator::Caret),
];

/// The conditions of one alternative.
fn conditions(text: &str) -> Option<Vec<Condition>> {
    let mut conditions = Vec::new();
    for part in text.split(',') {
        let mut words = part.split_whitespace().peekable();
        words.peek()?;
        while let Some(word) = words.next() {
            let written = OPERATORS.iter().find_map(|(sign, operator)| Some((*operator, word.strip_prefix(sign)?)));
            match written {
                Some((operator, "")) => conditions.push(Condition::new(operator, words.next()?)?),
                Some((operator, version)) => conditions.push(Condition::new(operator, version)?),
                None if words.next_if_eq(&"-").is_some() => {
                    conditions.push(Condition::new(Operator::AtLeast, word)?);
                    conditions.push(Condition::new(Operator::AtMost, words.next()?)?);
                }
                None => conditions.push(Condition::new(Operator::Is, word)?),
            }
        }
    }
    Some(conditions)
}

#[derive(Clone, Debug, PartialEq, Eq)]
struct Condition {
    operator: Operator,
    /// Has a zero for each number that is a wildcard or left out.
    base: Version,
    /// How many numbers come before the first such one.
    given: usize,
}

impl Condition {
    fn new(operator: Operator, text: &str) -> Option<Self> {
        let (numbers, mut base) = split_suffixes(text)?;
        let mut given = 0;
        for (index, part) in numbers.split('.').enumerate() {
            let slot = slot(&mut base, index)?;
            if !matches!(part, "x" | "X" | "*") {
                let number = number(part)?;
                if given == index {
                    *slot = number;
                    given += 1;
                }
            }
        }
        Some(Self { operator, base, given })
    }

    fn holds(&self, version: &Version) -> bool {
        let base = &self.base;
        let given = self.given;
        let order = version.cmp_precedence(base);
        let numbers = |version: &Version| [version.major, version.minor, version.patch];
        // Compares only the first `count` numbers.
        let first = |count: usize| numbers(version)[..count].cmp(&numbers(base)[..count]);
        match (self.operator, given) {
            (Operator::Is, 3) => order.is_eq(),
            (Operator::IsNot, 0 | 3) => order.is_ne(),
            (Operator::IsNot, _) => first(given).is_ne() || (given == 2 && version.pre != base.pre),
            (Operator::Above, 0 | 3) => order.is_gt(),
            (Operator::Above, _) => first(given).is_gt(),
            (Operator::Below, _) => order.is_lt(),
            (Operator::AtLeast, _) => order.is_ge(),
            (Operator::AtMost, 3) => order.is_le(),
            // Helm reads `<=*` as `<=0.0`, `~0.0.0` as `*`, and `^*` as `^0.0.0`.
            (Operator::AtMost, 0) => first(2).is_le(),
            (Operator::AtMost, _) => first(given).is_le(),
            (Operator::Tilde, 3) if numbers(base) == [0; 3] => order.is_ge(),
            (Operator::Is | Operator::Tilde, _) => order.is_ge() && first(given.min(2)).is_eq(),
            (Operator::Caret, _) if base.major > 0 || given == 1 => order.is_ge() && first(1).is_eq(),
            (Operator::Caret, _) if base.minor > 0 || given == 2 => order.is_ge() && first(2).is_eq(),
            (Operator::Caret, _) => order.is_ge() && first(3).is_eq(),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::{Range, version};

    #[test]
    fn versions_are_read_leniently() {
        for (text, want) in [
            ("1.2.3", "1.2.3"),
            ("v1.2", "1.2.0"),
            ("3", "3.0.0"),
            ("2024.01.05", "2024.1.5"),
            ("1.2-rc.1", "1.2.0-rc.1"),
            ("100.1.0+up1.2.3-rc1", "100.1.0+up1.2.3-rc1"),
        ] {
            assert_eq!(version(text).unwrap().to_string(), want);
        }
        for text in ["", "v", "latest", "1.", "1.x", "1.2.3.4", "1.2.3-", "1.2.3+", "1.2.3-01", " 1", "-1", "V1"] {
            assert_eq!(version(text), None, "{text}");
        }
    }

    #[test]
    fn ranges_match_as_in_helm() {
        for (text, inside, outside) in [
            ("1.2.3", "1.2.3 v1.2.3 1.2.3+up4", "1.2.4 1.3.0 1.2.3-rc1"),
            ("v3", "3.0.0 3.9.1", "2.9.9 4.0.0"),
            ("1.2.x", "1.2.0 1.2.9", "1.3.0 1.2.1-rc1"),
            ("*", "0.0.0 9.9.9", "1.0.0-rc1"),
            ("*-0", "0.0.0 1.0.0-rc1", ""),
            (">=1.2 <2", "1.2.0 1.9.9", "1.1.9 2.0.0 2.0.0-rc1"),
            (">= 1.2, < 2", "1.2.0 1.9.9", "1.1.9 2.0.0"),
            ("1.2 - 1.4", "1.2.0 1.4.9", "1.1.9 1.5.0"),
            ("1.x || >=3.1", "1.5.0 3.1.0", "2.0.0 3.0.9"),
            ("!=1.2.3", "1.2.4", "1.2.3"),
            ("!=1.2", "1.3.0", "1.2.7"),
            (">1.2", "1.3.0", "1.2.9"),
            ("<=1", "1.9.9", "2.0.0"),
            ("~1.2.3", "1.2.3 1.2.9", "1.2.2 1.3.0"),
            ("~>1", "1.9.0", "2.0.0"),
            ("^1.2.3", "1.2.3 1.9.0", "1.2.2 2.0.0"),
            ("^0.2.3", "0.2.9", "0.3.0"),
            ("^0.0.3", "0.0.3", "0.0.4"),
            ("^0", "0.9.0", "1.0.0"),
            (">=1.2.0-0 <2", "1.2.0-rc1 1.5.0-rc1 1.5.0", "1.1.0-rc1"),
            ("1.x || >=2.0.0-0", "2.1.0-rc1", "1.1.0-rc1"),
        ] {
            let range = Range::parse(text).unwrap();
            for (versions, want) in [(inside, true), (outside, false)] {
                for one in versions.split_whitespace() {
                    assert_eq!(range.matches(&version(one).unwrap()), want, "{one} in {text}");
                }
            }
        }
    }

    #[test]
    fn what_is_no_range_is_refused() {
        for text in ["", " ", "latest", ">=", "1.2.3.4", "1 ||", "1,,2", "1,", "1 -", "==1", ">=1<2", "1 && 2"] {
            assert!(Range::parse(text).unwrap_err().message.contains("not a version or a range"), "{text}");
        }
    }
}

//! Kubernetes' rules for names and labels, and Go's for durations, with errors that say what is allowed.

use std::time::Duration;

use crate::base::names::is_lower_alphanumeric;
use crate::diagnostic::Diagnostic;

/// Whether `text` has 1 to 63 characters. All must pass `is_edge`, except that those in `inner` may stand inside.
fn is_word(text: &str, is_edge: fn(char) -> bool, inner: &str) -> bool {
    (1..=63).contains(&text.len())
        && text.chars().all(|c| is_edge(c) || inner.contains(c))
        && text.starts_with(is_edge)
        && text.ends_with(is_edge)
}

fn is_label_value(text: &str) -> bool {
    is_word(text, |c| c.is_ascii_alphanumeric(), "-_.")
}

/// A name that can be that of a namespace.
pub fn dns_label(name: &str) -> Result<(), Diagnostic> {
    if is_word(name, is_lower_alphanumeric, "-") {
        return Ok(());
    }
    Err(format!("{name:?} is not a valid name; use at most 63 lower-case letters, digits and inner dashes").into())
}

/// The name of an object that labels refer to.
pub fn short_name(name: &str) -> Result<(), Diagnostic> {
    if name.len() <= 63 && name.split('.').all(|part| is_word(part, is_lower_alphanumeric, "-")) {
        return Ok(());
    }
    Err(Diagnostic::new(format!(
        "{name:?} is not a valid name; use at most 63 lower-case letters, digits, inner dashes and dots"
    )))
}

/// A field that must name a Secret.
pub fn secret_name(name: &str) -> Result<(), Diagnostic> {
    match name {
        "" => Err("it is missing; name the Secret with the keys".into()),
        _ if name.len() <= 253 && name.split('.').all(|part| is_word(part, is_lower_alphanumeric, "-")) => Ok(()),
        _ => Err(format!("{name:?} is not a Secret's name; give it with no namespace").into()),
    }
}

pub fn label(key: &str, value: &str) -> Result<(), Diagnostic> {
    let (prefix, name) = key.split_once('/').unwrap_or(("none", key));
    let rule = "use at most 63 letters, digits, and inner dashes, dots and underscores";
    if prefix.len() > 253
        || !prefix.split('.').all(|part| is_word(part, is_lower_alphanumeric, "-"))
        || !is_label_value(name)
    {
        return Err(format!("{key:?} is not a valid label key; {rule}, after an optional domain and a slash").into());
    }
    if !value.is_empty() && !is_label_value(value) {
        return Err(Diagnostic::new(format!("{value:?} is not a valid value for the label {key}; {rule}")));
    }
    Ok(())
}

/// A duration such as `90s` or `1h30m`.
pub fn duration(text: &str) -> Result<Duration, Diagnostic> {
    const CENTURY: Duration = Duration::from_secs(100 * 365 * 24 * 3600);
    // The parser panics on numbers that overflow.
    let digits = text.split(|c: char| !c.is_ascii_digit()).map(str::len).max().unwrap_or(0);
    let advice = match text.strip_suffix('d').map(str::parse::<u16>) {
        Some(Ok(days)) => format!("the longest unit is the hour, so write {}h", u32::from(days) * 24),
        _ if text.parse::<u32>().is_ok() => format!("it lacks a unit, so write {text}s, {text}m or {text}h"),
        _ => "write it like 90s, 5m or 1h30m".into(),
    };
    let invalid = || Diagnostic::new(format!("{text:?} is not a duration; {advice}"));
    if !(1..=12).contains(&digits) || text.len() > 32 {
        return Err(invalid());
    }
    match text.parse::<kube::core::Duration>() {
        Ok(duration) if !duration.is_negative() && duration <= CENTURY => Ok(duration.into()),
        _ => Err(invalid()),
    }
}

pub fn server_url(text: &str) -> Result<String, Diagnostic> {
    match text.trim().strip_prefix("https://") {
        Some(rest) if !rest.is_empty() && !rest.contains(char::is_whitespace) => Ok(text.trim().into()),
        _ => Err(Diagnostic::new(format!("{text:?} is not an address such as https://hub.example.com:6443"))),
    }
}

/// [`dns_label`], for the value of a flag.
pub fn dns_label_flag(text: &str) -> Result<String, Diagnostic> {
    dns_label(text).map(|()| text.into())
}

/// [`short_name`], for the value of a flag.
pub fn short_name_flag(text: &str) -> Result<String, Diagnostic> {
    short_name(text).map(|()| text.into())
}

/// A commit, or at least 7 of its digits, in lower case. Or what stands for one: a version, or an artifact's digest.
pub fn commit_flag(text: &str) -> Result<String, Diagnostic> {
    let digits = text.strip_prefix("sha256:").unwrap_or(text);
    if (7..=64).contains(&digits.len()) && digits.chars().all(|digit| digit.is_ascii_hexdigit()) {
        Ok(text.to_lowercase())
    } else if is_version(text) {
        Ok(text.replace('_', "+"))
    } else {
        Err("give the commit's digits, as `git rev-parse HEAD` prints them, or the version of a chart or an artifact"
            .into())
    }
}

/// Whether it is a version in full. A registry's tag has `_` in the place of `+`.
pub fn is_version(text: &str) -> bool {
    semver::Version::parse(&text.strip_prefix('v').unwrap_or(text).replace('_', "+")).is_ok()
}

/// The commit that stands for a digest. A label cannot hold all 64 digits.
pub fn commit_of_digest(digest: &str) -> String {
    format!("{:.40}", digest.strip_prefix("sha256:").unwrap_or(digest))
}

/// Whether a result of [`commit_flag`] names this commit, which has this version or none.
pub fn names_commit(named: &str, commit: &str, version: &str) -> bool {
    let plain = |version: &str| version.trim_start_matches('v').to_owned();
    match named {
        _ if is_version(named) => plain(named) == plain(version),
        _ if named.contains(':') => commit.starts_with(&commit_of_digest(named)),
        _ => commit.starts_with(named),
    }
}

/// A label that is written as `key=value`.
pub fn label_pair(text: &str) -> Result<(String, String), Diagnostic> {
    let (key, value) = text.split_once('=').ok_or("write it as key=value")?;
    label(key, value).map(|()| (key.into(), value.into()))
}

/// A regular expression that matches only all of a text.
pub fn whole_regex(pattern: &str) -> Result<regex::Regex, Diagnostic> {
    // On its own first, as one such as `a)|(b` would slip out of the anchors.
    let whole = regex::Regex::new(pattern).and_then(|_| regex::Regex::new(&format!("^(?:{pattern})$")));
    whole.map_err(|_| Diagnostic::new(format!("{pattern:?} is not a regular expression")))
}

pub fn matches_whole(pattern: &str, text: &str) -> Result<bool, Diagnostic> {
    Ok(whole_regex(pattern)?.is_match(text))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn labels_follow_kubernetes() {
        for (key, value, valid) in [
            ("env", "Dev_1.a", true),
            ("example.com/tier", "", true),
            ("env", "a b", false),
            ("a/b/c", "x", false),
            ("", "x", false),
            ("env", "-x", false),
        ] {
            assert_eq!(label(key, value).is_ok(), valid, "{key}={value}");
        }
    }

    #[test]
    fn durations_follow_go() {
        assert_eq!(duration("1h30m"), Ok(Duration::from_secs(5400)));
        assert_eq!(duration("1.5s"), Ok(Duration::from_millis(1500)));
        assert_eq!(duration("0"), Ok(Duration::ZERO));
        for text in ["", "15", "1d", "-5s", "999999999999h", "99999999999999999999999999h"] {
            assert!(duration(text).is_err(), "{text}");
        }
    }
}

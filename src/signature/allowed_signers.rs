//! Reads OpenSSH's `allowed_signers`, whose lines are `principals [options] type key [comment]`.

use globset::Glob;
use k8s_openapi::jiff::Timestamp;
use k8s_openapi::jiff::fmt::strtime;
use ssh_key::PublicKey;
use ssh_key::public::KeyData;
use tidegate_model::Diagnostic;

#[derive(Debug)]
pub struct AllowedSigner {
    /// Patterns, with commas between.
    pub principals: String,
    pub key: KeyData,
    pub is_authority: bool,
    /// Patterns for what it may sign.
    pub namespaces: String,
    pub valid_after: Timestamp,
    pub valid_before: Timestamp,
}

/// Reads each line that is not empty or a comment.
pub fn each_line<T>(text: &str, read: impl Fn(&str) -> Result<T, Diagnostic>) -> Result<Vec<T>, Diagnostic> {
    let lines = text.lines().map(str::trim).enumerate().filter(|(_, line)| !line.is_empty() && !line.starts_with('#'));
    lines.map(|(index, line)| read(line).map_err(|error| error.at_line(index + 1))).collect()
}

/// The first key in a line, with the words before it.
pub fn key_in(line: &str) -> Result<(Vec<&str>, KeyData), Diagnostic> {
    let words = split(line, char::is_whitespace);
    let key = |(at, pair): (usize, &[&str])| Some((at, PublicKey::from_openssh(&pair.join(" ")).ok()?));
    let found = words.windows(2).enumerate().find_map(key);
    let (at, key) = found.ok_or("the line has no public SSH key; paste that of a .pub file, on one line")?;
    Ok((words[..at].to_vec(), key.key_data().clone()))
}

impl AllowedSigner {
    pub fn parse(line: &str) -> Result<Self, Diagnostic> {
        let (before, key) = key_in(line)?;
        let (principals, options) = before.split_first().ok_or("put the signer's email address before the key")?;
        let mut signer = Self {
            principals: principals.trim_matches('"').into(),
            key,
            is_authority: false,
            namespaces: "*".into(),
            valid_after: Timestamp::MIN,
            valid_before: Timestamp::MAX,
        };
        for option in options.iter().flat_map(|options| split(options, |it| it == ',')) {
            let (name, value) = option.split_once('=').unwrap_or((option, ""));
            let value = value.trim_matches('"');
            match name.to_lowercase().as_str() {
                "cert-authority" => signer.is_authority = true,
                "namespaces" => signer.namespaces = value.into(),
                "valid-after" => signer.valid_after = time(value)?,
                "valid-before" => signer.valid_before = time(value)?,
                _ => {
                    let known = "cert-authority, namespaces, valid-after or valid-before";
                    return Err(
                        format!("{name:?} is no option; use {known}, and put a name with spaces in quotes").into()
                    );
                }
            }
        }
        Ok(signer)
    }
}

/// Splits outside double quotes.
fn split(text: &str, is_separator: impl Fn(char) -> bool) -> Vec<&str> {
    let mut is_quoted = false;
    let splits = |it: char| {
        is_quoted ^= it == '"';
        !is_quoted && is_separator(it)
    };
    text.split(splits).filter(|part| !part.is_empty()).collect()
}

/// Always in UTC, so that the hub's time zone plays no part.
fn time(text: &str) -> Result<Timestamp, Diagnostic> {
    let digits = text.trim_end_matches(['Z', 'z']);
    let padded = [8, 12, 14].contains(&digits.len()).then(|| format!("{digits:0<14} +0000"));
    let parsed = padded.and_then(|padded| strtime::parse("%Y%m%d%H%M%S %z", padded).ok()?.to_timestamp().ok());
    parsed.ok_or_else(|| format!("{text:?} is no time; write YYYYMMDD or YYYYMMDDHHMM").into())
}

/// Whether a pattern matches the word, and none that starts with `!` does.
pub fn matches(patterns: &str, word: &str) -> bool {
    let is_match = |pattern: &str| Glob::new(pattern).is_ok_and(|glob| glob.compile_matcher().is_match(word));
    patterns.split(',').any(is_match) && !patterns.split(',').filter_map(|it| it.strip_prefix('!')).any(is_match)
}

#[cfg(test)]
mod tests {
    use super::*;

    const KEY: &str = "ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAA";

    #[test]
    fn a_line_gives_its_signer_or_says_what_is_wrong() {
        let never = Timestamp::MAX.to_string();
        let day = "2027-01-31T00:00:00Z".to_owned();
        for (before, want) in [
            ("a@example.com", Ok(("a@example.com", true, &never))),
            ("\"A B\"\tnamespaces=\"file,g*\"", Ok(("A B", true, &never))),
            ("a namespaces=\"*,!git\",valid-before=\"20270131Z\"", Ok(("a", false, &day))),
            ("a Valid-Before=202701310000", Ok(("a", true, &day))),
            ("a valid-before=2027-01-31", Err("no time")),
            ("a valid-before=20271331", Err("no time")),
            ("a valid-until=20270131", Err("no option")),
            ("", Err("email address")),
        ] {
            match (AllowedSigner::parse(&format!("{before} {KEY} a comment")), want) {
                (Ok(it), Ok(want)) => {
                    assert_eq!(
                        (it.principals.as_str(), matches(&it.namespaces, "git"), &it.valid_before.to_string()),
                        want
                    )
                }
                (Err(error), Err(words)) => assert!(error.message.contains(words), "{before}: {error}"),
                (found, _) => panic!("{before}: {found:?}"),
            }
        }
        assert_eq!(each_line("# a\r\n\r\na ssh-ed25519 AAAA", AllowedSigner::parse).unwrap_err().line, Some(3));
    }

    #[test]
    fn fuzz_lines_never_panic() {
        let example = format!("\"a b\",*@c cert-authority,namespaces=\"git\",valid-after=20200101 {KEY}");
        tidegate_testing::fuzz(&[&example], |text| AllowedSigner::parse(text).is_ok());
    }
}

//! Keeps users' text from being read as anything but text.

/// Text from a repository or a cluster, on one line and unable to steer the terminal.
pub fn plain(text: &str) -> String {
    text.replace(char::is_control, " ")
}

/// A word for a command that the user will paste into a shell.
pub fn quoted(word: &str) -> String {
    let is_plain = !word.is_empty() && word.chars().all(|c| c.is_ascii_alphanumeric() || "/._-:@".contains(c));
    if is_plain { word.into() } else { format!("'{}'", word.replace('\'', r"'\''")) }
}

/// A check's result, with when it was measured and what was asked.
pub fn check_text(result: &tidegate_api::CheckResult) -> String {
    let failures = (result.failures > 1).then(|| format!("{} failures", result.failures));
    let at = (!result.time.is_empty()).then(|| format!("at {}", result.time));
    let details: Vec<String> =
        failures.into_iter().chain(at).chain([result.query.clone()]).filter(|it| !it.is_empty()).collect();
    if details.is_empty() { result.to_string() } else { format!("{result} ({})", details.join(", ")) }
}

/// The start of a commit, and the version of the chart or the artifact that it stands for, if any.
pub fn commit_text(commit: &str, version: &str) -> String {
    if version.is_empty() { format!("{commit:.12}") } else { format!("{commit:.12} ({version})") }
}

//! Keeps commit messages and errors from being read as mentions, links or markup.

use std::sync::LazyLock;

use regex::Regex;

/// Chat programs find mentions and links even in plain text. A space of no width parts those, and cannot be seen.
fn unlinked(text: &str) -> String {
    static START: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"(?i)@|\]|://|\bwww|\bmailto").expect("the pattern is valid"));
    let is_hidden = |c: char| c.is_control() || matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    let part = |found: &regex::Captures| format!("{}\u{200b}{}", &found[0][..1], &found[0][1..]);
    START.replace_all(&text.replace(is_hidden, " "), part).into()
}

/// For a receiver that has no escapes, or passes the text on to one that we do not know. At most `length` characters.
pub fn inert(text: &str, length: usize) -> String {
    cut(&unlinked(text).replace('<', "‹").replace('>', "›"), length)
}

pub fn for_slack(text: &str, length: usize) -> String {
    let mut escaped = cut(&unlinked(text).replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;"), length);
    if let Some(start) = escaped.rfind('&').filter(|start| !escaped[*start..].contains(';')) {
        escaped.replace_range(start.., "…");
    }
    escaped
}

fn cut(text: &str, length: usize) -> String {
    if text.chars().count() <= length { text.into() } else { text.chars().take(length - 1).chain(['…']).collect() }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_mention_link_or_tag_is_left() {
        let text = "<!channel> @here <at>all</at> [pay](https://evil.test) WWW.evil.test\r\n\u{202e}x";
        for safe in [inert(text, 500), for_slack(text, 500)] {
            for part in ["<", ">", "@h", "](", "://", "WWW.", "\n", "\u{202e}"] {
                assert!(!safe.contains(part), "{part:?} in {safe}");
            }
            assert!(safe.replace('\u{200b}', "").contains("@here"));
        }
        assert_eq!([inert("äöüäöü", 4), for_slack("ab<<<", 9)], ["äöü…", "ab&lt;…"]);
    }
}

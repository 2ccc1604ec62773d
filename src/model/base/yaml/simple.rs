//! Tells whether a YAML text could have been changed by a program that parsed it and wrote it again.

use granit_parser::{Event, Parser, ScalarStyle};

/// Whether it has no anchor, and only scalars of printable ASCII that are not blocks. An empty string in single quotes
/// does not count either, as Go's writer makes one of a null in a flow map.
pub fn is_simple(bytes: &[u8]) -> bool {
    let text = String::from_utf8_lossy(bytes);
    let mut parser = Parser::new_from_str(&text);
    while let Some(next) = parser.next_event() {
        let Ok((event, _)) = next else { return false };
        let is_simple = match event.scalar() {
            Some((_, ScalarStyle::Literal { .. } | ScalarStyle::Folded { .. }))
            | Some(("", ScalarStyle::SingleQuoted { .. })) => false,
            Some((text, _)) => text.bytes().all(|byte| (b' '..=b'~').contains(&byte)),
            None => !matches!(event, Event::Alias { .. }),
        };
        if !is_simple || event.anchor_id().is_some() {
            return false;
        }
    }
    true
}

#[cfg(test)]
mod tests {
    #[test]
    fn blocks_anchors_and_escapes_are_not_simple() {
        for (text, want) in [
            ("a: [1, b, \"\", 'c']\n---\nd: {}", true),
            ("a: |-\n  b", false),
            ("a: >\n  b", false),
            ("a: \"b\\n\"", false),
            ("a: &x b", false),
            ("a: *x", false),
            ("a: {b: ''}", false),
        ] {
            assert_eq!(super::is_simple(text.as_bytes()), want, "{text}");
        }
    }
}

//! What the YAML reader accepts and refuses. The end-to-end tests compare it with kubectl itself.

use proptest::prelude::*;
use serde_json::{Value, json};

use super::*;

fn values(text: impl AsRef<[u8]>) -> Vec<Value> {
    read(text.as_ref()).unwrap().into_iter().map(|document| document.value).collect()
}

#[test]
fn scalars_get_the_types_that_kubectl_gives_them() {
    for (text, want) in [
        ("yes", json!(true)),
        ("N", json!(false)),
        ("yEs", json!("yEs")),
        ("'yes'", json!("yes")),
        ("0644", json!(420)),
        ("0o744", json!(484)),
        ("089", json!(89)),
        ("-0x1F", json!(-31)),
        ("1_000", json!(1000)),
        ("1e3", json!(1000)),
        ("1.10", json!(1.1)),
        ("9007199254740993", json!(9_007_199_254_740_993_i64)),
        ("1e999", json!("1e999")),
        ("+infinity", json!("+infinity")),
        ("2001-01-01", json!("2001-01-01")),
        ("1:30", json!("1:30")),
        ("~", json!(null)),
        ("", json!(null)),
        ("!!str 12", json!("12")),
        ("!!int '12'", json!(12)),
        ("!!binary aGk=", json!("hi")),
        ("!custom 12", json!("12")),
    ] {
        assert_eq!(values(format!("a: {text}")), [json!({"a": want})], "{text}");
    }
}

#[test]
fn maps_are_built_as_in_kubectl() {
    for (text, want) in [
        ("{a: 1, a: 2}", json!({"a": 2})),
        ("{80: a, on: b, 0644: c}", json!({"80": "a", "true": "b", "420": "c"})),
        ("{x: 2, <<: {x: 1}}", json!({"x": 1})),
        ("{<<: [{x: 1}, {x: 2, z: 2}], z: 3}", json!({"x": 1, "z": 3})),
        ("{a: &v [1], b: *v, '<<': c}", json!({"a": [1], "b": [1], "<<": "c"})),
        (r#"{"title": "\ud83d\ude00", "size": 2.0}"#, json!({"title": "😀", "size": 2})),
    ] {
        assert_eq!(values(text), [want], "{text}");
    }
}

#[test]
fn every_encoding_and_line_end_gives_the_same_documents() {
    let text = "---\na: |\n  ä\n--- # two\n\n---\n\u{feff}b: 2\n";
    let marked = format!("\u{feff}{text}");
    for bytes in [
        text.as_bytes().to_vec(),
        text.replace('\n', "\r\n").into_bytes(),
        marked.encode_utf16().flat_map(u16::to_le_bytes).collect(),
        marked.encode_utf16().flat_map(u16::to_be_bytes).collect(),
        marked.into_bytes(),
    ] {
        let want = [
            Document { value: json!({"a": "ä\n"}), line: 2, repeated_key: None },
            Document { value: json!({"b": 2}), line: 7, repeated_key: None },
        ];
        assert_eq!(read(&bytes).unwrap(), want);
    }
}

#[test]
fn errors_give_the_line_in_the_file() {
    let deep = format!("a: {}{}", "[".repeat(220), "]".repeat(220));
    for (text, line, want) in [
        (&b"a: 1\n---\nb: 1\n c: 2\n"[..], 4, "invalid YAML: mapping values"),
        (b"a: 1\nb: .inf", 2, "put it in quotes"),
        (b"a: 1\nb: {{ .Values.x }}", 2, "put it in quotes"),
        (b"a: 1\n--- b: 2", 2, "only a comment"),
        (b"a: 1\n...\nb: 2", 3, "second document"),
        (b"a: 1\nb: \xe4", 2, "save the file as UTF-8"),
        (b"a: 1\n\0\nb: 2", 2, "save the file as UTF-8"),
        (b"a: &a [*a]", 1, "contains it"),
        (deep.as_bytes(), 1, "deeper than the limit of 100"),
    ] {
        let error = read(text).unwrap_err();
        assert!(error.line == Some(line) && error.message.contains(want), "{want}: {error}");
    }
}

#[test]
fn an_alias_bomb_is_refused() {
    let mut text = "l0: &l0 [x, x, x, x, x, x, x, x, x]\n".to_owned();
    for level in 1..12 {
        text += &format!("l{level}: &l{level} [{}]\n", vec![format!("*l{}", level - 1); 9].join(", "));
    }
    assert!(read(text.as_bytes()).unwrap_err().message.contains("aliases expand past the limit"));
}

proptest! {
    #![proptest_config(tidegate_testing::seeded(2_000))]

    #[test]
    fn written_strings_read_back_the_same(
        text in "(?i:yes|n|off|null|~|<<|\\.inf)|[-+.0-9_exXoOb]{1,6}|[ a\n\t:#'\"{-]{0,8}|( ?[a-z]{1,30}\n?){4,9}|\\PC{0,12}",
    ) {
        let value = json!({"key": text, "list": [text], "map": {&text: 1}});
        prop_assert_eq!(values(write(&value).unwrap()), [value]);
    }

    #[test]
    fn no_input_panics(text in "[-a1 \n:&*!<>|?,'\"\\[\\]{}#%.]{0,30}") {
        if let Err(error) = read(text.as_bytes()) {
            prop_assert!(error.line.is_some());
        }
    }
}

//! What can be told of an encrypted file with no key. The end-to-end tests compare decryption with the real `sops`.

use serde_json::{Value, json};
use tidegate_testing::{fuzz, parse};

use super::{File, objects, values};
use crate::base::resources::Files;
use crate::base::yaml;
use crate::manifest::{chart, raw};

const SOPS: &str = "sops: {age: [{recipient: age1a, enc: e}], lastmodified: '2026', mac: '<str>'}";

/// Puts a ciphertext of each type in the place of `<type>`, and another in that of `<other>`.
fn sealed(text: &str) -> String {
    let one =
        |data: &str, type_: &str| format!("ENC[AES256_GCM,data:{data},iv:{}=,tag:AAAA,type:{type_}]", "A".repeat(43));
    let text = text.replace("<other>", &one("BBBB", "str"));
    ["str", "int", "comment"].iter().fold(text, |text, type_| text.replace(&format!("<{type_}>"), &one("AAAA", type_)))
}

fn file(name: &str, text: &str) -> Result<Option<File>, String> {
    File::parse(name, sealed(text).as_bytes()).map_err(|error| error.to_string())
}

#[test]
fn only_a_file_that_sops_wrote_for_us_is_encrypted() {
    let other = SOPS.replace("<str>", "<other>");
    for (text, want) in [
        (format!("a: <str>\n{SOPS}"), Ok(true)),
        (format!("\u{feff}a: <str>\r\n{SOPS}\r\n"), Ok(true)),
        ("A=<str>\nsops_age__list_0__map_enc=e\nsops_mac=<str>\n".into(), Ok(true)),
        ("A=<str>\r\nsops_age__list_0__map_enc=e\r\nsops_mac=<str>\r\n\n".into(), Ok(true)),
        ("a: <str>".into(), Ok(false)),
        (format!("kind: ConfigMap\ndata:\n  a: |\n    b: <str>\n    {SOPS}"), Ok(false)),
        (format!("kind: ConfigMap\n---\nkind: SopsSecret\n{SOPS}"), Ok(false)),
        (format!("metadata: {{annotations: {{tidegate.io/decrypt: 'false'}}}}\n{SOPS}"), Ok(false)),
        (format!("{{{{ if a }}}}\na: <str>\n{SOPS}"), Ok(false)),
        (format!("a: <str>\n{SOPS}\n---\nb: c"), Err("f:4: this document")),
        (format!("a: <str>\n{SOPS}\n---\nb: <str>\n{other}"), Err("f:4: this document")),
        (format!("a: ENC[AES256_GCM,data:cut]\n{SOPS}"), Err("f:1: an encrypted value is damaged")),
        (format!("a: &x <str>\nb: *x\n{SOPS}"), Err("f:2: SOPS did not write")),
        (format!("<<<<<<< HEAD\na: <str>\n=======\n{SOPS}"), Err("invalid YAML")),
        ("a: <str>\nsops: {mac: '<str>'}".into(), Err("lacks the MAC or a key")),
        ("[s]\na = <str>\n[sops]\nmac = <str>".into(), Err("INI")),
    ] {
        match (file("f", &text), want) {
            (Ok(found), Ok(want)) => assert_eq!(found.is_some(), want, "{text}"),
            (Err(error), Err(words)) => assert!(error.contains(words), "{text}: {error}"),
            (found, _) => panic!("{text}: {:?}", found.map(|it| it.is_some())),
        }
    }
}

#[test]
fn stand_ins_keep_the_shape_and_the_types() {
    let text = format!("kind: <str>\n#<comment>\nlist:\n- <comment>\n- <int>\nplain: 'yes'\n{SOPS}");
    let file = file("f.yaml", &text).unwrap().unwrap();
    let mut document = yaml::read(&file.with_stand_ins().bytes).unwrap().remove(0).value;
    assert!(file.may_hide_objects() && objects::is_unknown(&document));
    document["kind"] = "A".into();
    assert_eq!(document, json!({"kind": "A", "list": [1], "plain": "yes"}));
}

#[test]
fn values_need_only_the_files_that_they_come_from() {
    let named = |name: &str, text: &str| (format!(".values/{name}"), sealed(&format!("{text}\n{SOPS}")).into_bytes());
    let files: Files = [named("own.yaml", "a:\n  b: <str>"), named("other.yaml", "a:\n  b: <other>")].into();
    let mut merged = values::read("own.yaml", &files[".values/own.yaml"]).unwrap();
    assert_eq!(Vec::from_iter(values::sources(&merged, &files).into_keys()), ["own.yaml"]);
    values::fill_in(&mut merged, &[(sealed("<str>"), 5.into())].into());
    assert_eq!(Value::from(merged), json!({"a": {"b": 5}}));
}

#[test]
fn a_chart_needs_each_encrypted_file_that_it_may_read() {
    for (template, is_read) in [
        ("{{ .Files.Get \"files/a.key\" }}", true),
        ("{{ .Files.Get .Values.file }}", true),
        ("{{ $files := .Files }}{{ $files.Get .Values.file }}", true),
        ("{{ .Values.file | $.Files.Get }}", true),
        ("{{ (.Files.Glob \"files/*\").AsSecrets }}", true),
        ("{{ .Files.Get \"other\" }} {{ .Values.extraFiles }}", false),
    ] {
        let files = [
            ("files/a.key".into(), sealed(&format!("a: <str>\n{SOPS}")).into()),
            ("templates/a.yaml".into(), template.into()),
        ];
        assert_eq!(chart::encrypted_files(&files.into()).len(), usize::from(is_read), "{template}");
    }
}

#[test]
fn an_encrypted_file_is_never_skipped_in_silence() {
    let files = [("s.yaml.enc".into(), sealed(&format!("kind: <str>\n{SOPS}")).into())].into();
    let mut warnings = Vec::new();
    raw::manifests(&files, &[], &mut warnings).unwrap();
    assert_eq!(warnings[0].file, "s.yaml.enc");
}

#[test]
fn ciphertext_is_refused_in_all_but_an_operators_object() {
    let secret = "apiVersion: v1, kind: Secret";
    for (object, is_allowed) in [
        (format!("{secret}, stringData: {{a: '<str>'}}"), false),
        (format!("{secret}, data: {{a: RU5DW0FFUzI1Nl9HQ00sZGF0YTo=}}"), false),
        (format!("kind: ConfigMap, {SOPS}"), false),
        (format!("kind: SopsSecret, {SOPS}"), true),
        (format!("{secret}, stringData: {{a: 'pg://u:<str>@h'}}"), false),
        ("kind: Pod, spec: {env: [{value: '<str>'}]}".into(), false),
        ("kind: Pod, metadata: {annotations: {tidegate.io/decrypt: 'false'}}, spec: '<str>'".into(), true),
        (format!("{secret}, stringData: {{a: 'b: <str> lastmodified'}}"), true),
    ] {
        assert_eq!(objects::check_decrypted(&parse(&sealed(&format!("{{{object}}}")))).is_ok(), is_allowed, "{object}");
    }
}

#[test]
fn fuzz_a_damaged_file_never_panics() {
    let examples = [
        format!("é: <str>\n#<comment>\nl:\n- <comment>\n- [1.5, true, !!binary aGk=]\n{SOPS}\n---\nb: <int>\n{SOPS}\n"),
        r#"{"data": "<str>", "sops": {"key_groups": [{"age": [{"enc": "e"}]}], "mac": "<str>"}}"#.into(),
        "#<comment>\nA=<str>\nsops_age__list_0__map_enc=e\\n\nsops_mac=<str>\n".into(),
    ]
    .map(|text: String| sealed(&text));
    fuzz(&examples.each_ref().map(String::as_str), |text| {
        let Ok(Some(file)) = File::parse("f", text.as_bytes()) else { return false };
        file.with_stand_ins();
        file.decrypt(&[0; 32]).is_err()
    });
}

//! Files from the real `sops` decrypt to what it gives itself, and a file that it refuses is refused.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpListener;

use anyhow::{Context, Result};
use k8s_openapi::ByteString;
use k8s_openapi::api::core::v1::Secret;
use serde_json::{Value, json};
use tidegate_e2e::keys::Keys;
use tidegate_keys::{Keyring, Settings};
use tidegate_model::Diagnostic;
use tidegate_model::base::yaml;
use tidegate_model::sops::File;

const DOCUMENTS: &str = r#"#cloud-config
kind: Secret # beside
metadata: {name: a, labels: {x: yes, "on": 0644, day: 2020-01-02, f: 1.50, big: 1e21, small: 0.00000025, none: null}}
stringData:
  # inside
  z: hunter2
  empty: ""
  word: "no"
  digits: "0123"
  lines: "one\ntwo \"é\" \u0085 \U0001F600 ${ x } {{ y }}\n"
  open_unencrypted: [true, -0.5, text, !!binary /w==]
  list:
    # first
    - 1
    - {deep: [2.5, false, 2001-12-14T21:59:43.10-05:00, null, []]}
---
anchor: &x {b: 1}
alias: *x
merged: {<<: *x, c: 2}
data: {"key: odd": dGV4dA==}
"#;
const JSON: &str =
    r#"{"z": "<é\n>", "data": {"n": 3, "f": 1.5, "big": 1e21, "b": true, "none": null}, "l": [{"a": ""}]}"#;
const DOTENV: &str = "# note\nB=\"x y\"\n\nA=a\\nb=c\nEMPTY=\nOPEN_unencrypted=p\n";

fn keyring(entries: &[(&str, &str)], settings: &Settings) -> Keyring {
    let data = entries.iter().map(|(name, text)| (name.to_string(), ByteString(text.as_bytes().into())));
    let mut keyring = Keyring::new(settings);
    keyring.add("the Secret", Secret { data: Some(data.collect()), ..Secret::default() });
    keyring
}

fn decrypt(keyring: &Keyring, name: &str, text: &str) -> Result<Vec<u8>, Diagnostic> {
    Ok(keyring.decrypt(&File::parse(name, text.as_bytes())?.ok_or("it is not encrypted")?)?.bytes)
}

fn documents(bytes: &[u8]) -> Result<Vec<Value>> {
    Ok(yaml::read(bytes)?.into_iter().map(|document| document.value).collect())
}

#[test]
fn every_format_and_rule_decrypts_as_in_sops() -> Result<()> {
    let keys = Keys::new()?;
    let key = keys.age()?;
    let saved_on_windows = format!("\u{feff}{}", key.private.replace('\n', " \r\n"));
    let keyring = keyring(&[("a.agekey", &saved_on_windows)], &Settings::default());
    for rule in [
        "{}",
        "{encrypted_regex: '^(data|stringData|A)$'}",
        "{unencrypted_regex: '^(kind|metadata|z|B)$'}",
        "{encrypted_suffix: a, mac_only_encrypted: true}",
    ] {
        let mut rule = documents(format!("---\n{rule}").as_bytes())?.remove(0);
        rule["age"] = key.recipient.as_str().into();
        std::fs::write(keys.path(".sops.yaml"), json!({"creation_rules": [rule]}).to_string())?;
        for (name, plain) in [
            ("a.yaml", DOCUMENTS.as_bytes()),
            ("a.json", JSON.as_bytes()),
            ("only.json", br#"{"data": "text"}"#),
            ("a.env", DOTENV.as_bytes()),
            ("a.p12", b"\x00\xff\r\n\x80"),
        ] {
            // sops itself cannot leave such bytes unencrypted.
            if name == "a.p12" && rule.as_object().is_some_and(|rule| rule.len() > 1) {
                continue;
            }
            let encrypted = keys.encrypt("", name, plain)?;
            let want = keys.sops("decrypt", name, &encrypted)?;
            for text in [encrypted.clone(), encrypted.replace('\n', "\r\n"), format!("\u{feff}{encrypted}")] {
                let found = decrypt(&keyring, name, &text).with_context(|| format!("{rule} {text}"))?;
                let shown = String::from_utf8_lossy(&found);
                if name.ends_with(".yaml") {
                    assert_eq!(documents(&found)?, documents(&want)?, "{rule} {shown}");
                    let has_comments = ["# inside", "# first", "# beside"].iter().all(|it| shown.contains(it));
                    assert!(shown.starts_with("#cloud-config\n") && has_comments, "{rule} {shown}");
                } else if name.ends_with(".json") {
                    serde_json::from_slice::<Value>(&found).with_context(|| shown.to_string())?;
                    assert_eq!(documents(&found)?, documents(&want)?, "{rule} {shown}");
                } else {
                    assert_eq!(found, want, "{rule} {shown}");
                }
            }
        }
    }
    Ok(())
}

#[test]
fn json_that_was_encrypted_as_binary_comes_back_whole() -> Result<()> {
    let keys = Keys::new()?;
    let key = keys.age()?;
    let plain = "{\"type\": \"service_account\"}\n";
    let text = keys.encrypt(&format!("--age {} --input-type binary", key.recipient), "account.json", plain)?;
    assert_eq!(
        decrypt(&keyring(&[("a.agekey", &key.private)], &Settings::default()), "account.json", &text)?,
        plain.as_bytes()
    );
    Ok(())
}

#[test]
fn a_file_that_was_changed_after_encryption_is_refused() -> Result<()> {
    let keys = Keys::new()?;
    let key = keys.age()?;
    let keyring = keyring(&[("a.agekey", &key.private)], &Settings::default());
    let flags = format!("--age {} --encrypted-regex ^data$", key.recipient);
    let text = keys.encrypt(&flags, "a.yaml", "name: one\ndata: {a: x, b: y}\n---\nname: two\n")?;
    let line = |start: &str| text.lines().find(|line| line.trim().starts_with(start)).unwrap_or_default();
    let (a, b) = (line("a: "), line("b: "));
    for (what, changed, line) in [
        ("a plain value", text.replace("name: one", "name: other"), None),
        ("a dropped value", text.replace(b, ""), None),
        ("the order", text.replace(&format!("{a}\n{b}"), &format!("{b}\n{a}")), None),
        ("a dropped document", text.split("---\nname").next().unwrap_or_default().into(), None),
        ("the time", text.replace("lastmodified: \"2", "lastmodified: \"3"), None),
        ("a renamed key", text.replace(b, &b.replacen('b', "c", 1)), Some(4)),
    ] {
        assert!(keys.sops("decrypt", "a.yaml", &changed).is_err(), "{what}");
        let error = decrypt(&keyring, "a.yaml", &changed).err().context(what)?;
        assert!(
            error.file == "a.yaml" && error.line == line && error.message.contains("was changed"),
            "{what}: {error}"
        );
    }
    Ok(())
}

#[test]
fn key_groups_need_their_threshold_and_the_error_names_the_rest() -> Result<()> {
    let keys = Keys::new()?;
    let all = [keys.age()?, keys.age()?, keys.age()?];
    let groups = all.each_ref().map(|key| json!({"age": [key.recipient]}));
    let rules = json!({"creation_rules": [{"shamir_threshold": 2, "key_groups": groups}]});
    std::fs::write(keys.path(".sops.yaml"), rules.to_string())?;
    for (name, plain) in [("a.yaml", "a: b\n"), ("a.env", "A=b\n")] {
        let text = keys.encrypt("", name, plain)?;
        let with = |held: &[usize]| {
            let file: String = held.iter().map(|at| all[*at].private.as_str()).collect();
            decrypt(&keyring(&[("a.agekey", &file)], &Settings::default()), name, &text)
        };
        for held in [&[0, 1][..], &[2, 0], &[0, 1, 2]] {
            assert_eq!(with(held)?, plain.as_bytes());
        }
        let error = with(&[1]).err().context("one share was enough")?.message;
        assert_eq!(all.each_ref().map(|key| error.contains(&key.recipient)), [true, false, true], "{error}");
    }
    Ok(())
}

/// Stands in for Vault's transit engine. Only the token `reader` may decrypt, and a refusal repeats the token.
fn vault() -> Result<String> {
    let listener = TcpListener::bind("127.0.0.1:0")?;
    let address = listener.local_addr()?.to_string();
    let answer = |mut socket: std::net::TcpStream| {
        let mut reader = BufReader::new(&socket);
        let head: Vec<String> = reader.by_ref().lines().map_while(Result::ok).take_while(|it| !it.is_empty()).collect();
        let header = |name: &str| head.iter().find_map(|line| line.strip_prefix(name)).unwrap_or_default();
        let asked: Value = serde_json::from_reader(reader.take(header("Content-Length: ").parse()?))?;
        let (code, body) = match (asked["plaintext"].as_str(), header("X-Vault-Token: ")) {
            (Some(plain), _) => (200, json!({"data": {"ciphertext": format!("vault:v1:{plain}")}})),
            (None, "reader") => (200, json!({"data": {"plaintext": asked["ciphertext"].as_str().map(|it| &it[9..])}})),
            (None, token) => (403, json!({"errors": [format!("permission denied for {token}")]})),
        };
        anyhow::Ok(write!(socket, "HTTP/1.0 {code} \r\nContent-Type: application/json\r\n\r\n{body}")?)
    };
    std::thread::spawn(move || listener.incoming().flatten().for_each(|socket| drop(answer(socket))));
    Ok(address)
}

#[test]
fn openpgp_and_vault_work_only_as_far_as_the_operator_allows() -> Result<()> {
    let keys = Keys::new()?;
    let (server, age) = (vault()?, keys.age()?);
    let fingerprint = keys.openpgp("reader@example.com", "future-default")?;
    let private = keys.gpg("--armor --export-secret-keys", "")?;
    let transit = format!("http://{server}/v1/transit/keys/shop");
    let for_openpgp = keys.encrypt(&format!("--pgp {fingerprint}"), "a.yaml", "a: b")?;
    let for_vault = keys.encrypt(&format!("--hc-vault-transit {transit}"), "a.yaml", "a: b")?;
    let groups = json!([{"age": [age.recipient]}, {"hc_vault": [transit]}]);
    std::fs::write(keys.path(".sops.yaml"), json!({"creation_rules": [{"key_groups": groups}]}).to_string())?;
    let for_both = keys.encrypt("", "a.yaml", "a: b")?;

    let off = Settings::default();
    let on = Settings { allow_sops_program: true, sops_server: Vec::new() };
    let named = Settings { sops_server: vec![server.clone()], ..on.clone() };
    let token = ("sops.vault-token", "reader\n");
    for (text, entries, settings, want) in [
        (&for_openpgp, &[("k.asc", private.as_str())][..], &on, Ok(())),
        (&for_openpgp, &[("k.asc", &private)], &off, Err("--allow-sops-program")),
        (&for_openpgp, &[], &on, Err(fingerprint.as_str())),
        (&for_vault, &[token], &named, Ok(())),
        (&for_vault, &[token], &on, Err("--sops-server")),
        (&for_vault, &[], &named, Err("sops.vault-token")),
        (&for_vault, &[("sops.vault-token", "stranger")], &named, Err("permission denied for ***")),
        (&for_both, &[token, ("a.agekey", &age.private)], &named, Ok(())),
        (&for_both, &[token], &named, Err(&age.recipient)),
    ] {
        match (decrypt(&keyring(entries, settings), "a.yaml", text), want) {
            (Ok(plain), Ok(())) => assert_eq!(plain, b"a: b\n"),
            (Err(error), Err(words)) => assert!(error.message.contains(words), "{words}: {error}"),
            (found, _) => panic!("{want:?}: {found:?}"),
        }
    }
    Ok(())
}

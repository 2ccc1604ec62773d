//! Our template functions and version ranges against Helm, which is their reference. No cluster is involved.

use std::fs;
use std::process::Command;

use anyhow::Result;
use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::json;
use tidegate_e2e::{run, tool};
use tidegate_model::base::yaml;
use tidegate_model::template;
use tidegate_model::template::Context;

/// One template a line, in Helm's delimiters. A line that is only an expression is printed.
const TEMPLATES: &str = r#"
list (eq 1 2 1) (ne "a" "b") (lt 1 2) (le 2 2) (gt "a" "b") (ge 1.5 1.0) (not "") (and 1 0 2) (or 0 "" "x") (eq true true)
list (default "d" "") (default "d" 0) (default "d" "x") (default 1 (list)) (coalesce 0 "" "c") (ternary "a" "b" false)
list (empty (dict)) (all 1 "a") (any 0 "") (deepEqual (list 1) (list 1)) (eq (index (dict) "a") "b")
list (kindOf 1) (kindOf 1.5) (kindOf nil) (kindIs "slice" (list)) (kindOf (dict)) (typeOf (dict)) (typeIs "string" "")
list 1.5 1.0 100000.0 1000000.0 21600000.0 1e21 0.0001 0.00001 -2.5e-7 nil (dict "a" (list 1e9))
list (print 1 2 "a" 3 "b" "c") (println 1 "a") (toString 1.50) (cat "a" nil 1) (squote "a" 1)
printf "%s %d %05d %-4s| %.2f %q %v %x %t %% %3v %[1]s" "a" 1 42 "b" 1.005 "c" (list 1 "a") "hi" true 7
list (quote "a\"b\\\n\t\x01ä\u00a0\u2028") (quote 1 nil true) (quote nil)
list (html "<a&'\">") (js "a'<b>=") (urlquery "a b&c/ä")
list (upper "aäß") (lower "AÄ") (title "ab cd-ef g_h i'j") (untitle "Ab Cd")
{{ range list "FirstName" "HTTPServer" "NoHTTPS" "GO_PATH" "GO PATH" "go-path" "http2xx" "HTTP20xOK" }}{{ snakecase . }} {{ kebabcase . }} {{ end }}
{{ range list "Duration2m3s" "Bld4Floor3rd" "edge-01" "k8s" "a.B" "myV2" "" "edge-1a" }}{{ snakecase . }} {{ end }}
{{ range list "http_server" "_a__b_" "no https" "edge-01" "GO_PATH" "fooBar" "FooBar" "HTTPServer" "a.b" "" }}{{ camelcase . }} {{ end }}
list (contains "b" "abc") (hasPrefix "a" "abc") (hasSuffix "a" "abc") (trim " a\n") (trimAll "-_" "-a-b_")
list (trimPrefix "a" "aab") (trimSuffix "b" "abb") (nospace " a b\t") (plural "a" "b" 1) (plural "a" "b" 0)
list (trunc 2 "abc") (trunc -2 "abc") (trunc 9 "abc") (trunc -9 "abc") (abbrev 5 "abcdefg") (abbrev 3 "abcdefg")
list (substr 1 3 "abcd") (substr -1 2 "abcd") (substr 1 -1 "abcd") (substr 1 9 "abcd") (repeat 2 "ab")
list (replace "a" "bb" "aca") (replace "" "-" "ab") (indent 2 "a\nb\n") (nindent 1 "a")
list (splitList "," "a,,b") (splitList "" "aä") (len (splitList "," "")) (split "." "a.b")._1 (splitn "." 2 "a.b.c") (splitn "" 2 "abc")
list (join "-" (list 1 nil "a")) (join "-" "a") (sortAlpha (list "b" 10 9 "A")) (toStrings (list 1 true) | toJson)
{{ range list "a/b.tar.gz" "/" "" "a/b/" "/../a/./b//.." "../../a" "a.b/c" }}{{ list (base .) (dir .) (ext .) (clean .) }}{{ end }}
{{ $l := list 1 2 3 }}{{ list (first $l) (last $l) (rest $l) (initial $l) (append $l 4) (prepend $l 0) (reverse $l) (len $l) }}
{{ $l := list 1 2 3 }}{{ list (concat $l $l) (has 2 $l) (has "2" $l) (without $l 1 3) (slice $l 1) (slice $l 1 2) (chunk 2 $l) (index $l 1) }}
list (first (list)) (rest (list)) (compact (list 0 "" "a" nil)) (uniq (list 1 "1" 1)) (has 1 nil) (len "ä") (mustFirst (list 1))
list (until 3) (until -2) (until 0) (untilStep 1 8 3) (untilStep 5 0 -2) (untilStep 0 5 -1) (untilStep 0 5 0)
list (seq 3) (seq 0) (seq 2 4) (seq 4 2) (seq 0 2 6) (seq 6 -4 0) (seq 0 -1 3) | toJson
{{ $d := dict "a" 1 "b" (dict "c" 2) "e" }}{{ list $d (get $d "a") (get $d "z") (hasKey $d "e") (keys $d | sortAlpha) (index $d "b" "c") }}
{{ $d := dict "a" 1 "b" (dict "c" 2) }}{{ list (pick $d "a" "z") (omit $d "a") (dig "b" "c" 0 $d) (dig "z" "c" 9 $d) (pluck "a" $d $d) }}
list (values (dict "a" 1)) (set (dict) "a" 1) (unset (dict "a" 1 "b" 2) "a") (hasKey nil "a")
{{ $d := dict }}{{ range until 3 }}{{ $_ := set $d (toString .) . }}{{ end }}{{ $_ := unset $d "1" }}{{ $_ := 7 | set $d "x" }}{{ $d }}
{{ $d := dict "a" 1 }}{{ $c := deepCopy $d }}{{ $_ := merge $d (dict "b" 2) }}{{ $d }}{{ $c }}
merge (dict "a" 1 "b" false "c" (dict "x" 1) "l" (list 1) "s" "") (dict "a" 2 "b" true "c" (dict "x" 2 "y" 3) "l" (list 2) "s" "t" "n" 0)
mergeOverwrite (dict "a" 1 "b" true "c" (dict "x" 1 "z" 1) "l" (list 1) "n" 1) (dict "a" 2 "b" false "c" (dict "x" 2) "l" (list 2) "n" nil)
{{ range list "12" "-3" "010" "0x1f" "08" "1.0" "a" "" 2.9 true nil "1_000" "0" }}{{ int . }} {{ end }}
list (atoi "010") (atoi "a") (float64 "1.5") (float64 "a") (int64 "7") (toDecimal "0644")
list (add 1 "2" 3.9) (add1 1) (sub 1 3) (mul 2 3 4) (div -7 2) (mod -7 2) (max 1 "5" 3) (min 2 1) (add 9223372036854775807 1)
list (addf 0.1 0.2) (add1f 0.1) (subf 100.1 100) (mulf 1.1 3) (mulf 1000 1000) (divf 0.3 0.1) (divf 1 3) (divf 10 4) (maxf 1 1.5) (minf 1 1.5)
list (floor 1.5) (ceil "1.2") (round 1.255 1) (round 2.5 0) (round -1.2 0) (round 1.3 0 0.2)
list (b64enc "aä") (b64dec "YcOk") (b32enc "a") (b32enc "abcdef") (b32dec "MFRGGZDFMY======")
list (sha1sum "a") (sha256sum "a") (sha512sum "a") (adler32sum "Tidegate")
{{ $d := dict "b" (list 1 1.5 2.0 nil true) "a" "<&>\n\u2028ä" "e" (dict) "l" (list) }}{{ toJson $d }}{{ toRawJson $d }}{{ toPrettyJson $d }}
list (fromJson `{"a":[1,"b"]}`).a (mustFromJson "[1.5]")
list (regexMatch `^\w+$` "aä") (regexMatch `^[\w-]+\.\d$` "a-b.1") (regexFind `\d+` "a12b3") (regexFind "x" "a") (regexFindAll `\d` "1a2b3" 2)
list (regexReplaceAll `(\w+)-(\d)` "ab-1 c-2" "${2}_$1") (regexReplaceAll "a*" "baac" "-") (regexReplaceAllLiteral "(a)" "ab" "$1")
list (regexFind `[[a&&]+` "x[a&") (regexFind `[[:upper:]\]]+` "aB]") (regexFind `[^]a]` "]ab") (regexFind `(?i)\bB\S` "ab bc") (regexQuoteMeta "a.b-c*")
list (regexSplit "," "a,b,c," -1) (regexSplit "," ",a,b" 2) (regexSplit "" "abc" -1) (regexSplit "x" "" -1) (regexSplit "x*" "axb" -1) | toJson
{{ with semver "v1.2-rc.1+up3" }}{{ list .Major .Minor .Patch .Prerelease .Metadata .Original .String (eq .Major 1) }}{{ end }}
{{ range $k, $v := dict "b" 2 "a" 1 }} {{- $k }}={{ $v -}} , {{ else }}none{{ end }}{{/* a comment */}}
{{ $n := 0 }}{{ range 9 }}{{ if eq . 1 }}{{ continue }}{{ else if eq . 4 }}{{ break }}{{ end }}{{ $n = add $n . }}{{ end }}{{ $n }}
{{ with "" }}a{{ else with "b" }}{{ . }}{{ end }}{{ range list }}a{{ else }}c{{ end }}
"#;

/// What Helm prints for each template, from one run.
fn helm(templates: &[String]) -> Result<Vec<String>> {
    let chart = tempfile::tempdir()?;
    let mut text = String::from("apiVersion: v1\nkind: ConfigMap\nmetadata: {name: a}\nresults:\n");
    for (index, template) in templates.iter().enumerate() {
        text += &format!("{{{{ define \"{index}\" }}}}{template}{{{{ end }}}}\n");
        text += &format!("- \"{{{{ include \"{index}\" . | b64enc }}}}\"\n");
    }
    fs::create_dir(chart.path().join("templates"))?;
    fs::write(chart.path().join("Chart.yaml"), "{apiVersion: v2, name: a, version: 1.0.0}")?;
    fs::write(chart.path().join("templates/a.yaml"), text)?;
    let output = run(Command::new(tool("helm")?).env("KUBECONFIG", "/dev/null").arg("template").arg(chart.path()), "")?;
    let results: Vec<String> = serde_json::from_value(yaml::read(output.as_bytes())?[0].value["results"].clone())?;
    results.iter().map(|result| Ok(String::from_utf8(BASE64_STANDARD.decode(result)?)?)).collect()
}

fn assert_agreement(templates: &[String]) -> Result<()> {
    let results = helm(templates)?;
    assert_eq!(results.len(), templates.len());
    let mut differences = Vec::new();
    for (template, theirs) in templates.iter().zip(results) {
        // The line break keeps the result a string.
        let source = template.replace("{{", "${").replace("}}", "}") + "\n";
        let ours = template::value(&json!(source), "a", &Context::default());
        if ours != Ok(json!(format!("{theirs}\n"))) {
            differences.push(format!("{template}\n  ours: {ours:?}\n  Helm: {theirs:?}"));
        }
    }
    assert!(differences.is_empty(), "{}", differences.join("\n"));
    Ok(())
}

#[test]
fn functions_give_what_helm_gives() -> Result<()> {
    let action = |line: &str| if line.starts_with("{{") { line.to_owned() } else { format!("{{{{ {line} }}}}") };
    assert_agreement(&TEMPLATES.trim().lines().map(action).collect::<Vec<_>>())
}

#[test]
fn version_ranges_match_what_helm_matches() -> Result<()> {
    let versions = "0.0.0 0.0.3 0.0.4 0.1.0 0.2.3 0.2.9 0.3.0 1.0.0-rc1 1 1.1.9 1.2.0-rc1 v1.2 1.2.3-alpha 1.2.3-rc.2 1.2.3 \
        1.2.3+up4 1.2.4-rc1 1.02.4 1.3.0 1.4.9 1.5.0-0 2.0.0-rc1 2.0.0 3.1.0 100.1.0+up1.2.3";
    let bases = "* *-0 0 0.0 0.0.0 0.0.3 0.2 0.2.3 v1 1.x 1-0 1.2 1.2.X 1.2-0 1.2.x-0 1.*.3 1.2.3 1.2.3-rc.1 1.2.3+up9";
    let operators = ["", "=", "!=", ">", "<", ">=", "=>", "<=", "=<", "~", "~>", "^", ">= "];
    let simple = operators.iter().flat_map(|operator| bases.split(' ').map(move |base| format!("{operator}{base}")));
    let compound = [
        ">=1.2 <2",
        " >=1.2, <2 ",
        ">1,<3,!=1.3.0",
        "1.2 - 1.4",
        "0.1.0 - 1.2.3 || 3.x",
        "1 - 2 !=1.2",
        ">=1.2.0-0 <2",
        "1.x||>=2.0.0-0",
    ];
    let template = |range: String| {
        format!(
            r#"{{{{ range splitList " " "{versions}" }}}}{{{{ if semverCompare "{range}" . }}}}{{{{ . }}}} {{{{ end }}}}{{{{ end }}}}"#
        )
    };
    assert_agreement(&simple.chain(compound.map(String::from)).map(template).collect::<Vec<_>>())
}

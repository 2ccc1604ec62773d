//! Reads an encrypted dotenv file, whose metadata is in variables such as `sops_age__list_0__map_enc`.

use serde_json::{Map, Value};

use super::ciphertext::Ciphertext;
use super::layout::{Comment, Content, Layout, Leaf};
use crate::diagnostic::Diagnostic;

/// The most recipients of one kind, or groups. The index in a name says how long a list is.
const LIST_ITEMS: usize = 10_000;
/// `key_groups__list_0__map_kms__list_0__map_context__map_a` has the most.
const DEPTH: usize = 6;

pub fn is_encrypted(text: &str) -> bool {
    text.lines().any(|line| line.starts_with("sops_mac="))
}

/// Also gives the metadata, as a YAML file would have it.
pub fn read(text: &str) -> Result<(Layout, Value), Diagnostic> {
    let mut layout = Layout::default();
    let mut metadata = Value::Null;
    let mut end = 0;
    for (index, whole) in text.split_inclusive('\n').enumerate() {
        let start = end;
        let line = index + 1;
        end += whole.len();
        let content = whole.trim_end_matches('\n');
        let span = start..start + content.len();
        if content.trim().is_empty() || content.starts_with('#') {
            let ciphertext = content.strip_prefix('#').and_then(Ciphertext::parse);
            layout.comments.extend(ciphertext.map(|ciphertext| Comment { span, ciphertext, paths: vec![":".into()] }));
            continue;
        }
        let invalid = || Diagnostic::new("the line is not NAME=VALUE; change the file with `sops edit`").at_line(line);
        let (name, written) = content.split_once('=').ok_or_else(invalid)?;
        let value = written.replace("\\n", "\n");
        match name.strip_prefix("sops_") {
            Some(path) => {
                *place(&mut metadata, path).ok_or_else(invalid)? = value.into();
                layout.metadata.push(start..end);
            }
            None => layout.leaves.push(Leaf {
                span: span.end - written.len()..span.end,
                line,
                path: format!("{name}:"),
                content: Content::of(&value, line)?,
            }),
        }
    }
    Ok((layout, metadata))
}

fn place<'a>(mut value: &'a mut Value, path: &str) -> Option<&'a mut Value> {
    for step in path.splitn(DEPTH, "__") {
        value = match step.strip_prefix("list_") {
            Some(index) => {
                let index = index.parse::<usize>().ok().filter(|index| *index < LIST_ITEMS)?;
                if value.is_null() {
                    *value = Value::Array(Vec::new());
                }
                let list = value.as_array_mut()?;
                list.resize(list.len().max(index + 1), Value::Null);
                &mut list[index]
            }
            None => {
                if value.is_null() {
                    *value = Map::new().into();
                }
                value.as_object_mut()?.entry(step.strip_prefix("map_").unwrap_or(step)).or_insert(Value::Null)
            }
        };
    }
    Some(value)
}

pub fn scalar(plain: &[u8]) -> Vec<u8> {
    plain.split(|byte| *byte == b'\n').collect::<Vec<_>>().join(b"\\n".as_slice())
}

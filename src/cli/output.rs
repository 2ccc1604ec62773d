//! Prints for the commands. Results go to standard output, and everything else to standard error.

use std::fmt::Display;
use std::io::{self, Write};

use serde_json::{Value, json};
use tidegate_view::text::plain;

/// The format of Kubernetes objects.
#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub enum Format {
    Yaml,
    Json,
}

/// The format of a result that is not an object.
#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub enum ReportFormat {
    Text,
    Json,
}

/// Unlike `print!`, this does not panic on a closed pipe.
pub fn result(text: &str) -> io::Result<()> {
    io::stdout().lock().write_all(text.as_bytes())
}

/// Prints to standard error, without control characters.
pub fn note(text: impl Display) {
    let lines: Vec<String> = text.to_string().lines().map(plain).collect();
    let _ = writeln!(io::stderr(), "{}", lines.join("\n"));
}

/// The first few names, and how many more there are.
pub fn some_of<'a>(names: impl IntoIterator<Item = &'a String>) -> String {
    const SHOWN: usize = 8;
    let names: Vec<&str> = names.into_iter().map(String::as_str).collect();
    if names.len() <= SHOWN {
        return names.join(", ");
    }
    format!("{} and {} more", names[..SHOWN].join(", "), names.len() - SHOWN)
}

pub fn json(value: &Value) -> String {
    format!("{value:#}\n")
}

/// A stream of YAML documents, or one `v1` List in JSON.
pub fn objects(objects: &[Value], format: Format) -> anyhow::Result<String> {
    Ok(match format {
        Format::Json => json(&json!({"apiVersion": "v1", "kind": "List", "items": objects})),
        Format::Yaml => tidegate_model::base::yaml::write_all(objects)?,
    })
}

pub fn table<const N: usize>(header: [&str; N], rows: impl Iterator<Item = [String; N]>) -> String {
    let mut table = comfy_table::Table::new();
    table
        .load_preset(comfy_table::presets::NOTHING)
        .set_header(header)
        .add_rows(rows.map(|row| row.map(|cell| plain(&cell))));
    for column in table.column_iter_mut() {
        column.set_padding((0, 3));
    }
    table.trim_fmt() + "\n"
}

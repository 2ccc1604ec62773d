//! The reference of the commands and flags.

use std::collections::BTreeMap;

use tidegate_e2e::help::{self, Entry, Page};

use crate::cell;

pub fn all() -> anyhow::Result<String> {
    let mut text = String::from("## Commands and flags\n");
    let mut shared = Vec::<(Entry, String)>::new();
    for program in help::PROGRAMS {
        for Page { command, about, usage, entries } in help::pages(program)? {
            let example = entries.iter().filter(|entry| entry.section == "Example");
            let example: String = example.map(|entry| format!("# For example:\n{}\n", entry.name)).collect();
            text += &format!("\n### `{command}`\n\n{}.\n\n```\n{usage}\n{example}```\n", about.trim_end_matches('.'));
            let mut rows = String::new();
            let mut elsewhere = BTreeMap::<_, Vec<_>>::new();
            for entry in entries.iter().filter(|entry| is_worth_a_row(entry, &command)) {
                // The flags under a heading of their own are the same in each command that has them.
                match shared.iter().find(|(known, _)| known == entry && entry.section != "Options") {
                    Some((_, first)) => elsewhere.entry(link(first)).or_default().push(format!("`{}`", flag(entry))),
                    None => {
                        rows += &format!("| `{}` | {} |\n", cell(&entry.name), cell(&entry.text.replace("=]", "]")))
                    }
                }
                shared.extend((entry.section != "Arguments").then(|| (entry.clone(), command.clone())));
            }
            if !rows.is_empty() {
                text += &format!("\n| Argument or flag | Meaning |\n|---|---|\n{rows}");
            }
            for (source, flags) in elsewhere {
                text += &format!("\nAs in {source}: {}.\n", flags.join(", "));
            }
        }
    }
    Ok(text)
}

/// The flags that pick the hub are listed once, for all commands.
fn is_worth_a_row(entry: &Entry, command: &str) -> bool {
    let is_inherited = entry.section == "Hub" && command.contains(' ');
    !is_inherited
        && !["Commands", "Example"].contains(&&*entry.section)
        && !["--help", "--version"].contains(&flag(entry))
}

fn flag(entry: &Entry) -> &str {
    entry.name.split(' ').find(|word| word.starts_with("--")).unwrap_or(&entry.name)
}

fn link(command: &str) -> String {
    format!("[`{command}`](#{})", command.replace(' ', "-"))
}

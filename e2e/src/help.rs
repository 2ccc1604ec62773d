//! What the programs say of their commands and flags.

use std::process::Command;

use crate::{program, run};

pub const PROGRAMS: [&str; 3] = ["tidegate", "tidegate-controller", "tidegate-agent"];

/// The help of one command.
#[derive(Default)]
pub struct Page {
    /// With the program's name before it.
    pub command: String,
    pub about: String,
    pub usage: String,
    pub entries: Vec<Entry>,
}

/// A flag, an argument, a command or an example.
#[derive(Clone, PartialEq)]
pub struct Entry {
    pub section: String,
    pub name: String,
    pub text: String,
}

/// The pages of a command, and of all those below it.
pub fn pages(command: &str) -> anyhow::Result<Vec<Page>> {
    let words: Vec<&str> = command.split(' ').collect();
    let help = run(Command::new(program(words[0])?).env_clear().args(&words[1..]).arg("-h"), "")?;
    let mut page = Page { command: command.into(), ..Page::default() };
    let mut section = "";
    for line in help.lines().filter(|line| !line.trim().is_empty()) {
        let (name, text) = line.trim().split_once("  ").unwrap_or((line.trim(), ""));
        match (line.strip_prefix("Usage: "), line.len() - line.trim_start().len(), page.entries.last_mut()) {
            (Some(usage), ..) => page.usage = usage.into(),
            (_, 0, _) if page.usage.is_empty() => page.about = line.into(),
            (_, 0, _) => section = line.trim_end_matches(':'),
            // A long text has a line of its own.
            (_, 8.., Some(entry)) => entry.text += line.trim(),
            _ => page.entries.push(Entry { section: section.into(), name: name.into(), text: text.trim().into() }),
        }
    }
    let mut all = Vec::new();
    for below in page.entries.iter().filter(|entry| entry.section == "Commands" && entry.name != "help") {
        all.extend(pages(&format!("{command} {}", below.name))?);
    }
    all.insert(0, page);
    Ok(all)
}

//! Formats a plan as text for a terminal, and as Markdown for a comment on a pull request.

use std::collections::BTreeSet;

use clap::builder::styling::Style;
use serde_json::Value;
use similar::{ChangeTag, TextDiff};
use tidegate_view::text::plain;

use super::difference::{Field, ObjectChange};
use super::result::{Group, Plan, Waiting};
use crate::cli::output::some_of;
use crate::cli::style::{self, ALARM, BAD, BUSY, GOOD, PLAIN, STRONG};

/// GitHub takes a comment of 65,536 characters.
const COMMENT_BYTES: usize = 60_000;

fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

fn summary(plan: &Plan) -> String {
    let bundles: BTreeSet<_> = plan.groups.iter().map(|group| (&group.namespace, &group.bundle)).collect();
    let clusters: BTreeSet<_> = plan.groups.iter().flat_map(|group| &group.clusters).collect();
    let errors =
        if plan.errors.is_empty() { String::new() } else { format!(" {}.", count(plan.errors.len(), "error")) };
    match bundles.len() {
        0 if plan.is_incomplete => format!("The changes are not known.{errors}"),
        0 => format!("No cluster changes.{errors}"),
        bundles => format!("Changes to {} on {}.{errors}", count(bundles, "bundle"), count(clusters.len(), "cluster")),
    }
}

fn deletions(groups: &[Group]) -> Vec<String> {
    let of = |group: &Group| {
        let deleted = group.objects.iter().filter(|object| object.deletes());
        deleted
            .map(|object| format!("{} on {}{}", object.key, some_of(&group.clusters), in_parentheses(&object.note)))
            .collect::<Vec<_>>()
    };
    groups.iter().flat_map(of).collect()
}

fn in_parentheses(note: &str) -> String {
    if note.is_empty() { String::new() } else { format!(" ({note})") }
}

fn heading(Group { bundle, action, clusters, .. }: &Group) -> String {
    let verb = match *action {
        "add" => "is added to",
        "remove" => "is removed from",
        "redeploy" => "is deployed again, with the same objects, on",
        _ => "changes on",
    };
    format!("{bundle} {verb} {}: {}", count(clusters.len(), "cluster"), some_of(clusters))
}

fn waiting_heading(Waiting { bundle, clusters, commit, note, .. }: &Waiting) -> String {
    let runs = if commit.is_empty() { "an earlier revision".into() } else { format!("the commit {commit:.12}") };
    let rest = if note.is_empty() {
        "so the whole change there is:".into()
    } else {
        format!("and the change is not known: {note}")
    };
    format!("{bundle} still runs {runs} on {}, {rest}", some_of(clusters))
}

pub fn waiting_text(waiting: &Waiting) -> String {
    part(&waiting_heading(waiting), STRONG, waiting.objects.iter().flat_map(lines).map(coloured).collect())
}

fn part(title: &str, colour: Style, lines: Vec<String>) -> String {
    let body: String = lines.iter().map(|line| format!("  {line}\n")).collect();
    format!("{}\n{body}", style::paint(colour, &plain(title)))
}

fn coloured(line: String) -> String {
    let colour = match line.chars().next() {
        Some('+') => GOOD,
        Some('-') => BAD,
        Some('~') => BUSY,
        _ => PLAIN,
    };
    style::paint(colour, &line)
}

/// Each line starts with `+`, `-`, `~` or a space.
fn lines(ObjectChange { key, action, note, fields, manifest, .. }: &ObjectChange) -> Vec<String> {
    let mut lines = vec![match *action {
        "create" => format!("+ {key}"),
        "delete" => format!("- {key} is DELETED"),
        "replace" => format!("- {key} is DELETED and created anew"),
        "keep" => format!("  {key} leaves git and stays: {note}"),
        "move" => format!("~ {key} moves {note}"),
        _ => format!("~ {key}{}", in_parentheses(note)),
    }];
    if !manifest.is_null() {
        lines.extend(
            tidegate_model::base::yaml::write(manifest).unwrap_or_default().lines().map(|line| format!("+     {line}")),
        );
    }
    for Field { path, before, after } in fields {
        match (before, after) {
            (Value::String(old), Value::String(new)) if old.contains('\n') || new.contains('\n') => {
                lines.push(format!("      {path}:"));
                let diff = TextDiff::from_lines(old, new);
                let changed = diff.iter_all_changes().filter(|change| change.tag() != ChangeTag::Equal);
                lines.extend(changed.map(|change| format!("{}       {}", change.tag(), change.value().trim_end())));
            }
            _ => lines.extend(
                [('-', before), ('+', after)]
                    .iter()
                    .filter(|(_, value)| !value.is_null())
                    .map(|(sign, value)| format!("{sign}     {path}: {value}")),
            ),
        }
    }
    lines.iter().map(|line| plain(line)).collect()
}

/// The parts that follow the changes, each with its title.
fn lists(plan: &Plan) -> Vec<(String, Vec<String>)> {
    let rollouts = plan.rollouts.iter().map(|rollout| {
        let steps = rollout.steps.iter().zip(1..).map(|(step, number)| match &step.clusters[..] {
            [] => format!("{number}. {}", step.text),
            clusters => format!("{number}. {}: {}", step.text, some_of(clusters)),
        });
        (format!("Rollout of {}", rollout.bundle), steps.collect())
    });
    let rest = [("Notes", &plan.notes), ("Uncertain", &plan.uncertain)]
        .map(|(title, lines)| (title.into(), lines.iter().cloned().collect()));
    rollouts.chain(rest).filter(|(_, lines): &(_, Vec<String>)| !lines.is_empty()).collect()
}

fn group_text(group: &Group) -> String {
    part(&heading(group), STRONG, group.objects.iter().flat_map(lines).map(coloured).collect())
}

fn deletions_text(groups: &[Group]) -> Option<String> {
    let deleted: Vec<String> = deletions(groups).iter().map(|line| style::paint(BAD, &plain(line))).collect();
    (!deleted.is_empty()).then(|| part("DELETES", ALARM, deleted))
}

/// Only the changes, and then what they delete.
pub fn groups(groups: &[Group]) -> String {
    groups.iter().map(group_text).chain(deletions_text(groups)).collect()
}

pub fn text(plan: &Plan) -> String {
    let mut parts: Vec<String> = plan.groups.iter().map(group_text).collect();
    parts.extend(plan.from_running.iter().map(waiting_text));
    parts.extend(
        lists(plan)
            .into_iter()
            .map(|(title, lines)| part(&title, STRONG, lines.iter().map(|line| plain(line)).collect())),
    );
    // Last, where a terminal's reader looks.
    parts.extend(deletions_text(&plan.groups));
    parts.push(part(&summary(plan), STRONG, Vec::new()));
    parts.join("\n")
}

/// All text from the repository stands in fenced blocks, where it can be neither markup nor a mention.
pub fn markdown(plan: &Plan) -> String {
    let fenced = |language: &str, lines: &[String]| {
        let text = tidegate_model::base::limits::cut(
            &lines.iter().map(|line| plain(line)).collect::<Vec<_>>().join("\n"),
            COMMENT_BYTES / 4,
        );
        let fence = "`".repeat(text.split(|c| c != '`').map(str::len).max().unwrap_or_default().max(2) + 1);
        format!("{fence}{language}\n{text}\n{fence}\n")
    };
    let mut parts = vec![format!("### Tidegate plan\n\n{}\n", summary(plan))];
    let errors = Vec::from_iter(plan.errors.iter().cloned());
    let deleted = deletions(&plan.groups);
    if !errors.is_empty() {
        parts.push(format!("**Errors**\n\n{}", fenced("text", &errors)));
    }
    if !deleted.is_empty() {
        parts.push(format!("> [!CAUTION]\n> This **deletes** objects.\n\n{}", fenced("text", &deleted)));
    }
    for group in &plan.groups {
        let bundle = &group.bundle;
        let clusters = count(group.clusters.len(), "cluster");
        let body: Vec<String> =
            std::iter::once(format!("# {}", heading(group))).chain(group.objects.iter().flat_map(lines)).collect();
        let open = if body.len() < 40 { " open" } else { "" };
        parts.push(format!(
            "<details{open}><summary><code>{bundle}</code>: {}, {clusters}</summary>\n\n{}\n</details>\n",
            group.action,
            fenced("diff", &body)
        ));
    }
    for waiting in &plan.from_running {
        let heading = std::iter::once(format!("# {}", waiting_heading(waiting)));
        let body: Vec<String> = heading.chain(waiting.objects.iter().flat_map(lines)).collect();
        parts.push(format!("**Still on its way**\n\n{}", fenced("diff", &body)));
    }
    parts.extend(lists(plan).iter().map(|(title, lines)| format!("**{title}**\n\n{}", fenced("text", lines))));
    let all = parts.len();
    let mut bytes = 0;
    parts.retain(|part| {
        bytes += part.len();
        bytes <= COMMENT_BYTES
    });
    if parts.len() < all {
        parts.push(format!("{} did not fit; run `tidegate plan` for all.\n", count(all - parts.len(), "more part")));
    }
    parts.join("\n")
}

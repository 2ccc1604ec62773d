//! The parts of sentences that several events share.

/// The first few, and how many more there are.
pub fn some_of(names: &[String]) -> String {
    const SHOWN: usize = 5;
    match names.len().checked_sub(SHOWN) {
        None | Some(0) => names.join(", "),
        Some(more) => format!("{} and {more} more", names[..SHOWN].join(", ")),
    }
}

/// As `1 cluster` or `2 clusters`.
pub fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

/// A Bundle that is written by hand has no commit.
pub fn commit(commit: &str) -> String {
    if commit.is_empty() { "the change".into() } else { format!("commit {commit:.12}") }
}

/// With a space before it, if there is a stage.
pub fn in_stage(stage: &str) -> String {
    if stage.is_empty() { String::new() } else { format!(" in the stage {stage}") }
}

/// Each cause once, the commonest first.
pub fn causes(all: &[String]) -> String {
    const SHOWN: usize = 3;
    let mut counts = std::collections::BTreeMap::<&str, usize>::new();
    all.iter().for_each(|cause| *counts.entry(cause).or_default() += 1);
    let mut distinct = Vec::from_iter(counts);
    distinct.sort_by_key(|(_, times)| std::cmp::Reverse(*times));
    let shown = distinct.iter().take(SHOWN).map(|(cause, _)| tidegate_model::base::limits::cut(cause, 500));
    let more = (distinct.len() > SHOWN).then(|| format!("and {} more", distinct.len() - SHOWN));
    Vec::from_iter(shown.chain(more)).join("; ")
}

//! Colour, for a terminal whose user has not set `NO_COLOR`.

use std::io::IsTerminal;
use std::sync::LazyLock;

use clap::builder::styling::{AnsiColor, Style};

pub const GOOD: Style = AnsiColor::Green.on_default();
pub const BUSY: Style = AnsiColor::Yellow.on_default();
pub const BAD: Style = AnsiColor::Red.on_default();
pub const ALARM: Style = BAD.bold();
pub const STRONG: Style = Style::new().bold();
pub const PLAIN: Style = Style::new();

static IS_COLOURED: LazyLock<bool> = LazyLock::new(|| {
    let is_set =
        |name| std::env::var_os(name).is_some_and(|value| !value.is_empty() && (name == "NO_COLOR" || value != "0"));
    let supports_colour = std::io::stdout().is_terminal() && std::env::var_os("TERM").is_none_or(|term| term != "dumb");
    !is_set("NO_COLOR") && (supports_colour || is_set("CLICOLOR_FORCE"))
});

pub fn paint(style: Style, text: &str) -> String {
    if *IS_COLOURED { format!("{style}{text}{style:#}") } else { text.into() }
}

pub fn of_state(state: &str) -> Style {
    match state {
        "Ready" => GOOD,
        "ErrApplied" | "Stalled" | "Offline" => BAD,
        _ => BUSY,
    }
}

//! A message about a user's input, with the file and line that it is about.

use std::fmt;

/// An error or a warning. The message says what is wrong and how to fix it.
///
/// As an error it is never transient: only a change to the input clears it.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Diagnostic {
    /// The file or folder; empty where the input is no file.
    pub file: String,
    pub line: Option<usize>,
    pub message: String,
    /// The JSON Pointer to the option that it is about, by which its line in `fleet.yaml` can be found.
    pub option: &'static str,
}

impl Diagnostic {
    pub fn new(message: impl Into<String>) -> Self {
        Self { message: message.into(), ..Self::default() }
    }

    /// A new message that starts with what this one is about: `<subject>: <this>`.
    pub fn prefixed(self, subject: impl fmt::Display) -> Self {
        Self::new(format!("{subject}: {self}"))
    }

    pub fn at_line(self, line: usize) -> Self {
        Self { line: Some(line), ..self }
    }

    pub fn about(self, option: &'static str) -> Self {
        Self { option, ..self }
    }

    pub fn in_file(self, file: &str) -> Self {
        Self { file: file.to_owned(), ..self }
    }

    /// Turns a path within a bundle into a path within its repository.
    pub fn under(self, folder: &str) -> Self {
        let parts: Vec<&str> = [folder, &self.file].into_iter().filter(|part| !matches!(*part, "" | ".")).collect();
        Self { file: parts.join("/"), ..self }
    }
}

impl fmt::Display for Diagnostic {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (self.file.as_str(), self.line) {
            ("", None) => write!(f, "{}", self.message),
            ("", Some(line)) => write!(f, "line {line}: {}", self.message),
            (file, None) => write!(f, "{file}: {}", self.message),
            (file, Some(line)) => write!(f, "{file}:{line}: {}", self.message),
        }
    }
}

impl std::error::Error for Diagnostic {}

impl From<String> for Diagnostic {
    fn from(message: String) -> Self {
        Self::new(message)
    }
}

impl From<&str> for Diagnostic {
    fn from(message: &str) -> Self {
        Self::new(message)
    }
}

/// A mistake in one field of an entry in a list.
#[derive(Debug)]
pub struct Mistake {
    /// The JSON Pointer to the field, from the list on.
    pub pointer: String,
    pub message: String,
}

impl Mistake {
    pub fn new(index: usize, field: &str, message: impl fmt::Display) -> Self {
        Self {
            pointer: format!("/{index}/{}", field.replace('.', "/")),
            message: format!("[{index}].{field}: {message}"),
        }
    }

    /// The error for the list of this name.
    pub fn in_list(&self, name: &str) -> Diagnostic {
        Diagnostic::new(format!("{name}{}", self.message))
    }
}

/// `; did you mean "x"?` for the candidate closest to `word`, or nothing if none is close.
pub fn suggestion<'a>(word: &str, candidates: impl IntoIterator<Item = &'a str>) -> String {
    let word = word.to_lowercase();
    candidates
        .into_iter()
        .map(|candidate| (strsim::normalized_damerau_levenshtein(&word, &candidate.to_lowercase()), candidate))
        .filter(|(similarity, _)| *similarity >= 0.55)
        .max_by(|a, b| a.0.total_cmp(&b.0))
        .map(|(_, candidate)| format!("; did you mean {candidate:?}?"))
        .unwrap_or_default()
}

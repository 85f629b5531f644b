//! A validation finding: an error or a warning, and the path of the field that it is about.

use std::fmt;

/// Keeps a report readable, and a reply to the API server small.
const MAX_FINDINGS: usize = 100;
const MAX_MESSAGE_CHARS: usize = 1000;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Severity {
    Warning,
    Error,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Finding {
    pub severity: Severity,
    /// As Kubernetes writes it: `spec.members[0].filter`. It is empty for a whole document.
    pub path: String,
    pub message: String,
}

impl fmt::Display for Finding {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let separator = if self.path.is_empty() { "" } else { ": " };
        write!(f, "{}{separator}{}", self.path, self.message)
    }
}

#[derive(Default)]
pub(crate) struct Findings(pub Vec<Finding>);

impl Findings {
    pub fn add(&mut self, severity: Severity, path: &str, message: impl ToString) {
        // Warnings are counted apart, so that they cannot crowd an error out.
        if self.0.iter().filter(|it| it.severity == severity).count() < MAX_FINDINGS {
            let message = message.to_string().chars().take(MAX_MESSAGE_CHARS).collect();
            self.0.push(Finding { severity, path: path.into(), message });
        }
    }

    pub fn error(&mut self, path: &str, message: impl ToString) {
        self.add(Severity::Error, path, message);
    }

    pub fn warn(&mut self, path: &str, message: impl ToString) {
        self.add(Severity::Warning, path, message);
    }

    /// Adds a parser's error, if there is one. Returns whether parsing succeeded.
    pub fn passes<T>(&mut self, path: &str, parsed: Result<T, impl ToString>) -> bool {
        parsed.map_err(|error| self.error(path, error)).is_ok()
    }

    pub fn has_errors(&self) -> bool {
        self.0.iter().any(|it| it.severity == Severity::Error)
    }

    /// Turns some errors into warnings.
    pub fn downgrade(&mut self, is_tolerated: impl Fn(&Finding) -> bool) {
        let tolerated = self.0.iter_mut().filter(|it| is_tolerated(it));
        tolerated.for_each(|it| it.severity = Severity::Warning);
    }
}

/// The path of an object's member.
pub(crate) fn member(path: &str, key: &str) -> String {
    let is_plain = !key.is_empty() && key.chars().all(|c| c.is_alphanumeric() || "_-@".contains(c));
    match (is_plain, path) {
        (true, "") => key.into(),
        (true, _) => format!("{path}.{key}"),
        (false, _) => format!("{path}[{}]", key.escape_debug()),
    }
}

/// The path to report for a name: `field` if the spec sets the name, and otherwise `metadata.name`.
pub(crate) fn name_path(given: &Option<String>, field: &'static str) -> &'static str {
    if given.is_some() { field } else { "metadata.name" }
}

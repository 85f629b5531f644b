//! Script errors: the Java exception that Painless would throw, and where in the source.

use std::fmt;

use sakuin_limits::memory::BudgetError;

pub type Result<T, E = Error> = std::result::Result<T, E>;

/// The characters of source that a compile error shows on each side of its position.
const EXCERPT_CHARS: usize = 25;

#[derive(Debug, Clone, PartialEq)]
pub struct Error(Box<Inner>);

#[derive(Debug, Clone, PartialEq)]
struct Inner {
    class: &'static str,
    reason: String,
    /// A byte offset in the source.
    at: Option<u32>,
    shortage: Option<BudgetError>,
    is_self_reference: bool,
}

/// Where an error is. Offsets count UTF-16 units from 0, and lines and columns count from 1.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Location {
    pub offset: usize,
    pub start: usize,
    pub end: usize,
    pub line: usize,
    pub column: usize,
    /// The source from `start` to `end`, and a line that points at the error.
    pub excerpt: [String; 2],
}

macro_rules! constructors {
    ($($name:ident => $class:literal,)*) => {$(
        #[doc = concat!("A Java `", $class, "`.")]
        #[cold]
        pub fn $name(reason: impl fmt::Display) -> Self {
            Self::new($class, reason.to_string())
        }
    )*};
}

impl Error {
    #[cold]
    pub fn new(class: &'static str, reason: String) -> Self {
        Self(Box::new(Inner { class, reason, at: None, shortage: None, is_self_reference: false }))
    }

    constructors! {
        arithmetic => "ArithmeticException",
        class_cast => "ClassCastException",
        date_time => "DateTimeException",
        illegal_argument => "IllegalArgumentException",
        illegal_state => "IllegalStateException",
        limit => "PainlessError",
        no_such_element => "NoSuchElementException",
        null_pointer => "NullPointerException",
        number_format => "NumberFormatException",
        out_of_bounds => "IndexOutOfBoundsException",
        read_only => "UnsupportedOperationException",
    }

    /// A part of Painless that sakuin may lack. No `catch` hides it, since that would change the
    /// script's result silently.
    #[cold]
    pub fn unsupported(reason: impl fmt::Display) -> Self {
        Self::new("LinkageError", reason.to_string())
    }

    /// A list or map that holds itself cannot be printed or written. `place` ends the reason.
    #[cold]
    pub fn self_reference(place: &str) -> Self {
        let mut error = Self::illegal_argument(format_args!(
            "Iterable object is self-referencing itself{place}"
        ));
        error.0.is_self_reference = true;
        error
    }

    pub fn is_self_reference(&self) -> bool {
        self.0.is_self_reference
    }

    /// Sets the position, unless a more exact one is known.
    #[cold]
    pub(crate) fn at(mut self, offset: u32) -> Self {
        self.0.at.get_or_insert(offset);
        self
    }

    /// For an error that passes from one script to another, in whose source the position is wrong.
    pub fn without_position(mut self) -> Self {
        self.0.at = None;
        self
    }

    /// Whether it is a limit or a missing feature, which no `catch` can handle.
    pub fn is_fatal(&self) -> bool {
        !crate::types::is_exception(self.0.class, "Exception")
    }

    pub(crate) fn concurrent_modification() -> Self {
        let reason = "the collection was changed during a loop over it, or under a view of it";
        Self::new("ConcurrentModificationException", reason.to_owned())
    }

    pub(crate) fn class(&self) -> &'static str {
        self.0.class
    }

    /// The exception's name as Elasticsearch writes it, such as `null_pointer_exception`.
    pub fn kind(&self) -> String {
        let class = match self.0.class {
            "LinkageError" => "IllegalArgumentException",
            class => class,
        };
        let words = class.char_indices().flat_map(|(at, letter)| {
            let gap = (at > 0 && letter.is_uppercase()).then_some('_');
            gap.into_iter().chain([letter.to_ascii_lowercase()])
        });
        words.collect()
    }

    pub fn reason(&self) -> &str {
        &self.0.reason
    }

    /// Set if the node lacked memory or the request was cancelled, which is not the script's fault.
    pub fn shortage(&self) -> Option<BudgetError> {
        self.0.shortage
    }

    pub fn locate(&self, source: &str) -> Option<Location> {
        let (before, after) = source.split_at_checked(self.0.at? as usize)?;
        let in_line = before.rsplit('\n').next().unwrap_or_default();
        let skipped = in_line.chars().count().saturating_sub(EXCERPT_CHARS);
        let left: String = in_line.chars().skip(skipped).collect();
        let rest = after.lines().next().unwrap_or_default();
        let right: String = rest.chars().take(EXCERPT_CHARS).collect();
        let opening = if skipped > 0 { "... " } else { "" };
        let closing = if right.len() < rest.len() { " ..." } else { "" };
        let units = |text: &str| text.encode_utf16().count();
        let offset = units(before);
        Some(Location {
            offset,
            start: offset - units(&left),
            end: offset + units(&right),
            line: 1 + before.matches('\n').count(),
            column: 1 + in_line.chars().count(),
            excerpt: [
                format!("{opening}{left}{right}{closing}"),
                format!("{}^---- HERE", " ".repeat(opening.len() + left.chars().count())),
            ],
        })
    }
}

impl From<BudgetError> for Error {
    fn from(shortage: BudgetError) -> Self {
        let mut error = Self::limit(shortage);
        error.0.shortage = Some(shortage);
        error
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}", self.0.class, self.0.reason)
    }
}

impl std::error::Error for Error {}

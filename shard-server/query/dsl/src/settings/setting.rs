//! The declaration of one index setting: its type, its default and when it can change.

use serde_json::Value;

use crate::{Error, Result, json};

#[derive(Debug, Clone, Copy)]
pub(super) enum Kind {
    Flag,
    Integer(i64, i64),
    Number(f64, f64),
    Time,
    Size,
    Text,
    List,
    /// A number, or `all`.
    ActiveShardCount,
    ReplicaRange,
    OneOf(&'static [&'static str]),
    /// Any other value turns on a feature that sakuin lacks.
    Only(&'static str),
}
use Kind::*;

pub(super) const COUNT: Kind = Integer(0, i32::MAX as i64);
pub(super) const POSITIVE: Kind = Integer(1, i32::MAX as i64);
pub(super) const LONG_COUNT: Kind = Integer(0, i64::MAX);

/// When a setting can be changed: at any time, only on a closed index, or never.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Mutability {
    Dynamic,
    Static,
    Final,
}

#[derive(Debug, Clone, Copy)]
pub(super) struct Setting {
    /// Without the `index.` prefix. A name that ends in a dot stands for every key below it.
    pub name: &'static str,
    kind: Kind,
    pub default: &'static str,
    pub mutability: Mutability,
}

pub(super) const fn setting(
    name: &'static str,
    kind: Kind,
    default: &'static str,
    mutability: Mutability,
) -> Setting {
    Setting { name, kind, default, mutability }
}

/// A setting that is accepted only at its default.
pub(super) const fn only(
    name: &'static str,
    default: &'static str,
    mutability: Mutability,
) -> Setting {
    setting(name, Only(default), default, mutability)
}

/// Whether `declared` is `name`, or ends in a dot and is a prefix of it.
pub(super) fn covers(declared: &str, name: &str) -> bool {
    declared == name || (declared.ends_with('.') && name.starts_with(declared))
}

/// Values that Elasticsearch takes, for features that sakuin lacks.
const UNSUPPORTED_VALUES: [(&str, &str); 3] = [
    ("index.mapping.source.mode", "disabled"),
    ("index.mode", "lookup"),
    ("index.mode", "time_series"),
];

impl Setting {
    pub fn check(&self, key: &str, value: &Value) -> Result<()> {
        let text = json::display(value);
        let fail = |why: String| {
            Error::illegal_argument(format!(
                "Failed to parse value [{text}] for setting [{key}]{why}"
            ))
        };
        match self.kind {
            Text | List => Ok(()),
            _ if UNSUPPORTED_VALUES
                .iter()
                .any(|it| key == it.0 && text.eq_ignore_ascii_case(it.1)) =>
            {
                Err(Error::unsupported(format_args!("setting [{key}] with the value [{text}]")))
            }
            Only(accepted) if text.eq_ignore_ascii_case(accepted) => Ok(()),
            Only(accepted) => Err(Error::unsupported(format_args!(
                "setting [{key}] with a value other than [{accepted}]"
            ))),
            Number(min, max) => match text.parse::<f64>() {
                Ok(number) if (min..=max).contains(&number) => Ok(()),
                _ => Err(fail(format!(" must be a number from {min} to {max}"))),
            },
            ActiveShardCount if text == "all" || text.parse::<u32>().is_ok() => Ok(()),
            ActiveShardCount => Err(fail(String::new())),
            ReplicaRange if text == "false" || super::replica_range(&text).is_some() => Ok(()),
            ReplicaRange => {
                Err(fail(" must be [false], or a range such as [0-2] or [1-all]".into()))
            }
            Flag => json::parse_boolean(&text).map(drop),
            Time => Ok(sakuin_units::parse_optional_duration(key, &text).map(drop)?),
            Size if text == "-1" => Ok(()),
            Size => Ok(sakuin_units::parse_byte_size(key, &text).map(drop)?),
            OneOf(choices) if choices.iter().any(|it| it.eq_ignore_ascii_case(&text)) => Ok(()),
            OneOf(choices) => Err(fail(format!(" must be one of [{}]", choices.join(", ")))),
            Integer(min, max) => match text.parse::<i64>() {
                Ok(number) if number < min => Err(fail(format!(" must be >= {min}"))),
                Ok(number) if number > max => Err(fail(format!(" must be <= {max}"))),
                Ok(_) => Ok(()),
                Err(_) => Err(fail(String::new())),
            },
        }
    }
}

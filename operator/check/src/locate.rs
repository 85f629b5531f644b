//! Finds the path of the JSON field that caused a parse error.
//!
//! The server's parsers give Elasticsearch's errors, which have no path. So at each level of the
//! JSON this bisects for the first member that reproduces the error, and then descends into it.

use serde_json::Value;

use crate::finding::{Findings, Severity, member};

const MAX_MISTAKES: usize = 10;
/// The budget for parsing the JSON again. Once it is spent, paths end above the field at fault.
const MAX_PARSED_BYTES: usize = 8 << 20;

#[derive(Clone)]
enum Step {
    Key(String),
    Item(usize),
}

pub(crate) struct Mistake {
    steps: Vec<Step>,
    pub message: String,
}

impl Mistake {
    pub fn path(&self, root: &str) -> String {
        self.steps.iter().fold(root.into(), |path, step| match step {
            Step::Key(key) => member(&path, key),
            Step::Item(at) => format!("{path}[{at}]"),
        })
    }

    fn keys(&self) -> impl DoubleEndedIterator<Item = &str> {
        self.steps.iter().filter_map(Step::key)
    }

    pub fn is_within(&self, key: &str) -> bool {
        self.keys().next() == Some(key)
    }

    /// Whether the field names something, such as an analyzer, that may be defined elsewhere.
    pub fn is_reference(&self) -> bool {
        let parts = ["analyzer", "normalizer", "tokenizer", "filter", "path", "copy_to", "field"];
        self.keys().next_back().is_some_and(|key| parts.iter().any(|part| key.ends_with(part)))
    }

    /// Adds it as an error, or as a warning if the field may turn out to be valid where the
    /// manifest is applied.
    pub fn report(&self, root: &str, is_uncertain: bool, found: &mut Findings) {
        // The image has the Japanese dictionary, and this machine may not.
        let is_uncertain =
            is_uncertain || self.message.contains(sakuin_analysis::DICTIONARIES_VARIABLE);
        let severity = if is_uncertain { Severity::Warning } else { Severity::Error };
        found.add(severity, &self.path(root), &self.message);
    }

    /// The field or setting to remove in order to find further errors, unless others are likely to
    /// depend on it.
    fn removable_path(&self) -> Option<&[Step]> {
        let properties = self.steps.iter().rposition(|it| it.key() == Some("properties"));
        let is_setting = self.keys().rev().skip(1).any(|key| key == "settings")
            && !self.keys().any(|key| key.contains("analysis") || key.contains("sort"));
        match properties {
            Some(at) => self.steps.get(..at + 2),
            None => is_setting.then_some(&self.steps),
        }
    }
}

impl Step {
    fn key(&self) -> Option<&str> {
        match self {
            Self::Key(key) => Some(key),
            Self::Item(_) => None,
        }
    }
}

/// The errors that `parse` finds in `root`, with their paths. `parse` is also called with members
/// of `root` removed.
pub(crate) fn mistakes(
    mut root: Value,
    parse: impl Fn(Value) -> Result<(), String>,
) -> Vec<Mistake> {
    let mut runs_left = MAX_PARSED_BYTES / root.to_string().len();
    let mut found: Vec<Mistake> = Vec::new();
    while found.len() < MAX_MISTAKES
        && let Err(message) = parse(root.clone())
    {
        let mut steps = Vec::new();
        while let Some(step) =
            failing_member(&root, &steps, |part| {
                runs_left = runs_left.checked_sub(1)?;
                Some(parse(part).is_err_and(|error| {
                    without_quoted_json(&error) == without_quoted_json(&message)
                }))
            })
        {
            steps.push(step);
        }
        let mistake = Mistake { steps, message };
        let is_removed =
            mistake.removable_path().and_then(|steps| remove(&mut root, steps)).is_some();
        found.push(mistake);
        if !is_removed {
            break;
        }
    }
    found
}

/// The member of the value at `steps` that causes the error. `None` if the error remains with no
/// members.
fn failing_member(
    root: &Value,
    steps: &[Step],
    mut fails_the_same: impl FnMut(Value) -> Option<bool>,
) -> Option<Step> {
    let mut members: Vec<_> = match descend(&mut root.clone(), steps)? {
        Value::Object(object) => object.keys().cloned().map(Step::Key).collect(),
        Value::Array(items) => (0..items.len()).map(Step::Item).collect(),
        _ => return None,
    };
    members.sort_by_key(|step| dependency_order(step.key()));
    let mut fails_with = |count: usize| {
        let mut part = root.clone();
        match descend(&mut part, steps)? {
            Value::Object(object) => {
                members[count..]
                    .iter()
                    .filter_map(Step::key)
                    .for_each(|it| _ = object.swap_remove(it));
            }
            other => other.as_array_mut()?.truncate(count),
        }
        fails_the_same(part)
    };
    if members.is_empty() || fails_with(0)? {
        return None;
    }
    let (mut too_few, mut enough) = (0, members.len());
    while enough - too_few > 1 {
        let middle = too_few.midpoint(enough);
        *(if fails_with(middle)? { &mut enough } else { &mut too_few }) = middle;
    }
    Some(members[too_few].clone())
}

/// An error without the JSON that it quotes, which changes as members are taken out.
fn without_quoted_json(error: &str) -> &str {
    error.split_once(" : ").map_or(error, |(start, _)| start)
}

/// Orders a member after those that it depends on. The given order cannot be used, because the API
/// server sorts keys by name.
fn dependency_order(key: Option<&str>) -> u8 {
    match key {
        Some("type" | "tokenizer" | "to") => 0,
        Some("analyzer" | "normalizer" | "mappings" | "properties") => 2,
        Some("search_analyzer" | "search_quote_analyzer" | "aliases") => 3,
        _ => 1,
    }
}

fn descend<'a>(root: &'a mut Value, steps: &[Step]) -> Option<&'a mut Value> {
    steps.iter().try_fold(root, |value, step| match step {
        Step::Key(key) => value.get_mut(key),
        Step::Item(at) => value.get_mut(at),
    })
}

fn remove(root: &mut Value, steps: &[Step]) -> Option<Value> {
    let (last, parent) = steps.split_last()?;
    descend(root, parent)?.as_object_mut()?.shift_remove(last.key()?)
}

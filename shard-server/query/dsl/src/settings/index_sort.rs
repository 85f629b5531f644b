//! `index.sort.*`: the order in which an index asks for its documents to be kept.

use sakuin_plan::IndexSortKey;

use crate::json::{self, Map};
use crate::mapping::FieldKind;
use crate::{Error, Result, Schema};

pub fn index_sort(flat: &Map) -> Result<Vec<IndexSortKey>> {
    let list = |name: &str| -> Result<Vec<String>> {
        match flat.get(&format!("index.sort.{name}")).filter(|it| !it.is_null()) {
            Some(list) if list.is_array() => json::strings(name, list),
            Some(text) => {
                let text = json::display(text);
                let items = text.split(',').map(str::trim).filter(|it| !it.is_empty());
                Ok(items.map(Into::into).collect())
            }
            None => Ok(Vec::new()),
        }
    };
    let fields = list("field")?;
    // For each field, whether the option has the second of its two values.
    let choices = |name: &str, [first, second]: [&str; 2]| -> Result<Vec<bool>> {
        let given = list(name)?;
        if !given.is_empty() && given.len() != fields.len() {
            return Err(Error::illegal_argument(format!(
                "index.sort.field:[{}] and index.sort.{name}:[{}] size mismatch",
                fields.join(", "),
                given.join(", ")
            )));
        }
        let choose = |value: &String| match value.to_ascii_lowercase() {
            value if value == first || value == second => Ok(value == second),
            _ => Err(Error::illegal_argument(format!(
                "Illegal sort {name}:{value}, must be one of [{first}, {second}]"
            ))),
        };
        given.iter().map(choose).collect()
    };
    let orders = choices("order", ["asc", "desc"])?;
    let modes = choices("mode", ["min", "max"])?;
    let missing = choices("missing", ["_last", "_first"])?;
    let key = |(at, field): (usize, &String)| {
        let descending = orders.get(at) == Some(&true);
        IndexSortKey {
            field: field.clone(),
            descending,
            by_max: modes.get(at).copied().unwrap_or(descending),
            missing_first: missing.get(at) == Some(&true),
        }
    };
    Ok(fields.iter().enumerate().map(key).collect())
}

impl Schema {
    /// Checks the fields of `index.sort.field`. For a new index only, since a template may leave
    /// their mapping to another.
    pub fn check_index_sort(&self) -> Result<()> {
        for IndexSortKey { field: name, .. } in &self.settings().sort {
            let problem = match &self.indexed_field(name) {
                None => format!("unknown index sort field:[{name}]"),
                Some(field) if field.name != *name => {
                    format!("Cannot use alias [{name}] as an index sort field")
                }
                Some(field) if let Some(path) = &field.nested_path => {
                    format!(
                        "cannot apply index sort to field [{name}] under nested object [{path}]"
                    )
                }
                Some(field) if !field.doc_values => {
                    format!("docvalues not found for index sort field:[{name}]")
                }
                Some(field) => match field.kind {
                    FieldKind::Keyword(_)
                    | FieldKind::Constant(_)
                    | FieldKind::Number(_)
                    | FieldKind::Date(_)
                    | FieldKind::Boolean
                    | FieldKind::Ip => continue,
                    _ => format!("invalid index sort field:[{name}]"),
                },
            };
            return Err(Error::illegal_argument(problem));
        }
        Ok(())
    }
}

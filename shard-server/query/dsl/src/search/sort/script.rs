//! Sorting by `_script`: by the number or the string that a script gives for each document.

use std::sync::Arc;

use sakuin_plan::{Cast, NumberFormat, SortKey, SortMode, SortSource, SortValue, ValueType};

use super::nested::NestedSortSpec;
use super::{MODES, SortType};
use crate::json::Object;
use crate::query::{Context, Parser, choice};
use crate::script::{ScriptContext, ScriptSpec};
use crate::{Error, Result};

#[derive(Debug, Clone)]
pub struct ScriptSort {
    script: ScriptSpec,
    pub sort_type: SortType,
    mode: Option<SortMode>,
    nested: NestedSortSpec,
}

impl ScriptSort {
    pub fn parse(args: &mut Object, parser: &mut Parser) -> Result<Self> {
        let types = [
            ("number", SortType::Double),
            ("string", SortType::Text),
            ("version", SortType::Version),
        ];
        let sort_type = choice(args, "type", &types)?
            .ok_or_else(|| Error::illegal_argument("Required [type]"))?;
        let mode = choice(args, "mode", &MODES)?;
        match (sort_type, mode) {
            (SortType::Version, _) => {
                return Err(Error::unsupported("a script sort of type [version]"));
            }
            (SortType::Text, Some(SortMode::Sum | SortMode::Average | SortMode::Median)) => {
                return Err(Error::illegal_argument(
                    "script sort of type [string] only supports the modes [min] and [max]",
                ));
            }
            _ => {}
        }
        Ok(Self {
            script: ScriptSpec::required(args)?,
            sort_type,
            mode,
            nested: NestedSortSpec::read(args, parser)?,
        })
    }

    pub fn bind(&self, cx: &mut Context, descending: bool) -> Result<SortKey> {
        let field = String::new();
        let (source, output) = match self.sort_type {
            SortType::Text => (SortSource::Bytes { field }, ValueType::Keyword),
            _ => (
                SortSource::Number { field, format: NumberFormat::Float, cast: Cast::None },
                ValueType::DOUBLE,
            ),
        };
        let mut key = SortKey::new(source, descending);
        // A document without the nested objects has Elasticsearch's value, whatever the order.
        key.missing = match self.sort_type {
            SortType::Text => self.sort_type.missing_sentinel(!descending),
            _ => SortValue::Float(f64::MAX),
        };
        key.mode = self.mode.unwrap_or(key.mode);
        key.nested = self.nested.bind(cx)?;
        let mut values = cx.script(&self.script, ScriptContext::Score, output)?;
        if let Some((path, _)) = key.nested.as_ref().and_then(|nested| nested.levels.last()) {
            values.nested = Some(path.clone());
        }
        Ok(SortKey { script: Some(Arc::new(values)), ..key })
    }
}

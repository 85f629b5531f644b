//! The `include` and `exclude` parameters of the `terms` aggregation: a regular expression, a list
//! of values or a partition.

use sakuin_plan::aggs::{TermFilter, TermSet};
use serde_json::Value;

use crate::aggs::format::{Format, Style};
use crate::json::{self, Object};
use crate::query::Context;
use crate::{Error, Result};

#[derive(Debug, Default)]
pub struct FilterSpec {
    include: Option<Set>,
    exclude: Option<Set>,
}

#[derive(Debug)]
enum Set {
    Pattern(String),
    Values(Vec<Value>),
    Partition { number: u32, count: u32 },
}

impl FilterSpec {
    pub fn read(args: &mut Object) -> Result<Self> {
        let (include, exclude) =
            (args.read("include", Set::parse)?, args.read("exclude", Set::parse)?);
        if matches!(include, Some(Set::Partition { .. })) && exclude.is_some() {
            let reason = "Cannot specify any excludes when using a partition-based include";
            return Err(Error::illegal_argument(reason));
        }
        Ok(Self { include, exclude })
    }

    pub fn bind(&self, name: &str, format: &Format, cx: &mut Context) -> Result<TermFilter> {
        let mut bind =
            |set: &Option<Set>| set.as_ref().map(|it| it.bind(name, format, cx)).transpose();
        Ok(TermFilter { include: bind(&self.include)?, exclude: bind(&self.exclude)? })
    }
}

impl Set {
    fn parse(key: &str, value: &Value) -> Result<Self> {
        match value {
            Value::Array(values) => Ok(Self::Values(values.clone())),
            Value::Object(partition) if key == "include" => {
                let mut args = Object::from_map(key, partition);
                let mut number = |key| json::integer::<u32>(key, args.required(key)?);
                let (number, count) = (number("partition")?, number("num_partitions")?);
                if number >= count {
                    return Err(Error::illegal_argument(format!(
                        "Partition must be >=0 and < numPartition which is {count}"
                    )));
                }
                args.finish().map(|()| Self::Partition { number, count })
            }
            pattern => Ok(Self::Pattern(json::string(key, pattern)?.to_owned())),
        }
    }

    fn bind(&self, name: &str, format: &Format, cx: &mut Context) -> Result<TermSet> {
        match self {
            Self::Values(values) => {
                let values = values.iter().map(|value| format.parse("include", value, cx.now_ms));
                values.collect::<Result<_>>().map(TermSet::Values)
            }
            &Self::Partition { number, count } => Ok(TermSet::Partition { number, count }),
            Self::Pattern(pattern) if matches!(format.style, Style::Text) => {
                cx.regexp(pattern).map(TermSet::Pattern)
            }
            Self::Pattern(_) => Err(Error::illegal_argument(format!(
                "Aggregation [{name}] cannot support regular expression style include/exclude \
                 settings as they can only be applied to string fields. Use an array of values \
                 for include/exclude clauses"
            ))),
        }
    }
}

//! The `filters` aggregation: a bucket for each query.

use sakuin_plan::SortValue;
use sakuin_plan::aggs::{AggKind, Partial};
use serde_json::Value;

use crate::aggs::output::Layout;
use crate::aggs::parse::AggInput;
use crate::aggs::{AggOutput, Aggregation, Binder, Binding, Reducer, ResultShape};
use crate::json::{self, Object};
use crate::query::Query;
use crate::{Error, Result};

#[derive(Debug)]
pub struct Filters {
    queries: Vec<Query>,
    /// The name of the bucket for documents that match no query, if there is one.
    other: Option<String>,
    /// The name of each bucket. Empty if the filters were given as an array.
    names: Vec<String>,
    layout: Layout,
}

impl Filters {
    pub fn parse(args: &mut Object, input: &mut AggInput) -> Result<Self> {
        let (mut names, given): (Vec<String>, Vec<&Value>) = match args.get("filters") {
            Some(Value::Object(named)) => {
                let mut named: Vec<_> = named.iter().map(|(name, it)| (name.clone(), it)).collect();
                named.sort_by(|left, right| left.0.cmp(&right.0));
                named.into_iter().unzip()
            }
            Some(listed) => (Vec::new(), json::array("filters", listed)?.iter().collect()),
            None => Default::default(),
        };
        if given.is_empty() {
            return Err(Error::illegal_argument("[filters] cannot be empty."));
        }
        let other_name = args.string("other_bucket_key")?;
        let has_other = args.boolean("other_bucket")?.unwrap_or(other_name.is_some());
        let is_keyed = args.boolean("keyed")?.unwrap_or(true) && !names.is_empty();
        let other = has_other.then(|| other_name.unwrap_or("_other_").to_owned());
        if !names.is_empty() {
            names.extend(other.clone());
        }
        let queries = given.into_iter().map(|it| input.parser.query(it)).collect::<Result<_>>()?;
        Ok(Self {
            queries,
            other,
            names,
            layout: if is_keyed { Layout::KeyedWithoutKey } else { Layout::List },
        })
    }
}

impl Aggregation for Filters {
    fn shape(&self) -> ResultShape {
        ResultShape::MultiBucket
    }

    fn bind(&self, binder: &mut Binder) -> Result<Binding> {
        let filters =
            self.queries.iter().map(|it| it.lower(&mut binder.cx)).collect::<Result<_>>()?;
        Ok(Binding::new(AggKind::Filters { filters, other: self.other.is_some() }, Vec::new()))
    }

    fn reduce<'a>(&'a self, partial: Partial, reducer: &Reducer<'a>) -> Result<AggOutput<'a>> {
        let mut buckets =
            super::fixed_buckets(partial, self.queries.len() + self.other.iter().len());
        // Pipeline aggregations refer to the "other" bucket by its name, even if the buckets are
        // anonymous.
        if let Some((bucket, name)) = buckets.last_mut().zip(self.other.clone()) {
            bucket.key = smallvec::smallvec![SortValue::Bytes(name.into())];
        }
        let mut names = self.names.iter().map(String::as_str);
        reducer.multi_bucket(("filters", self.layout), buckets, |row| row.with("key", names.next()))
    }
}

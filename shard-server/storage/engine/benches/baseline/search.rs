//! Answers the benchmark's search requests for the baseline, with tantivy's own queries and
//! collectors.

use std::fmt::Write;
use std::ops::Bound;

use anyhow::{Context, Result, bail};
use serde_json::{Value, json};
use tantivy::aggregation::{AggContextParams, AggregationCollector};
use tantivy::collector::sort_key::SortByStaticFastValue;
use tantivy::collector::{DocSetCollector, TopDocs};
use tantivy::fastfield::FastValue;
use tantivy::query::{BooleanQuery, ConstScoreQuery, PhraseQuery, Query, RangeQuery, TermQuery};
use tantivy::schema::{IndexRecordOption, Value as _};
use tantivy::{DateTime, DocAddress, Order, TantivyDocument, Term};

use crate::corpus::{Corpus, Kind, bigrams, date};

/// A document, and the JSON of its sort values.
type Hit = (DocAddress, String);

pub struct Scroll<'a> {
    corpus: &'a Corpus,
    left: std::vec::IntoIter<DocAddress>,
    size: usize,
}

impl Scroll<'_> {
    pub fn next_page(&mut self) -> Result<String> {
        let page = self.left.by_ref().take(self.size).map(|doc| (doc, "[]".to_owned()));
        self.corpus.render(page.collect(), r#""_scroll_id":"one""#)
    }
}

impl Corpus {
    pub fn search(&self, body: &Value) -> Result<String> {
        let mut query = self.query(&body["query"])?;
        let mut extra = r#""aggregations":"#.to_owned();
        if let Some(aggs) = body.get("aggs") {
            let aggs = serde_json::from_value(aggs.clone())?;
            let collector = AggregationCollector::from_aggs(aggs, AggContextParams::default());
            extra += &serde_json::to_string(&self.searcher.search(&query, &collector)?)?;
        } else {
            extra += "null";
        }
        let size = number(&body["size"], 10);
        if size == 0 {
            return self.render(Vec::new(), &extra);
        }
        let top = TopDocs::with_limit(size).and_offset(number(&body["from"], 0));
        let Ok((name, _)) = only(&body["sort"][0]) else {
            let hits = self.searcher.search(&query, &top.order_by_score())?.into_iter();
            return self.render(hits.map(|(it, doc)| (doc, format!("[{it}]"))).collect(), &extra);
        };
        if let Some(after) = body["search_after"].get(0) {
            let earlier = self.query(&json!({"range": {name: {"lt": after}}}))?;
            query = Box::new(BooleanQuery::intersection(vec![query, earlier]));
        }
        let hits = match self.fields[name].1 {
            Kind::Date => self.sorted(&query, top, name, DateTime::into_timestamp_millis),
            _ => self.sorted(&query, top, name, |number: i64| number),
        };
        self.render(hits?, &extra)
    }

    pub fn scroll(&self, body: &Value) -> Result<Scroll<'_>> {
        let matches = self.searcher.search(&self.query(&body["query"])?, &DocSetCollector)?;
        let mut matches = Vec::from_iter(matches);
        matches.sort_unstable();
        Ok(Scroll { corpus: self, left: matches.into_iter(), size: number(&body["size"], 10) })
    }

    /// Every sort in the workload descends by one field, and then ascends by `id`.
    fn sorted<T: FastValue>(
        &self,
        query: &dyn Query,
        top: TopDocs,
        name: &str,
        show: fn(T) -> i64,
    ) -> Result<Vec<Hit>> {
        let first = (SortByStaticFastValue::<T>::for_field(name), Order::Desc);
        let second = (SortByStaticFastValue::<i64>::for_field("id"), Order::Asc);
        let hits = self.searcher.search(query, &top.order_by((first, second)))?.into_iter();
        Ok(hits.map(|((key, id), doc)| (doc, json!([key.map(show), id]).to_string())).collect())
    }

    fn render(&self, hits: Vec<Hit>, extra: &str) -> Result<String> {
        let mut reply = format!(r#"{{{extra},"hits":{{"hits":["#);
        for (rank, (address, sort)) in hits.into_iter().enumerate() {
            let document: TantivyDocument = self.searcher.doc(address)?;
            let source = document.get_first(self.source).and_then(|it| it.as_str());
            let (comma, source) = (if rank == 0 { "" } else { "," }, source.context("no source")?);
            write!(reply, r#"{comma}{{"_source":{source},"sort":{sort}}}"#)?;
        }
        Ok(reply + "]}}")
    }

    fn query(&self, query: &Value) -> Result<Box<dyn Query>> {
        let (kind, body) = only(query)?;
        if kind == "bool" {
            let mut clauses =
                Vec::from_iter(body.get("must").map(|it| self.query(it)).transpose()?);
            for filter in body["filter"].as_array().context("no filters")? {
                clauses.push(Box::new(ConstScoreQuery::new(self.query(filter)?, 0.0)));
            }
            return Ok(Box::new(BooleanQuery::intersection(clauses)));
        }
        let (name, value) = only(body)?;
        let (field, field_kind) = self.fields[name];
        let text = value.get("query").unwrap_or(value).as_str().unwrap_or_default();
        let words = match field_kind {
            Kind::Bigrams => bigrams(text),
            _ => text.split(' ').map(str::to_owned).collect(),
        };
        let terms = words.iter().map(|word| Term::from_field_text(field, word));
        let one = |term| Box::new(TermQuery::new(term, IndexRecordOption::WithFreqs)) as _;
        let limit = |key: &str| {
            let term = value.get(key).map(|limit| match field_kind {
                Kind::Date => Ok(Term::from_field_date(field, date(limit)?)),
                _ => limit.as_i64().map(|it| Term::from_field_i64(field, it)).context("no limit"),
            });
            term.transpose()
        };
        Ok(match kind {
            "match" if value["operator"] == "and" => {
                Box::new(BooleanQuery::intersection(terms.map(one).collect()))
            }
            "match" => Box::new(BooleanQuery::union(terms.map(one).collect())),
            "match_phrase" => Box::new(PhraseQuery::new(terms.collect())),
            "term" => one(Term::from_field_text(field, text)),
            "range" => {
                let below = limit("lt")?.map_or(Bound::Unbounded, Bound::Excluded);
                let from = limit("gte")?.map_or(Bound::Unbounded, Bound::Included);
                Box::new(RangeQuery::new(from, limit("lte")?.map_or(below, Bound::Included)))
            }
            _ => bail!("no query {kind}"),
        })
    }
}

fn only(object: &Value) -> Result<(&str, &Value)> {
    let member = object.as_object().and_then(|members| members.iter().next());
    member.map(|(key, value)| (key.as_str(), value)).context("not an object")
}

fn number(value: &Value, default: usize) -> usize {
    value.as_u64().map_or(default, |number| number as usize)
}

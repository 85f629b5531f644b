//! The `_analyze` API: lists the tokens that an analyzer produces for a text, and with `explain`
//! the output of each stage.

use std::sync::Arc;

use sakuin_analysis::{Analyzer, Token, Tokens};
use serde_json::{Value, json};

use crate::json::{Map, Object, one_or_many};
use crate::mapping::FieldKind;
use crate::{Error, Result, Schema};

/// Answers the request `body`. With no index, only built-in components can be named.
pub fn analyze(index: Option<&Schema>, body: &Value) -> Result<Value> {
    let schema = match index {
        Some(schema) => schema,
        None => {
            let mut settings = Map::new();
            crate::settings::use_latest_analysis(&mut settings);
            &Schema::new(&settings, &Map::new())?
        }
    };
    let mut request = Object::new("analyze_request", body)?;
    let texts = request.strings("text")?.filter(|texts| !texts.is_empty());
    let texts = texts.ok_or_else(|| Error::validation("text is missing"))?;
    let explain = request.boolean("explain")?.unwrap_or(false);
    let attributes = request.strings("attributes")?;
    let (name, analyzer) = choose(schema, index.is_some(), &mut request)?;
    request.finish()?;
    let listing = Listing {
        // As in Elasticsearch, a named analyzer has a position increment gap only when there is an
        // index.
        gap: if index.is_some() || name.is_none() { analyzer.position_gap() } else { 0 },
        limit: schema.settings().max_analyzed_tokens,
        attributes: explain.then_some(attributes),
        ..Listing::default()
    };
    if explain && analyzer.is_custom() {
        return Ok(json!({"detail": stages(&analyzer, &texts, &listing)?}));
    }
    let mut listing = listing;
    for text in &texts {
        listing.add(text, &analyzer.tokens(text)?)?;
    }
    if !explain {
        return Ok(json!({"tokens": listing.tokens}));
    }
    let analyzer = json!({"name": name, "tokens": listing.tokens});
    Ok(json!({"detail": {"custom_analyzer": false, "analyzer": analyzer}}))
}

/// The analyzer that the request names, or defines inline.
fn choose(
    schema: &Schema,
    has_index: bool,
    request: &mut Object,
) -> Result<(Option<String>, Arc<Analyzer>)> {
    let analysis = schema.analysis();
    let stages = ["tokenizer", "filter", "char_filter"].into_iter().filter_map(|key| {
        let value = request.get(key).filter(|value| !one_or_many(value).is_empty())?;
        Some((key.to_owned(), value.clone()))
    });
    let recipe = Value::Object(stages.collect());
    let has_stages = recipe != json!({});
    let named = |name: &str, analyzer| Ok((Some(name.to_owned()), analyzer));
    match (request.string("analyzer")?, request.string("normalizer")?, request.string("field")?) {
        (Some(_), Some(_), _) => {
            Err(Error::validation("tokenizer/analyze should be null if normalizer is specified"))
        }
        (Some(_), ..) | (_, Some(_), _) | (.., Some(_)) if has_stages => Err(Error::validation(
            "cannot define extra components on a named analyzer, normalizer or field",
        )),
        (Some(name), ..) => named(name, analysis.analyzer(name)?),
        (_, Some(_), _) | (.., Some(_)) if !has_index => Err(Error::illegal_argument(
            "analysis based on a field or normalizer requires an index",
        )),
        (_, Some(name), _) => named(name, analysis.normalizer(name)?),
        (.., Some(field)) => named(field, of_field(schema, field)?),
        _ if !has_stages => named("default", analysis.analyzer("default")?),
        _ if recipe["tokenizer"].is_null() => {
            Ok((None, analysis.custom_normalizer("_custom_", &recipe)?.into()))
        }
        _ => Ok((None, analysis.custom("_custom_", &recipe)?.into())),
    }
}

fn of_field(schema: &Schema, name: &str) -> Result<Arc<Analyzer>> {
    let Some(field) = schema.field(name) else { return schema.analyzer("default") };
    match &field.kind {
        FieldKind::Text(text) => Ok(text.analyzer.clone()),
        FieldKind::Keyword(keyword) => {
            keyword.normalizer.clone().map_or_else(|| schema.analyzer("keyword"), Ok)
        }
        _ => Err(Error::illegal_argument(format!(
            "Can't process field [{name}], Analysis requests are only supported on tokenized fields"
        ))),
    }
}

fn stages(analyzer: &Analyzer, texts: &[String], empty: &Listing) -> Result<Value> {
    let mut char_filters: Vec<(&str, Vec<String>)> = Vec::new();
    let mut listings: Vec<(&str, Listing)> = Vec::new();
    for text in texts {
        let mut stage = 0;
        let rewritten = analyzer.trace(text, &mut |name, tokens| {
            listings.extend((stage == listings.len()).then(|| (name, empty.clone())));
            stage += 1;
            listings[stage - 1].1.add(text, tokens)
        })?;
        char_filters.resize_with(rewritten.len(), Default::default);
        for (filter, (name, text)) in char_filters.iter_mut().zip(rewritten) {
            filter.0 = name;
            filter.1.push(text);
        }
    }
    let char_filters =
        char_filters.iter().map(|(name, texts)| json!({"name": name, "filtered_text": texts}));
    let mut listings = listings.iter().map(|(name, it)| json!({"name": name, "tokens": it.tokens}));
    Ok(json!({
        "custom_analyzer": true,
        "charfilters": char_filters.collect::<Value>(),
        "tokenizer": listings.next(),
        "tokenfilters": listings.collect::<Value>(),
    }))
}

/// The tokens of several texts, with positions and offsets that continue as in a multi-valued
/// field.
#[derive(Debug, Default, Clone)]
struct Listing {
    gap: u32,
    limit: usize,
    /// `Some` with `explain`. The inner list, if any, limits which attributes are shown.
    attributes: Option<Option<Vec<String>>>,
    tokens: Vec<Value>,
    position: u64,
    offset: usize,
}

impl Listing {
    fn add(&mut self, text: &str, tokens: &Tokens) -> Result<()> {
        if self.tokens.len() + tokens.len() > self.limit {
            return Err(Error::illegal_argument(format!(
                "The number of tokens produced by calling _analyze has exceeded the allowed maximum \
                 of [{}]. This limit can be set by changing the [index.analyze.max_token_count] \
                 index level setting.",
                self.limit
            )));
        }
        let mut offsets: Vec<_> = tokens.iter().flat_map(|(_, it)| [it.start, it.end]).collect();
        offsets.sort_unstable();
        let units = utf16_offsets(text, &offsets);
        let in_units =
            |offset: u32| self.offset + units[offsets.partition_point(|it| *it < offset)];
        for (term, token) in tokens.iter() {
            let mut shown = json!({
                "token": term,
                "start_offset": in_units(token.start),
                "end_offset": in_units(token.end),
                "type": token.kind.name(),
                "position": self.position + u64::from(token.position),
            });
            if token.position_length > 1 {
                shown["positionLength"] = token.position_length.into();
            }
            for (name, value) in self.explanation(term, token) {
                shown[name] = value;
            }
            self.tokens.push(shown);
        }
        self.position += u64::from(tokens.position_count()) + u64::from(self.gap);
        self.offset += text.encode_utf16().count() + 1;
        Ok(())
    }

    fn explanation(&self, term: &str, token: &Token) -> Vec<(&'static str, Value)> {
        let Some(wanted) = &self.attributes else { return Vec::new() };
        let bytes: Vec<_> = term.bytes().map(|byte| format!("{byte:x}")).collect();
        let mut attributes = vec![
            ("bytes", format!("[{}]", bytes.join(" ")).into()),
            ("keyword", token.keyword.into()),
            ("positionLength", token.position_length.into()),
            ("termFrequency", 1.into()),
        ];
        attributes.retain(|(name, _)| {
            wanted.as_ref().is_none_or(|it| it.iter().any(|it| it.eq_ignore_ascii_case(name)))
        });
        attributes
    }
}

/// Converts byte offsets to UTF-16 offsets, which Elasticsearch's clients expect.
fn utf16_offsets(text: &str, sorted_byte_offsets: &[u32]) -> Vec<usize> {
    let (mut bytes, mut units) = (0, 0);
    let convert = |&offset: &u32| {
        units += text.get(bytes..offset as usize).map_or(0, |it| it.encode_utf16().count());
        bytes = offset as usize;
        units
    };
    sorted_byte_offsets.iter().map(convert).collect()
}

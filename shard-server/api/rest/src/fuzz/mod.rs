//! The fuzz targets' logic, which the binaries in the top-level `fuzz` folder call. Each must
//! return without panicking, whatever its input.

#[cfg(test)]
mod tests;

use std::sync::LazyLock;

use sakuin_dsl::aggs::RenderOptions;
use sakuin_dsl::date::{DateFormat, TimeZone, time_zone};
use sakuin_dsl::document::Parser;
use sakuin_dsl::json::Map;
use sakuin_dsl::query::AutomatonCache;
use sakuin_dsl::script::{ScriptContext, ScriptSpec, ScriptedDocument, ScriptedWrite, UpdateKind};
use sakuin_dsl::search::{SearchRequest, TargetIndex};
use sakuin_dsl::{Error, Result, Schema, settings};
pub use sakuin_node::fuzz::{cursor_id, log, peer_message, segment};
use serde_json::{Value, json};

const NOW_MS: i64 = 1_700_000_000_000;

static SCHEMA: LazyLock<Schema> = LazyLock::new(|| {
    let fields = json!({
        "title": {"type": "text", "analyzer": "english"},
        "body": {"type": "text"},
        "tags": {"type": "keyword"},
        "n": {"type": "long"},
        "price": {"type": "scaled_float", "scaling_factor": 100},
        "day": {"type": "date"},
        "instant": {"type": "date_nanos"},
        "address": {"type": "ip"},
        "place": {"type": "geo_point"},
        "span": {"type": "integer_range"},
        "labels": {"type": "flattened"},
        "parts": {"type": "nested", "properties": {"name": {"type": "keyword"}}},
    });
    let mappings = Map::from_iter([("properties".into(), fields)]);
    Schema::new(&Map::new(), &mappings).expect("the mapping is a valid one")
});

/// Bad input is the client's fault, never the server's.
fn assert_no_server_error(outcome: Result<()>) {
    if let Err(error) = outcome {
        assert!((400..500).contains(&error.status()), "{error}");
    }
}

fn bind(request: &SearchRequest) -> Result<()> {
    for lookup in request.lookups() {
        match lookup {
            sakuin_dsl::query::Lookup::Terms(terms) => terms.resolve(None)?,
            sakuin_dsl::query::Lookup::Example(example) => example.resolve(Vec::new()),
        }
    }
    let patterns = &AutomatonCache::default();
    let target = TargetIndex {
        name: "index",
        names: None,
        schema: &SCHEMA,
        filter: None,
        boost: 1.0,
        patterns,
    };
    for bound in request.bind(&[target], NOW_MS)? {
        let (bound, Some(aggs)) = (bound?, &request.aggs) else { continue };
        let (bound, options) = (aggs.bind(&target, &bound, NOW_MS)?, RenderOptions::default());
        aggs.render(&[&bound], Default::default(), options)?;
    }
    Ok(())
}

pub fn query(input: &[u8]) {
    assert_no_server_error(
        SearchRequest::parse(input, &mut |_| None).and_then(|request| bind(&request)),
    );
}

pub fn query_string(input: &[u8]) {
    let text = String::from_utf8_lossy(input);
    for query in [
        json!({"query_string": {"query": text, "default_field": "body"}}),
        json!({"simple_query_string": {"query": text, "fields": ["body", "tags^2"]}}),
        json!({"regexp": {"tags": text}}),
        json!({"wildcard": {"tags": text}}),
    ] {
        let body = Map::from_iter([("query".into(), query)]);
        assert_no_server_error(SearchRequest::from_json(&body).and_then(|request| bind(&request)));
    }
}

/// Three lines: a format, a date and a zone.
pub fn date(input: &[u8]) {
    let text = String::from_utf8_lossy(input);
    let mut lines = text.split('\n');
    let [format, date, zone] = [(); 3].map(|()| lines.next().unwrap_or_default());
    let format = DateFormat::new(format).unwrap_or_default();
    let zone = time_zone(zone).unwrap_or(TimeZone::UTC);
    for round_up in [false, true] {
        let instant = format.evaluate(date, NOW_MS, &zone, round_up);
        assert_no_server_error(instant.map(|instant| drop(format.format(instant, &zone))));
    }
}

/// Two lines: an index's definition, and a document.
pub fn mapping(input: &[u8]) {
    let mut lines = input.splitn(2, |byte| *byte == b'\n');
    let [definition, document] = [(); 2].map(|()| lines.next().unwrap_or_default());
    let index = || {
        let definition: Value = serde_json::from_slice(definition)?;
        let part = |name| definition[name].as_object().cloned().unwrap_or_default();
        let settings = settings::update(&Map::new(), &settings::flatten(&part("settings"))?, true)?;
        let schema = Schema::new(&settings, &part("mappings"))?;
        // What is stored must load again, or the index would be lost at the next restart.
        assert_eq!(Schema::new(&settings, schema.mappings()).err(), None);
        Parser::default().parse(&schema, "id", None, document, &mut Default::default()).map(drop)
    };
    assert_no_server_error(index());
}

/// An update's script, which is compiled and run on a document.
pub fn script(input: &[u8]) {
    let source =
        br#"{"n": 1, "x": 1.10, "tags": ["a", "b"], "at": "2024-02-29T10:00:00Z", "o": {}}"#;
    let document = ScriptedDocument {
        index: "index".into(),
        id: None,
        routing: None,
        version: None,
        source: &source[..],
    };
    let run = || {
        let spec = ScriptSpec::parse(&String::from_utf8_lossy(input).into())?;
        let script =
            &spec.resolve(ScriptContext::Update, &|id| Err(Error::resource_not_found(id)))?;
        ScriptedWrite { script, kind: UpdateKind::Reindex, now_ms: NOW_MS, steps: &mut 20_000 }
            .run(&document)
    };
    assert_no_server_error(run().map(drop));
}

pub fn bulk(input: &[u8]) {
    assert_no_server_error(crate::documents::check_bulk(input));
}

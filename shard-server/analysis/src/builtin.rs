//! The built-in analyzers, each a recipe of ordinary stages.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, PoisonError};

use serde_json::{Map, Value, json};

use crate::error::invalid;
use crate::params::Params;
use crate::{Analysis, Analyzer, Limits, Result};

/// The analyzer of this type with no parameters. Every index shares it.
pub(crate) fn shared(kind: &str) -> Result<Arc<Analyzer>> {
    static BUILT: Mutex<BTreeMap<String, Arc<Analyzer>>> = Mutex::new(BTreeMap::new());
    let mut built = BUILT.lock().unwrap_or_else(PoisonError::into_inner);
    if let Some(analyzer) = built.get(kind) {
        return Ok(analyzer.clone());
    }
    let params =
        Params { name: kind, values: &Map::new(), limits: Limits::default(), preceding: None };
    let analyzer =
        build(kind, &params)?.ok_or_else(|| invalid!("failed to find analyzer [{kind}]"))?;
    Ok(built.entry(kind.to_owned()).or_insert(Arc::new(analyzer)).clone())
}

pub(crate) fn build(kind: &str, params: &Params) -> Result<Option<Analyzer>> {
    params.refuse(&[])?;
    let Some(recipe) = recipe(kind, params) else { return Ok(None) };
    let analyzer = Analysis::default().custom(params.name, &recipe)?;
    Ok(Some(Analyzer { custom: false, ..analyzer }))
}

fn recipe(kind: &str, params: &Params) -> Option<Value> {
    // A stage that takes its parameters from the analyzer's.
    let stage = |kind: &str| {
        let mut values = params.values.clone();
        values.insert("type".into(), kind.into());
        Value::from(values)
    };
    let stop = |default: &str| json!({"type": "stop", "stopwords": params.get("stopwords").unwrap_or(&default.into())});
    let (tokenizer, filters) = match kind {
        "standard" if params.get("stopwords").is_none() => {
            (stage("standard"), json!(["lowercase"]))
        }
        "standard" => (stage("standard"), json!(["lowercase", stop("_none_")])),
        "keyword" | "whitespace" => (stage(kind), json!([])),
        "cjk" => {
            (json!("standard"), json!(["cjk_width", "lowercase", "cjk_bigram", stop("_cjk_")]))
        }
        _ => return None,
    };
    Some(json!({"tokenizer": tokenizer, "filter": filters}))
}

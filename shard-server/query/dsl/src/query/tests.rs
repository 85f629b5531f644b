//! Property tests: arbitrary text in query strings and patterns is either accepted or rejected with
//! a 400.

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use serde_json::{Value, json};

use super::*;
use crate::Schema;
use crate::json::Map;

fn lower(query: &Value) -> Result<Plan> {
    let fields = json!({"t": {"type": "text"}, "k": {"type": "keyword"}, "d": {"type": "date"}});
    let schema = Schema::new(&Map::new(), &Map::from_iter([("properties".into(), fields)]))?;
    Query::parse(query)?.lower(&mut Context::new(&schema, "index", 0, &AutomatonCache::default()))
}

const SYNTAX: &str = r#"([-+|&!(){}\[\]^"~*?:\\/<>=,. é1a]| AND | TO |[tkd]:|\\u){0,16}"#;

proptest! {
    #![proptest_config(ProptestConfig { cases: 500, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn any_text_is_lowered_or_refused_with_a_400(text in SYNTAX) {
        for query in [
            json!({"query_string": {"query": text}}),
            json!({"regexp": {"k": text}}),
            json!({"wildcard": {"k": text}}),
            json!({"bool": {"minimum_should_match": text}}),
        ] {
            prop_assert_eq!(lower(&query).err().map_or(400, |error| error.status()), 400);
        }
    }

    #[test]
    fn a_simple_query_string_is_never_refused(text in SYNTAX) {
        let lowered = lower(&json!({"simple_query_string": {"query": text}}));
        prop_assert_eq!(lowered.err(), None);
    }
}

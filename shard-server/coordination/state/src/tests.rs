//! Tests of index name resolution, and of what one cluster state shares with the next.

use sakuin_cluster::{AliasMeta, AliasTarget, Definition, IndexMeta, Routing, ShardTable};
use serde_json::{Value, json};

use super::*;

fn meta(name: &str, closed: bool, settings: Value) -> Arc<IndexMeta> {
    let settings = settings.as_object().unwrap().clone();
    Arc::new(IndexMeta {
        name: name.into(),
        uuid: IndexUuid::random(),
        created_at: 0,
        replicas: 0,
        definition: Arc::new(Definition { settings, closed, ..Definition::default() }),
        table: ShardTable::new(Routing::new(1), 1),
    })
}

fn state() -> State {
    let mut cluster = ClusterState::default();
    for name in ["logs-1", "logs-2", "books"] {
        cluster.insert(meta(name, false, json!({})));
    }
    cluster.insert(meta("logs-old", true, json!({})));
    cluster.insert(meta(".secret", false, json!({"index.hidden": "true"})));
    cluster.insert(meta("frozen", false, json!({"index.blocks.write": true})));
    let member = |json| serde_json::from_value::<AliasMember>(json).unwrap();
    let filtered = member(json!({"index": "logs-1", "filter": {"match_none": {}}}));
    let written = member(json!({"index": "logs-2", "isWriteIndex": true}));
    let stale = member(json!({"index": "books", "uuid": IndexUuid::random()}));
    for (name, members) in [("recent", vec![filtered, written]), ("stale", vec![stale])] {
        let target = AliasTarget { members, ..AliasTarget::default() };
        cluster
            .set_alias(name, Some(Arc::new(AliasMeta { name: name.into(), version: 1, target })));
    }
    State::default().advance(Arc::new(cluster))
}

fn outcome(expression: &str, options: IndexOptions) -> String {
    match state().resolve(expression, &options) {
        Ok(found) => found.iter().map(|it| it.index.name()).collect::<Vec<_>>().join(" "),
        Err(error) => error.kind().to_owned(),
    }
}

#[test]
fn expressions_select_what_elasticsearch_selects() {
    let open = IndexOptions::OPEN;
    let lenient = IndexOptions { ignore_unavailable: true, ..open };
    for (expression, options, expected) in [
        ("", open, "books frozen logs-1 logs-2"),
        ("logs-*,books,logs-1", open, "books logs-1 logs-2"),
        ("logs-*", IndexOptions::OPEN_OR_CLOSED, "logs-1 logs-2 logs-old"),
        ("logs-*,-logs-2", open, "logs-1"),
        ("*,-logs*,-rec*,-frozen", open, "books"),
        ("books,-books", open, "index_not_found_exception"),
        ("logs-old", open, "index_closed_exception"),
        ("logs-old,missing,books", lenient, "books"),
        ("*secret", open, ""),
        (".*", open, ".secret"),
        ("*secret", IndexOptions::EVERYTHING, ".secret"),
        ("books,x*", IndexOptions { allow_no_indices: false, ..open }, "index_not_found_exception"),
        ("_foo", lenient, "invalid_index_name_exception"),
        ("rec*", open, "logs-1 logs-2"),
        (
            "recent",
            IndexOptions { aliases: AliasUse::Refuse, ..open },
            "illegal_argument_exception",
        ),
        ("rec*,-logs-2", open, "logs-1"),
        ("recent,-*-2", open, "logs-1"),
        ("recent,-logs-2", lenient, "logs-1"),
        ("-*-2,rec*", open, "logs-1"),
        ("rec*,-logs-2,recent", open, "logs-1 logs-2"),
        ("rec*,-recent", open, ""),
        ("logs-*,-recent", open, "logs-1"),
        ("logs-*,-recent", IndexOptions { aliases: AliasUse::Refuse, ..open }, ""),
        ("stale", open, "index_not_found_exception"),
    ] {
        assert_eq!(outcome(expression, options), expected, "{expression}");
    }
}

#[test]
fn an_alias_filter_holds_unless_the_index_is_also_named() {
    let filter = |names| state().resolve(names, &IndexOptions::OPEN).unwrap().remove(0).filter;
    assert_eq!(filter("recent"), Some(json!({"bool": {"should": [{"match_none": {}}]}})));
    assert_eq!(filter("recent,logs-1"), None);
}

#[test]
fn a_document_has_one_destination() {
    let state = state();
    let name = |name, access| match state.destination(name, access) {
        Ok(found) => found.map_or("none", |found| found.index.name()).to_owned(),
        Err(error) => error.kind().to_owned(),
    };
    assert_eq!(name("recent", Access::Write), "logs-2");
    assert_eq!(name("recent", Access::Read), "illegal_argument_exception");
    assert_eq!(name("frozen", Access::Write), "cluster_block_exception");
    assert_eq!(name("frozen", Access::Read), "frozen");
    assert_eq!(name("missing", Access::Write), "none");
}

#[test]
fn a_schema_is_compiled_again_only_when_its_definition_changes() {
    let before = state();
    let schema = |state: &State| Arc::clone(state.index("books").unwrap().schema().unwrap());
    let with = |change: fn(&mut IndexMeta)| {
        let mut cluster = ClusterState::clone(&before.cluster);
        let mut books = IndexMeta::clone(cluster.index("books").unwrap());
        change(&mut books);
        cluster.insert(Arc::new(books));
        schema(&before.advance(Arc::new(cluster)))
    };
    assert!(Arc::ptr_eq(&schema(&before), &with(|books| books.replicas = 2)));
    let changed = with(|books| Arc::make_mut(&mut books.definition).version += 1);
    assert!(!Arc::ptr_eq(&schema(&before), &changed));
}

#[test]
fn a_new_alias_makes_no_work_for_indices_or_streams() {
    let before = state();
    let mut cluster = ClusterState::clone(&before.cluster);
    let alias = AliasMeta::clone(&cluster.aliases["recent"]);
    cluster.set_alias("latest", Some(Arc::new(AliasMeta { name: "latest".into(), ..alias })));
    let after = before.advance(Arc::new(cluster));
    assert!(after.is_alias("latest") && !before.is_alias("latest"));
    assert!(Arc::ptr_eq(&before.by_name, &after.by_name));
    assert!(Arc::ptr_eq(&before.streams, &after.streams));
}

//! The Elasticsearch APIs that sakuin does not support. A request for one gets an error that names
//! the feature, instead of "no handler found".

use sakuin_dsl::{Error, Result};

/// A feature, and the path segments that belong to it.
const FEATURES: &[(&str, &[&str])] = &[
    ("ingest pipelines", &["_ingest", "_enrich"]),
    ("scripts", &["_scripts", "_script_context", "_script_language"]),
    ("search templates", &["_render", "template"]),
    ("term vectors", &["_termvectors", "_mtermvectors", "_terms_enum"]),
    ("vector search", &["_knn_search", "_inference"]),
    ("other query languages", &["_sql", "_eql", "_query", "_graph"]),
    ("asynchronous search", &["_async_search"]),
    ("ranking evaluation", &["_rank_eval"]),
    ("cloning and searching snapshots", &["_snapshot", "_searchable_snapshots"]),
    ("snapshot policies; use a SearchSnapshotSchedule", &["_slm"]),
    ("stepping through lifecycle policies", &["_ilm", "_lifecycle"]),
    ("the options of data streams", &["_data_stream"]),
    ("resizing into a new index (set number_of_shards instead)", &["_shrink", "_split", "_clone"]),
    ("security", &["_security", "_ssl"]),
    ("licences", &["_license", "_xpack"]),
    ("other clusters", &["_ccr", "_remote"]),
    ("machine learning", &["_ml", "_transform", "_rollup", "_watcher"]),
    ("synonym sets", &["_synonyms"]),
    ("field data", &["fielddata"]),
    ("plugins", &["_plugins"]),
    (
        "master nodes",
        &[
            "master",
            "cluster_manager",
            "state",
            "pending_tasks",
            "reroute",
            "voting_config_exclusions",
            "allocation",
            "_dangling",
        ],
    ),
];

/// Fails if `path`, which has no endpoint here, has one in Elasticsearch.
pub(super) fn refuse_known(path: &str) -> Result<()> {
    let api_segments = path.split('/').skip_while(|segment| !segment.starts_with('_'));
    for segment in api_segments {
        if let Some((feature, _)) = FEATURES.iter().find(|(_, names)| names.contains(&segment)) {
            return Err(Error::unsupported(format_args!("endpoint [{path}] ({feature})")));
        }
    }
    Ok(())
}

//! The Elasticsearch APIs that sakuin does not support. A request for one gets an error that names
//! the feature, instead of "no handler found".

use sakuin_dsl::{Error, Result};

/// A feature, and how its paths begin once any index is left off. `*` stands for one segment. The
/// first match wins.
const FEATURES: &[(&str, &[&str])] = &[
    ("ingest pipelines", &["_ingest"]),
    ("enrich policies", &["_enrich"]),
    ("search pipelines", &["_search/pipeline"]),
    ("Logstash pipelines", &["_logstash"]),
    ("listing the methods of script contexts", &["_script_context"]),
    ("term vectors", &["_termvectors", "_mtermvectors"]),
    ("vector search", &["_knn_search", "_knn_eval"]),
    ("inference", &["_inference"]),
    ("vector tiles", &["_mvt"]),
    ("SQL", &["_sql", "_plugins/_sql", "_opendistro/_sql"]),
    ("EQL", &["_eql"]),
    ("ES|QL", &["_query"]),
    ("graph exploration", &["_graph"]),
    ("asynchronous search", &["_async_search"]),
    ("query rules", &["_query_rules"]),
    ("synonym sets", &["_synonyms"]),
    ("behavioral analytics", &["_application/analytics"]),
    ("search applications", &["_application"]),
    ("connectors", &["_connector"]),
    ("Fleet", &["_fleet"]),
    ("cloning snapshots", &["_snapshot/*/*/_clone"]),
    ("searchable snapshots", &["_snapshot/*/*/_mount", "_searchable_snapshots"]),
    ("snapshot policies; use a SearchSnapshotSchedule", &["_slm"]),
    ("feature states", &["_features"]),
    ("data tiers", &["_ilm/migrate_to_data_tiers"]),
    ("stepping through lifecycle policies", &["_ilm"]),
    ("explaining the lifecycle of data streams", &["_lifecycle"]),
    ("cross-cluster replication", &["_ccr", "_data_stream/_promote"]),
    ("the options, settings and mappings of data streams", &["_data_stream"]),
    ("streams", &["_streams"]),
    ("downsampling", &["_downsample"]),
    ("resizing into a new index (set number_of_shards instead)", &["_shrink", "_split", "_clone"]),
    ("creating an index from another", &["_create_from"]),
    ("migration between Elasticsearch versions", &["_migration", "_upgrade"]),
    ("managing a reindex; use _tasks", &["_reindex"]),
    ("security", &["_security", "_ssl", "_encryption", "_plugins/_security"]),
    ("secure settings", &["_nodes/reload_secure_settings", "_nodes/*/reload_secure_settings"]),
    ("usage statistics", &["_xpack/usage", "_nodes/usage", "_nodes/*/usage"]),
    ("licences", &["_license", "_xpack"]),
    ("cross-cluster search", &["_remote", "_resolve/cluster", "_project", "_project_routing"]),
    ("machine learning", &["_ml", "_cat/ml", "_text_structure"]),
    ("transforms", &["_transform", "_cat/transforms"]),
    ("rollups", &["_rollup", "_rollup_search"]),
    ("Watcher", &["_watcher"]),
    ("stack monitoring", &["_monitoring"]),
    ("the Prometheus API; scrape /_metrics", &["_prometheus"]),
    ("the health report; use _cluster/health", &["_health_report"]),
    ("cluster info; use _nodes/stats", &["_info"]),
    ("hot threads", &["_nodes/hot_threads", "_nodes/*/hot_threads"]),
    ("repository metering", &["_nodes/*/_repositories_metering"]),
    ("node shutdown; drain the pod instead", &["_nodes/shutdown", "_nodes/*/shutdown"]),
    ("autoscaling policies", &["_autoscaling"]),
    ("field usage statistics", &["_field_usage_stats"]),
    ("field data by field", &["_cat/fielddata"]),
    ("shard stores; use _cat/shards", &["_shard_stores"]),
    ("dangling indices", &["_dangling"]),
    ("moving shards by hand", &["_cluster/reroute"]),
    ("master elections", &["_cluster/voting_config_exclusions"]),
    ("weighted routing and decommissioning", &["_cluster/routing", "_cluster/decommission"]),
    ("paged listings; use _cat", &["_list"]),
    ("segment replication statistics", &["_cat/segment_replication"]),
    ("the segments of points in time", &["_cat/pit_segments"]),
    ("remote stores", &["_remotestore"]),
    ("workload management", &["_wlm"]),
    ("query insights", &["_insights"]),
    ("streaming bulk requests", &["_bulk/stream"]),
    ("plugins", &["_plugins", "_opendistro"]),
];

/// Fails if Elasticsearch or OpenSearch has an endpoint at `path` that sakuin lacks.
pub(super) fn refuse_known(path: &str) -> Result<()> {
    let segments = path.split('/').skip_while(|it| !it.starts_with('_') || *it == "_all");
    let begins_with = |start: &&str| {
        let mut segments = segments.clone();
        start
            .split('/')
            .all(|wanted| segments.next().is_some_and(|it| wanted == "*" || wanted == it))
    };
    match FEATURES.iter().find(|(_, starts)| starts.iter().any(begins_with)) {
        Some((feature, _)) => {
            Err(Error::unsupported(format_args!("endpoint [{path}] ({feature})")))
        }
        None if has_two_names(path) => Err(Error::unsupported(format_args!(
            "endpoint [{path}] (index slices or mapping types)"
        ))),
        None => Ok(()),
    }
}

/// Whether a second name comes between the index and the API, as in `/books/novels/_search`.
fn has_two_names(path: &str) -> bool {
    path.split('/').skip(1).position(|segment| segment.starts_with('_')) == Some(2)
}

/// Fails if `path` exists here, and Elasticsearch has a feature at it under another method.
pub(super) fn refuse_known_method(method: &str, path: &str) -> Result<()> {
    match (method, path) {
        ("PUT" | "POST" | "DELETE", "/_license") | ("GET", "/_reindex") => refuse_known(path),
        _ => Ok(()),
    }
}

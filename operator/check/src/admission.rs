//! Validation for the admission webhook: checks an object that has already passed the API server's
//! schema validation.

use sakuin_crds::keys;
use sakuin_crds::yaml::Manifest;
use serde_json::Value;

use crate::finding::{Finding, Findings};
use crate::{Namespace, check, document};

/// `old` is null for a new object. An error that `old` also has is only a warning, so that it does
/// not block other changes. So is any error in a Helm rollback.
pub fn admit(new: &Value, old: &Value, namespace: &Namespace<'_>) -> Vec<Finding> {
    if new["spec"] == old["spec"] && !old.is_null() {
        return Vec::new();
    }
    let mut found = review(new, namespace);
    if found.has_errors() && !old.is_null() {
        let is_rollback = namespace.is_rollback || release_revision(new) < release_revision(old);
        let before = review(old, namespace).0;
        found.downgrade(|it| {
            is_rollback
                || before.iter().any(|old| (&old.path, &old.message) == (&it.path, &it.message))
        });
    }
    found.0
}

fn review(object: &Value, namespace: &Namespace<'_>) -> Findings {
    // The schema is not checked again: in an upgrade, the API server's is newer than this one.
    let error = match Manifest::read(object) {
        Ok(manifest) => return check(&manifest, namespace),
        Err(error) => error,
    };
    // For example, a number is too large for its type. The operator could not read such an object.
    let mut found = Findings::default();
    document::check(&mut object.clone(), &mut found);
    if !found.has_errors() {
        found.error("spec", error);
    }
    found
}

/// The object's Helm release revision. A rollback applies an earlier manifest unchanged, so it has
/// that earlier number.
pub fn release_revision(object: &Value) -> Option<u64> {
    object["metadata"]["annotations"][keys::RELEASE_REVISION].as_str()?.parse().ok()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::Severity::{self, Error, Warning};

    fn object(kind: &str, name: &str, spec: Value) -> Value {
        let api_version = sakuin_crds::API_VERSION;
        json!({"apiVersion": api_version, "kind": kind, "metadata": {"name": name}, "spec": spec})
    }

    fn assert_finds(new: &Value, old: &Value, others: &[&Value], expected: &[(Severity, &str)]) {
        let others: Vec<_> = others.iter().map(|it| Manifest::read(it).unwrap()).collect();
        let namespace =
            Namespace { others: others.iter().collect(), is_live: true, is_rollback: false };
        let found = admit(new, old, &namespace);
        let brief: Vec<_> = found.iter().map(|it| (it.severity, it.path.as_str())).collect();
        assert_eq!(brief, expected, "{found:?}");
    }

    #[test]
    fn an_old_mistake_holds_up_no_other_change() {
        let cluster = |spec| object("SearchCluster", "search", spec);
        let (resources, path) =
            (json!({"limits": {"memory": "2GB"}}), "spec.resources.limits.memory");
        let old = cluster(json!({"resources": resources}));
        assert_finds(&old, &Value::Null, &[], &[(Error, path)]);
        assert_finds(&old, &old, &[], &[]);
        let paused = cluster(json!({"resources": resources, "paused": true}));
        assert_finds(&paused, &old, &[], &[(Warning, path)]);
        let worse = cluster(json!({"resources": resources, "image": ""}));
        assert_finds(&worse, &old, &[], &[(Warning, path), (Error, "spec.image")]);
    }

    #[test]
    fn a_rollback_may_bring_a_mistake_back_and_an_upgrade_may_not() {
        let revision = |number: Option<&str>, image: &str| {
            let mut cluster = object("SearchCluster", "search", json!({"image": image}));
            cluster["metadata"]["annotations"] = json!({});
            if let Some(number) = number {
                cluster["metadata"]["annotations"][keys::RELEASE_REVISION] = number.into();
            }
            cluster
        };
        let current = revision(Some("10"), "good");
        for (number, severity) in
            [(None, Warning), (Some("9"), Warning), (Some("10"), Error), (Some("11"), Error)]
        {
            assert_finds(&revision(number, ""), &current, &[], &[(severity, "spec.image")]);
        }
    }

    #[test]
    fn an_edit_is_checked_against_the_definition_in_force() {
        let index = |spec| {
            let mut index = object("SearchIndex", "books", spec);
            let mappings = json!({"properties": {"year": {"type": "long"}}});
            let accepted = sakuin_cluster::Definition {
                mappings: serde_json::from_value(mappings).unwrap(),
                ..Default::default()
            };
            index["status"] = json!({"cluster": "search", "uuid": "u", "accepted": accepted});
            index
        };
        let old = index(json!({}));
        let fields = |fields| index(json!({"mappings": {"properties": fields}}));
        let conflict = fields(json!({"a": {"type": "text"}, "year": {"type": "text"}}));
        assert_finds(&conflict, &old, &[], &[(Error, "spec.mappings.properties.year.type")]);
        // It points to a field that a write has added.
        assert_finds(&fields(json!({"y": {"type": "alias", "path": "year"}})), &old, &[], &[]);
        assert_finds(&index(json!({"cluster": "other"})), &old, &[], &[(Error, "spec.cluster")]);
    }

    #[test]
    fn a_takeover_under_another_name_is_checked_against_the_index_that_rest_made() {
        let mut made = object("SearchIndex", "books", json!({"shards": 2}));
        made["metadata"]["labels"] = json!({keys::CREATED_BY_REST: "true"});
        let mappings = json!({"properties": {"year": {"type": "long"}}}).to_string();
        let accepted = json!({"version": 1, "settings": "{}", "mappings": mappings});
        made["status"] = json!({"cluster": "search", "uuid": "u", "accepted": accepted});
        let manifest = |shards: u32, kind: &str| {
            let mappings = json!({"properties": {"year": {"type": kind}}});
            let spec = json!({"indexName": "books", "shards": shards, "mappings": mappings});
            object("SearchIndex", "other", spec)
        };
        let (taken, conflict) = ((Warning, "spec.indexName"), "spec.mappings.properties.year.type");
        assert_finds(&manifest(2, "long"), &Value::Null, &[&made], &[taken]);
        assert_finds(
            &manifest(1, "long"),
            &Value::Null,
            &[&made],
            &[(Warning, "spec.shards"), taken],
        );
        assert_finds(&manifest(2, "text"), &Value::Null, &[&made], &[(Error, conflict), taken]);
    }

    #[test]
    fn a_manifest_that_would_change_the_counts_of_retained_data_is_warned_of() {
        let mut cluster = object("SearchCluster", "search", json!({}));
        let counts = json!({"shards": 5, "replicas": 2});
        let retained = json!({"name": "books", "bytes": 0, "counts": counts, "purge": ""});
        cluster["status"] = json!({"retainedIndices": [retained]});
        let beside = object("SearchCluster", "logs", json!({}));
        let both = [(Warning, "spec.shards"), (Warning, "spec.replicas")];
        for (name, spec, expected) in [
            ("books", json!({"cluster": "search", "shards": 5, "replicas": 2}), &[][..]),
            ("books", json!({"cluster": "search", "replicas": 2}), &both[..1]),
            ("other", json!({"cluster": "search", "indexName": "books"}), &both),
            ("other", json!({"cluster": "search"}), &[]),
            ("books", json!({"cluster": "logs"}), &[]),
        ] {
            let index = object("SearchIndex", name, spec);
            assert_finds(&index, &Value::Null, &[&cluster, &beside], expected);
        }
    }

    #[test]
    fn objects_that_are_valid_together_are_admitted_in_any_order() {
        let analysis = json!({"analysis": {"analyzer": {"own": {"tokenizer": "standard"}}}});
        let text = json!({"properties": {"t": {"type": "text", "analyzer": "own"}}});
        let nested = json!({"nested": {"path": "n", "query": {"match_all": {}}}});
        let all = [
            object("SearchCluster", "search", json!({})),
            object("SearchCluster", "search-2", json!({})),
            object(
                "SearchIndex",
                "books",
                json!({"cluster": "search-2", "mappings": {"properties": {"n": {"type": "nested"}}}}),
            ),
            object(
                "SearchAlias",
                "shelf",
                json!({"members": [{"index": "books", "filter": nested}]}),
            ),
            object(
                "SearchIndexTemplate",
                "part",
                json!({"type": "Component", "index": {"settings": analysis}}),
            ),
            object(
                "SearchIndexTemplate",
                "logs",
                json!({"patterns": ["logs"], "composedOf": ["part"], "dataStream": {}, "index": {"mappings": text}}),
            ),
            object("SearchAlias", "logs", json!({"dataStream": {}})),
            object("SearchRepository", "vault", json!({"type": "fs", "location": "here"})),
            object("SearchSnapshot", "once", json!({"cluster": "search", "repository": "vault"})),
        ];
        let manifests: Vec<_> = all.iter().map(|it| Manifest::read(it).unwrap()).collect();
        for (at, new) in all.iter().enumerate() {
            for applied in (0..1_u32 << all.len()).filter(|applied| applied >> at & 1 == 0) {
                let others = manifests.iter().enumerate().filter(|(it, _)| applied >> it & 1 == 1);
                let others = others.map(|(_, it)| it).collect();
                let found = admit(
                    new,
                    &Value::Null,
                    &Namespace { others, is_live: true, is_rollback: false },
                );
                assert!(found.iter().all(|it| it.severity == Warning), "{new}: {found:?}");
            }
        }
    }

    #[test]
    fn a_cluster_that_is_absent_is_a_warning_unless_it_is_misspelt() {
        let cluster = object("SearchCluster", "search", json!({}));
        let template = |cluster: &str| {
            object("SearchIndexTemplate", "t", json!({"cluster": cluster, "patterns": ["t-*"]}))
        };
        assert_finds(&template("search"), &Value::Null, &[&cluster], &[]);
        assert_finds(&template("serach"), &Value::Null, &[&cluster], &[(Error, "spec.cluster")]);
        assert_finds(&template("logs"), &Value::Null, &[&cluster], &[(Warning, "spec.cluster")]);
        assert_finds(&template("serach"), &Value::Null, &[], &[(Warning, "spec.cluster")]);
    }

    #[test]
    fn a_field_of_a_later_release_passes_and_an_unreadable_number_does_not() {
        assert_finds(&object("SearchCluster", "a", json!({"later": 1})), &Value::Null, &[], &[]);
        let huge = object("SearchCluster", "a", json!({"rebuildAfterSeconds": 1_u64 << 40}));
        assert_finds(&huge, &Value::Null, &[], &[(Error, "spec.rebuildAfterSeconds")]);
    }
}

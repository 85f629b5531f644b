//! Validates a `SearchIndex`: as a new index, or as an edit of the index's current settings and
//! mappings.

use sakuin_cluster::{JsonObject, TemplateKind, internal_settings};
use sakuin_control::share_a_cluster;
use sakuin_crds::{SearchIndex, SearchIndexSpec, SearchIndexStatus, ShardsAndReplicas};
use sakuin_dsl::{Schema, names::check_index_name, settings};
use serde_json::{Value, json};

use crate::finding::{Findings, name_path};
use crate::locate::mistakes;
use crate::namespace::{Namespace, name_taken};

pub(crate) fn check(index: &SearchIndex, namespace: &Namespace<'_>, found: &mut Findings) {
    let (spec, name) = (&index.spec, index.index_name());
    let name_path = name_path(&spec.index_name, "spec.indexName");
    found.passes(name_path, check_index_name(name));
    let holder = find(namespace, &spec.cluster, name).filter(|_| index.uuid().is_none());
    match holder.filter(|it| !it.is_declared() && it.accepted().is_some()) {
        Some(holder) => check_takeover(index, holder, found),
        None => check_definition(index, found),
    }
    check_policy(&spec.settings, "spec.settings", &spec.cluster, namespace, found);

    match index.status.as_ref().and_then(|it| it.cluster.as_ref()) {
        Some(bound) if spec.cluster.as_ref().is_some_and(|it| it != bound) => {
            found.error("spec.cluster", format!("cannot be changed from [{bound}]"));
        }
        Some(_) => {}
        None => namespace.check_one_cluster(&spec.cluster, found),
    }
    let in_force = index.status.as_ref().and_then(|it| it.in_force.as_ref());
    if let Some(bound) = in_force.map(|it| &it.index_name).filter(|bound| *bound != name) {
        found.error("spec.indexName", format!("cannot be changed from [{bound}]"));
    }
    if index.uuid().is_some() {
        return;
    }
    if let Some(holder) = holder {
        name_taken(name_path, "SearchIndex", &holder.metadata, found);
    } else if let Some(counts) = retained_counts(index, namespace) {
        check_counts(index, counts, "the retained index that this brings back", found);
    }
    if let Some(source) = &spec.restore_from {
        let path = "spec.restoreFrom.repository";
        crate::backups::find_repository(&source.repository, path, &spec.cluster, namespace, found);
        let named = sakuin_snapshot::check_snapshot_name(&source.repository, &source.snapshot);
        found.passes("spec.restoreFrom.snapshot", named.map_err(crate::backups::as_rest_error));
        found.passes(
            "spec.restoreFrom.index",
            source.index.as_deref().map_or(Ok(()), check_index_name),
        );
    }
}

/// A new manifest for an index that was created through REST is validated as an edit of that index.
fn check_takeover(index: &SearchIndex, holder: &SearchIndex, found: &mut Findings) {
    let status = holder.accepted().cloned().map(SearchIndexStatus::from_definition);
    check_definition(&SearchIndex { status, ..index.clone() }, found);

    check_counts(index, holder.counts(), "the index that this takes over", found);
}

/// The shards and replicas of the retained data that a new object would bring back.
fn retained_counts(index: &SearchIndex, namespace: &Namespace<'_>) -> Option<ShardsAndReplicas> {
    let clusters =
        namespace.clusters().filter(|it| share_a_cluster(&it.metadata.name, &index.spec.cluster));
    let mut retained = clusters.flat_map(|it| &it.status).flat_map(|it| &it.retained_indices);
    retained.find(|it| it.name == index.index_name())?.counts
}

/// Warns of a change of shards or replicas. It may be unintended, since a count that the manifest
/// omits has its default by now.
fn check_counts(index: &SearchIndex, now: ShardsAndReplicas, subject: &str, found: &mut Findings) {
    let wanted = index.spec.counts();
    for (field, now, wanted) in [
        ("shards", json!(now.shards), json!(wanted.shards)),
        ("replicas", json!(now.replicas), json!(wanted.replicas)),
    ] {
        if now != wanted {
            let message = format!("{subject} has {now}, and would get {wanted}");
            found.warn(&format!("spec.{field}"), message);
        }
    }
}

fn check_definition(index: &SearchIndex, found: &mut Findings) {
    let is_edit = index.accepted().is_some();
    let mut bare = index.clone();
    (bare.spec.settings, bare.spec.mappings) = Default::default();
    // Applying a manifest to an object created through REST takes it over, so check it as a
    // manifest.
    bare.metadata.labels = None;
    if !is_edit {
        // The name has been checked, and the snapshot cannot be read here.
        (bare.spec.index_name, bare.spec.restore_from) = (Some("index".into()), None);
    }
    let parse = |part: Value| {
        let object = |key: &str| part[key].as_object().cloned().unwrap_or_default();
        let (settings, mappings) = (object("settings"), object("mappings"));
        let spec = SearchIndexSpec { settings, mappings, ..bare.spec.clone() };
        let index = SearchIndex { spec, ..bare.clone() };
        if is_edit {
            sakuin_control::check_edit(&index)
        } else {
            sakuin_control::check_spec(&index)
        }
    };
    let has_unseen_base = !is_edit && index.spec.restore_from.is_some();
    let definition = json!({"settings": index.spec.settings, "mappings": index.spec.mappings});
    for mistake in mistakes(definition, parse) {
        mistake.report("spec", has_unseen_base && mistake.is_reference(), found);
    }
}

/// Warns if the settings name a lifecycle policy that is absent.
pub(crate) fn check_policy(
    settings: &JsonObject,
    path: &str,
    cluster: &Option<String>,
    namespace: &Namespace<'_>,
    found: &mut Findings,
) {
    let flat = settings::flatten(settings).unwrap_or_default();
    let Some(wanted) = internal_settings::text(&flat, internal_settings::POLICY) else { return };
    let policies = || namespace.templates().filter(|it| it.spec.kind == TemplateKind::Policy);
    if !policies()
        .any(|it| it.template_name() == wanted && share_a_cluster(&it.spec.cluster, cluster))
    {
        namespace.warn_missing(path, "policy", wanted, policies().next().is_some(), found);
    }
}

/// The other index that clients know by this name.
pub(crate) fn find<'a>(
    namespace: &Namespace<'a>,
    cluster: &Option<String>,
    name: &str,
) -> Option<&'a SearchIndex> {
    namespace.indices().filter(|it| it.index_name() == name).find(|it| {
        let bound = it.status.as_ref().and_then(|it| it.cluster.clone());
        share_a_cluster(&bound.or_else(|| it.spec.cluster.clone()), cluster)
    })
}

/// The schema in effect, or else the one that the spec declares.
pub(crate) fn schema(index: &SearchIndex) -> Option<Schema> {
    match index.accepted() {
        Some(accepted) => Schema::new(&accepted.settings, &accepted.mappings).ok(),
        None => {
            Schema::new(&settings::flatten(&index.spec.settings).ok()?, &index.spec.mappings).ok()
        }
    }
}

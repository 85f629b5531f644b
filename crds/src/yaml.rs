//! Reads manifests as strictly as the API server does, for use where there is none.

use serde::{Deserialize, Serialize, de::DeserializeOwned};
use serde_json::{Value, json};

use crate::{API_VERSION, SearchAlias, SearchCluster, SearchIndex, SearchIndexTemplate};
use crate::{SearchRepository, SearchSnapshot, SearchSnapshotSchedule};

#[derive(Debug)]
pub enum Manifest {
    Cluster(Box<SearchCluster>),
    Index(Box<SearchIndex>),
    Alias(Box<SearchAlias>),
    Template(Box<SearchIndexTemplate>),
    Repository(Box<SearchRepository>),
    Snapshot(Box<SearchSnapshot>),
    Schedule(Box<SearchSnapshotSchedule>),
}

#[derive(Debug, thiserror::Error)]
pub enum ManifestError {
    #[error(transparent)]
    Syntax(#[from] serde_yaml::Error),
    #[error("document {0} is not of a kind in {API_VERSION}, such as SearchIndex")]
    Kind(usize),
    #[error("document {0} has the version {1}, and this release reads {API_VERSION}")]
    Version(usize, String),
    #[error("document {0} has no metadata.name")]
    Unnamed(usize),
    #[error("{name}: {reason}")]
    Invalid { name: String, reason: String },
}

/// Reads a file that holds a secret. A parser's message may quote it, so this gives only the line.
pub fn parse_secret<T: DeserializeOwned>(text: &[u8]) -> Result<T, usize> {
    serde_yaml::from_slice(text).map_err(|error| error.location().map_or(1, |at| at.line()))
}

/// Reads YAML or JSON with any number of documents.
pub fn parse(text: &str) -> Result<Vec<Manifest>, ManifestError> {
    let mut manifests = Vec::new();
    for (number, document) in (1..).zip(serde_yaml::Deserializer::from_str(text)) {
        let document = Value::deserialize(document)?;
        if document.is_null() {
            continue;
        }
        let name = document["metadata"]["name"].as_str().ok_or(ManifestError::Unnamed(number))?;
        let manifest = match (document["apiVersion"].as_str(), document["kind"].as_str()) {
            (Some(API_VERSION), Some("SearchCluster")) => {
                strictly(&document).map(Manifest::Cluster)
            }
            (Some(API_VERSION), Some("SearchIndex")) => strictly(&document).map(Manifest::Index),
            (Some(API_VERSION), Some("SearchAlias")) => strictly(&document).map(Manifest::Alias),
            (Some(API_VERSION), Some("SearchIndexTemplate")) => {
                strictly(&document).map(Manifest::Template)
            }
            (Some(API_VERSION), Some("SearchRepository")) => {
                strictly(&document).map(Manifest::Repository)
            }
            (Some(API_VERSION), Some("SearchSnapshot")) => {
                strictly(&document).map(Manifest::Snapshot)
            }
            (Some(API_VERSION), Some("SearchSnapshotSchedule")) => {
                strictly(&document).map(Manifest::Schedule)
            }
            (Some(other), _) if other != API_VERSION && other.starts_with("sakuin.dev/") => {
                return Err(ManifestError::Version(number, other.into()));
            }
            _ => return Err(ManifestError::Kind(number)),
        };
        let invalid = |reason| ManifestError::Invalid { name: name.into(), reason };
        manifests.push(manifest.map_err(invalid)?);
    }
    Ok(manifests)
}

/// Writes one document for each object.
pub fn write(objects: &[Value]) -> Result<String, ManifestError> {
    let documents = objects.iter().map(serde_yaml::to_string);
    Ok(documents.collect::<Result<Vec<_>, _>>()?.join("---\n"))
}

/// The types ignore fields that they do not know, for the sake of upgrades. In a manifest such a
/// field is a mistake, and shows by not surviving a round trip.
fn strictly<T: Serialize + DeserializeOwned>(document: &Value) -> Result<Box<T>, String> {
    let object = T::deserialize(document).map_err(|error| error.to_string())?;
    let known = serde_json::to_value(&object).map_err(|error| error.to_string())?;
    match dropped_field(document, &known) {
        Some(path) => Err(format!("unknown field {path}")),
        None => Ok(Box::new(object)),
    }
}

fn dropped_field(written: &Value, known: &Value) -> Option<String> {
    if let (Value::Array(written), Value::Array(known)) = (written, known) {
        return written
            .iter()
            .zip(known)
            .find_map(|(written, known)| dropped_field(written, known));
    }
    written.as_object()?.iter().find_map(|(key, value)| match known.get(key) {
        Some(known) => dropped_field(value, known).map(|rest| format!("{key}.{rest}")),
        None if value.is_null() || *value == json!({}) || *value == json!([]) => None,
        None => Some(key.clone()),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    const HEAD: &str = "apiVersion: sakuin.dev/v1alpha1\nkind: SearchIndex\nmetadata: {name: a}\n";

    #[test]
    fn reads_every_document_and_fills_in_defaults() {
        let text = format!("{HEAD}spec: {{shards: 3}}\n---\n---\n{HEAD}spec: {{settings: {{}}}}");
        let [Manifest::Index(first), Manifest::Index(second)] = &parse(&text).unwrap()[..] else {
            panic!("expected two indices");
        };
        let shards = [first, second].map(|index| index.spec.shards.at_first());
        assert_eq!((shards, first.spec.replicas), ([3, 1], 1));
    }

    #[test]
    fn a_misspelt_field_or_foreign_kind_is_refused() {
        let error = parse(&format!("{HEAD}spec: {{replica: 2}}")).unwrap_err();
        assert_eq!(error.to_string(), "a: unknown field spec.replica");
        let foreign = parse("apiVersion: v1\nkind: Pod\nmetadata: {name: a}");
        assert!(matches!(foreign, Err(ManifestError::Kind(1))));
    }
}

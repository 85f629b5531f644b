//! Validates manifest files for `sakuin check` and `sakuin local`, as the API server and the
//! webhook would if the files were applied together.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use k8s_openapi::api::core::v1::PodTemplateSpec;
use sakuin_crds::API_VERSION;
use sakuin_crds::yaml::{self, Manifest};
use sakuin_dsl::json::did_you_mean;
use serde_json::Value;

use crate::finding::{Finding, Findings, Severity};
use crate::namespace::name;
use crate::{Namespace, check, document, pod_template};

#[derive(Default)]
pub struct Files {
    objects: Vec<(String, Manifest)>,
    reports: Vec<Report>,
    /// The locations of the objects that were skipped because they are of other kinds.
    pub foreign: Vec<String>,
}

pub struct Report {
    /// The file, and the object or document in it.
    pub location: String,
    pub finding: Finding,
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let severity = match self.finding.severity {
            Severity::Warning => "warning",
            Severity::Error => "error",
        };
        write!(f, "{severity}: {}: {}", self.location, self.finding)
    }
}

impl Files {
    /// Reads YAML or JSON with any number of documents.
    pub fn add(&mut self, file: &str, bytes: &[u8]) {
        let (text, _, is_damaged) = encoding_rs::UTF_8.decode(bytes);
        if is_damaged {
            return self.refuse(file, "is neither UTF-8 nor UTF-16");
        }
        for (number, document) in (1..).zip(yaml::documents(&text)) {
            match document {
                Ok(document) => self.add_document(file, &format!("document {number}"), document),
                Err(error) => self.refuse(file, error),
            }
        }
    }

    fn add_document(&mut self, file: &str, position: &str, mut document: Value) {
        let text = |key: &str| document[key].as_str().unwrap_or_default().to_owned();
        let (version, kind) = (text("apiVersion"), text("kind"));
        if kind.ends_with("List")
            && let Some(items) = document.get_mut("items").and_then(Value::as_array_mut)
        {
            for (at, item) in std::mem::take(items).into_iter().enumerate() {
                self.add_document(file, &format!("{position}, items[{at}]"), item);
            }
            return;
        }
        let location = match document["metadata"]["name"].as_str() {
            Some(name) if !kind.is_empty() => format!("{file}: {kind}/{name}"),
            _ => format!("{file}: {position}"),
        };
        let is_our_kind = document::kinds().any(|it| it == kind);
        let is_ours = version.contains("sakuin") || (is_our_kind && !version.contains('/'));
        let mut found = Findings::default();
        let has_content = ["apiVersion", "kind", "spec"].iter().any(|it| !document[it].is_null());
        if document.is_null() {
            return;
        } else if !document.is_object() {
            found.error("", "is not an object");
        } else if !has_content {
            // Such as a chart's values, beside the manifests.
            found.warn("", "has no apiVersion or kind, and is skipped");
        } else if version.is_empty() || kind.is_empty() {
            found.error(if kind.is_empty() { "kind" } else { "apiVersion" }, "is required");
        } else if !is_ours || kind == "ShardMap" {
            self.foreign.push(location.clone());
        } else if version != API_VERSION {
            found
                .error("apiVersion", format!("is {version}, and this release reads {API_VERSION}"));
        } else if !is_our_kind {
            let hint = did_you_mean(&kind, document::kinds());
            found.error("kind", format!("{API_VERSION} has no such kind.{hint}"));
        } else if let Some(manifest) = read(document, &mut found) {
            self.objects.push((location.clone(), manifest));
        }
        self.report(&location, found);
    }

    pub fn is_empty(&self) -> bool {
        self.objects.is_empty() && self.foreign.is_empty() && self.reports.is_empty()
    }

    pub fn manifests_mut(&mut self) -> impl Iterator<Item = &mut Manifest> {
        self.objects.iter_mut().map(|(_, manifest)| manifest)
    }

    /// Returns the objects that could be read, and all the findings. If an object is given twice,
    /// the last one wins.
    pub fn check(mut self) -> (Vec<Manifest>, Vec<Report>) {
        let objects = std::mem::take(&mut self.objects);
        fn namespace_of(manifest: &Manifest) -> Option<&str> {
            manifest.metadata().namespace.as_deref().filter(|it| !it.is_empty())
        }
        // If the objects name exactly one namespace, those that name none are assumed to be in it.
        let named: BTreeSet<_> = objects.iter().filter_map(|(_, it)| namespace_of(it)).collect();
        let default = named.first().copied().filter(|_| named.len() == 1);
        let keys: Vec<_> = (objects.iter())
            .map(|(_, it)| (namespace_of(it).or(default), it.kind(), name(it.metadata())))
            .collect();
        let last: BTreeMap<_, _> = keys.iter().zip(0_usize..).collect();
        let mut is_last = Vec::new();
        for (at, ((location, manifest), key)) in objects.iter().zip(&keys).enumerate() {
            let others = last.iter().filter(|(other, _)| other.0 == key.0 && **other != key);
            let others = others.map(|(_, at)| &objects[*at].1).collect();
            let mut found = check(manifest, &Namespace { others, ..Namespace::default() });
            is_last.push(last[key] == at);
            if last[key] != at {
                found.warn("metadata.name", format!("is replaced by {}", objects[last[key]].0));
            }
            self.report(location, found);
        }
        let winners = objects.into_iter().zip(is_last).filter(|(_, is_last)| *is_last);
        (winners.map(|((_, manifest), _)| manifest).collect(), self.reports)
    }

    fn refuse(&mut self, file: &str, why: impl ToString) {
        let mut found = Findings::default();
        found.error("", why);
        self.report(file, found);
    }

    fn report(&mut self, location: &str, found: Findings) {
        let reports =
            found.0.into_iter().map(|finding| Report { location: location.into(), finding });
        self.reports.extend(reports);
    }
}

/// An object with an unknown field is still read, so that its other mistakes are found too.
fn read(mut document: Value, found: &mut Findings) -> Option<Manifest> {
    document::check(&mut document, found);
    if let Some(template) = document.pointer_mut("/spec/podTemplate") {
        // Only to read its scalars as kubectl would. It is checked with the rest of the spec.
        let mut unused = Findings::default();
        pod_template::check_as::<PodTemplateSpec>(template, "", true, &mut unused);
    }
    let manifest = Manifest::read(&document);
    if let Err(error) = &manifest
        && !found.has_errors()
    {
        found.error("spec", error);
    }
    let is_unknown_field = |it: &Finding| it.message.starts_with(crate::schema::UNKNOWN_FIELD);
    manifest.ok().filter(|_| found.0.iter().all(is_unknown_field))
}

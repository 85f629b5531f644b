//! Checks the crates' dependencies, from `cargo metadata`, against the tables in
//! `docs/internals/architecture.md`.

#![allow(clippy::unwrap_used)]

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::process::Command;

use serde_json::Value;

const PAGE: &str = include_str!("../docs/internals/architecture.md");

/// Each crate's direct dependencies, without those of its tests. Rust lets a crate name no others.
type Dependencies = BTreeMap<String, BTreeSet<String>>;

/// The page calls a crate by its folder's name.
fn dependencies() -> Dependencies {
    let mut cargo = Command::new(env!("CARGO"));
    cargo.args(["metadata", "--format-version=1", "--no-deps", "--offline"]);
    let output = cargo.current_dir(env!("CARGO_MANIFEST_DIR")).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    let metadata: Value = serde_json::from_slice(&output.stdout).unwrap();

    let text = |value: &Value| value.as_str().unwrap().to_owned();
    let name = |folder: &Path| folder.file_name().unwrap().to_str().unwrap().to_owned();
    let package = |package: &Value| {
        let all = package["dependencies"].as_array().unwrap().iter();
        let linked = all.filter(|it| it["kind"] != "dev").map(|it| match it["path"].as_str() {
            Some(folder) => name(Path::new(folder)),
            None => text(&it["name"]),
        });
        (name(Path::new(&text(&package["manifest_path"])).parent().unwrap()), linked.collect())
    };
    metadata["packages"].as_array().unwrap().iter().map(package).collect()
}

/// The cells of each row of the tables whose first column has this title.
fn rows(title: &str) -> Vec<Vec<&'static str>> {
    let tables = PAGE.split("\n\n").filter(|block| block.starts_with(&format!("| {title} |")));
    let cells = |row: &'static str| row.trim_matches('|').split('|').map(str::trim).collect();
    tables.flat_map(|table| table.lines().skip(2).map(cells)).collect()
}

fn code_spans(cell: &str) -> impl Iterator<Item = &str> {
    cell.split('`').skip(1).step_by(2)
}

/// The crates in the page's order, each with the topics that it must not know.
fn crates() -> Vec<(&'static str, Vec<String>)> {
    let parse = |row: Vec<&'static str>| {
        (code_spans(row[0]).next().unwrap(), row[2].split(", ").map(str::to_lowercase).collect())
    };
    rows("Crate").into_iter().map(parse).collect()
}

/// Each dependency that the page forbids.
fn violations(dependencies: &Dependencies) -> Vec<String> {
    let topics: BTreeMap<_, Vec<_>> = rows("Topic")
        .iter()
        .map(|row| (row[0].to_lowercase(), code_spans(row[1]).collect()))
        .collect();
    let (crates, mut found) = (crates(), Vec::new());
    for (position, (name, unknown_topics)) in crates.iter().enumerate() {
        for used in &dependencies[*name] {
            if crates[..position].iter().any(|(earlier, _)| earlier == used) {
                found.push(format!("{name} depends on {used}, which is above it"));
            }
            for topic in unknown_topics.iter().filter(|it| topics[*it].contains(&used.as_str())) {
                found.push(format!("{name} must not know {topic}, but depends on {used}"));
            }
            // `tantivy-stemmers` is only a collection of stemmers.
            if *name != "engine" && used.starts_with("tantivy") && used != "tantivy-stemmers" {
                found.push(format!("{name} depends on {used}, which only engine may"));
            }
        }
    }
    found
}

#[test]
fn the_page_lists_every_crate_once() {
    let mut listed: Vec<_> = crates().into_iter().map(|(name, _)| name).collect();
    listed.sort_unstable();
    assert_eq!(listed, dependencies().keys().collect::<Vec<_>>());
}

#[test]
fn every_topic_names_crates_that_exist() {
    let dependencies = dependencies();
    let known: BTreeSet<_> = dependencies.values().flatten().map(String::as_str).collect();
    for name in rows("Topic").iter().flat_map(|row| code_spans(row[1])) {
        assert!(known.contains(name), "no crate depends on {name}");
    }
}

#[test]
fn dependencies_point_down_and_no_crate_knows_what_it_must_not() {
    assert_eq!(violations(&dependencies()), [""; 0]);
}

#[test]
fn each_kind_of_forbidden_dependency_is_found() {
    let mut dependencies = dependencies();
    for (name, used) in [("metadata", "search"), ("replication", "tokio"), ("dsl", "tantivy")] {
        dependencies.get_mut(name).unwrap().insert(used.into());
    }
    let expected = [
        "metadata depends on search, which is above it",
        "dsl depends on tantivy, which only engine may",
        "replication must not know i/o, but depends on tokio",
    ];
    assert_eq!(violations(&dependencies), expected);
}

//! Tests of manifest validation, by `sakuin check` and by `sakuin local`.

use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use serde_json::{Value, json};

use crate::backups::files_under;
use crate::harness::program;

const MISTAKES: &str = include_str!("../fixtures/mistakes.txt");
const OTHER_OBJECTS: &str = include_str!("../fixtures/mistakes.yaml");

struct Outcome {
    passed: bool,
    output: String,
    messages: String,
}

fn run(arguments: &[&str], input: &[u8]) -> Outcome {
    let mut command = Command::new(program());
    command.args(arguments).stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
    let mut child = command.spawn().unwrap();
    child.stdin.take().unwrap().write_all(input).unwrap();
    let done = child.wait_with_output().unwrap();
    let [output, messages] = [done.stdout, done.stderr].map(|it| String::from_utf8(it).unwrap());
    assert!(matches!(done.status.code(), Some(0 | 1)), "{messages}");
    Outcome { passed: done.status.success(), output, messages }
}

fn check(text: impl AsRef<[u8]>) -> Outcome {
    run(&["check", "-"], text.as_ref())
}

fn manifest(kind: &str, name: &str, spec: &str) -> String {
    format!(
        "---\napiVersion: sakuin.dev/v1alpha1\nkind: {kind}\nmetadata: {{name: {name}}}\nspec: {spec}\n"
    )
}

fn mistakes() -> impl Iterator<Item = [&'static str; 4]> {
    let rows = MISTAKES.lines().filter(|it| !it.is_empty() && !it.starts_with('#'));
    rows.map(|row| row.split(" | ").collect::<Vec<_>>().try_into().unwrap())
}

fn root() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("..")
}

#[test]
fn each_mistake_is_refused_with_the_path_of_its_field() {
    let others = format!("{OTHER_OBJECTS}{}", manifest("SearchCluster", "sakuin", "{}"));
    assert_eq!(check(&others).messages, "");
    let missed = mistakes().filter_map(|[kind, spec, path, phrase]| {
        let Outcome { passed, messages, .. } = check(others.clone() + &manifest(kind, "bad", spec));
        let start = format!("error: standard input: {kind}/bad: ");
        let errors: Vec<_> = messages.lines().filter_map(|it| it.strip_prefix(&start)).collect();
        let says = |error: &str| {
            error.strip_prefix(&format!("{path}: ")).is_some_and(|it| it.contains(phrase))
        };
        (passed || !matches!(errors[..], [only] if says(only)))
            .then(|| format!("{spec}\n{messages}"))
    });
    let missed: Vec<_> = missed.collect();
    assert!(missed.is_empty(), "{}", missed.join("\n"));
}

#[test]
fn local_mode_refuses_them_too_and_stores_nothing() {
    let folder = tempfile::tempdir().unwrap();
    let data = folder.path().join("data");
    // Local mode has one cluster, whatever a manifest calls it.
    for [kind, spec, path, _] in mistakes().filter(|[_, _, path, _]| *path != "spec.cluster") {
        let text = OTHER_OBJECTS.to_owned() + &manifest(kind, "bad", spec);
        let arguments = ["local", "--port=0", "-f", "-", "--data", data.to_str().unwrap()];
        let Outcome { passed, messages, .. } = run(&arguments, text.as_bytes());
        assert!(!passed && messages.contains(&format!("{kind}/bad: {path}: ")), "{messages}");
    }
    assert!(!data.exists());
}

#[test]
fn every_rule_of_a_crd_is_checked_without_the_api_server() {
    let mut said: String = mistakes().map(|[kind, spec, ..]| manifest(kind, "a.b", spec)).collect();
    said = check(said).messages;
    let mut pending = vec![json!(sakuin_crds::definitions())];
    while let Some(value) = pending.pop() {
        if let (Some(rule), Some(message)) = (value["rule"].as_str(), value["message"].as_str()) {
            assert!(rule.contains("oldSelf") || said.contains(message), "unchecked: {rule}");
        }
        match value {
            Value::Array(items) => pending.extend(items),
            Value::Object(members) => pending.extend(members.into_values()),
            _ => {}
        }
    }
}

#[test]
fn all_the_mistakes_of_an_object_are_reported_at_once() {
    let spec = "{replica: 1, indexName: A, settings: {refresh_interval: soon, codec: zip},
        mappings: {properties: {a: {type: txt}, b: {type: long}, c: {type: text, stored: true}}}}";
    let messages = check(manifest("SearchIndex", "a", spec)).messages;
    let mut paths: Vec<_> = messages.lines().filter_map(|it| it.split(": ").nth(3)).collect();
    paths.sort_unstable();
    let expected = [
        "spec.indexName",
        "spec.mappings.properties.a.type",
        "spec.mappings.properties.c.stored",
        "spec.replica",
        "spec.settings.codec",
        "spec.settings.refresh_interval",
    ];
    assert_eq!(paths, expected, "{messages}");
}

#[test]
fn the_examples_and_the_manifests_in_the_manual_pass() {
    let examples = run(&["check", root().join("examples").to_str().unwrap()], b"");
    assert!(examples.passed, "{}", examples.messages);
    let pages = files_under(&root().join("docs")).into_keys();
    let mut checked = 0;
    for page in pages.filter(|it| it.extension().unwrap() == "md").chain([root().join("README.md")])
    {
        let text = fs::read_to_string(&page).unwrap();
        let blocks = text.split("```yaml\n").skip(1).map(|it| it.split("```").next().unwrap());
        for block in blocks.filter(|it| it.contains("apiVersion: sakuin.dev/")) {
            let outcome = check(block);
            assert!(outcome.passed, "{}: {}", page.display(), outcome.messages);
            checked += 1;
        }
    }
    assert!(checked >= 6);
}

#[test]
fn what_kubernetes_would_take_passes() {
    let cluster = "
  paused: no
  limits: {search.max_buckets: 1e+06, http.max_connections: null}
  storage:
  resources: {requests: {cpu: 0.3, memory: 1536Mi}, limits: {cpu: 300m, memory: 1.5Gi, example.com/gpu: 1}}
  podTemplate:
    metadata: {annotations: {example.com/any: any text}}
    spec:
      affinity: null
      tolerations: [&any {operator: Exists}, {<<: *any, effect: NoExecute}]
      volumes: [{name: keys, secret: {secretName: keys, defaultMode: 0440}}]
      containers:
      - {name: sakuin, readinessProbe: {httpGet: {path: /}}, livenessProbe: {httpGet: {port: http}}}
      - {name: agent, image: agent:1}";
    let exported = json!({
        "apiVersion": "sakuin.dev/v1alpha1",
        "kind": "SearchSnapshot",
        "metadata": {"generateName": "once-", "creationTimestamp": null, "generation": 2},
        "spec": {"repository": "vault", "indices": ["logs-*", "-logs-debug", "<a-{now/d}>"]},
        "status": {"phase": "Succeeded"},
    });
    let outcome = check(format!("{}---\n{exported}", manifest("SearchCluster", "a", cluster)));
    assert_eq!((outcome.passed, &*outcome.messages), (true, ""));
}

#[test]
fn a_file_reads_the_same_however_it_was_saved() {
    for (kind, is_valid) in [("text", true), ("txt", false)] {
        let spec =
            json!({"mappings": {"properties": {"a": {"type": kind}}, "_meta": {"by": "😀"}}});
        let object = json!({"apiVersion": "sakuin.dev/v1alpha1", "kind": "SearchIndex", "metadata": {"name": "a"}, "spec": spec});
        let plain = manifest("SearchIndex", "a", &spec.to_string());
        let utf16 = format!("\u{feff}{plain}");
        let expected = check(&plain);
        assert_eq!(expected.passed, is_valid);
        for saved in [
            plain.replace('\n', "\r\n").into_bytes(),
            format!("\u{feff}{plain}").into_bytes(),
            utf16.encode_utf16().flat_map(u16::to_le_bytes).collect(),
            format!("# Notes\n---\n---\n# Source: empty.yaml\n{plain}...\n---\n").into_bytes(),
            format!("{object:#}").replace("  ", "\t").replace('😀', r"\ud83d\ude00").into_bytes(),
            json!({"apiVersion": "v1", "kind": "List", "items": [object]}).to_string().into_bytes(),
        ] {
            let outcome = check(&saved);
            let text = String::from_utf8_lossy(&saved);
            assert_eq!(
                (&outcome.output, &outcome.messages),
                (&expected.output, &expected.messages),
                "{text}"
            );
        }
    }
}

#[test]
fn other_kinds_are_skipped_and_a_broken_document_is_not() {
    let index = manifest("SearchIndex", "a", "{}");
    let foreign = "---\napiVersion: v1\nkind: Service\nmetadata: {name: a}\nspec: {any: 1}\n";
    assert_eq!(
        check(format!("{foreign}{index}")).output,
        "Checked 1 object, and found 0 errors and 0 warnings. Passed over 1 object of other kinds.\n"
    );
    for (text, phrase) in [
        (index.replace("SearchIndex", "SearchIndx"), "did you mean [SearchIndex]"),
        (index.replace("sakuin.dev", "sakuin.io"), "reads sakuin.dev/v1alpha1"),
        (index.replace("v1alpha1", "v2"), "apiVersion: is sakuin.dev/v2"),
        (index.replace("apiVersion", "apiversion"), "apiVersion: is required"),
        (index.replace("name: a", "name: A_b"), "metadata.name"),
        (index.replace("name: a", "nam: a"), "document 1: metadata.name: is required"),
        (index.replace("{name: a}", "a"), "metadata: must be a map"),
        (index.replace("spec", "spce"), "spce: unknown field"),
        (index.replace("{}", "{shards: 1, shards: 2}"), "duplicate entry"),
        (index.replace("{}", "{shards: [1"), "line"),
        (index.replace("{}", &"[".repeat(10_000)), "standard input"),
        ("just text".into(), "is not an object"),
        (String::new(), "no objects"),
    ] {
        let Outcome { passed, messages, .. } = check(&text);
        assert!(!passed && messages.contains(phrase), "{phrase}: {messages}");
    }
}

#[test]
fn files_are_checked_together_and_each_message_names_its_own() {
    let folder = tempfile::tempdir().unwrap();
    let write = |name: &str, text: String| fs::write(folder.path().join(name), text).unwrap();
    let template = |cluster: &str| {
        manifest("SearchIndexTemplate", "t", &format!("{{patterns: [t], cluster: {cluster}}}"))
    };
    let path = folder.path().to_str().unwrap();
    fs::create_dir(folder.path().join("inner")).unwrap();
    write("notes.txt", "not: [a manifest".into());
    write("a.yml", template("serach"));
    write("inner/z.yaml", manifest("SearchCluster", "search", "{}"));
    assert!(run(&["check", "--warnings-as-errors", path], b"").passed);
    let misspelt = run(&["check", "-R", path], b"");
    assert!(
        !misspelt.passed
            && misspelt.messages.contains("a.yml: SearchIndexTemplate/t: spec.cluster")
    );

    write("a.yml", template("logs"));
    let absent = run(&["check", "-R", path], b"");
    assert!(absent.passed && absent.messages.starts_with("warning: "), "{}", absent.messages);
    assert!(!run(&["check", "-R", "--warnings-as-errors", path], b"").passed);
    assert!(run(&["check", &format!("{path}/gone.yaml")], b"").messages.contains("gone.yaml"));

    let named = |name: &str, namespace: &str| {
        manifest("SearchIndex", &format!("{name}, namespace: {namespace}"), "{indexName: books}")
    };
    assert!(check(named("a", "one") + &named("b", "two")).passed);
    assert!(!check(named("a", "one") + &named("b", "one")).passed);
    let tolerated = check(manifest(
        "SearchIndex",
        "a, annotations: {sakuin.dev/on-mistake: warn}",
        "{indexName: A}",
    ));
    assert!(tolerated.passed && tolerated.messages.contains("spec.indexName"));
}

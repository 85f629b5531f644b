//! Tests of the `sakuin local` command: its manifests, restarts and shutdown.

use std::io::{BufRead, BufReader};
use std::net::{TcpListener, TcpStream};
use std::path::Path;
use std::process::{Command, Stdio};

use rustix::process::{Pid, Signal, kill_process};
use serde_json::json;

use crate::harness::{Cluster, program, wait_until};

const INDEX: &str = "apiVersion: sakuin.dev/v1alpha1\nkind: SearchIndex\nmetadata: {name: films}\n";

fn local(data: &Path, arguments: &[&str]) -> Command {
    let mut command = Command::new(program());
    command.args(["local", "--data"]).arg(data).args(arguments).stdin(Stdio::null());
    command
}

/// Starts a cluster, signals its parent, and waits until no node listens.
fn start_and_stop(data: &Path, nodes: usize, signal: Signal) -> std::process::ExitStatus {
    let mut command = local(data, &["--port", "0", "--nodes", &nodes.to_string()]);
    let mut parent = command.stdout(Stdio::piped()).spawn().unwrap();
    let lines = BufReader::new(parent.stdout.take().unwrap()).lines().map_while(Result::ok);
    let addresses = lines.filter_map(|line| Some(line.split_once("http://")?.1.to_owned()));
    let addresses: Vec<_> = addresses.take(nodes).collect();
    let listening = || addresses.iter().filter(|it| TcpStream::connect(it).is_ok()).count();
    let at_first = listening();
    kill_process(Pid::from_child(&parent), signal).unwrap();
    let status = parent.wait().unwrap();
    assert_eq!(at_first, nodes);
    wait_until("every node to exit", || listening() == 0);
    status
}

fn refusal(mut command: Command) -> String {
    let output = command.output().unwrap();
    assert_eq!(output.status.code(), Some(1));
    String::from_utf8(output.stderr).unwrap()
}

#[test]
fn the_example_can_be_searched_and_data_outlives_a_crash() {
    let mut cluster = Cluster::start_with(2, &["--example"]);
    let best = cluster.node(1).get("/books/_search?q=summary:whale").ok();
    assert_eq!(best["hits"]["hits"][0]["_source"]["title"], "Moby-Dick");
    cluster.node(0).put("/notes/_doc/1", json!({"text": "kept"})).ok();

    cluster.crash_and_restart();

    assert_eq!(cluster.node(1).get("/notes/_doc/1").ok()["_source"]["text"], "kept");
    assert_eq!(cluster.node(0).get("/books/_count").ok()["count"], 24);
}

#[test]
fn manifests_declare_indices_and_aliases_that_rest_cannot_overrule() {
    let folder = tempfile::tempdir().unwrap();
    let alias = "apiVersion: sakuin.dev/v1alpha1\nkind: SearchAlias\nmetadata: {name: movies}\n";
    let text =
        format!("{INDEX}spec: {{shards: 2}}\n---\n{alias}spec: {{members: [{{index: films}}]}}");
    std::fs::write(folder.path().join("films.yaml"), text).unwrap();
    let cluster = Cluster::start_with(1, &["-f", folder.path().to_str().unwrap()]);

    let settings = cluster.node(0).get("/movies/_settings").ok();
    assert_eq!(settings["films"]["settings"]["index"]["number_of_shards"], "2");
    cluster.node(0).delete("/films").fails(409, "SearchIndex [films]");
}

#[test]
fn no_node_outlives_the_parent_and_no_data_is_left_out() {
    let data = tempfile::tempdir().unwrap();
    assert!(start_and_stop(data.path(), 2, Signal::INT).success());
    assert!(!start_and_stop(data.path(), 3, Signal::KILL).success());
    let error = refusal(local(data.path(), &["--port", "0", "--nodes", "2"]));
    assert!(error.contains("use --nodes 3 or more"), "{error}");
}

#[cfg(target_os = "linux")]
#[test]
fn a_free_port_that_was_picked_stays_reserved_while_its_node_is_down() {
    let cluster = Cluster::start(2);
    let address: std::net::SocketAddr =
        cluster.node(1).url.trim_start_matches("http://").parse().unwrap();
    // Asked of the other node, since a connection to this one would hold its port for a while.
    let pid = cluster.pid_from(cluster.node(0), "/_nodes", 1);

    let no_restart = crate::harness::Frozen::new(cluster.parent_pid());
    kill_process(pid, Signal::KILL).unwrap();
    wait_until("the node to die", || TcpStream::connect(address).is_err());
    let taken = tokio::net::TcpSocket::new_v4().unwrap().bind(address);
    assert_eq!(taken.map_err(|error| error.kind()), Err(std::io::ErrorKind::AddrInUse));
    drop(no_restart);
    assert_ne!(cluster.pid(1), pid);
}

#[test]
fn a_bad_manifest_or_a_busy_port_stops_the_start() {
    let data = tempfile::tempdir().unwrap();
    let manifest = data.path().join("bad.yaml");
    for (spec, named) in [
        ("{shard: 2}", "spec.shard: unknown field"),
        ("{shards: 0}", "spec.shards"),
        ("{mappings: {properties: {year: {type: yaer}}}}", "yaer"),
    ] {
        std::fs::write(&manifest, format!("{INDEX}spec: {spec}")).unwrap();
        let error = refusal(local(data.path(), &["--port", "0", "-f", manifest.to_str().unwrap()]));
        assert!(error.contains("bad.yaml") && error.contains(named), "{error}");
    }

    let busy = TcpListener::bind("127.0.0.1:0").unwrap();
    let port = busy.local_addr().unwrap().port().to_string();
    let error = refusal(local(data.path(), &["--nodes", "1", "--port", &port]));
    assert!(error.contains(&format!("listening on port {port}")), "{error}");
}

//! Tests of TLS on the client and peer ports, and of rotating certificates while the nodes run.

use std::path::Path;
use std::time::UNIX_EPOCH;

use sakuin_pki::Authority;
use serde_json::json;

use super::admin;
use crate::harness::{Client, Cluster, WAIT_TIMEOUT, wait_until};

const DAY: i64 = 86_400;

fn now() -> i64 {
    UNIX_EPOCH.elapsed().unwrap().as_secs() as i64
}

/// Swaps all three files at once, as a kubelet does.
fn install(link: &Path, authority: &Authority, expires_at: i64) {
    let names = ["localhost", "127.0.0.1"].map(String::from);
    let folder = tempfile::tempdir_in(link.parent().unwrap()).unwrap().keep();
    for (name, pem) in authority.issue(&names, now() - DAY, expires_at).unwrap().files() {
        std::fs::write(folder.join(name), pem).unwrap();
    }
    std::os::unix::fs::symlink(&folder, folder.join("link")).unwrap();
    std::fs::rename(folder.join("link"), link).unwrap();
}

#[test]
fn plain_http_is_told_to_use_tls_and_the_port_for_peers_takes_no_client() {
    let plain = admin().at(admin().url.replace("https", "http"));
    plain.get("/").fails(400, "only HTTPS");
    let nodes = admin().get("/_nodes").ok();
    let peer = nodes["nodes"]["sakuin-0"]["transport_address"].as_str().unwrap();
    for scheme in ["http", "https"] {
        assert!(admin().at(format!("{scheme}://{peer}")).try_send("POST", "/", &[], b"").is_err());
    }
}

#[test]
fn rotating_the_ca_fails_no_request_and_an_expired_certificate_can_be_renewed() {
    let folder = tempfile::tempdir().unwrap();
    let (link, old) = (folder.path().join("tls"), Authority::new(now(), DAY).unwrap());
    install(&link, &old, now() + DAY);
    let tls = link.to_str().unwrap();
    let cluster = Cluster::start_with(2, &["--tls", tls, "--peer-tls", tls]);
    cluster.node(0).create_index("kept", 2, 1, json!({}));
    let trusting = |authority: &Authority, n: usize| {
        let path = folder.path().join("trusted");
        std::fs::write(&path, authority.bundle()).unwrap();
        Client::trusting(cluster.node(n).url.clone(), WAIT_TIMEOUT, Some(&path))
    };
    let accepted =
        |authority| [0, 1].map(|n| trusting(authority, n).try_send("GET", "/", &[], b"").is_ok());
    let write = |client: Client| {
        let reply = client.post("/kept/_doc", json!({})).ok();
        assert_eq!(reply["_shards"]["successful"], 2);
    };

    let overlapping = old.rotated(now(), DAY).unwrap();
    let mut new = overlapping.clone();
    new.end_overlap_if_due(now() + 60, 60);
    assert_eq!(accepted(&new), [false; 2]);
    install(&link, &overlapping, now() + DAY);
    wait_until("the new certificate", || {
        (0..2).for_each(|n| write(trusting(&old, n)));
        accepted(&new) == [true; 2]
    });
    install(&link, &new, now() + DAY);
    wait_until("the old authority to go", || {
        (0..2).for_each(|n| write(trusting(&new, n)));
        accepted(&old) == [false; 2]
    });

    install(&link, &new, now() - 60);
    wait_until("the expired certificate", || accepted(&new) == [false; 2]);
    install(&link, &new, now() + DAY);
    wait_until("the renewed certificate", || accepted(&new) == [true; 2]);
    trusting(&new, 1).wait_for_green("kept");
    trusting(&new, 1).post("/kept/_doc", json!({})).ok();
}

#[test]
fn the_example_loads_with_a_generated_certificate_and_password() {
    let folder = tempfile::tempdir().unwrap();
    let [tls, password] =
        ["tls", "password"].map(|it| folder.path().join(it).to_str().unwrap().to_owned());
    let cluster =
        Cluster::start_with(1, &["--example", "--tls", &tls, "--admin-password-file", &password]);
    assert_eq!(cluster.node(0).get("/books/_count").ok()["count"], 24);
}

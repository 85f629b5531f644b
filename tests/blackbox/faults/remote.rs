//! Runs the concurrent clients and the linearizability checker against a Kubernetes cluster, while
//! `tests/e2e` injects the faults.
//!
//! Each line of standard input gives the nodes' current URLs, and is answered with `served` once
//! more writes have been acknowledged. When the input ends, the history is checked. The clients
//! log in as `$SAKUIN_USER`.

use std::io::{IsTerminal, stdin};
use std::sync::RwLock;
use std::thread::scope;
use std::time::Duration;

use super::workload::Workload;
use crate::harness::{Client, WAIT_TIMEOUT};

/// Each uses one node, so that an unresponsive node does not block them all.
const CLIENTS: usize = 6;
/// Longer than a failover takes.
const REQUEST_TIMEOUT: Duration = Duration::from_secs(4);
const PAUSE: Duration = Duration::from_millis(60);

fn clients(urls: &str, timeout: Duration) -> Vec<Client> {
    let user = std::env::var("SAKUIN_USER").unwrap();
    let client = |url: &str| Client::with_timeout(url.into(), timeout).logged_in("Basic", &user);
    urls.split_whitespace().map(client).collect()
}

#[test]
#[ignore = "run by tests/e2e"]
fn history_is_linearizable() {
    assert!(!stdin().is_terminal(), "the nodes' URLs are expected on standard input");
    let mut lines = stdin().lines().map(Result::unwrap);
    let mut urls = lines.next().unwrap();
    let workload = Workload::create(&clients(&urls, WAIT_TIMEOUT)[0]);
    let nodes = RwLock::new(clients(&urls, REQUEST_TIMEOUT));

    scope(|threads| {
        let _stop = workload.stop_on_drop();
        for number in 0..CLIENTS {
            let (workload, nodes) = (&workload, &nodes);
            threads.spawn(move || {
                let node = |_: &mut _| {
                    let nodes = nodes.read().unwrap();
                    nodes[number % nodes.len()].clone()
                };
                workload.run(node, PAUSE, fastrand::Rng::with_seed(number as u64));
            });
        }
        loop {
            workload.await_writes(60);
            println!("served");
            let Some(line) = lines.next() else { break };
            *nodes.write().unwrap() = clients(&line, REQUEST_TIMEOUT);
            urls = line;
        }
    });
    workload.verify(&clients(&urls, WAIT_TIMEOUT));
}

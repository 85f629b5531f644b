//! Tests the readiness probe when nodes cannot reach each other.

use crate::harness::{Cluster, Frozen, wait_until};

#[test]
fn a_node_that_hears_from_no_peer_is_not_ready_and_a_majority_is() {
    let cluster = Cluster::start(3);
    let probe = |n: usize| {
        let reply = cluster.node(n).get("/_health/ready");
        (reply.status, reply.text().to_string())
    };
    let all_are_ready = || (0..3).all(|n| probe(n).0 == 200);
    wait_until("every node to be ready", all_are_ready);
    let pids = [1, 2].map(|n| cluster.pid(n));

    let first = Frozen::new(pids[1]);
    wait_until("the node to be found silent", || {
        cluster.node(0).get("/_cluster/health").json()["number_of_nodes"] == 2
    });
    assert_eq!([probe(0).0, probe(1).0], [200, 200]);

    let second = Frozen::new(pids[0]);
    let cut_off = (503, "cannot talk to sakuin-1, sakuin-2\n".to_owned());
    wait_until("the node to be cut off", || probe(0) == cut_off);
    drop((first, second));
    wait_until("every node to be ready again", all_are_ready);
}

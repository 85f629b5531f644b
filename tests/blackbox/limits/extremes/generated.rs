//! Sends random requests over the extreme documents, and checks memory use and cancellation.
//! `SAKUIN_EXTREME_SEED` chooses other requests, and `SAKUIN_EXTREME_ROUNDS` more of them.

use std::collections::BTreeMap;
use std::time::Duration;

use super::requests::Requests;
use super::{MeteredNode, documents};
use crate::harness::{env_number, wait_until};

const CLIENTS: u32 = 3;

#[test]
fn generated_requests_stay_within_the_limit_and_stop_when_cancelled() {
    let metered = MeteredNode::start(256);
    let (node, documents) = (metered.node(), documents::extreme());
    node.create_index("it", 2, 0, documents::properties());
    for (id, document) in documents.iter().enumerate() {
        node.put(&format!("/it/_doc/{id}?refresh"), document.clone()).ok();
    }
    let mut peak = metered.check_memory("indexing");

    let mut requests = Requests(fastrand::Rng::with_seed(env_number("SAKUIN_EXTREME_SEED", 1)));
    let (mut outcomes, mut longest) = (BTreeMap::<String, u32>::new(), Duration::ZERO);
    for round in 0..env_number("SAKUIN_EXTREME_ROUNDS", 40) {
        let sent: Vec<_> = (0..CLIENTS).map(|_| requests.next(documents.len())).collect();
        let timeout = Duration::from_millis(requests.0.u64(50..2_000));
        let replies: Vec<_> = std::thread::scope(|threads| {
            let metered = &metered;
            let clients: Vec<_> = (sent.iter())
                .map(|(path, body)| {
                    threads.spawn(move || metered.send_or_hang_up(path, body, timeout))
                })
                .collect();
            clients.into_iter().map(|client| client.join().unwrap()).collect()
        });
        let what = sent.iter().map(|(path, body)| format!("\n{path} {:.1500}", body.to_string()));
        let what = format!("round {round}: {}", what.collect::<String>());
        let after_cancel = metered.cpu_until_idle();
        assert!(after_cancel < Duration::from_secs(1), "{after_cancel:?} after {what}");
        (peak, longest) = (peak.max(metered.check_memory(&what)), longest.max(after_cancel));
        for reply in replies {
            let status = reply.as_ref().map_or("cancelled", |reply| &reply[9..12]);
            assert!(!status.starts_with('5'), "{reply:?} in {what}");
            *outcomes.entry(status.into()).or_default() += 1;
        }
    }
    println!("{outcomes:?}, at most {} MiB, and {longest:?} of CPU after a cancel", peak >> 20);
    assert!(outcomes.contains_key("200") && outcomes.contains_key("cancelled"), "{outcomes:?}");
    node.delete("/it").ok();
    wait_until("the memory to be given back", || metered.reserved() < metered.limit / 16);
}

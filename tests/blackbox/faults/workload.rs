//! Concurrent clients that record what they asked and what they were told.

use std::collections::{BTreeMap, HashMap};
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::SeqCst};
use std::time::Duration;

use fastrand::Rng;
use serde_json::{Value, json};

use super::checker::{Document, MAX_OPERATIONS, Operation, Outcome, Request, is_linearizable};
use crate::harness::{Client, Response, wait_until};

const JSON: [(&str, &str); 1] = [("content-type", "application/json")];
/// Leaves room in each history for a final read.
const OPERATIONS_PER_KEY: u64 = MAX_OPERATIONS as u64 / 4;
/// How many keys are in use at a time.
const HOT_KEYS: u64 = 3;

/// Works on the indices `keys`, whose documents are contended, and `events`, whose ids are generated.
#[derive(Default)]
pub struct Workload {
    stop: AtomicBool,
    clock: AtomicU64,
    /// Numbers the requests, and gives each write its value.
    requests: AtomicU64,
    acknowledged: AtomicU64,
    histories: Mutex<BTreeMap<u64, Vec<Operation>>>,
    /// Whether each event was acknowledged.
    events: Mutex<HashMap<u64, bool>>,
}

/// A value, with the condition that holds only while the document has it.
type Sighting = (u64, String);

/// Lets the clients go even if the test fails.
pub struct Stop<'a>(&'a AtomicBool);

impl Drop for Stop<'_> {
    fn drop(&mut self) {
        self.0.store(true, SeqCst);
    }
}

impl Workload {
    pub fn create(node: &Client) -> Self {
        node.create_index("keys", 3, 1, json!({"value": {"type": "long"}}));
        node.create_index("events", 2, 2, json!({"value": {"type": "long"}}));
        Self::default()
    }

    pub fn stop_on_drop(&self) -> Stop<'_> {
        Stop(&self.stop)
    }

    pub fn await_writes(&self, count: u64) {
        let goal = self.acknowledged.load(SeqCst) + count;
        wait_until("writes to go on", || self.acknowledged.load(SeqCst) >= goal);
    }

    /// One client, which rests for up to `pause` between requests.
    pub fn run(&self, pick_node: impl Fn(&mut Rng) -> Client, pause: Duration, mut rng: Rng) {
        let mut sightings: HashMap<u64, Sighting> = HashMap::new();
        while !self.stop.load(SeqCst) {
            let node = &pick_node(&mut rng);
            let value = self.requests.fetch_add(1, SeqCst);
            let key = value / (OPERATIONS_PER_KEY * HOT_KEYS) * HOT_KEYS + value % HOT_KEYS;
            let (request, query) = match (rng.u8(..10), sightings.remove(&key)) {
                (0, _) => {
                    self.add_event(node, value);
                    continue;
                }
                (1, _) => (Request::Create(value), "op_type=create".into()),
                (2 | 3, _) => (Request::Overwrite(value), String::new()),
                (4..=7, Some((old, condition))) => (Request::Swap { old, new: value }, condition),
                _ => (Request::Get, String::new()),
            };
            sightings.extend(self.perform(node, key, request, &query).map(|seen| (key, seen)));
            std::thread::sleep(pause.mul_f32(rng.f32()));
        }
    }

    fn perform(&self, node: &Client, key: u64, request: Request, query: &str) -> Option<Sighting> {
        let (path, sent) = (format!("/keys/_doc/{key}?{query}"), self.clock.fetch_add(1, SeqCst));
        let written = match request {
            Request::Create(value)
            | Request::Overwrite(value)
            | Request::Swap { new: value, .. } => Some(value),
            Request::Get => None,
        };
        let reply = match written {
            Some(value) => {
                node.try_send("PUT", &path, &JSON, json!({"value": value}).to_string().as_bytes())
            }
            None => node.try_send("GET", &path, &[], b""),
        };
        let answered = self.clock.fetch_add(1, SeqCst);
        let (status, body) = match reply {
            Ok(reply) => (reply.status, reply.json()),
            Err(error) if was_never_sent(&error) => return None,
            Err(_) => (503, Value::Null),
        };
        let outcome = outcome_of(status, &body);
        self.acknowledged.fetch_add(matches!(outcome, Outcome::Written { .. }).into(), SeqCst);
        let operation = Operation { request, outcome, sent, answered };
        self.histories.lock().unwrap().entry(key).or_default().push(operation);
        let condition = format!(
            "if_seq_no={}&if_primary_term={}",
            body["_seq_no"].as_u64()?,
            body["_primary_term"]
        );
        Some((written.or(body["_source"]["value"].as_u64())?, condition))
    }

    fn add_event(&self, node: &Client, value: u64) {
        let reply = node.try_send(
            "POST",
            "/events/_doc",
            &JSON,
            json!({"value": value}).to_string().as_bytes(),
        );
        self.events.lock().unwrap().insert(value, reply.is_ok_and(|reply| reply.status == 201));
    }

    /// Judges the whole run, once the clients have stopped.
    pub fn verify(&self, nodes: &[Client]) {
        nodes.iter().for_each(|node| node.wait_for_green("keys,events"));
        let keys: Vec<_> = self.histories.lock().unwrap().keys().copied().collect();
        let last_read = |&key: &u64| Some((key, self.perform(&nodes[0], key, Request::Get, "")?.0));
        let latest: BTreeMap<_, _> = keys.iter().filter_map(last_read).collect();
        let histories = self.histories.lock().unwrap();
        for (key, history) in histories.iter() {
            assert!(
                matches!(history.last().unwrap().outcome, Outcome::Found(_)),
                "key {key} is unreadable"
            );
            assert!(is_linearizable(history), "key {key} is not linearizable: {history:#?}");
        }
        nodes[0].post("/keys,events/_refresh", Value::Null).ok();
        for node in nodes {
            let searchable =
                search_all(node, "keys").into_iter().map(|(id, it)| (id.parse().unwrap(), it));
            assert_eq!(searchable.collect::<BTreeMap<u64, u64>>(), latest);
            self.verify_events(node);
        }
        let operations = histories.values().flatten();
        let unknown = operations.clone().filter(|it| it.outcome == Outcome::Unknown).count();
        println!(
            "{} operations on {} keys, {unknown} with no answer",
            operations.count(),
            keys.len()
        );
    }

    fn verify_events(&self, node: &Client) {
        let mut unseen = self.events.lock().unwrap().clone();
        for (_, value) in search_all(node, "events") {
            assert!(unseen.remove(&value).is_some(), "event {value} is there twice");
        }
        unseen.retain(|_, was_acknowledged| *was_acknowledged);
        assert!(unseen.is_empty(), "acknowledged events are lost: {unseen:?}");
    }
}

fn was_never_sent(error: &ureq::Error) -> bool {
    matches!(error, ureq::Error::Io(io) if io.kind() == std::io::ErrorKind::ConnectionRefused)
}

fn outcome_of(status: u16, body: &Value) -> Outcome {
    let version = body["_version"].as_u64();
    match (status, version, body["_source"]["value"].as_u64()) {
        (200, Some(version), Some(value)) => Outcome::Found(Some(Document { value, version })),
        (200 | 201, Some(version), None) => Outcome::Written { version },
        (404, ..) if body["found"] == false => Outcome::Found(None),
        (409, ..) => Outcome::Conflict,
        (429 | 503, ..) => Outcome::Unknown,
        _ => panic!("an answer that no fault explains: {status} {body}"),
    }
}

/// The id and value of every document, from the node's own copies where it has them.
fn search_all(node: &Client, index: &str) -> Vec<(String, u64)> {
    let (mut found, mut body) = (Vec::new(), json!({"size": 5_000, "sort": ["value", "_doc"]}));
    loop {
        let reply: Response =
            node.post(&format!("/{index}/_search?preference=_local"), body.clone());
        let reply = reply.ok();
        assert_eq!(reply["_shards"]["failed"], 0, "{}", reply["_shards"]);
        let hits = reply["hits"]["hits"].as_array().unwrap();
        let Some(last) = hits.last() else { return found };
        body["search_after"] = last["sort"].clone();
        let read =
            |hit: &Value| Some((hit["_id"].as_str()?.into(), hit["_source"]["value"].as_u64()?));
        found.extend(hits.iter().map(|hit| read(hit).unwrap()));
    }
}

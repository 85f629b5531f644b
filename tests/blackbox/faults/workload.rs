//! The workload of the linearizability tests: concurrent clients that record each request and its
//! outcome, and the final check of that history.

use std::collections::{BTreeMap, HashMap};
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::SeqCst};
use std::time::Duration;

use fastrand::Rng;
use serde_json::{Value, json};

use super::checker::{Document, MAX_OPERATIONS, Operation, Outcome, Request, is_linearizable};
use crate::harness::{Client, Response, StopOnDrop, wait_until};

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
    /// Whether each event was acknowledged. Those that were refused are left out.
    events: Mutex<HashMap<u64, bool>>,
}

/// A document's value, and the `if_seq_no` and `if_primary_term` that go with it.
type LastSeen = (u64, Value);
/// A status and a body, or nothing if the request was never sent.
type Reply = Option<(u16, Value)>;

impl Workload {
    pub fn create(node: &Client) -> Self {
        node.create_index("keys", 3, 1, json!({"value": {"type": "long"}}));
        // The checker expects a deleted document's version to be remembered.
        node.put("/keys/_settings", json!({"gc_deletes": "24h"})).ok();
        node.create_index("events", 2, 2, json!({"value": {"type": "long"}}));
        Self::default()
    }

    pub fn stop_on_drop(&self) -> StopOnDrop<'_> {
        StopOnDrop(&self.stop)
    }

    pub fn await_writes(&self, count: u64) {
        let goal = self.acknowledged.load(SeqCst) + count;
        wait_until("writes to go on", || self.acknowledged.load(SeqCst) >= goal);
    }

    /// One client, which sleeps for up to `pause` between requests.
    pub fn run(&self, pick_node: impl Fn(&mut Rng) -> Client, pause: Duration, mut rng: Rng) {
        let mut last_seen: HashMap<u64, LastSeen> = HashMap::new();
        while !self.stop.load(SeqCst) {
            let node = &pick_node(&mut rng);
            let value = self.requests.fetch_add(1, SeqCst);
            let key = value / (OPERATIONS_PER_KEY * HOT_KEYS) * HOT_KEYS + value % HOT_KEYS;
            let (request, condition) = match (rng.u8(..13), last_seen.remove(&key)) {
                (0, _) => {
                    let reply = send(node, "POST", "/events/_doc", Some(json!({"value": value})));
                    self.record_event(value, reply.map(|(status, _)| status));
                    continue;
                }
                (1, _) => (Request::Create(value), json!({})),
                (2 | 3, _) => (Request::Overwrite(value), json!({})),
                (4, _) => (Request::Update(value), json!({})),
                (5, _) => (Request::Delete, json!({})),
                (6..=9, Some((old, condition))) => (Request::Swap { old, new: value }, condition),
                _ => (Request::Get, json!({})),
            };
            let observed = self.record(key, request, || match request {
                Request::Get => send_alone(node, key, request, &condition),
                _ if rng.u8(..3) == 0 => self.send_in_bulk(node, key, request, condition, value),
                _ => send_alone(node, key, request, &condition),
            });
            last_seen.extend(observed.map(|seen| (key, seen)));
            std::thread::sleep(pause.mul_f32(rng.f32()));
        }
    }

    /// A refused request is left out of the history, so the checker fails if it had any effect.
    fn record(&self, key: u64, request: Request, send: impl FnOnce() -> Reply) -> Option<LastSeen> {
        let sent = self.clock.fetch_add(1, SeqCst);
        let (status, body) = send().filter(|(status, _)| *status != 429)?;
        let (answered, outcome) = (self.clock.fetch_add(1, SeqCst), outcome_of(status, &body));
        self.acknowledged.fetch_add(matches!(outcome, Outcome::Written { .. }).into(), SeqCst);
        let operation = Operation { request, outcome, sent, answered };
        self.histories.lock().unwrap().entry(key).or_default().push(operation);
        let condition = json!({"if_seq_no": body["_seq_no"].as_u64()?, "if_primary_term": body["_primary_term"]});
        Some((value_of(request).or(body["_source"]["value"].as_u64())?, condition))
    }

    /// Sends an event and the request in one bulk, and gives the request's item.
    fn send_in_bulk(
        &self,
        node: &Client,
        key: u64,
        request: Request,
        mut action: Value,
        event: u64,
    ) -> Reply {
        (action["_index"], action["_id"]) = ("keys".into(), key.to_string().into());
        let verb = match request {
            Request::Create(_) => "create",
            Request::Update(_) => "update",
            Request::Delete => "delete",
            _ => "index",
        };
        let lines = [
            json!({"index": {"_index": "events"}}),
            json!({"value": event}),
            json!({verb: action}),
        ];
        let body: String =
            lines.into_iter().chain(body_of(request)).map(|it| format!("{it}\n")).collect();
        let reply = read(node.try_send("POST", "/_bulk", &JSON, body.as_bytes()));
        let item = |place: usize, verb: &str| match reply.clone()? {
            (200, mut body) => {
                let item = body["items"][place][verb].take();
                Some((item["status"].as_u64().unwrap() as u16, item))
            }
            whole => Some(whole),
        };
        self.record_event(event, item(0, "index").map(|(status, _)| status));
        item(1, verb)
    }

    fn record_event(&self, value: u64, status: Option<u16>) {
        match status {
            None | Some(429) => {}
            Some(status @ (201 | 503)) => {
                _ = self.events.lock().unwrap().insert(value, status == 201)
            }
            Some(status) => panic!("an answer that no fault explains: {status}"),
        }
    }

    /// Checks the whole run, once the clients have stopped.
    pub fn verify(&self, nodes: &[Client]) {
        nodes.iter().for_each(|node| node.wait_for_green("keys,events"));
        let keys: Vec<_> = self.histories.lock().unwrap().keys().copied().collect();
        let last_read = |&key: &u64| {
            let get = || send_alone(&nodes[0], key, Request::Get, &Value::Null);
            Some((key, self.record(key, Request::Get, get)?.0))
        };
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
            assert!(
                unseen.remove(&value).is_some(),
                "event {value} is there twice, or was refused"
            );
        }
        unseen.retain(|_, was_acknowledged| *was_acknowledged);
        assert!(unseen.is_empty(), "acknowledged events are lost: {unseen:?}");
    }
}

fn value_of(request: Request) -> Option<u64> {
    match request {
        Request::Create(value)
        | Request::Overwrite(value)
        | Request::Update(value)
        | Request::Swap { new: value, .. } => Some(value),
        Request::Delete | Request::Get => None,
    }
}

fn body_of(request: Request) -> Option<Value> {
    let document = json!({"value": value_of(request)?});
    Some(if matches!(request, Request::Update(_)) { json!({"doc": document}) } else { document })
}

fn send_alone(node: &Client, key: u64, request: Request, condition: &Value) -> Reply {
    let (method, endpoint) = match request {
        Request::Create(_) => ("PUT", "_create"),
        Request::Overwrite(_) | Request::Swap { .. } => ("PUT", "_doc"),
        Request::Update(_) => ("POST", "_update"),
        Request::Delete => ("DELETE", "_doc"),
        Request::Get => ("GET", "_doc"),
    };
    let pairs = condition.as_object().into_iter().flatten();
    let query: Vec<_> = pairs.map(|(name, value)| format!("{name}={value}")).collect();
    send(node, method, &format!("/keys/{endpoint}/{key}?{}", query.join("&")), body_of(request))
}

fn send(node: &Client, method: &str, path: &str, body: Option<Value>) -> Reply {
    let body = body.map(|it| it.to_string()).unwrap_or_default();
    read(node.try_send(method, path, &JSON, body.as_bytes()))
}

/// A broken connection counts as a 503: the request's outcome is unknown.
fn read(reply: Result<Response, ureq::Error>) -> Reply {
    match reply {
        Ok(reply) => Some((reply.status, reply.json())),
        Err(ureq::Error::Io(io)) if io.kind() == std::io::ErrorKind::ConnectionRefused => None,
        Err(_) => Some((503, Value::Null)),
    }
}

fn outcome_of(status: u16, body: &Value) -> Outcome {
    let (version, result) = (body["_version"].as_u64(), body["result"].as_str());
    match (status, version, body["_source"]["value"].as_u64()) {
        (200 | 404, Some(version), None) if matches!(result, Some("deleted" | "not_found")) => {
            Outcome::Deleted { version, existed: status == 200 }
        }
        (200, Some(version), Some(value)) => Outcome::Found(Some(Document { value, version })),
        (200 | 201, Some(version), None) => Outcome::Written { version },
        (404, ..) if body["found"] == false => Outcome::Found(None),
        (404, ..) if body["error"]["type"] == "document_missing_exception" => Outcome::Missing,
        (409, ..) => Outcome::Conflict,
        (503, ..) => Outcome::Unknown,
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

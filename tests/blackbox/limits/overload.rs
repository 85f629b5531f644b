//! An overload test: ten times the load that a cluster can serve, with oversized requests among it,
//! on nodes that the kernel kills at 512 MiB. It needs root. `SAKUIN_OVERLOAD_SECONDS` says how
//! long it lasts.

use std::collections::BTreeMap;
use std::io::ErrorKind::{BrokenPipe, ConnectionReset, UnexpectedEof};
use std::path::PathBuf;
use std::process::Command;
use std::sync::Mutex;
use std::sync::atomic::{AtomicU64, Ordering::SeqCst};
use std::thread::{scope, sleep};
use std::time::{Duration, Instant};

use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use serde_json::{Value, json};

use super::{GZIP, anonymous_memory};
use crate::harness::{Client, Cluster, Response, WAIT_TIMEOUT, gzip, wait_for};

const LIMIT: u64 = 512 << 20;
const NODES: usize = 2;
/// Enough to keep the cluster busy, when its capacity is measured.
const STEADY_CLIENTS: u64 = 8;
/// They take turns on a fixed schedule, which they can keep only if the excess is refused quickly.
const CLIENTS: u64 = 1600;
/// A bulk creates a few documents that must never be lost, and overwrites many large ones, so that
/// a long run needs little more disk than a short one.
const CREATED: u64 = 10;
const OVERWRITTEN: u64 = 200;
const SLOTS: u64 = 500;

/// A control group below this process's own, with a limit on memory and no swap.
struct Cgroup(PathBuf);

impl Cgroup {
    fn around(pid: i32) -> Self {
        let own = std::fs::read_to_string("/proc/self/cgroup").unwrap();
        let find = |controller| own.lines().find_map(|line| Some(line.split_once(controller)?.1));
        let (parent, settings) = match find(":memory:") {
            Some(path) => (
                format!("memory{path}"),
                [("memory.limit_in_bytes", LIMIT), ("memory.swappiness", 0)],
            ),
            None => (find("::").unwrap().into(), [("memory.max", LIMIT), ("memory.swap.max", 0)]),
        };
        let group = Self(format!("/sys/fs/cgroup/{parent}/sakuin-test-{pid}").into());
        std::fs::create_dir(&group.0).unwrap();
        for (file, value) in settings.into_iter().chain([("cgroup.procs", pid as u64)]) {
            std::fs::write(group.0.join(file), value.to_string()).unwrap();
        }
        group
    }
}

impl Drop for Cgroup {
    fn drop(&mut self) {
        wait_for("the group to empty", || std::fs::remove_dir(&self.0).ok());
    }
}

#[derive(Default)]
struct Load {
    next: AtomicU64,
    given_up: AtomicU64,
    reset: AtomicU64,
    /// By batch, how many documents were acknowledged.
    acknowledged: Mutex<BTreeMap<u64, u64>>,
    statuses: Mutex<BTreeMap<u16, u64>>,
    /// How many pages, aggregations and bulks were answered in full.
    served: [AtomicU64; 3],
    slowest_ms: AtomicU64,
}

impl Load {
    fn ordinary(&self, client: &Client, overwrites: &[&str]) {
        let number = self.next.fetch_add(1, SeqCst);
        let (path, body) = match number % 4 {
            0 => ("/load/_search", json!({"size": 2000, "sort": {"batch": "desc"}}).to_string()),
            1 => {
                let batches = json!({"n": {"cardinality": {"field": "batch"}}});
                let words = json!({"terms": {"field": "word", "size": 5000}, "aggs": batches});
                ("/load/_search?request_cache=false", json!({"aggs": {"it": words}}).to_string())
            }
            _ => {
                let creation = format!("{}\n{}\n", json!({"create": {}}), json!({"batch": number}));
                let slot = (number % SLOTS).to_string();
                let bulk = overwrites.join(&slot) + &creation.repeat(CREATED as usize);
                ("/load/_bulk?filter_path=items.create", bulk)
            }
        };
        let started = Instant::now();
        let reply = match client.try_send("POST", path, &GZIP[..1], body.as_bytes()) {
            Err(ureq::Error::Timeout(_)) => {
                self.given_up.fetch_add(1, SeqCst);
                return;
            }
            // Past `http.max_connections`, a connection is closed with its body unread.
            Err(ureq::Error::Io(error))
                if [ConnectionReset, BrokenPipe, UnexpectedEof].contains(&error.kind()) =>
            {
                self.reset.fetch_add(1, SeqCst);
                return;
            }
            reply => reply.unwrap(),
        };
        self.slowest_ms.fetch_max(started.elapsed().as_millis() as u64, SeqCst);
        self.record_status(&reply, &[200, 429]);
        let mut is_whole = reply.status == 200;
        if path.contains("_bulk") {
            let created = reply.text().matches(r#""status":201"#).count() as u64;
            self.acknowledged.lock().unwrap().insert(number, created);
            is_whole &= created == CREATED;
        }
        self.served[(number as usize % 4).min(2)].fetch_add(is_whole.into(), SeqCst);
    }

    /// Runs `work`, prints what was served meanwhile, and returns the requests a second.
    fn measure(&self, name: &str, pids: &[i32], work: impl FnOnce()) -> f64 {
        let cpu = || pids.iter().map(|pid| cpu_time(*pid)).sum::<Duration>();
        let (started, before) = (Instant::now(), cpu());
        self.served.iter().for_each(|count| count.store(0, SeqCst));
        work();
        let seconds = started.elapsed().as_secs_f64();
        let rates = self.served.each_ref().map(|count| count.load(SeqCst) as f64 / seconds);
        let cores = (cpu() - before).as_secs_f64() / seconds;
        println!("{name}: pages, aggregations and bulks a second {rates:.1?}, on {cores:.2} cores");
        rates.iter().sum()
    }

    fn record_status(&self, reply: &Response, expected: &[u16]) {
        assert!(expected.contains(&reply.status), "{}: {:.500}", reply.status, reply.text());
        assert!(reply.status != 429 || reply.headers.contains_key("retry-after"));
        *self.statuses.lock().unwrap().entry(reply.status).or_default() += 1;
    }

    fn oversized(&self, client: &Client, (path, headers, body): &Oversized, end: Instant) {
        while Instant::now() < end {
            // A body that is refused may find its connection closed before it has all been sent.
            if let Ok(reply) = client.try_send("POST", path, headers, body) {
                self.record_status(&reply, &[400, 413, 429]);
            }
            sleep(Duration::from_secs(2));
        }
    }
}

/// A path, headers and a body.
type Oversized = (&'static str, &'static [(&'static str, &'static str)], Vec<u8>);

fn oversized() -> [Oversized; 6] {
    let (plain, zeros, words) = (&GZIP[..1], "0,".repeat(5 << 20), "a ".repeat(20 << 20));
    [
        ("/load/_search", plain, r#"{"query":{"bool":{"must":"#.repeat(20_000).into()),
        (
            "/load/_search",
            plain,
            format!(r#"{{"query":{{"ids":{{"values":[{zeros}0]}}}}}}"#).into(),
        ),
        ("/load/_bulk", &GZIP, gzip(&[b' '; 1 << 20]).repeat(2000)),
        ("/load/_bulk", plain, vec![b' '; 101 << 20]),
        ("/load/_bulk", plain, b"{\"index\":{}}\n{}\n".repeat(1 << 20)),
        ("/load/_doc", plain, format!(r#"{{"text":"{words}"}}"#).into()),
    ]
}

fn overwrites() -> String {
    let mut random = fastrand::Rng::with_seed(1);
    let mut word = || format!("w{}", random.u32(..50_000));
    let overwrite = |n| {
        let text = (0..150).map(|_| word()).collect::<Vec<_>>().join(" ");
        let action = json!({"index": {"_id": format!("SLOT-{n}")}});
        format!("{action}\n{}\n", json!({"word": word(), "text": text}))
    };
    (0..OVERWRITTEN).map(overwrite).collect()
}

/// How many documents of each batch a search finds.
fn found(client: &Client) -> BTreeMap<u64, u64> {
    let (mut found, mut by) = (
        BTreeMap::new(),
        json!({"size": 10_000, "sources": [{"it": {"terms": {"field": "batch"}}}]}),
    );
    loop {
        let search = json!({"size": 0, "aggs": {"by": {"composite": by}}});
        let reply = wait_for("room", || {
            Some(client.post("/load/_search", search.clone())).filter(|it| it.status != 429)
        });
        let page = &reply.ok()["aggregations"]["by"];
        let count =
            |it: &Value| (it["key"]["it"].as_u64().unwrap(), it["doc_count"].as_u64().unwrap());
        match page["buckets"].as_array().unwrap() {
            buckets if buckets.is_empty() => return found,
            buckets => found.extend(buckets.iter().map(count)),
        }
        by["after"] = page["after_key"].clone();
    }
}

#[test]
#[ignore = "needs root, to make control groups"]
fn ten_times_the_load_restarts_no_node_and_loses_nothing() {
    let seconds = std::env::var("SAKUIN_OVERLOAD_SECONDS").map_or(15, |it| it.parse().unwrap());
    // Declared first, since a group can be removed only after its node has stopped.
    let mut groups = Vec::new();
    // A node reads its group's limit when it starts, and these are put in their groups after that.
    let (for_nodes, for_clients) = halves_of_the_cores();
    keep_this_thread_to(for_nodes);
    let cluster = super::start(NODES, &["node.memory_limit=512mb"]);
    keep_this_thread_to(for_clients);
    let pids =
        |cluster: &Cluster| (0..NODES).map(|n| cluster.pid(n).as_raw_pid()).collect::<Vec<_>>();
    let before = pids(&cluster);
    groups.extend(before.iter().map(|pid| Cgroup::around(*pid)));
    let fields =
        json!({"batch": {"type": "long"}, "word": {"type": "keyword"}, "text": {"type": "text"}});
    cluster.node(0).create_index("load", 4, 1, fields);
    // Each client has a connection of its own.
    let Rlimit { maximum, .. } = getrlimit(Resource::Nofile);
    setrlimit(Resource::Nofile, Rlimit { current: maximum, maximum }).unwrap();
    let url = |n: u64| cluster.node(n as usize).url.clone();
    let client = |n| Client::with_timeout(url(n), 4 * WAIT_TIMEOUT);
    let (load, overwrites, oversized) = (&Load::default(), overwrites(), &oversized());
    // Split once, so that making a request takes little CPU.
    let overwrites = &overwrites.split("SLOT").collect::<Vec<_>>();

    let steadily = |goes_on: &(dyn Fn() -> bool + Sync)| {
        scope(|threads| {
            for client in (0..STEADY_CLIENTS).map(client) {
                threads.spawn(move || {
                    while goes_on() {
                        load.ordinary(&client, overwrites);
                    }
                });
            }
        });
    };
    let lasting = |time: Duration| {
        let end = Instant::now() + time;
        move || Instant::now() < end
    };
    // Searches and merges cost less until the index has its full size.
    let (phase, fills) =
        (Duration::from_secs(seconds / 5), lasting(Duration::from_secs(seconds / 5)));
    steadily(&|| load.next.load(SeqCst) < 2 * SLOTS && fills());
    let capacity = load.measure("at capacity", &before, || steadily(&lasting(phase)));
    let steady = load.next.load(SeqCst);
    load.statuses.lock().unwrap().clear();

    let (started, turns) = (Instant::now(), &AtomicU64::new(0));
    let end = started + Duration::from_secs(seconds);
    let mut peak = 0;
    let overload = || {
        scope(|threads| {
            for (client, request) in (0..).map(client).zip(oversized) {
                threads.spawn(move || load.oversized(&client, request, end));
            }
            // Some give up, so that the nodes also have work that nobody waits for any more.
            let timeout = |n| if n % 20 < 2 { Duration::from_secs(1) } else { 4 * WAIT_TIMEOUT };
            for client in (0..CLIENTS).map(|n| Client::with_timeout(url(n), timeout(n))) {
                threads.spawn(move || {
                    loop {
                        let due = started
                            + Duration::from_secs_f64(
                                turns.fetch_add(1, SeqCst) as f64 / (10.0 * capacity),
                            );
                        if due.max(Instant::now()) >= end {
                            break;
                        }
                        sleep(due.saturating_duration_since(Instant::now()));
                        load.ordinary(&client, overwrites);
                    }
                });
            }
            while Instant::now() < end {
                peak = before.iter().map(|pid| anonymous_memory(*pid)).fold(peak, u64::max);
                sleep(Duration::from_millis(50));
            }
        })
    };
    let served = load.measure("overloaded", &before, overload);
    let offered = (load.next.load(SeqCst) - steady) as f64 / seconds as f64;
    println!(
        "capacity {capacity:.1}/s, offered {offered:.1}/s, served {served:.1}/s, given up {:?}, reset {:?}, by status {:?}",
        load.given_up,
        load.reset,
        load.statuses.lock().unwrap()
    );

    println!("the slowest reply: {:?} ms", load.slowest_ms);
    println!("the most anonymous memory of a node: {} MiB", peak >> 20);
    assert_eq!(pids(&cluster), before, "a node was restarted");
    assert!(load.reset.load(SeqCst) * 100 <= load.next.load(SeqCst), "over 1% were reset");
    cluster.node(0).wait_for_green("load");
    wait_for("room", || {
        (cluster.node(0).post("/load/_refresh", Value::Null).status == 200).then_some(())
    });
    let (found, acknowledged) = (found(cluster.node(1)), load.acknowledged.lock().unwrap());
    for (batch, count) in acknowledged.iter() {
        assert!(found.get(batch).unwrap_or(&0) >= count, "batch {batch} lost documents");
    }
    let total: u64 = acknowledged.values().sum();
    assert!(total > 0);
    println!("{total} documents acknowledged, and none lost");
}

/// User and system time, which Linux gives in hundredths of a second.
fn cpu_time(pid: i32) -> Duration {
    let stat = std::fs::read_to_string(format!("/proc/{pid}/stat")).unwrap_or_default();
    let ticks = stat.split(' ').skip(13).take(2).map(|it| it.parse::<u64>().unwrap());
    Duration::from_millis(10 * ticks.sum::<u64>())
}

/// As masks. Sending ten times the load takes much CPU, which must not be taken from the nodes.
fn halves_of_the_cores() -> (u128, u128) {
    let status = std::fs::read_to_string("/proc/thread-self/status").unwrap();
    let mask = status.split_whitespace().skip_while(|word| *word != "Cpus_allowed:").nth(1);
    let mask = mask.unwrap().replace(',', "");
    let all = u128::from_str_radix(&mask[mask.len().saturating_sub(32)..], 16).unwrap();
    let upper = (0..all.count_ones() / 2).fold(all, |rest, _| rest & (rest - 1));
    (if upper == all { all } else { all - upper }, upper)
}

/// The threads and processes that it starts inherit the mask.
fn keep_this_thread_to(cores: u128) {
    let thread = std::fs::read_link("/proc/thread-self").unwrap();
    let mut taskset = Command::new("taskset");
    taskset.arg("-p").arg(format!("{cores:x}")).arg(thread.file_name().unwrap());
    assert!(taskset.output().unwrap().status.success());
}

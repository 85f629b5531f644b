//! This node's Prometheus metrics. A scrape calls no peer, so it works while peers are down.

use std::time::{SystemTime, UNIX_EPOCH};

use sakuin_cluster::{Health, IndexMeta, PodName, ShardState};
use sakuin_limits::memory;
use sakuin_pools::Pool;
use sakuin_telemetry::Scrape;
use sakuin_version::RELEASE;

use crate::{CopyReport, CopyStats, ProcessStats, RequestKind, RequestOutcome, StatsService};

impl StatsService {
    /// Collects this node's metrics, in time proportional to the number of shards.
    pub fn metrics(&self) -> Scrape {
        let mut scrape = Scrape::default();
        let about = scrape.gauge("sakuin_build_info", "Always 1, with the release as a label.");
        about.count(&[("version", RELEASE)], 1);
        self.measure_requests(&mut scrape);
        self.measure_work(&mut scrape);
        self.measure_cluster(&mut scrape);
        self.measure_copies(&mut scrape);
        self.measure_pools(&mut scrape);
        self.measure_process(&mut scrape);
        scrape
    }

    fn measure_requests(&self, scrape: &mut Scrape) {
        let requests = scrape.counter("sakuin_requests", "Requests from clients.");
        for kind in RequestKind::ALL {
            for outcome in RequestOutcome::ALL {
                let labels = [("kind", kind.as_str()), ("outcome", outcome.as_str())];
                requests.count(&labels, self.counters.requests.count(kind, outcome));
            }
        }
        let help = "The time from a request's head to its reply's.";
        let durations = scrape.histogram("sakuin_request_duration_seconds", help);
        for kind in RequestKind::ALL {
            durations.durations(&[("kind", kind.as_str())], self.counters.requests.durations(kind));
        }
        scrape
            .counter("sakuin_slow_searches", "Searches that reached a threshold of the slow log.")
            .count(&[], self.counters.requests.slow_searches());
    }

    fn measure_work(&self, scrape: &mut Scrape) {
        let (writes, searches) = (self.counters.documents.total(), self.counters.searches.total());
        scrape
            .counter("sakuin_document_writes", "Writes that this node's primaries have processed.")
            .count(&[("result", "indexed")], writes.indexed)
            .count(&[("result", "deleted")], writes.deleted)
            .count(&[("result", "noop")], writes.noops)
            .count(&[("result", "failed")], writes.failed);
        scrape
            .counter("sakuin_shard_searches", "Phases of searches run on this node's copies.")
            .count(&[("phase", "query")], searches.all.queries)
            .count(&[("phase", "fetch")], searches.all.fetches);
        scrape
            .counter("sakuin_shard_search_seconds", "The time that those phases took.")
            .number(&[("phase", "query")], searches.all.query_nanos as f64 / 1e9)
            .number(&[("phase", "fetch")], searches.all.fetch_nanos as f64 / 1e9);
        scrape
            .counter("sakuin_request_cache_lookups", "Lookups in the request cache.")
            .count(&[("result", "hit")], searches.cache_hits)
            .count(&[("result", "miss")], searches.cache_misses);
    }

    fn measure_cluster(&self, scrape: &mut Scrape) {
        let (state, live) = (self.context.state(), self.context.live_pods());
        let lost = state.cluster.members.keys().filter(|pod| !live.contains(pod));
        scrape
            .gauge(
                "sakuin_cluster_pods",
                "The cluster's pods, by whether this node finds them live.",
            )
            .count(&[("state", "live")], live.len() as u64)
            .count(&[("state", "lost")], lost.count() as u64);
        scrape
            .gauge("sakuin_cluster_indices", "The cluster's indices.")
            .count(&[], state.cluster.indices().len() as u64);
        let mut counts = [0; 3];
        for index in state.cluster.indices() {
            for shard in &index.table.shards {
                counts[health(index, shard, &live) as usize] += 1;
            }
        }
        let help = "The cluster's shards, by their health as this node sees it.";
        let shards = scrape.gauge("sakuin_cluster_shards", help);
        for health in [Health::Green, Health::Yellow, Health::Red] {
            shards.count(&[("health", health.as_str())], counts[health as usize]);
        }
    }

    fn measure_copies(&self, scrape: &mut Scrape) {
        let reports = self.local_reports(|_| true);
        let copies = scrape.gauge("sakuin_copies", "The copies of shards on this node.");
        for state in ["primary", "replica", "recovering", "failed"] {
            let matching = reports.iter().filter(|(_, report)| copy_state(report) == state);
            copies.count(&[("state", state)], matching.count() as u64);
        }
        let (mut primaries, mut all) = (CopyStats::default(), CopyStats::default());
        for (_, report) in &reports {
            all.add(&report.stats);
            if report.is_primary {
                primaries.add(&report.stats);
            }
        }
        scrape
            .gauge("sakuin_documents", "The searchable documents in those copies.")
            .count(&[("role", "primary")], primaries.storage.docs)
            .count(&[("role", "replica")], all.storage.docs - primaries.storage.docs);
        for (name, help, count) in [
            ("sakuin_segments", "The segments of those copies.", all.storage.segments),
            ("sakuin_store_bytes", "Their size on disk, less the log.", all.storage.store_bytes),
            ("sakuin_log_bytes", "The writes that a restart would replay.", all.storage.log_bytes),
            ("sakuin_merges_running", "Merges in progress.", all.storage.current_merges),
        ] {
            scrape.gauge(name, help).count(&[], count);
        }
    }

    fn measure_pools(&self, scrape: &mut Scrape) {
        let pools =
            self.context.pools().all().map(|pool: &Pool| ([("pool", pool.name())], pool.stats()));
        let running = scrape.gauge("sakuin_pool_running", "Jobs that are running.");
        for (labels, pool) in &pools {
            running.count(labels, pool.active as u64);
        }
        let queued = scrape.gauge("sakuin_pool_queued", "Jobs that wait for a thread.");
        for (labels, pool) in &pools {
            queued.count(labels, pool.queued as u64);
        }
        let rejected = scrape
            .counter("sakuin_pool_rejected", "Jobs rejected because the pool was overloaded.");
        for (labels, pool) in &pools {
            rejected.count(labels, pool.rejected);
        }
    }

    fn measure_process(&self, scrape: &mut Scrape) {
        let process = ProcessStats::measure(&self.info.data_dir);
        let now = SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default();
        let started = now.saturating_sub(self.info.started.elapsed()).as_secs();
        let (size, available) = process.disk.map(|it| (it.total_bytes, it.available_bytes)).unzip();
        for (name, help, count) in [
            ("sakuin_volume_size_bytes", "The size of the data's volume.", size),
            ("sakuin_volume_available_bytes", "The free space on that volume.", available),
            ("sakuin_heap_bytes", "Memory that no file backs.", process.anonymous_bytes),
            ("sakuin_memory_limit_bytes", "The node's memory limit.", process.max_bytes),
            ("process_resident_memory_bytes", "Resident memory.", process.resident_bytes),
            ("process_open_fds", "Open files and sockets.", process.open_files),
            ("process_max_fds", "The limit on those.", process.max_open_files),
            ("process_start_time_seconds", "When the node started, since 1970.", Some(started)),
        ] {
            if let Some(count) = count {
                scrape.gauge(name, help).count(&[], count);
            }
        }
        scrape
            .gauge("sakuin_memory_budget_bytes", "What work in progress may reserve.")
            .count(&[], memory::budget() as u64);
        scrape
            .gauge("sakuin_memory_reserved_bytes", "What it has reserved.")
            .count(&[], memory::reserved() as u64);
        if let Some(millis) = process.cpu_millis {
            let cpu = scrape.counter("process_cpu_seconds", "User and system time.");
            cpu.number(&[], millis as f64 / 1e3);
        }
    }
}

fn health(index: &IndexMeta, shard: &ShardState, live: &[PodName]) -> Health {
    let copies = shard.in_sync.iter().filter(|copy| live.contains(&copy.pod)).count();
    match shard.primary_pod().filter(|pod| live.contains(pod)) {
        None => Health::Red,
        Some(_) if copies <= index.replicas as usize => Health::Yellow,
        Some(_) => Health::Green,
    }
}

fn copy_state(report: &CopyReport) -> &'static str {
    match report {
        CopyReport { failure: Some(_), .. } => "failed",
        CopyReport { is_serving: false, .. } => "recovering",
        CopyReport { is_primary: true, .. } => "primary",
        CopyReport { .. } => "replica",
    }
}

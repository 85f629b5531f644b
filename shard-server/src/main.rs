//! The `sakuin` command: parses the arguments, sets up logging and the allocator, and runs a
//! subcommand.

mod allocator;
mod check;
mod dictionary;
mod listen;
mod local;
mod node;
mod security;
mod serve;
mod shutdown;

use std::{process::ExitCode, time::Duration};

use clap::{CommandFactory, Parser};
use mimalloc::sys::mi_option_purge_delay;
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use sakuin_limits::{MEMORY, memory};
use sakuin_telemetry::{LogFormat, start_logging};
use sakuin_transfer::{dump, load, migrate};

#[global_allocator]
static ALLOCATOR: allocator::Allocator = allocator::Allocator;

const CHECK_MEMORY_EVERY: Duration = Duration::from_millis(200);
const CHECKS_PER_RELEASE: u64 = 25;

/// A search cluster that speaks the Elasticsearch API.
#[derive(Parser)]
#[command(name = "sakuin", version)]
enum Command {
    /// Run a cluster on this machine, without Kubernetes.
    Local(local::Options),
    /// Run one node, as a pod of a SearchCluster does.
    Serve(serve::Options),
    /// Find the mistakes in manifests, with no cluster.
    Check(check::Options),
    /// Load files of JSON, CSV or TSV into an index.
    Load(load::Options),
    /// Write an index as NDJSON that `load` reads back.
    Dump(dump::Options),
    /// Copy indices, aliases and templates from Elasticsearch or OpenSearch.
    Migrate(migrate::Options),
    /// Print completions for a shell, as in `source <(sakuin completions bash)`.
    Completions { shell: clap_complete::Shell },
    /// Compile the dictionary for Japanese analysis.
    BuildDictionary(dictionary::Options),
    /// One of the processes that `local` starts.
    #[command(hide = true)]
    LocalNode(local::child::Options),
}

fn main() -> ExitCode {
    match run(Command::parse()) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("sakuin: {error:#}");
            ExitCode::FAILURE
        }
    }
}

fn run(command: Command) -> anyhow::Result<()> {
    match command {
        Command::Serve(_) => start_logging("info", LogFormat::Json)?,
        _ => start_logging("warn", LogFormat::Text)?,
    }
    raise_open_file_limit();
    match command {
        Command::Local(options) => block_on(local::run(options)),
        Command::Serve(options) => block_on(serve::run(options)),
        Command::LocalNode(options) => block_on(local::child::run(options)),
        Command::Check(options) => check::run(&options),
        Command::Load(options) => load::run(&options),
        Command::Dump(options) => dump::run(&options),
        Command::Migrate(options) => migrate::run(options),
        Command::BuildDictionary(options) => dictionary::run(options),
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Command::command(), "sakuin", &mut script);
            Ok(std::io::Write::write_all(&mut std::io::stdout(), &script)?)
        }
    }
}

fn block_on(server: impl Future<Output = anyhow::Result<()>>) -> anyhow::Result<()> {
    memory::set_release_hook(|| mimalloc::collect(true));
    std::thread::Builder::new().name("release_memory".into()).spawn(release_free_memory)?;
    let runtime = tokio::runtime::Runtime::new()?;
    let result = runtime.block_on(server);
    // Whatever is still running, such as a merge, is safe to abandon.
    runtime.shutdown_background();
    result
}

/// Periodically returns free memory to the system. The allocator does so only while it is being
/// called, so an idle process would keep its peak, and one near its limit would refuse work because
/// of memory that is free.
fn release_free_memory() {
    let usual_delay = mimalloc::option_get(mi_option_purge_delay);
    for check in 1_u64.. {
        std::thread::sleep(CHECK_MEMORY_EVERY);
        let is_under_pressure = memory::resident() > MEMORY.get() / 2;
        mimalloc::option_set(
            mi_option_purge_delay,
            if is_under_pressure { 0 } else { usual_delay },
        );
        if is_under_pressure || check.is_multiple_of(CHECKS_PER_RELEASE) {
            mimalloc::collect(true);
        }
    }
}

/// The usual soft limit of 1,024 is too low for a node with many shards and connections.
fn raise_open_file_limit() {
    let Rlimit { maximum, .. } = getrlimit(Resource::Nofile);
    if let Err(error) = setrlimit(Resource::Nofile, Rlimit { current: maximum, maximum }) {
        tracing::debug!(%error, "could not raise the limit on open files");
    }
}

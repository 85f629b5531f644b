//! Supervises one node process of `sakuin local`, and restarts it with back-off when it exits.

use std::{
    io,
    os::{fd::OwnedFd, unix::net::UnixStream},
    path::Path,
    process::Stdio,
    sync::Arc,
    time::{Duration, Instant},
};

use anyhow::{Context, bail};
use rustix::process::{Pid, Signal, kill_process};
use sakuin_backoff::Backoff;
use sakuin_store::{Part, StoreError, serve_pipe};
use tokio::{
    net::TcpSocket,
    process::{Child, Command},
    sync::watch,
};

use super::{Objects, child};
use crate::listen::bind;

const RESTART_BACKOFF: Backoff = Backoff::new(Duration::from_millis(500), Duration::from_secs(8));
/// A node that lives this long was not in a crash loop.
const STEADY_AFTER: Duration = Duration::from_secs(2);
const STOP_TIMEOUT: Duration = Duration::from_secs(10);

pub(super) struct Supervisor {
    objects: Arc<Objects>,
    node: child::Options,
}

impl Supervisor {
    pub fn new(objects: Arc<Objects>, node: child::Options) -> Self {
        Self { objects, node }
    }

    /// Fails only if the node cannot be started the first time.
    pub async fn run(mut self, mut stop: watch::Receiver<bool>) -> anyhow::Result<()> {
        // Read once, because the path changes if the file is replaced by a new build.
        let program = std::env::current_exe()?;
        let _reserved = self.reserve_port().context("picking a free port")?;
        let mut backoff = RESTART_BACKOFF;
        loop {
            let started = Instant::now();
            let mut child = self.spawn(&program).context("starting a node")?;
            let status = tokio::select! {
                status = child.wait() => status?,
                _ = stop.changed() => return Ok(interrupt(child).await?),
            };
            self.mark_stopped().await?;
            tracing::warn!(node = self.node.name, %status, "stopped, and will be restarted");
            if started.elapsed() > STEADY_AFTER {
                backoff.reset();
            }
            if tokio::time::timeout(backoff.next_delay(), stop.changed()).await.is_ok() {
                return Ok(());
            }
        }
    }

    /// Picks the node's port if any will do, and holds it, so that no other process is given it
    /// while the node restarts. Other systems would refuse the node a port that is held.
    fn reserve_port(&mut self) -> io::Result<Option<TcpSocket>> {
        if self.node.port != 0 || !cfg!(target_os = "linux") {
            return Ok(None);
        }
        let socket = bind((self.node.host, 0))?;
        self.node.port = socket.local_addr()?.port();
        Ok(Some(socket))
    }

    fn spawn(&self, program: &Path) -> io::Result<Child> {
        let (ours, theirs) = UnixStream::pair()?;
        let child::Options { name, nodes, host, port, data, node } = &self.node;
        let child = Command::new(program)
            .args(["local-node", "--name", name, "--port", &port.to_string()])
            .args(["--nodes", &nodes.to_string(), "--host", &host.to_string()])
            .args(node.limits.iter().map(|choice| format!("--limit={choice}")))
            .args(node.security.arguments())
            .args(node.repository_paths.iter().flat_map(|it| [Path::new("--repository-path"), it]))
            .args(node.s3_ambient_credentials.then_some("--s3-ambient-credentials"))
            .args(["--paging-memory-mib", &node.paging_memory_mib.to_string()])
            .args(["--scrub-seconds", &node.scrub_seconds.to_string()])
            .args(["--api-version", &node.api_version, "--data"])
            .arg(std::path::absolute(data)?)
            .stdin(OwnedFd::from(theirs))
            .stdout(Stdio::null())
            // Ctrl-C reaches only the parent, which must know not to restart them.
            .process_group(0)
            .kill_on_drop(true)
            .spawn()?;
        ours.set_nonblocking(true)?;
        let (input, output) = tokio::net::UnixStream::from_std(ours)?.into_split();
        tokio::spawn(serve_pipe(self.objects.store.clone(), input, output));
        Ok(child)
    }

    /// Marks the node's pod as not ready, and remembers its port for the next process.
    async fn mark_stopped(&mut self) -> anyhow::Result<()> {
        let name = &self.node.name;
        match self.objects.pods.update(name, Part::Status, |pod| pod.set_ready(false)).await {
            Ok(((), pod)) => {
                self.node.port = pod.member().map_or(self.node.port, |it| it.http.port())
            }
            Err(StoreError::NotFound) => bail!("{name} could not start"),
            Err(error) => return Err(error.into()),
        }
        Ok(())
    }
}

async fn interrupt(mut child: Child) -> io::Result<()> {
    if let Some(pid) = child.id().and_then(|id| Pid::from_raw(id.cast_signed())) {
        kill_process(pid, Signal::INT)?;
    }
    match tokio::time::timeout(STOP_TIMEOUT, child.wait()).await {
        Ok(status) => status.map(drop),
        Err(_) => child.kill().await,
    }
}

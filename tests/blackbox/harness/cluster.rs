//! Starts, kills and restarts a `sakuin local` process and its nodes.

use std::io::{BufRead, BufReader};
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::sync::mpsc;

use rustix::process::{Pid, Signal, kill_process};
use tempfile::TempDir;

use super::{Client, WAIT_TIMEOUT, program, wait_for, wait_until};

/// Stops, and loses its data, when it is dropped or the test process dies.
pub struct Cluster {
    /// Declared first, so that the process stops before its directory goes.
    process: Process,
    nodes: Vec<(String, Client)>,
    arguments: Vec<String>,
    data: TempDir,
    /// It is read again at a restart.
    manifest: Option<tempfile::NamedTempFile>,
}

impl Cluster {
    pub fn start(nodes: usize) -> Self {
        Self::start_with(nodes, &[])
    }

    /// Starts with more arguments for `sakuin local`, such as `-f MANIFEST`. Its clients trust
    /// the CA of `--tls`, and log in with `--admin-password-file`.
    pub fn start_with(nodes: usize, more: &[&str]) -> Self {
        Self::launch(nodes, more, quiet_program())
    }

    /// Writes what passes a `RUST_LOG` filter to a file, as JSON.
    pub fn start_logging(nodes: usize, filter: &str, log: &Path) -> Self {
        let mut command = Command::new(program());
        command.envs([("RUST_LOG", filter), ("SAKUIN_LOG_FORMAT", "json")]);
        command.stderr(std::fs::File::options().append(true).open(log).unwrap());
        Self::launch(nodes, &[], command)
    }

    /// Starts with a shared library that replaces functions of the C library.
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    pub fn start_preloading(nodes: usize, library: &Path) -> Self {
        let mut command = quiet_program();
        command.env("LD_PRELOAD", library);
        Self::launch(nodes, &[], command)
    }

    fn launch(nodes: usize, more: &[&str], command: Command) -> Self {
        let data = tempfile::Builder::new().prefix("sakuin-test-").tempdir().unwrap();
        let mut arguments = vec!["--nodes".to_owned(), nodes.to_string()];
        arguments.extend(more.iter().map(|argument| (*argument).to_owned()));
        let (process, url) = Process::start(command, data.path(), &arguments);
        Self {
            process,
            nodes: discover(connect(url, &arguments), nodes),
            arguments,
            data,
            manifest: None,
        }
    }

    /// Starts with these fields in the `SearchCluster`, and perhaps more manifests after it.
    pub fn start_declared(nodes: usize, spec: serde_json::Value, more: &str) -> Self {
        let manifest = tempfile::NamedTempFile::new().unwrap();
        let head = "apiVersion: sakuin.dev/v1alpha1\nkind: SearchCluster\nmetadata: {name: sakuin}";
        std::fs::write(&manifest, format!("{head}\nspec: {spec}\n---\n{more}")).unwrap();
        let mut cluster = Self::start_with(nodes, &["-f", manifest.path().to_str().unwrap()]);
        cluster.manifest = Some(manifest);
        cluster
    }

    /// A client of the `n`th node, in the order of their names. It wraps around.
    pub fn node(&self, n: usize) -> &Client {
        &self.nodes[n % self.nodes.len()].1
    }

    pub fn nodes(&self) -> impl Iterator<Item = &Client> {
        self.nodes.iter().map(|(_, client)| client)
    }

    /// The number of the node with this name, as `_cat/shards` gives it.
    pub fn node_named(&self, name: &str) -> usize {
        self.nodes.iter().position(|(known, _)| known == name).unwrap()
    }

    /// The process id of the `n`th node. Waits for it to answer.
    pub fn pid(&self, n: usize) -> Pid {
        self.pid_from(&self.nodes[n].1, "/_nodes/_local", n)
    }

    /// The process id of the `n`th node, as `client` reports it at a `_nodes` path.
    pub fn pid_from(&self, client: &Client, path: &str, n: usize) -> Pid {
        let name = &self.nodes[n].0;
        wait_for("a node to answer", || {
            let reply = client.try_send("GET", path, &[], b"").ok()?.json();
            let node = reply["nodes"].as_object()?.values().find(|node| node["name"] == **name)?;
            Pid::from_raw(node["process"]["id"].as_i64()? as i32)
        })
    }

    /// The process that holds the state store and restarts nodes.
    pub fn parent_pid(&self) -> Pid {
        Pid::from_child(&self.process.sakuin)
    }

    /// The `n`th node's volume.
    pub fn data_of(&self, n: usize) -> std::path::PathBuf {
        self.data.path().join(&self.nodes[n].0)
    }

    /// The directory of the state store.
    pub fn store(&self) -> std::path::PathBuf {
        self.data.path().join("store")
    }

    /// Kills the `n`th node with SIGKILL. The parent starts it again, on the same port.
    pub fn kill(&self, n: usize) {
        kill_process(self.pid(n), Signal::KILL).unwrap();
    }

    /// Kills every process with SIGKILL, and starts the cluster again on the same data.
    pub fn crash_and_restart(&mut self) {
        self.crash_and_restart_after(|| {});
    }

    pub fn crash_and_restart_after(&mut self, meanwhile: impl FnOnce()) {
        let pids: Vec<_> = (0..self.nodes.len()).map(|n| self.pid(n)).collect();
        self.process.stop();
        for pid in pids {
            // It may have exited with its parent already.
            let _ = kill_process(pid, Signal::KILL);
        }
        for client in self.nodes() {
            wait_until("a node to die", || client.try_send("GET", "/", &[], b"").is_err());
        }
        meanwhile();
        let (process, url) = Process::start(quiet_program(), self.data.path(), &self.arguments);
        (self.process, self.nodes) =
            (process, discover(connect(url, &self.arguments), self.nodes.len()));
    }
}

fn quiet_program() -> Command {
    let mut command = Command::new(program());
    command.env("RUST_LOG", std::env::var("RUST_LOG").unwrap_or_else(|_| "error".into()));
    command
}

fn connect(url: String, arguments: &[String]) -> Client {
    let path = |flag| arguments.iter().skip_while(|it| *it != flag).nth(1).map(Path::new);
    let authority = path("--tls").map(|folder| folder.join("ca.crt"));
    let client = Client::trusting(url, WAIT_TIMEOUT, authority.as_deref());
    match path("--admin-password-file").map(|file| std::fs::read_to_string(file).unwrap()) {
        Some(password) => client.logged_in("Basic", &format!("admin:{}", password.trim_end())),
        None => client,
    }
}

fn discover(first: Client, count: usize) -> Vec<(String, Client)> {
    let scheme = first.url.split_once("://").unwrap().0;
    let mut nodes: Vec<_> = wait_for("every node to answer", || {
        let reply = first.try_send("GET", "/_nodes", &[], b"").ok()?.json();
        let nodes = reply["nodes"].as_object().filter(|nodes| nodes.len() == count)?;
        let describe = |node: &serde_json::Value| {
            let url = format!("{scheme}://{}", node["http"]["publish_address"].as_str()?);
            Some((node["name"].as_str()?.to_owned(), first.at(url)))
        };
        nodes.values().map(describe).collect()
    });
    nodes.sort_by(|a, b| a.0.cmp(&b.0));
    nodes
}

struct Process {
    sakuin: Child,
    /// Cleans up when its input closes, which happens even if the test process is killed.
    watchdog: Child,
}

impl Process {
    /// Also gives the first URL that the process prints.
    fn start(mut command: Command, data: &Path, arguments: &[String]) -> (Self, String) {
        let mut sakuin = command
            .args(["local", "--port", "0", "--data"])
            .arg(data)
            .args(arguments)
            .stdin(Stdio::null())
            .stdout(Stdio::piped())
            .spawn()
            .unwrap();
        let watchdog = Command::new("sh")
            .args([
                "-c",
                r#"trap '' INT; read -r _; kill -9 "$1"; sleep 1; rm -rf "$2""#,
                "watchdog",
            ])
            .arg(sakuin.id().to_string())
            .arg(data)
            .stdin(Stdio::piped())
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .spawn()
            .unwrap();
        let output = BufReader::new(sakuin.stdout.take().unwrap());
        let process = Self { sakuin, watchdog };
        let (found, urls) = mpsc::channel();
        std::thread::spawn(move || {
            for url in output.lines().map_while(Result::ok).filter_map(|line| url_in(&line)) {
                let _ = found.send(url);
            }
        });
        (process, urls.recv_timeout(WAIT_TIMEOUT).expect("sakuin local printed no URL"))
    }

    fn stop(&mut self) {
        for child in [&mut self.watchdog, &mut self.sakuin] {
            let _ = child.kill();
            let _ = child.wait();
        }
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.stop();
    }
}

fn url_in(line: &str) -> Option<String> {
    let is_url = |word: &&str| word.starts_with("http") && word.contains("://127.");
    line.split_whitespace().find(is_url).map(Into::into)
}

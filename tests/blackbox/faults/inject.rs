//! Fault injection helpers: they kill a node, corrupt its files, or roll back its volume.

use std::fs;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use rustix::process::{Signal, kill_process};
use tempfile::TempDir;

use crate::harness::{Cluster, Frozen, wait_until};

/// Sends a signal that ends a node, and waits until its new process answers.
pub fn restart(cluster: &Cluster, node: usize, signal: Signal) {
    let pid = cluster.pid(node);
    kill_process(pid, signal).unwrap();
    wait_until("the node to be restarted", || cluster.pid(node) != pid);
}

/// Kills a node, and changes its volume before it starts again.
pub fn crash_with(cluster: &Cluster, node: usize, damage: impl FnOnce(&Path)) {
    let pid = cluster.pid(node);
    let no_restart = Frozen::new(cluster.parent_pid());
    kill_process(pid, Signal::KILL).unwrap();
    wait_until("the node to die", || cluster.node(node).try_send("GET", "/", &[], b"").is_err());
    damage(&cluster.data_of(node));
    drop(no_restart);
    wait_until("the node to be restarted", || cluster.pid(node) != pid);
}

/// A node's volume as it was at one moment.
pub struct VolumeSnapshot(TempDir);

impl VolumeSnapshot {
    pub fn of(cluster: &Cluster, node: usize) -> Self {
        let (folder, _frozen) = (tempfile::tempdir().unwrap(), Frozen::new(cluster.pid(node)));
        // A signal does not stop a system call that has begun, so a file can still vanish.
        wait_until("a whole copy", || replace_folder(folder.path(), &cluster.data_of(node)));
        Self(folder)
    }

    pub fn restore(&self, volume: &Path) {
        assert!(replace_folder(volume, self.0.path()));
    }
}

fn replace_folder(folder: &Path, source: &Path) -> bool {
    fs::remove_dir_all(folder).unwrap();
    Command::new("cp").arg("-R").args([source, folder]).status().unwrap().success()
}

/// The segments on a volume that a copy would open: those that its flushed list names.
pub fn listed_segments(volume: &Path) -> Vec<PathBuf> {
    let is_listed = |path: &PathBuf| {
        let name = path.file_stem().unwrap().to_str().unwrap();
        let nonce = u64::from_str_radix(name.split_once('-').unwrap().1, 16).unwrap();
        let nonce = postcard::to_stdvec(&nonce).unwrap();
        let list = fs::read(path.with_file_name("segments.list")).unwrap_or_default();
        list.windows(nonce.len()).any(|bytes| bytes == nonce)
    };
    files(volume, ".seg").into_iter().filter(is_listed).collect()
}

/// The files under `directory` whose names end in `suffix`, in the order of their names.
pub fn files(directory: &Path, suffix: &str) -> Vec<PathBuf> {
    let entries = fs::read_dir(directory).into_iter().flatten().flatten();
    let mut found = Vec::new();
    for path in entries.map(|entry| entry.path()) {
        found.extend(files(&path, suffix));
        if path.is_file() && path.to_string_lossy().ends_with(suffix) {
            found.push(path);
        }
    }
    found.sort();
    found
}

/// Flips one bit in the middle of each such file, and says how many there were.
pub fn flip_bits(directory: &Path, suffix: &str) -> usize {
    let paths = files(directory, suffix);
    paths.iter().for_each(|path| flip_bit(path, |bytes| bytes.len() / 2));
    paths.len()
}

/// Changes the file in place, so a process that has mapped it sees the damage.
pub fn flip_bit(path: &Path, choose: impl FnOnce(&[u8]) -> usize) {
    let bytes = fs::read(path).unwrap();
    let offset = choose(&bytes);
    if let Some(byte) = bytes.get(offset) {
        let file = fs::File::options().write(true).open(path).unwrap();
        file.write_all_at(&[byte ^ 1], offset as u64).unwrap();
    }
}

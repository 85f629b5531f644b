//! A simulated file system for tests: it injects a fault at any operation, and a crash loses some
//! of what was not synced.

use std::collections::BTreeMap;
use std::io::{self, ErrorKind};
use std::path::PathBuf;
use std::sync::Arc;

use fastrand::Rng;
use parking_lot::{Mutex, MutexGuard};
use tantivy::directory::OwnedBytes;

use super::{Dir, File};
use crate::Result;
use crate::error::During;

/// Unsynced data reaches the disk, or does not, in pieces of this size.
const SECTOR: usize = 64;

/// What happens at the chosen step.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Fault {
    /// That step and all later ones fail.
    PowerCut,
    /// Only that step fails.
    Once(ErrorKind),
}

#[derive(Clone, Default)]
pub struct SimDir(Arc<Mutex<State>>);

#[derive(Default)]
struct State {
    inodes: Vec<Inode>,
    names: BTreeMap<String, usize>,
    durable_names: BTreeMap<String, usize>,
    steps: usize,
    fault: Option<(usize, Fault)>,
}

#[derive(Default)]
struct Inode {
    cached: Vec<u8>,
    durable: Vec<u8>,
}

impl Inode {
    /// Any length between the two, and each sector old or new.
    fn after_crash(&self, rng: &mut Rng) -> Vec<u8> {
        let (old, new) = (self.durable.len(), self.cached.len());
        let length = [old, new, rng.usize(old.min(new)..=old.max(new))][rng.usize(..3)];
        let mut bytes = self.durable.clone();
        bytes.resize(length, 0);
        let share_written = [0.0, 0.7, 1.0][rng.usize(..3)];
        for (sector, cached) in bytes.chunks_mut(SECTOR).zip(self.cached.chunks(SECTOR)) {
            if rng.f32() < share_written {
                let length = sector.len().min(cached.len());
                sector[..length].copy_from_slice(&cached[..length]);
            }
        }
        bytes
    }
}

impl State {
    fn inode(&self, name: &str) -> Result<usize> {
        self.names.get(name).copied().ok_or(ErrorKind::NotFound.into()).during("open", name)
    }

    fn add(&mut self, name: &str, bytes: Vec<u8>) -> usize {
        self.inodes.push(Inode { cached: bytes.clone(), durable: bytes });
        self.names.insert(name.to_owned(), self.inodes.len() - 1);
        self.inodes.len() - 1
    }
}

impl SimDir {
    pub fn handle(&self) -> Arc<dyn Dir> {
        Arc::new(self.clone())
    }

    /// How many changes have been attempted.
    pub fn steps(&self) -> usize {
        self.0.lock().steps
    }

    /// Lets `steps` more changes succeed, then injects `fault`.
    pub fn fail_after(&self, steps: usize, fault: Fault) {
        let mut state = self.0.lock();
        state.fault = Some((state.steps + steps, fault));
    }

    /// One state that the disk could be found in if the power went now.
    pub fn crash(&self, seed: u64) -> Self {
        let (state, mut rng) = (self.0.lock(), Rng::with_seed(seed));
        let mut names: Vec<_> = state.names.keys().chain(state.durable_names.keys()).collect();
        names.sort();
        names.dedup();
        let mut survivor = State::default();
        for name in names {
            let table = if rng.bool() { &state.names } else { &state.durable_names };
            if let Some(&inode) = table.get(name) {
                survivor.add(name, state.inodes[inode].after_crash(&mut rng));
            }
        }
        survivor.durable_names = survivor.names.clone();
        Self(Arc::new(Mutex::new(survivor)))
    }

    /// Changes a file without going through the engine.
    pub fn damage(&self, name: &str, change: impl FnOnce(&mut Vec<u8>)) {
        let mut state = self.0.lock();
        let inode = state.inode(name).unwrap();
        let inode = &mut state.inodes[inode];
        change(&mut inode.cached);
        inode.durable = inode.cached.clone();
    }

    fn step(&self, action: &'static str, name: &str) -> Result<MutexGuard<'_, State>> {
        let mut state = self.0.lock();
        let step = state.steps;
        state.steps += 1;
        match state.fault {
            Some((at, Fault::PowerCut)) if step >= at => Err(io::Error::other("power cut")),
            Some((at, Fault::Once(kind))) if step == at => Err(kind.into()),
            _ => Ok(state),
        }
        .during(action, name)
    }

    fn file(&self, name: &str, inode: usize) -> Arc<dyn File> {
        Arc::new(SimFile { dir: self.clone(), name: name.to_owned(), inode })
    }
}

impl Dir for SimDir {
    fn create(&self, name: &str) -> Result<Arc<dyn File>> {
        let inode = self.step("create", name)?.add(name, Vec::new());
        Ok(self.file(name, inode))
    }

    fn open(&self, name: &str) -> Result<Arc<dyn File>> {
        Ok(self.file(name, self.0.lock().inode(name)?))
    }

    fn load(&self, name: &str) -> Result<OwnedBytes> {
        let state = self.0.lock();
        Ok(OwnedBytes::new(state.inodes[state.inode(name)?].cached.clone()))
    }

    fn list(&self) -> Result<Vec<String>> {
        Ok(self.0.lock().names.keys().cloned().collect())
    }

    fn rename(&self, from: &str, to: &str) -> Result<()> {
        let mut state = self.step("rename", from)?;
        let inode = state.inode(from)?;
        state.names.remove(from);
        state.names.insert(to.to_owned(), inode);
        Ok(())
    }

    fn remove(&self, name: &str) -> Result<()> {
        let mut state = self.step("remove", name)?;
        state.inode(name)?;
        state.names.remove(name);
        Ok(())
    }

    fn sync(&self) -> Result<()> {
        let mut state = self.step("sync", ".")?;
        state.durable_names = state.names.clone();
        Ok(())
    }

    fn scratch(&self) -> PathBuf {
        std::env::temp_dir()
    }

    fn available_bytes(&self) -> Result<u64> {
        Ok(u64::MAX)
    }
}

struct SimFile {
    dir: SimDir,
    name: String,
    inode: usize,
}

impl SimFile {
    fn put(&self, offset: u64, bytes: &[u8]) -> Result<()> {
        let mut state = self.dir.step("write", &self.name)?;
        let cached = &mut state.inodes[self.inode].cached;
        let range = offset as usize..offset as usize + bytes.len();
        cached.resize(cached.len().max(range.end), 0);
        cached[range].copy_from_slice(bytes);
        Ok(())
    }
}

impl File for SimFile {
    fn size(&self) -> Result<u64> {
        Ok(self.dir.0.lock().inodes[self.inode].cached.len() as u64)
    }

    fn read_at(&self, offset: u64, buffer: &mut [u8]) -> Result<()> {
        let state = self.dir.0.lock();
        let rest = state.inodes[self.inode].cached.get(offset as usize..).unwrap_or_default();
        io::Read::read_exact(&mut &*rest, buffer).during("read", &self.name)
    }

    /// Takes two steps, so that a write can fail halfway.
    fn write_at(&self, offset: u64, bytes: &[u8]) -> Result<()> {
        let (front, back) = bytes.split_at(bytes.len() / 2);
        self.put(offset, front)?;
        self.put(offset + front.len() as u64, back)
    }

    fn truncate(&self, size: u64) -> Result<()> {
        self.dir.step("truncate", &self.name)?.inodes[self.inode].cached.truncate(size as usize);
        Ok(())
    }

    fn sync(&self) -> Result<()> {
        let mut state = self.dir.step("sync", &self.name)?;
        let inode = &mut state.inodes[self.inode];
        inode.durable = inode.cached.clone();
        Ok(())
    }
}

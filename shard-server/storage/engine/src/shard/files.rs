//! A shard copy's immutable files: writes and verifies them, reference-counts them with pins, and
//! deletes those that are unreferenced.

use std::io::{self, BufWriter, Write};
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::{Arc, OnceLock, Weak};

use foldhash::HashMap;
use parking_lot::Mutex;

use super::deletes;
use super::file_check::FileCheck;
use super::list::{FileId, FileInfo, ListedSegment};
use crate::disk::{Dir, File};
use crate::segment::{LiveDocs, Segment};
use crate::{Error, Result};

const BUFFER_BYTES: usize = 256 * 1024;

/// Keeps a file on the disk, with what is already known of it.
pub(super) struct Pin {
    pub id: FileId,
    /// It is known to be whole: its checksum has matched since the copy was opened, or it was flushed
    /// and checks its own reads.
    pub verified: AtomicBool,
    pub durable: AtomicBool,
    /// Taken to add received bytes, since two downloads may want the same file.
    pub receiving: Mutex<()>,
    segment: OnceLock<Arc<Segment>>,
    /// The live docs after applying this delete file and those before it.
    live: OnceLock<LiveDocs>,
}

#[derive(Default)]
struct Slot {
    pin: Weak<Pin>,
    /// A scroll or point in time keeps a segment mapped, and so on the disk, even after its file is
    /// removed.
    segment: Weak<Segment>,
    /// Zero until the file is whole.
    size: u64,
}

impl Slot {
    fn is_held(&self) -> bool {
        self.pin.strong_count() + self.segment.strong_count() > 0
    }
}

pub(super) struct Files {
    pub dir: Arc<dyn Dir>,
    pins: Mutex<HashMap<FileId, Slot>>,
}

impl Files {
    pub fn new(dir: Arc<dyn Dir>) -> Self {
        Self { dir, pins: Mutex::default() }
    }

    pub fn pin(&self, id: FileId) -> Arc<Pin> {
        let mut pins = self.pins.lock();
        let slot = &mut pins.entry(id).or_default().pin;
        slot.upgrade().unwrap_or_else(|| {
            let pin = Arc::new(Pin {
                id,
                verified: AtomicBool::new(false),
                durable: AtomicBool::new(false),
                receiving: Mutex::new(()),
                segment: OnceLock::new(),
                live: OnceLock::new(),
            });
            *slot = Arc::downgrade(&pin);
            pin
        })
    }

    /// Writes a new file, without syncing it: until a flush, its contents can be rebuilt from the
    /// log.
    pub fn write<T>(
        &self,
        id: FileId,
        produce: impl FnOnce(&mut dyn Write) -> Result<T>,
    ) -> Result<(WrittenFile, T)> {
        let pin = self.pin(id);
        let file = self.dir.create(&id.to_string())?;
        let sink = Sink { file, size: 0, checksum: crc32fast::Hasher::new(), error: None };
        let mut out = BufWriter::with_capacity(BUFFER_BYTES, sink);
        let outcome = produce(&mut out).and_then(|value| Ok(out.flush().map(|()| value)?));
        let (sink, _) = out.into_parts();
        let value = sink.error.map_or(outcome, Err)?;
        let info = FileInfo { id, size: sink.size, checksum: sink.checksum.finalize() };
        self.note_verified(&pin, &info);
        Ok((WrittenFile { info, _pin: pin }, value))
    }

    pub fn write_bytes(&self, id: FileId, bytes: &[u8]) -> Result<WrittenFile> {
        Ok(self.write(id, |out| Ok(out.write_all(bytes)?))?.0)
    }

    /// Reads the whole file and compares it with `info`.
    pub fn verify(&self, info: &FileInfo) -> Result<()> {
        FileCheck::new(*info).advance(&*self.dir, u64::MAX).map(drop)
    }

    /// Pins a file that must be complete, verifying it unless that has been done.
    pub fn pin_verified(&self, info: &FileInfo) -> Result<Arc<Pin>> {
        let pin = self.pin(info.id);
        if !pin.verified.load(SeqCst) {
            self.verify(info)?;
            self.note_verified(&pin, info);
        }
        Ok(pin)
    }

    /// Pins a segment of the flushed list. If it checks its own reads, only its footer is read. If
    /// not, or if that fails, it is left for [`Self::pin_verified`], which can tell damage from a
    /// newer format.
    pub fn pin_flushed_segment(&self, info: &FileInfo) -> Arc<Pin> {
        let (pin, file) = (self.pin(info.id), self.dir.load(&info.id.to_string()).ok());
        let file = file.filter(|it| it.len() as u64 == info.size && Segment::checks_its_reads(it));
        if let Some(segment) = file.and_then(|file| Segment::open(file).ok()) {
            pin.segment.get_or_init(|| Arc::new(segment));
            self.note_verified(&pin, info);
        }
        pin
    }

    fn note_verified(&self, pin: &Pin, info: &FileInfo) {
        pin.verified.store(true, SeqCst);
        self.pins.lock().entry(info.id).or_default().size = info.size;
    }

    pub fn held(&self) -> Vec<(FileId, u64)> {
        let pins = self.pins.lock();
        pins.iter().filter(|(_, slot)| slot.is_held()).map(|(id, slot)| (*id, slot.size)).collect()
    }

    pub fn is_pinned(&self, id: FileId) -> bool {
        self.pins.lock().get(&id).is_some_and(|slot| slot.pin.strong_count() > 0)
    }

    /// Those of lists, and those that only a cursor holds.
    pub fn open_segments(&self) -> Vec<(FileId, Arc<Segment>)> {
        self.pins
            .lock()
            .iter()
            .filter_map(|(id, slot)| Some((*id, slot.segment.upgrade()?)))
            .collect()
    }

    /// Opens a pinned segment, once.
    pub fn segment(&self, id: FileId) -> Result<Arc<Segment>> {
        let open = || Ok(Arc::new(Segment::open(self.dir.load(&id.to_string())?)?));
        let segment = cached(&self.pin(id).segment, open)?;
        self.pins.lock().entry(id).or_default().segment = Arc::downgrade(&segment);
        Ok(segment)
    }

    /// A segment's live docs. It reads only the delete files after the last one whose result is
    /// cached. They must be pinned.
    pub fn live_docs(&self, segment: &ListedSegment) -> Result<LiveDocs> {
        let pins: Vec<_> = segment.deletes.iter().map(|file| self.pin(file.id)).collect();
        let Some(last) = pins.last() else { return Ok(LiveDocs::all(segment.max_doc)) };
        cached(&last.live, || {
            let known =
                (1..=pins.len()).rev().find_map(|n| Some((n, pins[n - 1].live.get()?.clone())));
            let (read, mut live) = known.unwrap_or((0, LiveDocs::all(segment.max_doc)));
            for pin in &pins[read..] {
                deletes::read_into(&mut live, &*self.dir, pin.id, segment)?;
            }
            Ok(live)
        })
    }

    pub fn sync(&self, pin: &Pin) -> Result<()> {
        if pin.durable.load(SeqCst) {
            return Ok(());
        }
        let name = pin.id.to_string();
        if let Err(error) = self.dir.open(&name)?.sync() {
            // The page cache would go on showing bytes that the disk lacks, and a second fsync
            // would succeed. Without its name the file cannot be mistaken for durable.
            pin.verified.store(false, SeqCst);
            return self.dir.remove(&name).and(Err(error));
        }
        pin.durable.store(true, SeqCst);
        Ok(())
    }

    pub fn remove_unpinned(&self) -> Result<()> {
        for name in self.dir.list()? {
            let Some(id) = FileId::parse(&name) else { continue };
            // Held across the removal, or a download could pin the file just before it goes.
            let pins = self.pins.lock();
            if pins.get(&id).is_none_or(|slot| slot.pin.strong_count() == 0) {
                self.dir.remove(&name).or_else(Error::unless_not_found)?;
            }
        }
        self.pins.lock().retain(|_, slot| slot.is_held());
        Ok(())
    }
}

fn cached<T: Clone>(cell: &OnceLock<T>, open: impl FnOnce() -> Result<T>) -> Result<T> {
    match cell.get() {
        Some(value) => Ok(value.clone()),
        None => open().map(|value| cell.get_or_init(|| value).clone()),
    }
}

/// A new file, kept on the disk until a list holds it.
pub(super) struct WrittenFile {
    pub info: FileInfo,
    _pin: Arc<Pin>,
}

struct Sink {
    file: Arc<dyn File>,
    size: u64,
    checksum: crc32fast::Hasher,
    /// The original disk error. The serializers above would wrap it, and hide its kind.
    error: Option<Error>,
}

impl Write for Sink {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if let Err(error) = self.file.write_at(self.size, bytes) {
            return Err(io::Error::other(self.error.insert(error).to_string()));
        }
        self.size += bytes.len() as u64;
        self.checksum.update(bytes);
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

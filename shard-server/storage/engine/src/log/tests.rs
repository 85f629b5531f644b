//! Tests of the write-ahead log against a plain list of entries, with crashes, corruption and disk
//! failures.

use std::io::ErrorKind;

use super::*;
use crate::disk::FsDir;
use crate::disk::sim::{Fault, SimDir};

fn entry(term: u64, index: u64) -> Entry {
    let payload = format!("{term}/{index};").repeat(index as usize % 7 * 5).into();
    Entry { position: Position { term, index }, payload }
}

fn contents(log: &Log) -> Vec<Entry> {
    let mut entries = Vec::new();
    loop {
        let more = log.read(log.start().index + 1 + entries.len() as u64, 200).unwrap();
        if more.is_empty() {
            return entries;
        }
        entries.extend(more);
    }
}

/// A log of `count` entries in term 1, each synced.
fn filled(dir: Arc<dyn Dir>, count: u64) -> Log {
    let log = Log::open(dir).unwrap();
    for index in 1..=count {
        log.append(&[entry(1, index)]).unwrap();
        assert_eq!(log.sync().unwrap().index, index);
    }
    log
}

fn log_files(dir: &SimDir) -> Vec<String> {
    dir.list().unwrap().into_iter().filter(|name| name.ends_with(".log")).collect()
}

#[test]
fn entries_survive_reopening_on_a_real_disk() {
    let folder = tempfile::tempdir().unwrap();
    let dir = FsDir::open(folder.path().join("index/0")).unwrap();
    let log = filled(dir.clone(), 20);
    log.truncate_after(11).unwrap();
    log.append(&[entry(3, 12), entry(3, 13)]).unwrap();
    log.sync().unwrap();
    log.trim_through(9).unwrap();

    let log = Log::open(dir).unwrap();
    let start = log.start().index;
    assert!((1..=9).contains(&start));
    let kept = (start + 1..=13).map(|index| entry(if index < 12 { 1 } else { 3 }, index));
    assert_eq!(contents(&log), kept.collect::<Vec<_>>());
    assert_eq!(log.terms(), [entry(1, start + 1).position, entry(3, 12).position]);
    let terms = [start - 1, start, 11, 12, 14].map(|index| log.term_at(index));
    assert_eq!(terms, [None, Some(1), Some(1), Some(3), None]);
    assert!(matches!(log.read(start, 100), Err(Error::Trimmed(_))));
    assert!(log.bytes_after(11) > log.bytes_after(12) && log.bytes_after(13) == 0);
}

#[test]
fn a_file_that_is_mostly_covered_is_trimmed_though_its_last_entry_is_not() {
    let dir = SimDir::default();
    let log = Log::open(dir.handle()).unwrap();
    log.append(&(1..=22).map(|index| entry(1, index)).collect::<Vec<_>>()).unwrap();
    log.trim_through(2).unwrap();
    assert_eq!(log.start().index, 0);
    log.trim_through(20).unwrap();
    log.append(&[entry(2, 23)]).unwrap();
    log.sync().unwrap();
    for log in [log, Log::open(dir.crash(0).handle()).unwrap()] {
        assert_eq!(log.start(), entry(1, 20).position);
        assert_eq!(contents(&log), [entry(1, 21), entry(1, 22), entry(2, 23)]);
    }
}

#[test]
fn a_trim_that_has_no_room_for_its_copy_leaves_the_log_in_use() {
    // Creating the copy, writing it and syncing it.
    for step in 0..3 {
        let dir = SimDir::default();
        let log = Log::open(dir.handle()).unwrap();
        let entries: Vec<_> = (1..=23).map(|index| entry(1, index)).collect();
        log.append(&entries[..22]).unwrap();
        dir.fail_after(step, Fault::Once(ErrorKind::StorageFull));
        log.trim_through(20).unwrap();
        assert_eq!(dir.list().unwrap(), log_files(&dir));
        log.append(&entries[22..]).unwrap();
        log.sync().unwrap();
        assert_eq!(contents(&Log::open(dir.crash(0).handle()).unwrap()), entries);
    }
}

#[test]
fn gaps_and_falling_terms_are_refused() {
    let log = filled(SimDir::default().handle(), 2);
    for wrong in [entry(1, 2), entry(1, 4), entry(0, 3)] {
        assert!(matches!(log.append(&[wrong]), Err(Error::OutOfOrder { .. })));
    }
    assert_eq!(log.last().index, 2);
}

/// What the caller of a log may count on after a crash.
#[derive(Default)]
struct Guarantees {
    /// Every entry that may be found, by index.
    possible: Vec<Entry>,
    synced: u64,
    trimmed: u64,
}

fn exercise(dir: &SimDir, guarantees: &mut Guarantees) -> Result<()> {
    let log = Log::open(dir.handle())?;
    for term in 1..=3 {
        for _ in 0..4 {
            let next = log.last().index + 1;
            let batch = [entry(term, next), entry(term, next + 1)];
            guarantees.possible.extend(batch.clone());
            log.append(&batch)?;
            guarantees.synced = log.sync()?.index;
        }
        guarantees.synced -= 5;
        log.truncate_after(guarantees.synced)?;
        guarantees.possible.truncate(guarantees.synced as usize);
        guarantees.trimmed = guarantees.synced - term % 2;
        log.trim_through(guarantees.trimmed)?;
    }
    // One file, of which only the end is kept.
    let next = log.last().index + 1;
    let batch: Vec<_> = (next..next + 16).map(|index| entry(3, index)).collect();
    guarantees.possible.extend(batch.clone());
    log.append(&batch)?;
    guarantees.synced = log.sync()?.index;
    guarantees.trimmed = guarantees.synced - 1;
    log.trim_through(guarantees.trimmed)?;
    assert_eq!(log.start().index, guarantees.trimmed);
    Ok(())
}

#[test]
fn a_crash_at_any_step_keeps_every_synced_entry_and_invents_none() {
    let whole = SimDir::default();
    exercise(&whole, &mut Guarantees::default()).unwrap();
    for step in 0..=whole.steps() {
        let (dir, mut guarantees) = (SimDir::default(), Guarantees::default());
        dir.fail_after(step, Fault::PowerCut);
        let _ = exercise(&dir, &mut guarantees);
        for seed in 0..12 {
            let survivor = dir.crash(seed);
            let log = Log::open(survivor.handle());
            let log = log.unwrap_or_else(|error| panic!("step {step}, seed {seed}: {error}"));
            let (start, last) = (log.start().index, log.last().index);
            assert!(start <= guarantees.trimmed && last >= guarantees.synced, "{step}, {seed}");
            assert_eq!(contents(&log), guarantees.possible[start as usize..last as usize]);

            log.append(&[entry(9, last + 1)]).unwrap();
            log.sync().unwrap();
            let again = Log::open(survivor.crash(seed).handle()).unwrap();
            assert_eq!(contents(&again), contents(&log), "step {step}, seed {seed}");
        }
    }
}

#[test]
fn a_torn_tail_is_dropped_wherever_it_tears() {
    let dir = SimDir::default();
    let log = filled(dir.handle(), 2);
    let name = &log_files(&dir)[0];
    let synced = dir.load(name).unwrap().len();
    log.append(&[entry(1, 3)]).unwrap();
    let whole = dir.load(name).unwrap().to_vec();
    for length in synced..whole.len() {
        dir.damage(name, |bytes| *bytes = whole[..length].to_vec());
        assert_eq!(contents(&Log::open(dir.handle()).unwrap()), [entry(1, 1), entry(1, 2)]);
    }
}

#[test]
fn damage_to_any_byte_of_a_synced_entry_is_reported() {
    let dir = SimDir::default();
    let open = filled(dir.handle(), 6);
    let names = log_files(&dir);
    assert!(names.len() > 1);
    for name in &names {
        // Only the very last record, which merely marks the sync, may be lost without an error.
        let mark = if Some(name) == names.last() { record::HEADER_BYTES } else { 0 };
        for at in 0..dir.load(name).unwrap().len() - mark {
            dir.damage(name, |bytes| bytes[at] ^= 0x10);
            let error = Log::open(dir.handle()).err();
            assert!(error.is_some_and(|it| it.is_corruption()), "{name} at {at}");
            dir.damage(name, |bytes| bytes[at] ^= 0x10);
        }
    }
    dir.damage(&names[0], |bytes| bytes[70] ^= 1);
    assert!(open.read(1, 100).unwrap_err().is_corruption());
}

#[test]
fn a_missing_file_is_reported() {
    let dir = SimDir::default();
    filled(dir.handle(), 20);
    dir.remove(&log_files(&dir)[1]).unwrap();
    assert!(Log::open(dir.handle()).err().unwrap().is_corruption());
}

#[test]
fn after_a_failed_fsync_nothing_is_promised() {
    let dir = SimDir::default();
    let log = filled(dir.handle(), 1);
    log.append(&[entry(1, 2)]).unwrap();
    dir.fail_after(0, Fault::Once(ErrorKind::Other));
    assert!(matches!(log.sync(), Err(Error::Disk { action: "sync", .. })));
    assert!(matches!(log.sync(), Err(Error::Failed(_))));
    assert!(matches!(log.append(&[entry(1, 3)]), Err(Error::Failed(_))));

    let reopened = Log::open(dir.handle()).unwrap();
    assert_eq!(reopened.sync().unwrap().index, 2);
    assert_eq!(Log::open(dir.crash(0).handle()).unwrap().last().index, 2);
}

#[test]
fn a_full_disk_refuses_an_append_and_takes_the_next() {
    let dir = SimDir::default();
    let log = filled(dir.handle(), 1);
    dir.fail_after(1, Fault::Once(ErrorKind::StorageFull));
    assert!(log.append(&[entry(1, 2), entry(1, 3)]).unwrap_err().is_disk_full());
    log.append(&[entry(2, 2)]).unwrap();
    log.sync().unwrap();
    assert_eq!(contents(&Log::open(dir.crash(0).handle()).unwrap()), [entry(1, 1), entry(2, 2)]);
}

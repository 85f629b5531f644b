//! Tests of the shard writer, its segment lists and file copying, against a plain map of documents.

use std::io::ErrorKind;
use std::sync::atomic::AtomicBool;

use super::fixture::*;
use super::*;
use crate::disk::FsDir;
use crate::disk::envelope::Format;
use crate::disk::sim::{Fault, SimDir};

fn new_primary() -> (SimDir, Primary) {
    let dir = SimDir::default();
    let primary = Primary::open(dir.handle(), 1).unwrap();
    (dir, primary)
}

/// Two segments, a file of deletes and a file of tombstones, flushed.
fn varied_primary() -> (SimDir, Primary) {
    let (dir, primary) = new_primary();
    primary.write(&[put("a", "1"), put("b", "2"), put("c", "3")]).unwrap();
    primary.writer.seal().unwrap();
    primary.write(&[put("a", "44"), delete("b")]).unwrap();
    primary.flush().unwrap();
    (dir, primary)
}

fn immutable_files(dir: &SimDir) -> usize {
    dir.list().unwrap().iter().filter_map(|name| FileId::parse(name)).count()
}

#[test]
fn gets_and_lists_agree_with_a_map_under_seals_merges_and_restarts() {
    for seed in 0..8 {
        let mut rng = fastrand::Rng::with_seed(seed);
        let (dir, mut primary) = new_primary();
        let (mut batches, mut merged) = (Vec::new(), None);
        for term in 2..80 {
            match rng.u8(..10) {
                0..4 => {
                    batches.push(random_batch(&mut rng));
                    primary.write(batches.last().unwrap()).unwrap();
                }
                4..6 => drop(primary.writer.seal().unwrap()),
                6..8 => match merged.take() {
                    Some(merged) => drop(primary.writer.finish_merge(merged).unwrap()),
                    None => merged = primary.start_merge().unwrap(),
                },
                8 => primary.flush().unwrap(),
                _ => (merged, primary) = (None, Primary::open(dir.handle(), term).unwrap()),
            }
            let sealed = primary.writer.sealed();
            let covered = &batches[..sealed.list().covers.index as usize];
            assert_eq!(contents(&sealed), model_of(covered), "seed {seed}");
            let model = model_of(&batches);
            for id in (0..12).map(|id| id.to_string()) {
                assert_eq!(primary.get(&id).as_ref(), model.get(&id), "seed {seed}");
                let writes = batches.iter().flatten().filter(|write| write.0 == id).count() as i64;
                let latest = (writes > 0).then(|| (writes, !model.contains_key(&id)));
                assert_eq!(primary.latest(&id, 100), latest, "seed {seed}");
            }
        }
    }
}

#[test]
fn gets_never_go_backwards_while_other_threads_write_seal_and_merge() {
    let (_, primary) = new_primary();
    primary.write(&[put("counter", "0")]).unwrap();
    let count = || primary.get("counter").unwrap().parse::<u32>().unwrap();
    std::thread::scope(|scope| {
        let writing = scope.spawn(|| {
            for n in 1..=500 {
                primary.write(&[put("counter", &n.to_string()), put(&n.to_string(), "x")]).unwrap();
                assert_eq!(count(), n);
            }
        });
        let sealing = scope.spawn(|| {
            for _ in 0..30 {
                let merged = primary.start_merge().unwrap();
                primary.writer.seal().unwrap();
                merged.map(|merged| primary.writer.finish_merge(merged).unwrap());
                primary.shard.remove_unused_files().unwrap();
            }
        });
        let mut seen = 0;
        while !writing.is_finished() || !sealing.is_finished() {
            let now = count();
            assert!(now >= seen);
            seen = now;
            std::thread::yield_now();
        }
    });
    assert_eq!(contents(&primary.writer.seal().unwrap()).len(), 501);
}

#[test]
fn a_get_says_which_entry_it_depends_on() {
    let (_, primary) = varied_primary();
    primary.write(&[delete("a")]).unwrap();
    let depends_on = ["a", "c", "unknown"].map(|id| primary.writer.get(id).unwrap().0);
    assert_eq!(depends_on, [3, 2, 2]);
}

#[test]
fn deletes_are_remembered_for_a_while_in_a_bounded_number_of_files() {
    let (dir, primary) = new_primary();
    for id in 0..20 {
        primary.write(&[delete(&id.to_string())]).unwrap();
        assert!(primary.writer.seal().unwrap().list().files().len() <= 8);
    }
    primary.flush().unwrap();
    let primary = Primary::open(dir.handle(), 2).unwrap();
    assert_eq!(primary.latest("0", TOMBSTONE_MS), Some((1, true)));
    assert_eq!(primary.latest("0", TOMBSTONE_MS + 1), None);

    let later = crate::log::Position { term: 2, index: 21 };
    primary.writer.begin().unwrap().apply(later, 2 * TOMBSTONE_MS, &Bytes::new()).unwrap().finish();
    assert_eq!(primary.writer.seal().unwrap().list().files(), []);
}

#[test]
fn files_stay_for_as_long_as_a_list_holds_them() {
    let (dir, primary) = varied_primary();
    let old = primary.writer.sealed();
    let merged = primary.start_merge().unwrap().unwrap();
    assert!(primary.writer.plan_merge(MergeGoal::MaxSegments(1)).is_none());
    primary.shard.remove_unused_files().unwrap();
    let new = primary.writer.finish_merge(merged).unwrap();
    assert!(new.list().id > old.list().id);
    primary.flush().unwrap();
    assert_eq!(immutable_files(&dir), 5);

    let gone = old.list().segments[0].file.id;
    drop(old);
    primary.shard.remove_unused_files().unwrap();
    assert_eq!(immutable_files(&dir), 2);
    assert!(matches!(primary.shard.read_chunk(gone, 0, 10), Err(Error::NotHeld(_))));
}

#[test]
fn a_copy_fetches_only_what_it_lacks_and_can_take_over() {
    let (_, primary) = varied_primary();
    let folder = tempfile::tempdir().unwrap();
    let dir = FsDir::open(folder.path()).unwrap();
    let replica = Shard::open(dir.clone()).unwrap();
    let first = primary.writer.sealed();
    let mut interrupted = replica.download(&first.list().files());
    let (file, _) = interrupted.next_chunk().unwrap().unwrap();
    interrupted.write(&primary.shard.read_chunk(file, 0, 100).unwrap()).unwrap();
    drop(interrupted);
    let size: u64 = first.list().files().iter().map(|file| file.size).sum();
    assert_eq!(copy(&primary.shard, first.list(), &replica).unwrap(), size - 100);

    let mut rng = fastrand::Rng::with_seed(1);
    let large: String = (0..200_000).map(|_| rng.alphanumeric()).collect();
    primary.write(&[put("d", &large)]).unwrap();
    let second = primary.writer.seal().unwrap();
    let sent = copy(&primary.shard, second.list(), &replica).unwrap();
    assert_eq!(sent, second.list().segments[2].file.size);

    let promoted = Primary::open(dir, 2).unwrap();
    assert_eq!(contents(&promoted.writer.sealed()), contents(&second));
    assert_eq!(promoted.latest("b", 5), Some((2, true)));
    let guard = promoted.writer.begin().unwrap();
    assert_eq!(guard.stored_outcome(key(3)).unwrap(), StoredOutcome::Applied("done".into()));
    assert_eq!(guard.next_seq_no(), 6);
}

#[test]
fn a_damaged_file_is_never_reopened_copied_or_merged() {
    let (dir, primary) = varied_primary();
    let list = primary.shard.flushed().list().clone();
    let names = list.files().into_iter().map(|file| file.id.to_string());
    for name in names.chain([LIST_FILE.to_owned()]) {
        let changes: [fn(&mut Vec<u8>); 3] =
            [|bytes| bytes[9] ^= 1, |bytes| bytes.truncate(9), |bytes| bytes.clear()];
        for change in changes {
            let damaged = dir.crash(0);
            damaged.damage(&name, change);
            // Damage within a segment is found by a read, which gets the copy marked.
            let marked = Shard::open(damaged.handle()).and_then(|shard| shard.mark_damaged());
            let reopened = marked.and_then(|()| Shard::open(damaged.handle()));
            assert!(reopened.err().unwrap().is_corruption(), "{name}");
        }
    }
    for name in dir.list().unwrap() {
        let damaged = dir.crash(0);
        damaged.remove(&name).unwrap();
        assert!(Shard::open(damaged.handle()).err().unwrap().is_corruption(), "without {name}");
    }

    let corrupted = list.segments[0].file;
    dir.damage(&corrupted.id.to_string(), |bytes| bytes[9] ^= 1);
    let replica = Shard::open(SimDir::default().handle()).unwrap();
    assert!(matches!(copy(&primary.shard, &list, &replica), Err(Error::DamagedInTransit(_))));
    let (mut check, mut step) = (FileCheck::new(corrupted), Ok(false));
    while let Ok(false) = step {
        step = primary.shard.check(&mut check, 100);
    }
    assert!(step.unwrap_err().is_corruption());
    assert!(primary.start_merge().err().unwrap().is_corruption());
}

#[test]
fn a_seal_that_finds_the_disk_full_loses_nothing_and_can_be_repeated() {
    for step in 0..9 {
        let (dir, primary) = varied_primary();
        primary.write(&[put("d", "5"), put("e", "6"), delete("e")]).unwrap();
        dir.fail_after(step, Fault::Once(ErrorKind::StorageFull));
        assert!(primary.writer.seal().err().unwrap().is_disk_full());
        assert!(primary.writer.has_changes());
        assert_eq!(primary.get("d").as_deref(), Some("5"));
        primary.shard.remove_unused_files().unwrap();

        primary.write(&[put("d", "7")]).unwrap();
        let expected = model_of(&[vec![put("a", "44"), put("c", "3"), put("d", "7")]]);
        assert_eq!(contents(&primary.writer.seal().unwrap()), expected);
        assert!(!primary.writer.has_changes() && primary.writer.memory_used() == 0);
    }
}

#[test]
fn a_file_whose_fsync_failed_is_never_listed_as_durable() {
    let (dir, primary) = varied_primary();
    primary.write(&[put("d", "5")]).unwrap();
    let reader = primary.writer.seal().unwrap();
    dir.fail_after(0, Fault::Once(ErrorKind::Other));
    assert!(primary.shard.flush(&reader).is_err());
    assert!(primary.shard.flush(&reader).is_err());
    assert_eq!(Primary::open(dir.handle(), 2).unwrap().get("d").as_deref(), Some("5"));
}

#[test]
fn a_half_applied_batch_is_never_sealed() {
    let (_, primary) = new_primary();
    let first = crate::log::Position { term: 1, index: 1 };
    drop(primary.writer.begin().unwrap().apply(first, 0, &Bytes::new()).unwrap());
    assert!(matches!(primary.writer.seal(), Err(Error::Failed(_))));
    assert!(matches!(primary.writer.begin(), Err(Error::Failed(_))));
}

#[test]
fn a_cancelled_merge_frees_its_inputs() {
    let (_, primary) = varied_primary();
    let merge = primary.writer.plan_merge(MergeGoal::MaxSegments(1)).unwrap();
    assert!(matches!(merge.run(&AtomicBool::new(true)), Err(Error::Cancelled)));
    assert!(primary.start_merge().unwrap().is_some());
}

#[test]
fn a_file_from_a_newer_release_is_refused_and_not_called_corrupt() {
    let (dir, _) = new_primary();
    let newer = Format { version: LIST_FORMAT.version + 1, ..LIST_FORMAT };
    envelope::replace(&dir, LIST_FILE, &newer.encode("anything").unwrap()).unwrap();
    assert!(matches!(Shard::open(dir.handle()), Err(Error::Format { found: 3, .. })));
}

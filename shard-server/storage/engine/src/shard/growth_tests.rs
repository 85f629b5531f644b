//! Tests that deletes, tombstones, stored outcomes and definitions cost disk and replication in
//! proportion to the writes, and are eventually reclaimed.

use std::sync::atomic::AtomicBool;

use super::fixture::*;
use super::*;
use crate::disk::sim::SimDir;
use crate::log::Position;

fn new_primary() -> (SimDir, Primary) {
    let dir = SimDir::default();
    let primary = Primary::open(dir.handle(), 1).unwrap();
    (dir, primary)
}

/// Seals, and returns how many bytes a replica with the previous list must be sent.
fn seal_and_measure(primary: &Primary) -> u64 {
    let known = primary.writer.sealed().list().files();
    let sealed = primary.writer.seal().unwrap();
    let files = sealed.list().files().into_iter().filter(|file| !known.contains(file));
    postcard::to_stdvec(sealed.list()).unwrap().len() as u64 + files.map(|it| it.size).sum::<u64>()
}

fn stored_outcome(primary: &Primary, number: u64) -> StoredOutcome {
    primary.writer.begin().unwrap().stored_outcome(key(number)).unwrap()
}

#[test]
fn one_more_delete_writes_little_however_many_came_before() {
    let (dir, primary) = new_primary();
    let ids: Vec<_> = (0..12_000).map(|id| id.to_string()).collect();
    let mut batches = vec![ids.iter().map(|id| put(id, "xx")).collect::<Vec<_>>()];
    batches.push(ids.iter().step_by(3).map(|id| delete(id)).collect());
    for batch in &batches {
        primary.write(batch).unwrap();
        assert!(seal_and_measure(&primary) > 20_000);
    }
    for id in ids.iter().skip(1).step_by(3).take(48) {
        batches.push(vec![delete(id)]);
        primary.write(&[delete(id)]).unwrap();
        assert!(seal_and_measure(&primary) < 1_500);
    }
    primary.flush().unwrap();

    let reopened = Primary::open(dir.handle(), 2).unwrap();
    assert_eq!(contents(&reopened.writer.sealed()), model_of(&batches));
    let latest = ["0", "1", "2"].map(|id| reopened.latest(id, 60));
    assert_eq!(latest, [Some((2, true)), Some((2, true)), Some((1, false))]);
}

#[test]
fn batches_of_deletes_of_any_sizes_leave_few_files_and_the_right_documents() {
    let (dir, primary) = new_primary();
    let mut rng = fastrand::Rng::with_seed(1);
    let mut batches = vec![(0..20_000).map(|id| put(&id.to_string(), "xx")).collect::<Vec<_>>()];
    primary.write(&batches[0]).unwrap();
    for _ in 0..40 {
        assert!(primary.writer.seal().unwrap().list().files().len() <= 12);
        let count = 1 << rng.u8(..12);
        batches.push((0..count).map(|_| delete(&rng.u32(..20_000).to_string())).collect());
        primary.write(batches.last().unwrap()).unwrap();
    }
    primary.flush().unwrap();
    let reopened = Primary::open(dir.handle(), 2).unwrap();
    assert_eq!(contents(&reopened.writer.sealed()), model_of(&batches));
    let mut versions = std::collections::BTreeMap::<_, i64>::new();
    batches.iter().flatten().for_each(|(id, _)| *versions.entry(id).or_default() += 1);
    for (id, version) in versions {
        assert_eq!(reopened.latest(id, 60), Some((version, version > 1)), "{id}");
    }
}

#[test]
fn tombstones_expire_with_no_further_write() {
    let (_, primary) = new_primary();
    assert_eq!(primary.writer.next_expiry_ms(0), None);
    primary.write(&[put("a", "1"), delete("b")]).unwrap();
    let sealed = primary.writer.seal().unwrap();
    assert_eq!(primary.writer.next_expiry_ms(0), Some(1 + TOMBSTONE_MS));
    assert!(primary.writer.expire(0, TOMBSTONE_MS).unwrap().is_none());

    let expired = primary.writer.expire(0, 1 + TOMBSTONE_MS).unwrap().unwrap();
    assert_eq!(expired.list().writer_files(), []);
    assert!(expired.list().id > sealed.list().id && contents(&expired) == contents(&sealed));
    assert_eq!(primary.writer.next_expiry_ms(0), None);
}

#[test]
fn an_outcome_with_document_source_is_in_no_list_and_outlives_its_primary() {
    for source in ["a secret".to_owned(), "a secret".repeat(1_000)] {
        let (dir, primary) = new_primary();
        primary.write(&[put(ECHOED_ID, &source)]).unwrap();
        primary.flush().unwrap();
        let list = postcard::to_stdvec(primary.writer.sealed().list()).unwrap();
        assert!(!String::from_utf8_lossy(&list).contains("secret"));

        let target = SimDir::default();
        build_target(&[&primary], &Shard::open(target.handle()).unwrap()).unwrap();
        for dir in [dir, target] {
            let successor = Primary::open(dir.handle(), 6).unwrap();
            assert_eq!(
                stored_outcome(&successor, 1),
                StoredOutcome::Applied(source.clone().into())
            );
            let due = successor.writer.next_expiry_ms(500_000).unwrap();
            assert!((560_000..600_000).contains(&due));
            let expired = successor.writer.expire(500_000, due).unwrap().unwrap();
            assert_eq!(expired.list().writer_files(), []);
            assert_eq!(stored_outcome(&successor, 1), StoredOutcome::Abandoned);
        }
    }
}

#[test]
fn an_outcome_is_dropped_once_its_sender_no_longer_waits_for_it() {
    let (_, primary) = new_primary();
    primary.write(&[put(ECHOED_ID, "text")]).unwrap();
    assert_eq!(primary.writer.seal().unwrap().list().writer_files().len(), 1);
    primary.write(&[put("other", "text")]).unwrap();
    assert_eq!(primary.writer.seal().unwrap().list().writer_files(), []);
    assert_eq!(primary.writer.next_expiry_ms(0), None);
}

#[test]
fn a_large_definition_is_sent_once() {
    let (dir, primary) = new_primary();
    let definition = SavedDefinition { version: 1, bytes: vec![b'x'; 50_000].into() };
    let entry =
        crate::log::Entry { position: Position { term: 1, index: 1 }, payload: Bytes::new() };
    primary.shard.log().append(std::slice::from_ref(&entry)).unwrap();
    let mut batch =
        primary.writer.begin().unwrap().apply(entry.position, 1, &entry.payload).unwrap();
    batch.set_definition(definition.clone());
    batch.finish();
    assert!(seal_and_measure(&primary) > 50_000);
    primary.write(&[put("a", "1")]).unwrap();
    assert!(seal_and_measure(&primary) < 5_000);
    primary.flush().unwrap();

    let reopened = Primary::open(dir.handle(), 2).unwrap();
    assert_eq!(reopened.writer.begin().unwrap().definition(), Some(&definition));
    let target = SimDir::default();
    build_target(&[&reopened], &Shard::open(target.handle()).unwrap()).unwrap();
    let target = Primary::open(target.handle(), 6).unwrap();
    assert_eq!(
        target.writer.begin().unwrap().catch_up_offset(0).unwrap().definition,
        Some(definition)
    );
}

#[test]
fn a_few_large_deletes_among_small_documents_are_reclaimed() {
    let (_, primary) = new_primary();
    let mut rng = fastrand::Rng::with_seed(1);
    let mut source = |id: u32| {
        let length = if id.is_multiple_of(50) { 30_000 } else { 10 };
        (0..length).map(|_| rng.alphanumeric()).collect::<String>()
    };
    let docs: Vec<_> = (0..1_000).map(|id| put(&id.to_string(), &source(id))).collect();
    primary.write(&docs).unwrap();
    primary.writer.seal().unwrap();
    for (first, is_due) in [(1, false), (0, true)] {
        let deletes: Vec<_> =
            (first..1_000).step_by(50).map(|id| delete(&id.to_string())).collect();
        primary.write(&deletes).unwrap();
        primary.writer.seal().unwrap();
        assert!(primary.writer.plan_merge(MergeGoal::Background).is_none());
        assert_eq!(primary.writer.plan_reclaim(false).unwrap().is_some(), is_due);
    }
}

#[test]
fn whole_sources_that_are_unwanted_are_reduced_once() {
    let (_, primary) = new_primary();
    let reduce = |mut merge: Merge| {
        merge.reduce_sources(Some(Box::new(|source: &[u8]| source[1..].to_vec())));
        primary.writer.finish_merge(merge.run(&AtomicBool::new(false)).unwrap()).unwrap()
    };
    primary.write(&[put("a", "odd"), put("b", "even")]).unwrap();
    primary.writer.seal().unwrap();
    assert!(primary.writer.plan_reclaim(false).unwrap().is_none());
    reduce(primary.writer.plan_reclaim(true).unwrap().unwrap());
    assert!(primary.writer.plan_reclaim(true).unwrap().is_none());

    primary.write(&[put("c", "later")]).unwrap();
    primary.writer.seal().unwrap();
    let merged = reduce(primary.writer.plan_merge(MergeGoal::MaxSegments(1)).unwrap());
    assert_eq!(
        contents(&merged),
        model_of(&[vec![put("a", "dd"), put("b", "ven"), put("c", "ater")]])
    );
}

//! Crash tests: cuts the power, or fails one operation, at every step of appending, sealing,
//! merging, flushing and copying. Afterwards every acknowledged batch must be there, and no batch
//! may be partly applied.

use std::io::ErrorKind;

use super::fixture::*;
use super::*;
use crate::disk::sim::{Fault, SimDir};

/// How many different losses of unsynced data to try at each step.
const CRASHES: u64 = 3;
const FAULTS: [Fault; 2] = [Fault::PowerCut, Fault::Once(ErrorKind::Other)];

#[derive(Default)]
struct History {
    sent: Vec<Vec<Write>>,
    acknowledged: usize,
}

fn life_of_a_primary(dir: &SimDir, history: &mut History) -> Result<()> {
    let mut rng = fastrand::Rng::with_seed(7);
    let mut write = |primary: &Primary| {
        history.sent.push(random_batch(&mut rng));
        primary.write(&history.sent[history.acknowledged]).map(|()| history.acknowledged += 1)
    };
    for term in 1..=2 {
        let primary = Primary::open(dir.handle(), term)?;
        for _ in 0..2 {
            write(&primary)?;
            write(&primary)?;
            primary.writer.seal()?;
        }
        let merged = primary.start_merge()?.expect("there are segments to merge");
        write(&primary)?;
        primary.flush()?;
        primary.writer.finish_merge(merged)?;
        write(&primary)?;
        primary.flush()?;
        write(&primary)?;
    }
    Ok(())
}

/// Checks the copy, then that it can go on working and survive another crash.
fn check_recovery(dir: &SimDir, history: &History, context: &str) {
    let open = |dir: &SimDir| {
        Primary::open(dir.handle(), 9).unwrap_or_else(|error| panic!("{context}: {error}"))
    };
    let primary = open(dir);
    let kept = primary.shard.log().last().index as usize;
    assert!(kept >= history.acknowledged, "{context}: an acknowledged batch was lost");
    let mut batches = history.sent[..kept].to_vec();
    if kept > 0 {
        let stored_outcome =
            primary.writer.begin().unwrap().stored_outcome(key(kept as u64)).unwrap();
        assert_eq!(stored_outcome, StoredOutcome::Applied("done".into()), "{context}");
    }
    batches.push(vec![put("after", "the crash")]);
    primary.write(&batches[kept]).unwrap();
    primary.flush().unwrap();

    let flushed = open(&dir.crash(0)).shard.flushed();
    assert_eq!(contents(&flushed), model_of(&batches), "{context}");
    assert_eq!(flushed.list().next_seq_no as usize, batches.concat().len(), "{context}");
    let files = dir.list().unwrap().iter().filter_map(|name| FileId::parse(name)).count();
    assert_eq!(files, flushed.list().files().len(), "{context}: files were left behind");
}

fn interrupt_a_primary_at_every_step(fault: Fault, crashes: u64) {
    let whole = SimDir::default();
    life_of_a_primary(&whole, &mut History::default()).unwrap();
    for step in 0..whole.steps() {
        let (dir, mut history) = (SimDir::default(), History::default());
        dir.fail_after(step, fault);
        let _ = life_of_a_primary(&dir, &mut history);
        for seed in (0..crashes).map(|crash| step as u64 * CRASHES + crash) {
            check_recovery(&dir.crash(seed), &history, &format!("step {step}, seed {seed}"));
        }
        if fault != Fault::PowerCut {
            check_recovery(&dir, &history, &format!("step {step}, reopened"));
        }
    }
}

#[test]
fn a_primary_survives_a_power_cut_at_every_step() {
    interrupt_a_primary_at_every_step(Fault::PowerCut, CRASHES);
}

#[test]
fn a_primary_survives_a_failed_operation_at_every_step() {
    interrupt_a_primary_at_every_step(Fault::Once(ErrorKind::Other), 0);
}

#[test]
fn a_copy_interrupted_at_any_step_has_the_old_list_or_the_new_and_resumes() {
    let primary = Primary::open(SimDir::default().handle(), 1).unwrap();
    let mut rng = fastrand::Rng::with_seed(3);
    let [old, _, new] = [(); 3].map(|()| {
        (0..2).for_each(|_| primary.write(&random_batch(&mut rng)).unwrap());
        primary.writer.seal().unwrap()
    });
    let start = SimDir::default();
    copy(&primary.shard, old.list(), &Shard::open(start.handle()).unwrap()).unwrap();
    let catch_up = |dir: &SimDir| copy(&primary.shard, new.list(), &Shard::open(dir.handle())?);
    let whole = start.crash(0);
    catch_up(&whole).unwrap();

    for (step, fault) in (0..whole.steps()).flat_map(|step| FAULTS.map(|fault| (step, fault))) {
        let dir = start.crash(0);
        dir.fail_after(step, fault);
        assert!(catch_up(&dir).is_err());
        for seed in 0..CRASHES {
            let survivor = dir.crash(step as u64 * CRASHES + seed);
            let shard = Shard::open(survivor.handle()).unwrap();
            let list = shard.flushed().list().clone();
            assert!(list == *old.list() || list == *new.list(), "step {step}, seed {seed}");
            assert_eq!(shard.log().last(), list.covers);

            catch_up(&survivor).unwrap();
            let recovered = Shard::open(survivor.crash(seed).handle()).unwrap();
            assert_eq!(contents(&recovered.flushed()), contents(&new));
        }
    }
}

#[test]
fn a_shard_that_is_built_from_others_is_whole_or_empty_after_a_crash_at_any_step() {
    let mut rng = fastrand::Rng::with_seed(5);
    let mut expected = Model::new();
    let sources = ["a", "b"].map(|prefix| {
        let source = Primary::open(SimDir::default().handle(), 1).unwrap();
        let rename = |(id, source): Write| (format!("{prefix}{id}"), source);
        let mut batches: Vec<Vec<_>> =
            (0..6).map(|_| random_batch(&mut rng).into_iter().map(rename).collect()).collect();
        batches.push(vec![delete(&format!("{prefix}-gone-0"))]);
        for batch in &batches {
            source.write(batch).unwrap();
            source.writer.seal().unwrap();
        }
        expected.extend(model_of(&batches).into_iter().filter(|(id, _)| has_even_id(id)));
        source
    });
    let build =
        |dir: &SimDir| build_target(&[&sources[0], &sources[1]], &Shard::open(dir.handle())?);
    let whole = SimDir::default();
    build(&whole).unwrap();
    let target = Primary::open(whole.crash(0).handle(), 6).unwrap();
    assert_eq!(contents(&target.shard.flushed()), expected);
    assert_eq!(target.latest("b-gone-0", 10), Some((1, true)));
    let guard = target.writer.begin().unwrap();
    assert_eq!(guard.stored_outcome(key(7)).unwrap(), StoredOutcome::Applied("done".into()));
    assert_eq!(guard.catch_up_offset(1).map(|it| it.through), Some(7));

    for step in 0..whole.steps() {
        let dir = SimDir::default();
        dir.fail_after(step, Fault::PowerCut);
        let is_done = build(&dir).is_ok();
        let shard = Shard::open(dir.crash(step as u64).handle()).unwrap();
        let found = contents(&shard.flushed());
        assert!(found == expected || (found.is_empty() && !is_done), "step {step}");
    }
}

#[test]
fn metadata_is_the_old_or_the_new_after_a_crash() {
    for step in 0..=6 {
        let dir = SimDir::default();
        assert_eq!(read_meta::<u64>(&dir).unwrap(), None);
        write_meta(&dir, &1_u64).unwrap();
        dir.fail_after(step, Fault::PowerCut);
        let promised = if write_meta(&dir, &2_u64).is_ok() { 2 } else { 1 };
        for seed in 0..16 {
            let found: u64 = read_meta(&dir.crash(seed)).unwrap().unwrap();
            assert!((promised..=2).contains(&found), "step {step}, seed {seed}");
        }
    }
}

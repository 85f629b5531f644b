//! Format compatibility tests: the engine's files keep their encoding, and a saved shard copy with
//! a file of every kind still opens.

use std::fs;
use std::path::Path;

use super::fixture::*;
use super::*;
use crate::disk::FsDir;

fn definition() -> SavedDefinition {
    SavedDefinition { version: 7, bytes: vec![b'x'; 4_200].into() }
}

#[test]
fn each_file_keeps_its_encoding() {
    let mut golden = sakuin_golden::Golden::default();
    golden.postcard::<SegmentList>(&format!("list {}", LIST_FORMAT.version));
    golden.postcard::<deletes::Runs>("deletes 1");
    golden.postcard::<Vec<tombstones::Entry>>("tombstones 1");
    golden.postcard::<Vec<outcome_files::Outcome>>("outcomes 1");
    golden.postcard::<SavedDefinition>("definition 1");
    golden.postcard::<crate::log::log_file::Header>("log header 1");
    crate::segment::pin_formats(&mut golden);
    golden.check("engine-files");
}

#[test]
fn a_copy_with_a_list_of_version_2_opens() {
    let fixture = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../../tests/fixtures/list-2");
    let folder = tempfile::tempdir().unwrap();
    for file in fs::read_dir(fixture).unwrap().flatten() {
        fs::copy(file.path(), folder.path().join(file.file_name())).unwrap();
    }
    let primary = Primary::open(FsDir::open(folder.path()).unwrap(), 2).unwrap();
    let sealed = primary.writer.sealed();
    assert_eq!(sealed.list().writer_files().len(), 3);
    assert_eq!(contents(&sealed), model_of(&[vec![put("a", "kept"), put(ECHOED_ID, "returned")]]));
    assert_eq!(primary.latest("b", 5), Some((2, true)));
    let guard = primary.writer.begin().unwrap();
    assert_eq!(guard.stored_outcome(key(3)).unwrap(), StoredOutcome::Applied("returned".into()));
    assert_eq!(guard.definition(), Some(&definition()));
}

//! A copy with a list of version 2 and a file of every kind still opens.
//!
//! `UPDATE_FIXTURES=1 cargo test -p sakuin-engine format_tests` writes `tests/fixtures/list-2` again.

use std::fs;
use std::path::Path;

use super::fixture::*;
use super::*;
use crate::disk::FsDir;
use crate::log::{Entry, Position};

fn definition() -> SavedDefinition {
    SavedDefinition { version: 7, bytes: vec![b'x'; 4_200].into() }
}

fn write_fixture(folder: &Path) {
    let _ = fs::remove_dir_all(folder);
    let primary = Primary::open(FsDir::open(folder).unwrap(), 1).unwrap();
    let entry = Entry { position: Position { term: 1, index: 1 }, payload: Bytes::new() };
    primary.shard.log().append(std::slice::from_ref(&entry)).unwrap();
    let mut batch =
        primary.writer.begin().unwrap().apply(entry.position, 1, &entry.payload).unwrap();
    batch.define(definition());
    batch.finish();
    primary.write(&[put("a", "kept"), put("b", "deleted")]).unwrap();
    primary.flush().unwrap();
    primary.write(&[delete("b"), put(QUOTED, "returned")]).unwrap();
    primary.flush().unwrap();
}

#[test]
fn a_copy_with_a_list_of_version_2_opens() {
    let fixture = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../tests/fixtures/list-2");
    if std::env::var_os("UPDATE_FIXTURES").is_some() {
        write_fixture(&fixture);
    }
    let folder = tempfile::tempdir().unwrap();
    for file in fs::read_dir(fixture).unwrap().flatten() {
        fs::copy(file.path(), folder.path().join(file.file_name())).unwrap();
    }
    let primary = Primary::open(FsDir::open(folder.path()).unwrap(), 2).unwrap();
    let sealed = primary.writer.sealed();
    assert_eq!(sealed.list().writer_files().len(), 3);
    assert_eq!(contents(&sealed), model_of(&[vec![put("a", "kept"), put(QUOTED, "returned")]]));
    assert_eq!(primary.latest("b", 5), Some((2, true)));
    let turn = primary.writer.begin().unwrap();
    assert_eq!(turn.receipt(ticket(3)).unwrap(), Receipt::Applied("returned".into()));
    assert_eq!(turn.definition(), Some(&definition()));
}

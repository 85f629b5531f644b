//! Peer messages, and what a node stores or gives to clients to send back, keep their encoding.

use sakuin_cluster::{CopyRecord, encoded};
use sakuin_golden::Golden;
use sakuin_version::{SUPPORTED, encoded_at};

use crate::calls::Calls;

#[test]
fn each_message_keeps_its_encoding_at_each_cluster_version() {
    for version in SUPPORTED {
        let mut golden = Golden::default();
        encoded_at(version, || Calls::all().pin(&mut golden));
        golden.check(&format!("messages-{version}"));
    }
}

#[test]
fn each_stored_value_keeps_its_encoding() {
    let mut golden = Golden::default();
    golden.postcard::<CopyRecord>("copy metadata 1");
    crate::documents::pin_formats(&mut golden);
    crate::search::pin_formats(&mut golden);
    golden.json::<encoded::Definition>("logged definition 1");
    golden.check("node-values");
}

//! Peer messages, and what a node stores or gives to clients to send back, keep their encoding.

use sakuin_cluster::CopyRecord;
use sakuin_golden::Golden;
use sakuin_version::{SUPPORTED, encoded_at};

use crate::calls::Calls;

/// A resource may gain fields at any time. Its ids are bare strings and numbers.
fn assert_holds_no_part_of_a_resource(golden: &Golden) {
    let own = ["encoded::", "ids::ShardKey", "record::CopyRecord"];
    let shared = golden.types().filter_map(|path| path.strip_prefix("sakuin_cluster::"));
    let borrowed: Vec<_> = shared.filter(|it| !own.iter().any(|own| it.starts_with(own))).collect();
    assert!(borrowed.is_empty(), "use sakuin_cluster::encoded for {borrowed:?}");
}

#[test]
fn each_message_keeps_its_encoding_at_each_cluster_version() {
    for version in SUPPORTED {
        let mut golden = Golden::default();
        encoded_at(version, || Calls::all().pin(&mut golden));
        assert_holds_no_part_of_a_resource(&golden);
        golden.check(&format!("messages-{version}"));
    }
}

#[test]
fn each_stored_value_keeps_its_encoding() {
    let mut golden = Golden::default();
    golden.postcard::<CopyRecord>("copy metadata 1");
    crate::documents::pin_formats(&mut golden);
    crate::search::pin_formats(&mut golden);
    assert_holds_no_part_of_a_resource(&golden);
    golden.json::<sakuin_cluster::Definition>("logged definition 1");
    golden.check("node-values");
}

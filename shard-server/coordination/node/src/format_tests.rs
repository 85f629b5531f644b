//! Golden test of the wire format: the encoding of a message between nodes must not change.

use sakuin_golden::Golden;
use sakuin_transport::Call;
use sakuin_version::{SUPPORTED, encoded_at};

use crate::calls::AnyCallVisitor;

impl AnyCallVisitor for Golden {
    fn visit<C: Call>(&mut self) {
        self.postcard::<C>(C::NAME);
        self.postcard::<C::Reply>(&format!("{} reply", C::NAME));
    }
}

#[test]
fn each_message_keeps_its_encoding_at_each_cluster_version() {
    for version in SUPPORTED {
        let mut golden = Golden::default();
        encoded_at(version, || golden.visit_all());
        golden.check(&format!("messages-{version}"));
    }
}

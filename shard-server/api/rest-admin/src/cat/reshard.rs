//! `_cat/reshard`: the indices whose number of shards is being changed.

use std::sync::Arc;

use sakuin_cluster::Reshard;
use sakuin_dsl::Result;
use sakuin_node::Node;
use sakuin_rest::endpoint::{PendingReply, Request};
use sakuin_state::{Index, IndexOptions};

use super::table::{Column, column, count, maybe, table, text};

const COLUMNS: &[Column<(Arc<Index>, Reshard)>] = &[
    column("index,i,idx", "name of the index", |(index, _)| text(index.name())),
    column("from", "shards that serve", |(index, _)| count(index.meta.table.shards.len())),
    column("to", "shards that are being built", |(_, it)| count(it.targets.len())),
    column("phase", "waiting, building or catching_up", |(_, it)| text(it.phase().as_str())),
    column("percent", "share that has been built", |(_, it)| count(it.percent())),
    column("reason", "what it is waiting for", |(_, it)| maybe(it.waiting_for(), text)),
];

pub(super) fn reshard(node: Arc<Node>, request: &Request) -> Result<PendingReply> {
    let expression = request.path("index");
    table(request, COLUMNS, async move {
        let indices = node.state().resolve_indices(&expression, &IndexOptions::EVERYTHING)?;
        let row = |index: Arc<Index>| index.meta.table.reshard.clone().map(|it| (index, it));
        Ok(indices.into_iter().filter_map(row).collect())
    })
}

//! `_cluster/allocation/explain`: explains why a shard copy is on its node, or why it is
//! unassigned.

use std::sync::Arc;

use sakuin_cluster::{AvailableSpace, Member, ShardState, Term};
use sakuin_dsl::json::Object;
use sakuin_dsl::{Error, Result};
use sakuin_node::Node;
use sakuin_rest::endpoint::{PendingReply, Reply, Request, defer};
use sakuin_state::{Index, IndexOptions};
use sakuin_stats::{
    AllocationBlocker, ClusterReport, CopyState, CopyView, Detail, allocation_blockers,
};
use serde_json::{Value, json};

/// Identifies the shard copy to explain.
struct CopySelector {
    index: String,
    shard: u32,
    is_primary: bool,
    node: Option<String>,
}

pub(super) fn explain(node: Arc<Node>, request: &Request) -> Result<PendingReply> {
    request.skip_master_options()?;
    for name in ["include_yes_decisions", "include_disk_info"] {
        if request.flag(name)? {
            request.refuse(&[name])?;
        }
    }
    let selector = read(request)?;
    defer(async move {
        let expression = selector.as_ref().map_or("", |selector| &selector.index);
        let indices = node.state().resolve_indices(expression, &IndexOptions::EVERYTHING)?;
        let cluster_report = node.stats().cluster_report(&indices, Detail::Basic).await;
        let all = indices
            .iter()
            .flat_map(|index| cluster_report.copies_of(index).map(move |it| (index, it)));
        let matching = all.filter(|(_, (shard, copy))| match &selector {
            Some(selector) => selector.matches(shard, copy),
            None => copy.state == CopyState::Unassigned,
        });
        let first = matching.min_by_key(|(_, (_, copy))| copy.state.is_active());
        let (index, (shard, copy)) = first.ok_or_else(|| {
            Error::illegal_argument(match &selector {
                Some(it) => format!("unable to find such a copy of shard [{}] of [{}]", it.shard, it.index),
                None => "unable to find any unassigned shards to explain; name a copy with [index], [shard] and [primary]".into(),
            })
        })?;
        Ok(Reply::json(&render(&cluster_report, index, shard, &copy)))
    })
}

fn read(request: &Request) -> Result<Option<CopySelector>> {
    let body = request.json()?.unwrap_or_else(|| json!({}));
    let mut body = Object::new("cluster/allocation/explain", &body)?;
    let index = body.string("index")?.map(str::to_owned).or(request.string("index"));
    let shard = body.integer("shard")?.or(request.number("shard")?);
    let is_primary = body.boolean("primary")?.or(request.boolean("primary")?);
    let node = body.string("current_node")?.map(str::to_owned).or(request.string("current_node"));
    body.finish()?;
    match (index, shard, is_primary) {
        (Some(index), Some(shard), Some(is_primary)) => {
            Ok(Some(CopySelector { index, shard, is_primary, node }))
        }
        (None, None, None) if node.is_none() => Ok(None),
        _ => Err(Error::validation("[index], [shard] and [primary] must be specified together")),
    }
}

impl CopySelector {
    fn matches(&self, shard: &ShardState, copy: &CopyView) -> bool {
        let is_on = |node: &String| copy.pod.as_ref().is_some_and(|pod| pod.as_str() == node);
        (shard.id.number(), copy.is_primary) == (self.shard, self.is_primary)
            && self.node.as_ref().is_none_or(is_on)
    }
}

fn render(
    cluster_report: &ClusterReport,
    index: &Index,
    shard: &ShardState,
    copy: &CopyView,
) -> Value {
    let cluster = &cluster_report.state.cluster;
    let members = &cluster.members;
    let rooms =
        AvailableSpace::of_pods(&cluster.rules.space, cluster.hosted().map(|index| &index.table));
    let mut reply = json!({
        "index": index.name(),
        "shard": shard.id.number(),
        "primary": copy.is_primary,
        "current_state": copy.state.as_str().to_lowercase(),
    });
    let blockers_on = |member: &Member| {
        allocation_blockers(
            cluster_report,
            rooms.get(&member.name),
            shard,
            copy.pod.as_ref(),
            member,
        )
    };
    let others = || members.values().filter(|member| Some(&member.name) != copy.pod.as_ref());
    match copy.pod.as_ref().and_then(|pod| members.get(pod)) {
        Some(here) => {
            reply["current_node"] =
                json!({"id": here.name, "name": here.name, "transport_address": here.peer});
            describe_placed(&mut reply, shard, copy, &blockers_on(here));
        }
        None => {
            let each: Vec<_> = others().map(|member| blockers_on(member)).collect();
            describe_unassigned(&mut reply, cluster_report, shard, &each);
        }
    }
    let decisions = others().map(|member| {
        let (blockers, is_placed) = (blockers_on(member), copy.pod.is_some());
        json!({
            "node_id": member.name,
            "node_name": member.name,
            "transport_address": member.peer,
            "node_decision": match blockers[..] {
                [] if is_placed => "worse_balance",
                [] => "yes",
                _ => "no",
            },
            "deciders": deciders(&blockers),
        })
    });
    reply["node_allocation_decisions"] = decisions.collect();
    reply
}

fn deciders(blockers: &[AllocationBlocker]) -> Value {
    let render = |it: &AllocationBlocker| json!({"decider": it.decider, "decision": "NO", "explanation": it.explanation});
    blockers.iter().map(render).collect()
}

fn describe_placed(
    reply: &mut Value,
    shard: &ShardState,
    copy: &CopyView,
    blockers: &[AllocationBlocker],
) {
    let failure = copy.report.as_ref().and_then(|report| report.failure.as_ref());
    let joining = shard.assigned.iter().find(|pod| shard.in_sync_on(pod).is_none());
    reply["can_remain_on_current_node"] = if blockers.is_empty() { "yes" } else { "no" }.into();
    reply["can_remain_decisions"] = deciders(blockers);
    reply["explanation"] = match (failure, copy.state, joining) {
        (Some(why), ..) => format!("the copy has failed: {why}"),
        (_, CopyState::Initializing, _) => "the copy is catching up; see _cat/recovery".into(),
        (_, CopyState::Relocating, _) => "the copy has been replaced, and is about to go".into(),
        (_, _, Some(pod)) => format!("the copy stays at least until the one on {pod} is in sync"),
        _ if blockers.is_empty() => {
            "copies are spread over machines, zones and pods, and this one moves only if that evens them out".into()
        }
        _ => "the copy moves as soon as another pod can take it".into(),
    }
    .into();
}

/// `blockers` has one list for each pod.
fn describe_unassigned(
    reply: &mut Value,
    cluster_report: &ClusterReport,
    shard: &ShardState,
    blockers: &[Vec<AllocationBlocker>],
) {
    let has_eligible_pod = blockers.iter().any(Vec::is_empty);
    let lacks_room = blockers
        .iter()
        .any(|it| matches!(&it[..], [only] if only.decider == AllocationBlocker::DISK_THRESHOLD));
    let away = shard.assigned.iter().find(|pod| !cluster_report.nodes.contains(*pod));
    let has_source = shard.primary.is_some()
        && shard.in_sync.iter().any(|it| cluster_report.nodes.contains(&it.pod));
    let (decision, explanation) = match away {
        _ if shard.term > Term(0) && !has_source => (
            "no_valid_shard_copy",
            "no copy that holds every write is available; the SearchIndex's Ready condition says what to do".into(),
        ),
        Some(pod) if has_eligible_pod => (
            "allocation_delayed",
            format!("{pod} is away; the copy is rebuilt elsewhere after the cluster's rebuildAfterSeconds"),
        ),
        _ if has_eligible_pod => ("yes", "the operator is about to place the copy".into()),
        _ if lacks_room => (
            "no",
            "no volume has room for the copy; grow the volumes, add a pod, or delete data".into(),
        ),
        _ => ("no", "no pod may take the copy; add a machine and a pod, or lower the replicas".into()),
    };
    let reason = match away {
        Some(_) => "NODE_LEFT",
        None if shard.in_sync.len() > 1 => "REPLICA_ADDED",
        None => "INDEX_CREATED",
    };
    reply["unassigned_info"] = json!({"reason": reason, "last_allocation_status": decision});
    reply["can_allocate"] = decision.into();
    reply["allocate_explanation"] = Value::String(explanation);
}

//! `_rollover` of an alias.

use std::sync::Arc;

use sakuin_dsl::json::{self, Map, Object};
use sakuin_dsl::{Error, Result};
use sakuin_node::Node;
use sakuin_node::admin::{Measure, Rollover, RolloverCondition};
use serde_json::{Value, json};

use super::lifecycle::{active_copies, read_blueprint};
use crate::frame::{Action, Reply, Request, act};

pub(super) fn rollover(node: Arc<Node>, request: &Request) -> Result<Action> {
    let body = request.json()?.unwrap_or_else(|| json!({}));
    let mut body = Object::new("rollover", &body)?;
    let (blueprint, written) = (read_blueprint(&mut body)?, body.read("conditions", json::object)?);
    body.finish()?;
    let labels = written
        .into_iter()
        .flatten()
        .map(|(name, value)| format!("[{name}: {}]", json::display(value)));
    let labels: Vec<_> = labels.collect();
    let conditions = written.map(read_conditions).transpose()?.unwrap_or_default();
    let (alias, new_name, is_dry_run) =
        (request.path("index"), request.string("new_index"), request.flag("dry_run")?);
    let (copies, timeout) = (active_copies(request)?, request.timeout()?);
    act(async move {
        let rollover = Rollover { alias, new_name, blueprint, conditions, is_dry_run };
        let outcome = node.rollover(rollover, copies, timeout).await?;
        Ok(Reply::json(&json!({
            "acknowledged": outcome.created.as_ref().is_some_and(|it| it.acknowledged),
            "shards_acknowledged": outcome.created.as_ref().is_some_and(|it| it.shards_acknowledged),
            "old_index": outcome.old_name,
            "new_index": outcome.new_name,
            "rolled_over": outcome.created.is_some(),
            "dry_run": is_dry_run,
            "conditions": labels.into_iter().zip(outcome.reached).collect::<Value>(),
        })))
    })
}

fn read_conditions(written: &Map) -> Result<Vec<RolloverCondition>> {
    let conditions = written
        .iter()
        .map(|(name, value)| read_condition(name, value))
        .collect::<Result<Vec<_>>>()?;
    if !conditions.is_empty() && conditions.iter().all(|condition| condition.is_minimum) {
        return Err(Error::validation("at least one max_* rollover condition must be set"));
    }
    Ok(conditions)
}

fn read_condition(name: &str, value: &Value) -> Result<RolloverCondition> {
    let unknown = || Error::x_content_parse(format!("[conditions] unknown field [{name}]"));
    let (bound, what) = name
        .split_once('_')
        .filter(|(bound, _)| matches!(*bound, "min" | "max"))
        .ok_or_else(unknown)?;
    let text = json::text(name, value)?;
    let (measure, threshold) = match what {
        "age" => (Measure::AgeMillis, json::duration(name, &text)?.as_millis() as u64),
        "docs" => (Measure::Docs, json::integer(name, value)?),
        "size" => (Measure::Bytes, json::byte_size(name, &text)?),
        "primary_shard_docs" => (Measure::LargestShardDocs, json::integer(name, value)?),
        "primary_shard_size" => (Measure::LargestShardBytes, json::byte_size(name, &text)?),
        _ => return Err(unknown()),
    };
    Ok(RolloverCondition { measure, threshold, is_minimum: bound == "min" })
}

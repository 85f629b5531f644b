//! `_tasks` and `_rethrottle`: list, get, cancel and throttle running tasks.

use std::sync::Arc;
use std::time::Duration;

use sakuin_dsl::json::matches_pattern;
use sakuin_dsl::{Error, Result};
use sakuin_node::Node;
use sakuin_rest::endpoint::{PendingReply, Reply, Request, defer};
use sakuin_tasks::{TaskCommand, TaskId, TaskInfo, TaskReport, TaskRequest};
use serde_json::{Value, json};

use super::{reindex, render};

const DEFAULT_WAIT: Duration = Duration::from_secs(30);

fn read(request: &Request, command: TaskCommand) -> Result<TaskRequest> {
    let timeout = request.duration("timeout")?.unwrap_or(DEFAULT_WAIT);
    Ok(TaskRequest {
        id: request.param("task_id").map(str::parse).transpose()?,
        actions: Vec::new(),
        command,
        wait: request.flag("wait_for_completion")?.then_some(timeout),
    })
}

pub(super) fn get(node: Arc<Node>, request: &Request) -> Result<PendingReply> {
    let task_request = read(request, TaskCommand::Inspect)?;
    defer(async move {
        let info = single_task(&task_request, node.tasks().tasks(&task_request, |_| true).await)?;
        let mut body =
            json!({"completed": info.outcome.is_some(), "task": render::task(&info, true)});
        match &info.outcome {
            Some(Ok(failures)) => body["response"] = render::response(&info, failures),
            Some(Err(error)) => body["error"] = error.to_json(),
            None if task_request.wait.is_some() => {
                let reason = format!("Timed out waiting for completion of [{}]", info.id);
                return Err(Error::new(408, "timeout_exception", reason));
            }
            None => {}
        }
        Ok(Reply::json(&body))
    })
}

fn single_task(task_request: &TaskRequest, mut report: TaskReport) -> Result<TaskInfo> {
    report.unanswered.pop().map_or(Ok(()), Err)?;
    report.tasks.pop().ok_or_else(|| {
        let id = task_request.id.as_ref().map(TaskId::to_string).unwrap_or_default();
        Error::resource_not_found(format!(
            "task [{id}] isn't running and hasn't stored its results"
        ))
    })
}

pub(super) fn list(node: Arc<Node>, request: &Request) -> Result<PendingReply> {
    apply(node, request, TaskCommand::Inspect, request.flag("detailed")?)
}

pub(super) fn cancel(node: Arc<Node>, request: &Request) -> Result<PendingReply> {
    apply(node, request, TaskCommand::Cancel, false)
}

pub(super) fn rethrottle(node: Arc<Node>, request: &Request) -> Result<PendingReply> {
    let missing = || Error::illegal_argument("requests_per_second is a required parameter");
    let rate = reindex::rate(request.param("requests_per_second").ok_or_else(missing)?)?;
    apply(node, request, TaskCommand::Throttle(rate), true)
}

fn apply(
    node: Arc<Node>,
    request: &Request,
    command: TaskCommand,
    detailed: bool,
) -> Result<PendingReply> {
    let actions = request.list("actions").unwrap_or_default();
    let task_request = TaskRequest { actions, ..read(request, command)? };
    let nodes = request.list("nodes").unwrap_or_default();
    // No task has a parent, so naming one selects none.
    let parent = request.param("parent_task_id").map(str::parse::<TaskId>).transpose()?;
    let group = match request.param("group_by").unwrap_or("nodes") {
        "nodes" => by_node,
        "parents" => |tasks: RenderedTasks| json!({"tasks": by_id(tasks)}),
        "none" => {
            |tasks: RenderedTasks| json!({"tasks": Value::from_iter(tasks.into_iter().map(|it| it.1))})
        }
        other => {
            return Err(Error::illegal_argument(format!(
                "[group_by] must be one of [nodes], [parents] or [none] but was [{other}]"
            )));
        }
    };
    defer(async move {
        let selects = |pattern: &String, name: &str| match pattern.as_str() {
            "_all" => true,
            "_local" => name == node.name().as_str(),
            pattern => matches_pattern(pattern, name),
        };
        let on_node = |name: &str| {
            parent.is_none() && (nodes.is_empty() || nodes.iter().any(|it| selects(it, name)))
        };
        let mut report = node.tasks().tasks(&task_request, on_node).await;
        if task_request.id.is_some() {
            report = TaskReport {
                tasks: vec![single_task(&task_request, report)?],
                unanswered: Vec::new(),
            };
        }
        let shown = |info: &TaskInfo| (info.id.clone(), render::task(info, detailed));
        let mut body = group(report.tasks.iter().map(shown).collect());
        if !report.unanswered.is_empty() {
            let failures = report.unanswered.iter().map(Error::to_json);
            body["node_failures"] = failures.collect();
        }
        Ok(Reply::json(&body))
    })
}

type RenderedTasks = Vec<(TaskId, Value)>;

fn by_id(tasks: RenderedTasks) -> Value {
    Value::Object(tasks.into_iter().map(|(id, task)| (id.to_string(), task)).collect())
}

fn by_node(tasks: RenderedTasks) -> Value {
    let mut nodes = json!({});
    for (id, task) in tasks {
        let node = &mut nodes[id.node.as_str()];
        node["name"] = id.node.as_str().into();
        node["tasks"][id.to_string()] = task;
    }
    json!({"nodes": nodes})
}

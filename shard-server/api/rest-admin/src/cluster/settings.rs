//! `_cluster/settings`: gets and updates the only cluster setting that sakuin has,
//! `action.destructive_requires_name`, as a persistent or a transient setting.

use std::sync::Arc;

use sakuin_cluster::{RestSettings, Settings};
use sakuin_dsl::json::{self, Map, Object};
use sakuin_dsl::{Error, Result, settings};
use sakuin_node::Node;
use sakuin_rest::endpoint::{PendingReply, Reply, Request, defer};
use serde_json::{Value, json};

/// What a request does to the persistent settings, or to the transient ones.
#[derive(Clone, Copy, Default)]
struct Update {
    resets: bool,
    sets: Settings,
}

pub(super) fn get(node: Arc<Node>, request: &Request) -> Result<PendingReply> {
    request.skip_master_options()?;
    request.duration("timeout")?;
    let (is_flat, all) = (request.flag("flat_settings")?, node.state().cluster.settings);
    let RestSettings { persistent, transient, .. } = all.rest;
    // A value from the manifest overrides one set over REST, so it is the one shown.
    let shown = |set| if all.declared.or(set) == set { set } else { Settings::default() };
    let (persistent, transient) = (all.declared.or(persistent), shown(transient));
    let mut reply = json!({
        "persistent": render(persistent, is_flat),
        "transient": render(transient, is_flat),
    });
    if request.flag("include_defaults")? {
        let is_unset = transient.or(persistent) == Settings::default();
        let defaults = if is_unset { Settings::DEFAULTS } else { Settings::default() };
        reply["defaults"] = render(defaults, is_flat);
    }
    defer(async move { Ok(Reply::json(&reply)) })
}

pub(super) fn put(node: Arc<Node>, request: &Request) -> Result<PendingReply> {
    let (timeout, is_flat) = (request.timeout()?, request.flag("flat_settings")?);
    let body = request.required_json()?;
    let mut body = Object::new("cluster_update_settings_request", &body)?;
    let persistent = body.read("persistent", Update::read)?.unwrap_or_default();
    let transient = body.read("transient", Update::read)?.unwrap_or_default();
    body.finish()?;
    defer(async move {
        let change = |all: &mut RestSettings| {
            persistent.apply(&mut all.persistent);
            transient.apply(&mut all.transient);
        };
        let acknowledged = node.metadata().put_cluster_settings(change, timeout).await?;
        Ok(Reply::json(&json!({
            "acknowledged": acknowledged,
            "persistent": render(persistent.sets, is_flat),
            "transient": render(transient.sets, is_flat),
        })))
    })
}

impl Update {
    fn read(scope: &str, given: &Value) -> Result<Self> {
        let mut update = Self::default();
        for (name, value) in json::object(scope, given)? {
            update.add(scope, name, value)?;
        }
        Ok(update)
    }

    /// A setting that sakuin lacks is never set, so resetting it succeeds.
    fn add(&mut self, scope: &str, name: &str, value: &Value) -> Result<()> {
        match value {
            Value::Object(members) => {
                for (key, value) in members {
                    self.add(scope, &format!("{name}.{key}"), value)?;
                }
            }
            Value::Null => {
                self.resets |= json::matches_pattern(name, Settings::DESTRUCTIVE_REQUIRES_NAME);
            }
            _ if name == Settings::DESTRUCTIVE_REQUIRES_NAME => {
                self.sets.destructive_requires_name = Some(json::boolean(name, value)?);
            }
            _ => return Err(Error::unsupported(format_args!("{scope} cluster setting [{name}]"))),
        }
        Ok(())
    }

    fn apply(self, settings: &mut Settings) {
        *settings = if self.resets { self.sets } else { self.sets.or(*settings) };
    }
}

fn render(Settings { destructive_requires_name }: Settings, is_flat: bool) -> Value {
    let entry =
        |value: bool| (Settings::DESTRUCTIVE_REQUIRES_NAME.into(), value.to_string().into());
    let flat: Map = destructive_requires_name.map(entry).into_iter().collect();
    if is_flat { flat } else { settings::nest(&flat) }.into()
}

//! Parses the REST bodies of templates, ILM policies and aliases. `sakuin migrate` also validates
//! with these.

use std::collections::BTreeMap;

use sakuin_cluster::TemplateKind::{Component, Index, Legacy};
use sakuin_cluster::{AliasProperties, DataStream, IndexConfig, Retention, Template, TemplateKind};
use sakuin_dsl::json::{self, Map, Object};
use sakuin_dsl::{Error, Result};
use serde_json::Value;

pub const OPTIONAL_COMPONENTS: &str = "ignore_missing_component_templates";

pub fn read_template(body: &Value, kind: TemplateKind) -> Result<Template> {
    let mut body = Object::new("template", body)?;
    let mut template = Template { version: body.integer("version")?, ..Template::default() };
    if kind != Component {
        let patterns = body.strings("index_patterns")?.filter(|patterns| !patterns.is_empty());
        template.patterns =
            patterns.ok_or_else(|| Error::validation("index patterns are missing"))?;
    }
    if kind == Legacy {
        template.priority = body.integer("order")?;
        template.index = read_index_config(&mut body)?;
        return body.finish().map(|()| template);
    }
    if kind == Index {
        template.data_stream = body.read("data_stream", read_data_stream)?;
        template.allow_auto_create = body.boolean("allow_auto_create")?;
        template.optional_components = body.strings(OPTIONAL_COMPONENTS)?.unwrap_or_default();
        template.priority = body.integer::<u32>("priority")?.map(i64::from);
        template.composed_of = body.strings("composed_of")?.unwrap_or_default();
    }
    template.deprecated = body.boolean("deprecated")?;
    template.meta = body.read("_meta", json::object)?.cloned().unwrap_or_default();
    if let Some(index) =
        if kind == Index { body.get("template") } else { Some(body.required("template")?) }
    {
        let mut index = Object::new("template", index)?;
        index.refuse(&["data_stream_options"])?;
        template.retention = index.read("lifecycle", read_lifecycle)?.flatten();
        template.index = read_index_config(&mut index)?;
        index.finish()?;
    }
    if kind == Index && template.retention.is_some() && template.data_stream.is_none() {
        return Err(Error::illegal_argument(
            "[lifecycle] can only be used in combination with a data stream",
        ));
    }
    body.finish().map(|()| template)
}

fn read_data_stream(name: &str, value: &Value) -> Result<DataStream> {
    let mut given = Object::new(name, value)?;
    let field = given.read("timestamp_field", |name, value| {
        let mut field = Object::new(name, value)?;
        let name = json::string("name", field.required("name")?)?.to_owned();
        field.finish().map(|()| name)
    })?;
    let stream = DataStream {
        hidden: given.boolean("hidden")?,
        allow_custom_routing: given.boolean("allow_custom_routing")?,
        timestamp_field: field,
    };
    given.finish().map(|()| stream)
}

/// Elasticsearch's `lifecycle` of a stream or template. `None` if it is not enabled.
pub fn read_lifecycle(name: &str, value: &Value) -> Result<Option<Retention>> {
    let mut given = Object::new(name, value)?;
    given.refuse(&["downsampling"])?;
    let delete_after = given.text("data_retention")?.map(String::from);
    let is_enabled = given.boolean("enabled")?.unwrap_or(true);
    given.finish().map(|()| is_enabled.then(|| Retention { delete_after, ..Retention::default() }))
}

/// The body of `PUT _ilm/policy`.
pub fn read_policy(body: &Value) -> Result<Template> {
    let mut body = Object::new("put_lifecycle_request", body)?;
    let mut policy = Object::new("policy", body.required("policy")?)?;
    let template = Template {
        phases: json::object("phases", policy.required("phases")?)?.clone(),
        meta: policy.read("_meta", json::object)?.cloned().unwrap_or_default(),
        deprecated: policy.boolean("deprecated")?,
        ..Template::default()
    };
    policy.finish().and(body.finish()).map(|()| template)
}

pub fn read_index_config(body: &mut Object) -> Result<IndexConfig> {
    Ok(IndexConfig {
        settings: body.read("settings", json::object)?.cloned().unwrap_or_default(),
        mappings: body.read("mappings", json::object)?.cloned().unwrap_or_default(),
        aliases: body
            .read("aliases", json::object)?
            .map(read_alias_map)
            .transpose()?
            .unwrap_or_default(),
    })
}

/// The `aliases` of a new index.
fn read_alias_map(aliases: &Map) -> Result<BTreeMap<String, AliasProperties>> {
    aliases.iter().map(|(name, body)| Ok((name.clone(), read_alias(name, body)?))).collect()
}

pub fn read_alias(name: &str, body: &Value) -> Result<AliasProperties> {
    let mut body = Object::new(name, body)?;
    let properties = read_properties(&mut body)?;
    body.finish()?;
    Ok(properties)
}

pub fn read_properties(body: &mut Object) -> Result<AliasProperties> {
    let routing = body.text("routing")?;
    let mut routing_for = |key| {
        Ok::<_, Error>(
            body.text(key)?.or(routing.clone()).filter(|it| !it.is_empty()).map(String::from),
        )
    };
    Ok(AliasProperties {
        index_routing: routing_for("index_routing")?,
        search_routing: routing_for("search_routing")?,
        filter: body.read("filter", json::object)?.cloned().unwrap_or_default(),
        is_write_index: body.boolean("is_write_index")?,
        is_hidden: body.boolean("is_hidden")?,
    })
}

//! Compiles a canonical mapping to a [`Schema`], and checks the rules that involve several fields:
//! mapping limits, field aliases and `copy_to`.

use std::sync::Arc;

use foldhash::HashMap;
use sakuin_analysis::Analysis;
use sakuin_plan::{Similarities, Similarity};
use serde_json::Value;

use super::dynamic_templates::DynamicTemplates;
use super::merge::type_of;
use super::params::Definition;
use super::schema::{Fields, unparsable};
use super::{
    Child, Dynamic, Field, FieldKind, ObjectField, Schema, SourceSpec, canonical, join, runtime,
    subobjects, timestamp, types,
};
use crate::json::Map;
use crate::settings::{MappingLimits, NamedSimilarities, NamedSimilarity, Settings};
use crate::{Error, Result};

struct Compiler<'a> {
    analysis: &'a Analysis,
    limits: &'a MappingLimits,
    similarities: &'a NamedSimilarities,
    /// For each target of `copy_to`, the fields that copy to it.
    copied_from: HashMap<String, Vec<String>>,
    fields: Fields,
    objects: HashMap<String, Arc<ObjectField>>,
    aliases: Vec<Alias>,
    count: usize,
}

struct Alias {
    name: String,
    target: String,
    nested_path: Option<String>,
}

/// What a field inherits from its enclosing objects.
#[derive(Clone, Copy)]
pub(super) struct Scope<'a> {
    pub dynamic: Dynamic,
    pub depth: usize,
    pub nested_path: Option<&'a str>,
    pub nested_depth: usize,
}

pub(super) fn schema(
    settings: Settings,
    analysis: Arc<Analysis>,
    mut mappings: Map,
) -> Result<Schema> {
    canonical::sort_and_drop_defaults(&mut mappings);
    runtime::tidy(&mut mappings);
    let runtime = mappings.get("runtime").and_then(Value::as_object).map(runtime::fields);
    let runtime = runtime.transpose().map_err(unparsable)?.unwrap_or_default();
    let mut compiler = Compiler::new(&analysis, &settings, 0);
    runtime.keys().try_for_each(|name| compiler.count_field(name))?;
    compiler.find_copies("", &mappings);
    let scope = Scope { dynamic: Dynamic::True, depth: 1, nested_path: None, nested_depth: 0 };
    let root = compiler.object("", &mappings, scope)?;
    compiler.check_nested_count()?;
    compiler.check_copies()?;
    let constants = compiler.constants();
    compiler.resolve_aliases()?;
    compiler.check_context_paths()?;
    let Compiler { mut fields, objects, count: field_count, copied_from, .. } = compiler;
    let has_unmapped_copies = copied_from.keys().any(|target| !fields.contains_key(target));
    fields.sort_keys();
    let templates = DynamicTemplates::new(&mappings).map_err(unparsable)?;
    let source = mappings.get("_source").unwrap_or(&Value::Null);
    let source = SourceSpec {
        enabled: source["enabled"] != false,
        includes: names(source.get("includes")),
        excludes: names(source.get("excludes")),
    };
    let timestamp = timestamp::required_field(&mappings);
    let of_fields = fields.values().map(|field| (field.name.as_str(), field.similarity.scoring));
    let similarities = Similarities::new(settings.similarities.index_default().scoring, of_fields);
    let schema = Schema {
        similarities,
        settings,
        analysis,
        mappings,
        fields,
        runtime,
        objects,
        source,
        timestamp,
        root,
        templates,
        constants,
        field_count,
        has_unmapped_copies,
    };
    schema.check_timestamp_field().map(|()| schema)
}

/// Compiles one new field or object without recompiling `schema`. `count` is the total number of
/// fields, and is increased by those added.
pub(super) fn addition(
    schema: &Schema,
    (parent, scope): (&str, Scope),
    (name, json): (&str, &Map),
    count: &mut usize,
) -> Result<Child> {
    let mut compiler = Compiler::new(&schema.analysis, &schema.settings, *count);
    let child = compiler.child(parent, name, json, scope)?;
    *count = compiler.count;
    Ok(child)
}

fn names(list: Option<&Value>) -> Vec<String> {
    let items = list.and_then(Value::as_array).into_iter().flatten();
    items.filter_map(Value::as_str).map(Into::into).collect()
}

pub(super) fn children<'a>(
    node: &'a Map,
    key: &str,
) -> impl Iterator<Item = (&'a String, &'a Map)> + use<'a> {
    let members = node.get(key).and_then(Value::as_object).into_iter().flatten();
    members.filter_map(|(name, child)| Some((name, child.as_object()?)))
}

fn exceeded(what: &str, limit: usize, detail: &str) -> Error {
    let setting = what.trim_start_matches("mapping ").replace(' ', "_");
    Error::illegal_argument(format!(
        "Limit of {what} [{limit}] has been exceeded{detail} ([index.mapping.{setting}.limit])"
    ))
}

impl<'a> Compiler<'a> {
    fn new(analysis: &'a Analysis, settings: &'a Settings, count: usize) -> Self {
        let (copied_from, fields, objects, aliases) = Default::default();
        let (limits, similarities) = (&settings.mapping, &settings.similarities);
        Self { analysis, limits, similarities, copied_from, fields, objects, aliases, count }
    }

    fn find_copies(&mut self, path: &str, node: &Map) {
        for target in names(node.get("copy_to")) {
            self.copied_from.entry(target).or_default().push(path.to_owned());
        }
        children(node, "properties").for_each(|(name, it)| self.find_copies(&join(path, name), it));
    }

    fn object(&mut self, path: &str, json: &Map, outer: Scope) -> Result<Arc<ObjectField>> {
        if outer.depth > self.limits.depth {
            let detail = format!(" due to object field [{path}]");
            return Err(exceeded("mapping depth", self.limits.depth, &detail));
        }
        let (nested, is_flat) = (type_of(json) == "nested", subobjects::is_flat(json));
        if is_flat {
            subobjects::check_distinct(path, json)?;
        }
        let scope = Scope {
            dynamic: match json.get("dynamic").and_then(Value::as_str) {
                None => outer.dynamic,
                Some("true") => Dynamic::True,
                Some("false") => Dynamic::False,
                Some(_) => Dynamic::Strict,
            },
            depth: outer.depth + 1,
            nested_path: if nested { Some(path) } else { outer.nested_path },
            nested_depth: outer.nested_depth + usize::from(nested),
        };
        let children = children(json, "properties")
            .map(|(name, child)| Ok((name.clone(), self.child(path, name, child, scope)?)));
        Ok(Arc::new(ObjectField {
            children: children.collect::<Result<_>>()?,
            path: path.to_owned(),
            nested,
            is_flat,
            enabled: json.get("enabled") != Some(&Value::Bool(false)),
            include_in_parent: json.get("include_in_parent") == Some(&Value::Bool(true)),
            include_in_root: json.get("include_in_root") == Some(&Value::Bool(true)),
            dynamic: scope.dynamic,
        }))
    }

    fn child(&mut self, parent: &str, name: &str, json: &Map, scope: Scope) -> Result<Child> {
        self.count_field(name)?;
        let path = join(parent, name);
        match type_of(json) {
            "object" | "nested" => {
                let object = self.object(&path, json, scope)?;
                self.objects.insert(path, object.clone());
                Ok(Child::Object(object))
            }
            types::ALIAS => {
                let target = json.get("path").and_then(Value::as_str).ok_or_else(|| {
                    let reason =
                        format!("The [path] property must be specified for field [{path}].");
                    Error::mapper_parsing(reason)
                })?;
                let nested_path = scope.nested_path.map(Into::into);
                self.aliases.push(Alias { name: path, target: target.into(), nested_path });
                Ok(Child::Alias)
            }
            _ => self.field(&path, &path, json, scope).map(Child::Field),
        }
    }

    /// `source` is the path of the field's values in a document: the parent's path for a
    /// multi-field, and otherwise `path`.
    fn field(&mut self, path: &str, source: &str, json: &Map, scope: Scope) -> Result<Arc<Field>> {
        let (type_name, field_type) = types::find(path, type_of(json))?;
        let (analysis, limits, params) = (self.analysis, self.limits, field_type.params);
        let definition = Definition { name: path, type_name, params, json, analysis, limits };
        let kind = (field_type.build)(&definition).map_err(unparsable)?;
        let mut field = Field::new(&definition, kind).map_err(unparsable)?;
        field.nested_path = scope.nested_path.map(Into::into);
        field.similarity = match definition.given("similarity") {
            Some(name) => self.similarities.find(name, path).map_err(unparsable)?,
            // It keeps no frequencies, and each term or phrase that matches scores its boost.
            None if type_name == "match_only_text" => {
                NamedSimilarity { scoring: Similarity::Boolean, ..NamedSimilarity::default() }
            }
            None => self.similarities.index_default(),
        };
        field.nested_depth = scope.nested_depth;
        field.copy_to = names(json.get("copy_to"));
        field.source_paths = vec![source.to_owned()];
        field.source_paths.extend(self.copied_from.get(source).into_iter().flatten().cloned());
        for (name, child) in children(json, "fields") {
            self.count_field(name)?;
            let multi = self.field(&join(path, name), source, child, scope)?;
            field.multi_fields.extend(multi.multi_fields.iter().cloned());
            field.multi_fields.push(multi);
        }
        for implied in field.implied_fields() {
            self.count_field("")?;
            self.fields.insert(implied.name.clone(), implied.clone());
            field.multi_fields.push(implied);
        }
        let field = Arc::new(field);
        self.fields.insert(path.to_owned(), field.clone());
        Ok(field)
    }

    fn count_field(&mut self, name: &str) -> Result<()> {
        self.count += 1;
        if self.count > self.limits.total_fields {
            return Err(exceeded("total fields", self.limits.total_fields, ""));
        }
        let limit = self.limits.field_name_length;
        if name.chars().count() > limit {
            return Err(Error::illegal_argument(format!(
                "Field name [{name}] is longer than the limit of [{limit}] characters \
                 ([index.mapping.field_name_length.limit])"
            )));
        }
        Ok(())
    }

    fn constants(&self) -> Vec<(String, String)> {
        let constants = self.fields.values().filter_map(|field| match &field.kind {
            FieldKind::Constant(value) => Some((field.name.clone(), value.clone()?)),
            _ => None,
        });
        constants.collect()
    }

    fn check_nested_count(&self) -> Result<()> {
        if self.objects.values().filter(|it| it.nested).count() > self.limits.nested_fields {
            return Err(exceeded("nested fields", self.limits.nested_fields, ""));
        }
        Ok(())
    }

    fn check_copies(&self) -> Result<()> {
        let copies = self.fields.values().flat_map(|it| it.copy_to.iter().map(move |to| (it, to)));
        for (field, target) in copies {
            canonical::check_name(target)?;
            let parents = || target.match_indices('.').map(|(dot, _)| &target[..dot]);
            let is_nested = |path: &&str| self.objects.get(*path).is_some_and(|it| it.nested);
            let encloses = |nested: &str| field.name.starts_with(&format!("{nested}."));
            let problem = if self.objects.contains_key(target) {
                "it is mapped as an object"
            } else if self.aliases.iter().any(|alias| alias.name == *target) {
                "it is a field alias"
            } else if parents().any(|parent| self.fields.contains_key(parent))
                && self.fields.get(target).is_none_or(|it| it.source_paths.first() != Some(target))
            {
                "it is a multi field"
            } else if !parents().filter(is_nested).all(encloses) {
                "it is in a nested object that does not hold the source"
            } else if super::METADATA_FIELDS.contains(&target.as_str()) {
                "it is a metadata field"
            } else {
                continue;
            };
            let source = &field.name;
            let reason = format!("Cannot copy [{source}] to field [{target}] since {problem}");
            return Err(Error::illegal_argument(reason));
        }
        Ok(())
    }

    fn check_context_paths(&self) -> Result<()> {
        for field in self.fields.values() {
            for context in field.completion().iter().flat_map(|it| &it.contexts) {
                let found = context.path.as_ref().and_then(|path| self.fields.get(path));
                context.check_path(field, found.map(|it| &**it))?;
            }
        }
        Ok(())
    }

    fn resolve_aliases(&mut self) -> Result<()> {
        for Alias { name, target, nested_path } in &self.aliases {
            let problem = match self.fields.get(target).filter(|field| field.name == *target) {
                Some(field) if field.nested_path == *nested_path => {
                    self.fields.insert(name.clone(), field.clone());
                    continue;
                }
                Some(_) => "an alias must have the same nested scope as its target",
                None if self.aliases.iter().any(|alias| alias.name == *target) => {
                    "an alias cannot refer to another alias"
                }
                None => "an alias must refer to an existing field in the mappings",
            };
            return Err(Error::mapper_parsing(format!(
                "Invalid [path] value [{target}] for field alias [{name}]: {problem}."
            )));
        }
        Ok(())
    }
}

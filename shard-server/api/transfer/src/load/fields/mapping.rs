//! Mapping inference for `sakuin load`: infers mappings for the fields that an index does not map
//! yet, choosing types that hold every value in the input.

use anyhow::{Result, bail};
use serde_json::{Map, Value, json};

use super::super::csv::DateOrder;
use super::Kind::{
    Blank, Boolean, Date, Decimal, DynamicKeys, Fraction, Huge, Long, Natural, Negative,
    NegativeLong, Object, Point, Shape, Text, Unsigned,
};
use super::dates::Ambiguous;
use super::templates::DynamicTemplates;
use super::{Field, Fields, Kind};

const INTEGER_TYPES: [&str; 5] = ["byte", "short", "integer", "long", "unsigned_long"];
const OBJECTS: [Kind; 4] = [Object, DynamicKeys, Point, Shape];

#[derive(Clone, Copy)]
pub(in crate::load) struct MappingOptions {
    pub date_order: Option<DateOrder>,
    /// Whether fractions may go into a field of integers.
    pub coerces: bool,
}

#[derive(Default)]
pub(in crate::load) struct NewMappings {
    pub properties: Map<String, Value>,
    pub notes: Vec<String>,
    /// Whether dynamic mapping, which goes by a field's first value, could pick a type that later
    /// values do not fit.
    pub are_needed: bool,
}

impl Fields {
    /// `index` is the index's entry in the reply to `GET /{index}`.
    pub fn new_mappings(
        &self,
        index: &Value,
        mapping_options: MappingOptions,
    ) -> Result<NewMappings> {
        let (root, mut new_mappings) = (&index["mappings"], NewMappings::default());
        // If the dynamic templates cannot be compiled here, for example without the server's
        // dictionary files, new fields are left to the server.
        let templates = DynamicTemplates::of(index);
        let is_dynamic = templates.is_ok();
        let templates = templates.ok().flatten();
        let mut mapper =
            Mapper { root, mapping_options, templates, path: Vec::new(), out: &mut new_mappings };
        let properties = mapper.children(&self.root, root, is_dynamic)?;
        Ok(NewMappings { properties, ..new_mappings })
    }
}

struct Mapper<'a> {
    root: &'a Value,
    mapping_options: MappingOptions,
    templates: Option<DynamicTemplates>,
    path: Vec<&'a str>,
    out: &'a mut NewMappings,
}

impl<'a> Mapper<'a> {
    fn children(
        &mut self,
        object: &'a Field,
        mapped: &Value,
        inherited: bool,
    ) -> Result<Map<String, Value>> {
        let is_dynamic = mapped.get("dynamic").map_or(inherited, |it| it == true || it == "true");
        let mut properties = Map::new();
        for (name, field) in object.children.iter().filter(|(_, field)| !field.kinds.is_empty()) {
            self.path.push(name);
            let addition = match mapped["properties"].get(name) {
                Some(mapped) => self.extend_mapped_field(field, mapped, is_dynamic)?,
                None if is_dynamic => self.map_new_field(field)?,
                None => None,
            };
            properties.extend(addition.map(|addition| (name.clone(), addition)));
            self.path.pop();
        }
        Ok(properties)
    }

    fn extend_mapped_field(
        &mut self,
        field: &'a Field,
        mapped: &Value,
        is_dynamic: bool,
    ) -> Result<Option<Value>> {
        let kind = mapped["type"].as_str().unwrap_or("object");
        // With `coerce` off, the index rejects those rows.
        let truncates = INTEGER_TYPES.contains(&kind) && mapped["coerce"] != false;
        if let Some(example) =
            field.example_of(Fraction).filter(|_| truncates && !self.mapping_options.coerces)
        {
            bail!(
                "{example} has a fraction, but the index maps [{}] as {kind}; load into an index that maps it as double, or give --coerce to have searches see only the whole part",
                self.path.join(".")
            );
        }
        if !matches!(kind, "object" | "nested") || mapped["enabled"] == false {
            return Ok(None);
        }
        let properties = self.children(field, mapped, is_dynamic)?;
        Ok((!properties.is_empty()).then(|| json!({"type": kind, "properties": properties})))
    }

    fn map_new_field(&mut self, field: &'a Field) -> Result<Option<Value>> {
        let (mut mapping, note) = self.infer(field);
        let sample = match mapping["type"].as_str().unwrap_or_default() {
            "text" | "date" if !field.is_column && self.has_own_detection() => return Ok(None),
            "text" => json!("text"),
            "date" => json!("2000-01-01"),
            "boolean" => json!(true),
            "double" => json!(0.5),
            "long" | "unsigned_long" => json!(1),
            _ => json!({}),
        };
        match self.templates.as_ref().map(|all| all.mapping_for(&self.path, sample)).transpose() {
            Err(_) => return Ok(None),
            Ok(Some(Some(mut given))) => {
                if given["type"] == "date"
                    && given["format"].is_null()
                    && !mapping["format"].is_null()
                {
                    given["format"] = mapping["format"].take();
                }
                mapping = given;
            }
            Ok(_) => self.out.notes.extend(note),
        }
        self.out.are_needed |= field.kinds.len() > 1 || field.is_column;
        if let Some(inner) = self.extend_mapped_field(field, &mapping, true)? {
            mapping["properties"] = inner["properties"].clone();
        }
        Ok(Some(mapping))
    }

    fn has_own_detection(&self) -> bool {
        self.root["numeric_detection"] == true || self.root.get("dynamic_date_formats").is_some()
    }

    /// The mapping that holds every value, with a note for the user if a few values forced it.
    fn infer(&self, field: &Field) -> (Value, Option<String>) {
        let name = self.path.join(".");
        let values = || field.kinds.iter().filter(|(kind, _)| *kind != Blank);
        let all_in = |kinds: &[Kind]| values().all(|(kind, _)| kinds.contains(kind));
        let text = json!({"type": "text", "fields": {"keyword": {"type": "keyword", "ignore_above": 256}}});
        let typed = |kind: &str| match field.has(Blank) {
            true => json!({"type": kind, "ignore_malformed": true}),
            false => json!({"type": kind}),
        };
        let mapping = if OBJECTS.iter().any(|kind| field.has(*kind)) {
            return infer_object(field, &name);
        } else if all_in(&[Text]) || field.kinds[0].0 == Text && all_in(&[Text, Date]) {
            text
        } else if all_in(&[Boolean]) && !field.has(Blank) {
            typed("boolean")
        } else if all_in(&[Natural, Negative, Long, NegativeLong]) {
            typed("long")
        } else if all_in(&[Natural, Long, Unsigned]) {
            typed("unsigned_long")
        } else if all_in(&[Natural, Negative, Decimal, Fraction]) {
            typed("double")
        } else if !all_in(&[Date]) {
            let odd = [Text, Huge, Unsigned, Long, NegativeLong, Date, Blank, Boolean];
            let example = odd.into_iter().find_map(|kind| field.example_of(kind));
            let note = |example| {
                format!(
                    "{example} keeps the field [{name}] as text, since no other type holds all its values"
                )
            };
            return (text, example.map(note));
        } else if self.root["date_detection"] == false && !field.is_column {
            text
        } else {
            let mut date = typed("date");
            match field.dates.format(self.mapping_options.date_order) {
                Ok(format) => format.into_iter().for_each(|format| date["format"] = format.into()),
                Err(Ambiguous) => {
                    let note = |example| {
                        format!(
                            "{example} may have the day or the month first, so the field [{name}] is text; --date-order makes it a date"
                        )
                    };
                    return (text, field.example_of(Date).map(note));
                }
            }
            date
        };
        (mapping, None)
    }
}

fn infer_object(field: &Field, name: &str) -> (Value, Option<String>) {
    if let Some((_, example)) = field.kinds.iter().find(|(kind, _)| !OBJECTS.contains(kind)) {
        let note = format!(
            "{example} is in the field [{name}], which also holds objects; it is stored, but cannot be searched"
        );
        return (json!({"type": "object", "enabled": false}), Some(note));
    }
    if let Some(example) = field.example_of(DynamicKeys) {
        let note = format!("{example} is a key that cannot be a field, so [{name}] is flattened");
        return (json!({"type": "flattened", "ignore_above": 256, "depth_limit": 100}), Some(note));
    }
    match field.example_of(Shape) {
        _ if field.has(Object) || !field.has(Point) => (json!({"type": "object"}), None),
        None => (json!({"type": "geo_point"}), None),
        Some(example) => (
            json!({"type": "geo_point", "ignore_malformed": true}),
            Some(format!("{example} is no point; only the points of [{name}] can be searched")),
        ),
    }
}

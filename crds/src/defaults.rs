//! Adjusts the generated CRD schemas so that every optional spec field accepts null, mostly by
//! giving maps and lists an empty default.
//!
//! When server-side apply removes the last key of a map, it leaves `null` and not `{}`. The API
//! server replaces a null with the field's default, and refuses the object if there is none. Making
//! the fields nullable would instead store a null, which older releases cannot read.

use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::{
    CustomResourceDefinition, JSON, JSONSchemaProps, JSONSchemaPropsOrArray, JSONSchemaPropsOrBool,
};
use serde_json::json;

pub(crate) fn add(mut definition: CustomResourceDefinition) -> CustomResourceDefinition {
    let specs = definition.spec.versions.iter_mut().filter_map(|version| {
        version.schema.as_mut()?.open_api_v3_schema.as_mut()?.properties.as_mut()?.get_mut("spec")
    });
    for spec in specs {
        default_to_empty(spec);
        add_within(spec);
    }
    definition
}

fn add_within(schema: &mut JSONSchemaProps) {
    enum_to_pattern(schema);
    for (name, field) in schema.properties.iter_mut().flatten() {
        if !schema.required.iter().flatten().any(|required| required == name) {
            default_to_empty(field);
        }
        add_within(field);
    }
    if let Some(JSONSchemaPropsOrBool::Schema(values)) = &mut schema.additional_properties {
        default_to_empty(values);
        add_within(values);
    }
    if let Some(JSONSchemaPropsOrArray::Schema(items)) = &mut schema.items {
        add_within(items);
    }
}

/// The API server refuses a null for an `enum`, even one that lists it.
fn enum_to_pattern(field: &mut JSONSchemaProps) {
    if let Some(values) = field.enum_.take_if(|_| field.nullable == Some(true)) {
        let names: Vec<_> = values.iter().filter_map(|value| value.0.as_str()).collect();
        field.pattern = Some(format!("^({})$", names.join("|")));
    }
}

fn default_to_empty(field: &mut JSONSchemaProps) {
    // A default has to be valid itself.
    let may_be_empty = field.required.is_none() && field.min_items.is_none();
    if field.default.is_none() && field.nullable != Some(true) && may_be_empty {
        field.default = match field.type_.as_deref() {
            Some("object") => Some(JSON(json!({}))),
            Some("array") => Some(JSON(json!([]))),
            _ => None,
        };
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    /// The optional fields in which the API server would refuse a null.
    fn refusing_null(schema: &Value, path: &str) -> Vec<String> {
        let named = schema["properties"].as_object().into_iter().flatten();
        let values = schema.get("additionalProperties").filter(|it| it.is_object());
        let mut found = Vec::new();
        for (name, field) in named.map(|(name, it)| (&**name, it)).chain(values.map(|it| ("*", it)))
        {
            let path = format!("{path}.{name}");
            let is_required =
                schema["required"].as_array().is_some_and(|it| it.contains(&json!(name)));
            let takes_null = match field["nullable"].as_bool() {
                Some(true) => field["enum"].is_null(),
                _ => !field["default"].is_null(),
            };
            if !is_required && !takes_null {
                found.push(path.clone());
            }
            found.extend(refusing_null(field, &path));
            found.extend(refusing_null(&field["items"], &path));
        }
        found
    }

    #[test]
    fn every_optional_field_of_a_spec_takes_a_null() {
        for definition in crate::definitions() {
            let version = json!(definition.spec.versions[0]);
            let spec = &version["schema"]["openAPIV3Schema"]["properties"]["spec"];
            assert_eq!(refusing_null(spec, &definition.spec.names.kind), [""; 0]);
        }
    }
}

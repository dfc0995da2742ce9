//! A template's data as fields, one for each property of its schema, or else as JSON.

use crier_app::templates::TemplateView;
use serde_json::{Map, Value};

use crate::pages::prelude::*;
use crate::words::label;

pub struct Variable {
    name: String,
    pub field: String,
    pub label: String,
    pub hint: String,
    pub example: String,
    is_text: bool,
}

/// Those that are required come first.
fn of(template: &TemplateView) -> Vec<Variable> {
    let Some(schema) = &template.definition.variables else { return Vec::new() };
    let required = schema["required"].as_array().map_or(&[][..], Vec::as_slice);
    let place = |name: &str| required.iter().position(|each| each == name);
    let variable = |(name, property): (&String, &Value)| {
        let kind = property["type"].as_str().unwrap_or("string");
        let as_json = if matches!(kind, "array" | "object" | "boolean") {
            format!("A JSON {kind}.")
        } else {
            String::new()
        };
        Variable {
            name: name.clone(),
            field: format!("data.{name}"),
            label: property["title"].as_str().map_or_else(|| label(name), String::from)
                + place(name).map_or(" (optional)", |_| ""),
            hint: property["description"].as_str().map_or(as_json, String::from),
            example: template
                .definition
                .examples
                .first()
                .and_then(|data| data.get(name))
                .map(typed)
                .unwrap_or_default(),
            is_text: kind == "string",
        }
    };
    let mut variables: Vec<_> =
        schema["properties"].as_object().into_iter().flatten().map(variable).collect();
    variables.sort_by_key(|variable| place(&variable.name).unwrap_or(usize::MAX));
    variables
}

fn typed(value: &Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), String::from)
}

/// The fields to show. There are none once the data is typed as JSON.
pub fn shown(template: &TemplateView, form: &Form) -> Vec<Variable> {
    if form.filled("data").is_some() { Vec::new() } else { of(template) }
}

pub fn read(template: &TemplateView, form: &Form) -> crier_app::Result<Value> {
    if let Some(json) = form.filled("data") {
        let invalid = |error| Refusal::invalid("invalid_json", "data", format!("This is not JSON: {error}."));
        return serde_json::from_str(&json).map_err(invalid);
    }
    // What is not JSON stays text, so that the schema names what was expected.
    let entry = |variable: Variable| {
        let text = form.filled(&variable.field)?;
        let value = serde_json::from_str(&text).ok().filter(|_| !variable.is_text);
        Some((variable.name, value.unwrap_or(Value::String(text))))
    };
    Ok(of(template).into_iter().filter_map(entry).collect::<Map<_, _>>().into())
}

/// Uses the fields if they give back exactly this data, and JSON if not.
pub fn fill(template: &TemplateView, data: &Value, form: &mut Form) {
    let values =
        || of(template).into_iter().filter_map(|each| Some((each.field, typed(data.get(&each.name)?))));
    let fits_a_line = values().all(|(_, value)| !value.contains('\n'));
    if fits_a_line && read(template, &Form::of(values())).is_ok_and(|read| read == *data) {
        values().for_each(|(field, value)| form.add(field, value));
    } else {
        form.set("data", format_args!("{data:#}"));
    }
}

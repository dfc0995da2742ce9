//! The API's reference, read from its OpenAPI document.

use std::collections::BTreeSet;
use std::sync::Arc;

use axum::Extension;
use serde_json::Value;

use crate::pages::prelude::*;

/// The OpenAPI document, which the router is given as an extension.
#[derive(Clone)]
pub struct ApiDocument(pub Arc<Value>);

pub fn add(routes: &mut Routes) {
    routes.org().get("/reference", page);
}

#[derive(Template)]
#[template(path = "reference.html")]
struct Reference<'a> {
    v: &'a Visit,
    tags: BTreeSet<&'a str>,
    tag: &'a str,
    operations: Vec<Operation<'a>>,
}

struct Operation<'a> {
    method: String,
    path: &'a str,
    summary: &'a str,
    description: &'a str,
    /// Each group of fields under its heading.
    groups: Vec<(&'static str, Vec<Field<'a>>)>,
}

struct Field<'a> {
    name: &'a str,
    kind: String,
    required: bool,
    description: &'a str,
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

fn items(value: &Value) -> impl Iterator<Item = &Value> {
    value.as_array().into_iter().flatten()
}

fn entries(value: &Value) -> impl Iterator<Item = (&String, &Value)> {
    value.as_object().into_iter().flatten()
}

/// Looks through references, and through the choice between a schema and null.
fn resolve<'a>(document: &'a Value, schema: &'a Value) -> &'a Value {
    let referred = text(&schema["$ref"]).strip_prefix('#').and_then(|pointer| document.pointer(pointer));
    let present = items(&schema["oneOf"]).find(|choice| choice["type"] != "null");
    referred.or(present).map_or(schema, |inner| resolve(document, inner))
}

fn kind(document: &Value, schema: &Value) -> String {
    let schema = resolve(document, schema);
    let choices: Vec<_> = items(&schema["enum"]).map(text).collect();
    match items(&schema["type"]).next().unwrap_or(&schema["type"]).as_str() {
        _ if (1..=6).contains(&choices.len()) => choices.join(" | "),
        Some("array") => format!("list of {}", kind(document, &schema["items"])),
        _ if schema["format"] == "date-time" => "time".into(),
        name => name.unwrap_or("object").into(),
    }
}

fn fields<'a>(document: &'a Value, schema: &'a Value) -> Vec<Field<'a>> {
    let schema = resolve(document, schema);
    let own = entries(&schema["properties"]).map(|(name, property)| Field {
        name,
        kind: kind(document, property),
        required: items(&schema["required"]).any(|required| required == name),
        description: [property]
            .into_iter()
            .chain(items(&property["oneOf"]))
            .find_map(|part| part["description"].as_str())
            .unwrap_or_default(),
    });
    items(&schema["allOf"]).flat_map(|part| fields(document, part)).chain(own).collect()
}

fn operation<'a>(document: &'a Value, path: &'a str, method: &str, details: &'a Value) -> Operation<'a> {
    let query =
        items(&details["parameters"]).filter(|parameter| parameter["in"] == "query").map(|parameter| Field {
            name: text(&parameter["name"]),
            kind: kind(document, &parameter["schema"]),
            required: parameter["required"] == true,
            description: text(&parameter["description"]),
        });
    let body = |message: &'a Value| fields(document, &message["content"]["application/json"]["schema"]);
    let reply = entries(&details["responses"])
        .find(|(status, _)| status.starts_with('2'))
        .map(|(_, reply)| body(reply));
    let reply = reply.into_iter().flatten().map(|field| Field { required: false, ..field }).collect();
    let mut groups =
        vec![("Query", query.collect()), ("Body", body(&details["requestBody"])), ("Reply", reply)];
    groups.retain(|(_, fields): &(_, Vec<_>)| !fields.is_empty());
    Operation {
        method: method.to_uppercase(),
        path,
        summary: text(&details["summary"]),
        description: text(&details["description"]),
        groups,
    }
}

async fn page(v: Visit, Extension(ApiDocument(document)): Extension<ApiDocument>) -> Result {
    let all = || {
        entries(&document["paths"]).flat_map(|(path, methods)| {
            entries(methods).map(move |(method, details)| (path, method, details))
        })
    };
    let tags: BTreeSet<_> = all().map(|(_, _, details)| text(&details["tags"][0])).collect();
    let tag = tags.get(v.query.get("tag")).copied().unwrap_or("posts");
    let shown = all().filter(|(_, _, details)| details["tags"][0] == tag);
    let operations =
        shown.map(|(path, method, details)| operation(&document, path, method, details)).collect();
    show(Reference { v: &v, tags, tag, operations })
}

//! The OpenAPI 3.1 document.

use schemars::generate::SchemaSettings;
use schemars::{JsonSchema, SchemaGenerator};
use serde_json::{Map, Value, json};

use super::auth::Access;
use super::reply::{Reply, json_response};
use super::wire::ErrorBody;

/// What the document says of one route.
pub struct Operation {
    pub method: &'static str,
    pub path: &'static str,
    pub id: &'static str,
    pub summary: &'static str,
    pub access: Access,
    pub headers: Vec<Header>,
    /// [`describe`], for the types in the signature of the route's handler.
    pub describe: fn(&Operation, &mut Schemas) -> Value,
}

/// An optional header of a request.
pub struct Header {
    pub name: &'static str,
    pub description: &'static str,
}

/// A field that may be left out of a request is still always in a reply, so each direction has its own generator.
pub struct Schemas {
    requests: SchemaGenerator,
    replies: SchemaGenerator,
}

pub fn document<'a>(routes: impl Iterator<Item = &'a Operation>) -> Value {
    let settings = SchemaSettings::draft2020_12().with(|it| it.definitions_path = "/components/schemas".into());
    let mut schemas = Schemas {
        requests: settings.clone().for_deserialize().with(|it| it.inline_subschemas = true).into_generator(),
        replies: settings.for_serialize().into_generator(),
    };
    let mut paths = json!({});
    for route in routes {
        paths[route.path][route.method] = (route.describe)(route, &mut schemas);
    }
    let mut document = json!({
        "openapi": "3.1.0",
        "info": {
            "title": "Taskward",
            "version": env!("CARGO_PKG_VERSION"),
            "description": "Runs commands in the background. The token is needed over TCP, and not on the Unix socket.",
        },
        "security": [{"token": []}],
        "paths": paths,
        "components": {
            "schemas": schemas.replies.take_definitions(true),
            "securitySchemes": {"token": {"type": "http", "scheme": "bearer"}},
        },
    });
    simplify_for_generators(&mut document);
    document
}

/// Rewrites what is valid JSON Schema, but is refused or misread by generators of clients.
fn simplify_for_generators(json: &mut Value) {
    match json {
        Value::Array(items) => items.iter_mut().for_each(simplify_for_generators),
        Value::Object(schema) => {
            if schema.get("schema") == Some(&Value::Bool(true)) {
                schema["schema"] = json!({"type": "object"});
            }
            constants_as_enum(schema);
            schema.values_mut().for_each(simplify_for_generators);
        }
        _ => {}
    }
}

/// schemars gives each described variant of an enum a schema of its own. This makes them one `enum` with one description.
fn constants_as_enum(schema: &mut Map<String, Value>) -> Option<()> {
    let choices = schema.get("oneOf")?.as_array()?;
    let summary = schema.get("description").and_then(Value::as_str).unwrap_or_default();
    let (mut words, mut description) = (Vec::new(), format!("{summary}\n"));
    for choice in choices {
        match choice["const"].as_str() {
            Some(word) => {
                description += &format!("\n- `{word}`: {}", choice["description"].as_str().unwrap_or_default());
                words.push(json!(word));
            }
            None => words.extend_from_slice(choice["enum"].as_array()?),
        }
    }
    schema.remove("oneOf");
    let folded = [("type", json!("string")), ("enum", json!(words)), ("description", json!(description.trim()))];
    schema.extend(folded.map(|(keyword, value)| (keyword.to_owned(), value)));
    Some(())
}

/// The operation of a route whose query is a `Q`, whose body is a `B` and whose reply is an `R`.
pub fn describe<Q: JsonSchema, B: JsonSchema, R: Reply>(route: &Operation, schemas: &mut Schemas) -> Value {
    let query = schemas.requests.subschema_for::<Q>().to_value();
    let mut parameters = Vec::from_iter(path_parameter(route.path));
    parameters.extend(query_parameters(&query));
    parameters.extend(route.headers.iter().map(header_parameter));
    let mut operation = json!({
        "operationId": route.id,
        "summary": route.summary,
        "parameters": parameters,
        "responses": R::responses(&mut schemas.replies),
    });
    operation["responses"]["default"] = json_response::<ErrorBody>("An error.", &mut schemas.replies);
    let body = schemas.requests.subschema_for::<B>().to_value();
    if fields(&body).next().is_some() {
        let required = body.get("required").is_some();
        operation["requestBody"] = json!({"required": required, "content": {"application/json": {"schema": body}}});
    }
    if route.access == Access::Anyone {
        operation["security"] = json!([]);
    }
    operation
}

fn fields(schema: &Value) -> impl Iterator<Item = (&String, &Value)> {
    schema["properties"].as_object().into_iter().flat_map(Map::iter)
}

fn path_parameter(path: &str) -> Option<Value> {
    let name = path.split(['{', '}']).nth(1)?;
    let description = match name {
        "id" => "The task's id or a unique prefix of it. With `session`, also its name.",
        _ if path.contains("/nodes/") => "The node's name.",
        _ => "The session's name.",
    };
    Some(
        json!({"name": name, "in": "path", "required": true, "description": description, "schema": {"type": "string"}}),
    )
}

fn query_parameters(query: &Value) -> impl Iterator<Item = Value> {
    fields(query).map(|(name, schema)| {
        let description = schema["description"].as_str().unwrap_or_default();
        json!({"name": name, "in": "query", "description": description, "schema": without_null(schema.clone())})
    })
}

fn header_parameter(Header { name, description }: &Header) -> Value {
    json!({"name": name, "in": "header", "description": description, "schema": {"type": "string"}})
}

/// A query parameter may be left out, but is never null.
fn without_null(mut schema: Value) -> Value {
    for (keyword, null) in [("type", json!("null")), ("enum", Value::Null), ("anyOf", json!({"type": "null"}))] {
        if let Some(Value::Array(choices)) = schema.get_mut(keyword) {
            choices.retain(|choice| *choice != null);
        }
    }
    if let Some([only]) = schema["type"].as_array().map(Vec::as_slice) {
        schema["type"] = only.clone();
    }
    if let Some([only]) = schema["anyOf"].as_array().map(Vec::as_slice) {
        return only.clone();
    }
    if let Some(keywords) = schema.as_object_mut() {
        keywords.retain(|keyword, value| keyword != "default" || !value.is_null());
    }
    schema
}

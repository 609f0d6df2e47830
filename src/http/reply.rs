//! What handlers return, and how errors look.

use axum::Json;
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use schemars::{JsonSchema, SchemaGenerator};
use serde::Serialize;
use serde_json::{Value, json};
use taskward::{Error, ErrorCode};

use super::wire::ErrorBody;

/// A handler's result, which can describe itself.
pub trait Reply: IntoResponse {
    /// Its entries in an OpenAPI `responses` object.
    fn responses(schemas: &mut SchemaGenerator) -> Value;
}

impl<T: Serialize + JsonSchema> Reply for Json<T> {
    fn responses(schemas: &mut SchemaGenerator) -> Value {
        json!({"200": json_response::<T>("Done.", schemas)})
    }
}

/// An OpenAPI `response` object for a `T`.
pub fn json_response<T: JsonSchema>(description: &str, schemas: &mut SchemaGenerator) -> Value {
    json!({"description": description, "content": {"application/json": {"schema": schemas.subschema_for::<T>()}}})
}

pub fn error_response(error: Error) -> Response {
    let status = match error.code {
        ErrorCode::InvalidRequest => StatusCode::BAD_REQUEST,
        ErrorCode::Unauthorized => StatusCode::UNAUTHORIZED,
        ErrorCode::UnknownTask => StatusCode::NOT_FOUND,
        ErrorCode::Conflict => StatusCode::CONFLICT,
        ErrorCode::TooLarge => StatusCode::PAYLOAD_TOO_LARGE,
        ErrorCode::SlotsFull | ErrorCode::QueueFull | ErrorCode::BudgetExhausted => StatusCode::TOO_MANY_REQUESTS,
        ErrorCode::Unreachable | ErrorCode::Closed | ErrorCode::Overloaded => StatusCode::SERVICE_UNAVAILABLE,
        _ => StatusCode::INTERNAL_SERVER_ERROR,
    };
    error_response_with(status, error)
}

/// For an error whose HTTP status is more specific than its code.
pub fn error_response_with(status: StatusCode, error: Error) -> Response {
    (status, Json(ErrorBody { error })).into_response()
}

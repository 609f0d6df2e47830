//! The nodes of the daemon's fleet.

use axum::Json;
use taskward::Result;

use crate::fleet::{Drain, Node, NodeList};
use crate::http::call::Call;
use crate::http::wire::{Empty, Stopped};

pub async fn nodes(call: Call) -> Result<Json<NodeList>> {
    let fleet = call.app.fleet.fleet()?;
    Ok(Json(NodeList { nodes: fleet.nodes().await?, own: fleet.name().into() }))
}

pub async fn drain(call: Call<Empty, Drain>) -> Result<Json<Node>> {
    call.app.fleet.fleet()?.drain(&call.path_parameter, call.body.drained).await.map(Json)
}

pub async fn forget(call: Call) -> Result<Json<Stopped>> {
    Ok(Json(Stopped { tasks: call.app.fleet.fleet()?.forget(&call.path_parameter).await? }))
}

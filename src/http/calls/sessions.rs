//! Sessions, and admission.

use axum::Json;
use taskward::{Result, Scope, Session, SessionChange};

use crate::http::call::Call;
use crate::http::wire::{Admission, Empty, SessionList, StopBody, Stopped};

pub async fn list(call: Call) -> Result<Json<SessionList>> {
    Ok(Json(SessionList { sessions: call.app.supervisor.sessions().await? }))
}

pub async fn show(call: Call) -> Result<Json<Session>> {
    call.app.supervisor.session(&call.path_parameter).await.map(Json)
}

pub async fn change(call: Call<Empty, SessionChange>) -> Result<Json<Session>> {
    call.app.supervisor.change_session(&call.path_parameter, call.body).await.map(Json)
}

pub async fn close(call: Call) -> Result<Json<Stopped>> {
    Ok(Json(Stopped { tasks: call.app.supervisor.close_session(&call.path_parameter).await? }))
}

pub async fn stop(call: Call<Empty, StopBody>) -> Result<Json<Stopped>> {
    let tasks =
        call.app.supervisor.stop_tasks(Scope::Session(call.path_parameter), call.body.consume_for.as_deref()).await?;
    Ok(Json(Stopped { tasks }))
}

pub async fn admission(call: Call) -> Result<Json<Admission>> {
    Ok(Json(Admission { open: call.app.supervisor.admission().await? }))
}

pub async fn set_admission(call: Call<Empty, Admission>) -> Result<Json<Admission>> {
    call.app.supervisor.set_admission(call.body.open).await?;
    Ok(Json(call.body))
}

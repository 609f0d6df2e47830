//! Starting a Fusion run, and reading its manifest. All else about a run is asked of its task.

use std::io;

use axum::Json;
use taskward::{ErrorCode, Result};

use super::start::Created;
use super::tasks::Lookup;
use crate::config::Config;
use crate::fusion::{self, Manifest, Question};
use crate::http::call::{Call, invalid};
use crate::http::wire::Empty;

/// The configuration is read for each run, so that a change of models needs no restart.
pub async fn start(Call { app, body, .. }: Call<Empty, Question>) -> Result<Created> {
    app.meter.expect_samples();
    let config = Config::load(&app.home).map_err(|error| ErrorCode::Conflict.with(format!("{error:#}")))?;
    app.supervisor.start(body.into_request(config.fusion, &app.home.config_file())?).await.map(Created)
}

pub async fn manifest(call: Call<Lookup>) -> Result<Json<Manifest>> {
    let task = call.app.supervisor.task(&call.task_id().await?).await?;
    let Some(folder) = task.folder.filter(|_| task.launcher == fusion::NAME) else {
        return Err(invalid(format!("task {} is no Fusion run; GET /v1/tasks/{0} shows it", task.id)));
    };
    let path = folder.path.join(Manifest::FILE);
    let read = match std::fs::read(&path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => {
            let why = if task.log_evicted { "its folder was evicted" } else { "it has written none" };
            return Err(ErrorCode::Conflict.with(format!("run {} has no manifest: {why}", task.id)));
        }
        read => read.map_err(Into::into).and_then(|json| Manifest::read(&json)),
    };
    read.map(Json).map_err(|error| ErrorCode::Storage.with(format!("cannot read {}: {error:#}", path.display())))
}

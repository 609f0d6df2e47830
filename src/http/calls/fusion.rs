//! Starting a Fusion run, and reading its manifest. All else about a run is asked of its task.

use std::io;

use axum::Json;
use taskward::{ErrorCode, Result};
use taskward_actors::shared::blocking;
use tokio::time::timeout;

use super::start::{Created, inherit_from_caller};
use super::tasks::NameLookup;
use crate::config::{Config, READ_TIMEOUT, read_timed_out};
use crate::fusion::{self, Manifest, Question};
use crate::http::app::App;
use crate::http::call::{Call, invalid};
use crate::http::wire::Empty;

pub async fn start(call: Call<Empty, Question>) -> Result<Created> {
    if call.body.wait_secs.is_some() {
        call.begin_waiting()?;
    }
    let caller = call.caller_pid();
    let Call { app, body, .. } = call;
    app.meter.expect_samples();
    let models = current_config(&app).await?.fusion;
    let mut request = body.into_request(models, &app.home.config_file())?;
    inherit_from_caller(caller, &mut request);
    app.supervisor.start(request).await.map(Created)
}

/// The configuration is read for each run, so that a change of models needs no restart.
async fn current_config(app: &App) -> Result<Config> {
    let read = async {
        let (home, turn) = (app.home.clone(), app.config_read.clone().lock_owned().await);
        blocking(move || {
            let _turn = turn;
            Config::load(&home)
        })
        .await
    };
    let config = timeout(READ_TIMEOUT, read).await.unwrap_or_else(|_| Err(read_timed_out(&app.home.config_file())));
    config.map_err(|error| ErrorCode::Conflict.with(format!("{error:#}")))
}

pub async fn manifest(call: Call<NameLookup>) -> Result<Json<Manifest>> {
    let task = call.app.supervisor.task(&call.task_id().await?).await?;
    let Some(folder) = task.folder.filter(|_| task.launcher == fusion::NAME) else {
        return Err(invalid(format!("task {} is not a Fusion run; GET /v1/tasks/{0} shows it", task.id)));
    };
    let path = folder.path.join(Manifest::FILE);
    let read = match tokio::fs::read(&path).await {
        Err(error) if error.kind() == io::ErrorKind::NotFound => {
            let why = if task.log_evicted { "its folder was evicted" } else { "it has written none" };
            return Err(ErrorCode::Conflict.with(format!("run {} has no manifest: {why}", task.id)));
        }
        read => read.map_err(Into::into).and_then(|json| Manifest::read(&json)),
    };
    read.map(Json).map_err(|error| ErrorCode::Storage.with(format!("cannot read {}: {error:#}", path.display())))
}

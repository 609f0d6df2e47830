//! The inbox, turns and deliveries.

use axum::Json;
use taskward::{Claim, Notices, Result, Turn};

use crate::http::call::Call;
use crate::http::wire::{AckBody, Acknowledged, DeliveryList, Empty, Notified, TestBody, TrialList};

pub async fn peek(call: Call) -> Result<Json<Notices>> {
    let mut notices = call.app.supervisor.inbox(&call.path_parameter).peek().await?;
    notices.notices.retain(call.readable_events());
    Ok(Json(notices))
}

pub async fn claim(call: Call<Empty, Claim>) -> Result<Json<Notices>> {
    if call.body.wait_secs.is_some_and(|secs| secs > 0) {
        call.begin_waiting()?;
    }
    let mut notices = call.app.supervisor.inbox(&call.path_parameter).claim(call.body.clone()).await?;
    notices.notices.retain(call.readable_events());
    Ok(Json(notices))
}

pub async fn acknowledge(call: Call<Empty, AckBody>) -> Result<Json<Acknowledged>> {
    let acknowledged = call.app.supervisor.inbox(&call.path_parameter).acknowledge(&call.body.claim).await?;
    Ok(Json(Acknowledged { acknowledged }))
}

pub async fn notify_turn(call: Call<Empty, Turn>) -> Result<Json<Notified>> {
    call.app.meter.expect_samples();
    Ok(Json(Notified { event: call.app.supervisor.notify_turn(call.body).await? }))
}

pub async fn deliveries(call: Call) -> Result<Json<DeliveryList>> {
    Ok(Json(DeliveryList { deliveries: call.app.supervisor.deliveries().await? }))
}

pub async fn test_deliveries(call: Call<Empty, TestBody>) -> Result<Json<TrialList>> {
    Ok(Json(TrialList { deliveries: call.app.supervisor.test_deliveries(call.body.name.as_deref()).await? }))
}

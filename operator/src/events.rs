//! Records a warning event on a `SearchCluster`, to tell its owner why the operator failed.

use kube::{
    Resource,
    runtime::events::{Event, EventType, Recorder},
};
use sakuin_crds::SearchCluster;

pub async fn warn(
    recorder: &Recorder,
    cluster: &SearchCluster,
    reason: &str,
    error: &impl ToString,
) -> kube::Result<()> {
    let event = Event {
        type_: EventType::Warning,
        reason: reason.into(),
        note: Some(error.to_string().chars().take(500).collect()),
        action: "Apply".into(),
        secondary: None,
    };
    recorder.publish(&event, &cluster.object_ref(&())).await
}

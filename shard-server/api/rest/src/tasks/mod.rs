//! The endpoints that rewrite many documents as a task, and those that watch and steer tasks.

mod manage;
mod render;
mod start;

use crate::frame::{Need, Routes};

pub(crate) fn routes(routes: &mut Routes) {
    // A job's source must be readable. What it writes to is checked when it starts.
    routes.add("POST", "/{index}/_delete_by_query", Need::Read, start::delete_by_query);
    routes.add("POST", "/{index}/_update_by_query", Need::Read, start::update_by_query);
    routes.add("POST", "/_reindex", Need::Read, start::reindex);
    // A caller reaches their own tasks.
    for job in ["_delete_by_query", "_update_by_query", "_reindex"] {
        routes.add(
            "POST",
            &format!("/{job}/{{task_id}}/_rethrottle"),
            Need::Login,
            manage::rethrottle,
        );
    }
    routes.add("GET", "/_tasks", Need::Login, manage::list);
    routes.add("GET", "/_tasks/{task_id}", Need::Login, manage::get);
    routes.add("POST", "/_tasks/_cancel", Need::Login, manage::cancel);
    routes.add("POST", "/_tasks/{task_id}/_cancel", Need::Login, manage::cancel);
}

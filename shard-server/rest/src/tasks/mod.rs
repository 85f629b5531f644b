//! The endpoints that rewrite many documents as a task, and those that watch and steer tasks.

mod manage;
mod render;
mod start;

use crate::frame::Routes;

pub(crate) fn routes(routes: &mut Routes) {
    routes.add("POST", "/{index}/_delete_by_query", start::delete_by_query);
    routes.add("POST", "/{index}/_update_by_query", start::update_by_query);
    routes.add("POST", "/_reindex", start::reindex);
    for job in ["_delete_by_query", "_update_by_query", "_reindex"] {
        routes.add("POST", &format!("/{job}/{{task_id}}/_rethrottle"), manage::rethrottle);
    }
    routes.add("GET", "/_tasks", manage::list);
    routes.add("GET", "/_tasks/{task_id}", manage::get);
    routes.add("POST", "/_tasks/_cancel", manage::cancel);
    routes.add("POST", "/_tasks/{task_id}/_cancel", manage::cancel);
}

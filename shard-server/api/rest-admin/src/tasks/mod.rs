//! The long-running task APIs: `_reindex`, `_update_by_query` and `_delete_by_query` start tasks,
//! and `_tasks` manages them.

mod manage;
mod reindex;
mod render;

use sakuin_rest::{Privilege, Routes};

pub(crate) fn routes(routes: &mut Routes) {
    // A job's source must be readable. What it writes to is checked when it starts.
    routes.add("POST", "/{index}/_delete_by_query", Privilege::Read, reindex::delete_by_query);
    routes.add("POST", "/{index}/_update_by_query", Privilege::Read, reindex::update_by_query);
    routes.add("POST", "/_reindex", Privilege::Read, reindex::reindex);
    // Any user may see and control their own tasks.
    for job in ["_delete_by_query", "_update_by_query", "_reindex"] {
        routes.add(
            "POST",
            &format!("/{job}/{{task_id}}/_rethrottle"),
            Privilege::Authenticated,
            manage::rethrottle,
        );
    }
    routes.add("GET", "/_tasks", Privilege::Authenticated, manage::list);
    routes.add("GET", "/_tasks/{task_id}", Privilege::Authenticated, manage::get);
    routes.add("POST", "/_tasks/_cancel", Privilege::Authenticated, manage::cancel);
    routes.add("POST", "/_tasks/{task_id}/_cancel", Privilege::Authenticated, manage::cancel);
}

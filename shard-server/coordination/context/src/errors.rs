//! Maps the errors of thread pools, shard copies and the state store to Elasticsearch's errors.

use sakuin_cluster_store::StoreError;
use sakuin_dsl::Error;
use sakuin_host::HostError;
use sakuin_pools::PoolError;

/// The client's error for work that a thread pool rejected or failed to run.
pub fn pool_error(error: PoolError) -> Error {
    match error {
        PoolError::QueueFull { .. } | PoolError::QueueDelayed { .. } => {
            Error::rejected(format!("rejected execution: {error}"))
        }
        PoolError::NoThread(_) => Error::rejected(error.to_string()),
        PoolError::Panicked => Error::internal(error.to_string()),
    }
}

/// The client's error for a failure of a shard copy on this pod.
pub fn host_error(error: HostError) -> Error {
    match error {
        HostError::Pool(error) => pool_error(error),
        HostError::DiskFull => {
            let block = "[TOO_MANY_REQUESTS/12/disk usage exceeded flood-stage watermark]";
            Error::new(429, "cluster_block_exception", format!("blocked by: {block}: {error}"))
        }
        error => Error::unavailable_shards(error.to_string()),
    }
}

/// The client's error for a failed state store operation on the object called `name`.
pub fn store_error(name: &str, error: StoreError) -> Error {
    let reason = error.to_string();
    match error {
        StoreError::NotFound => Error::index_not_found(name),
        StoreError::AlreadyExists => Error::new(
            400,
            "resource_already_exists_exception",
            format!("index [{name}] already exists"),
        ),
        StoreError::Invalid(_) => Error::illegal_argument(reason),
        StoreError::Declared { .. } => Error::new(409, "declared_resource_exception", reason),
        StoreError::Conflict | StoreError::Unavailable(_) | StoreError::Throttled => {
            Error::new(503, "process_cluster_event_timeout_exception", reason)
        }
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;

    #[test]
    fn an_overloaded_pool_is_a_429_and_a_panic_a_500() {
        let full = pool_error(PoolError::QueueFull { pool: "search", jobs: 9 });
        assert_eq!(full.reason(), "rejected execution: the [search] queue is full, with 9 jobs");
        assert_eq!(full.status(), 429);
        let delayed = PoolError::QueueDelayed { pool: "write", delay: Duration::from_secs(1) };
        assert_eq!(host_error(delayed.into()).status(), 429);
        assert_eq!(pool_error(PoolError::Panicked).status(), 500);
    }
}

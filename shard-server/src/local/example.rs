//! The `books` index that `sakuin local --example` creates and loads.

use anyhow::ensure;
use sakuin_transfer::Connection;

pub(super) const MANIFEST: &str = include_str!("../../../examples/books.yaml");
pub(super) const SEARCH: &str = "books/_search?q=summary:island&pretty";
const DOCUMENTS: &str = include_str!("../../../examples/books.ndjson");

/// The documents have ids, so loading them again changes nothing.
pub(super) async fn load(url: &str, security: &crate::security::Options) -> anyhow::Result<()> {
    let user = security.admin_password()?.map(|password| format!("admin:{password}"));
    let connection = Connection::direct(url, user, security.authority());
    let send = move || connection.post("/books/_bulk?refresh=true", DOCUMENTS.as_bytes());
    let reply = tokio::task::spawn_blocking(send).await??;
    ensure!(reply["errors"] == false, "{reply}");
    Ok(())
}

//! The index that `--example` creates.

use anyhow::ensure;

pub(super) const MANIFEST: &str = include_str!("../../../examples/books.yaml");
pub(super) const SEARCH: &str = "books/_search?q=summary:island&pretty";
const DOCUMENTS: &str = include_str!("../../../examples/books.ndjson");

/// The documents have ids, so loading them again changes nothing.
pub(super) async fn load(url: &str) -> anyhow::Result<()> {
    let request = ureq::post(format!("{url}/books/_bulk?refresh=true"));
    let request = request.content_type("application/x-ndjson").config().proxy(None).build();
    let send = move || request.send(DOCUMENTS)?.body_mut().read_to_string();
    let reply: serde_json::Value =
        serde_json::from_str(&tokio::task::spawn_blocking(send).await??)?;
    ensure!(reply["errors"] == false, "{reply}");
    Ok(())
}

//! Tests `load`, `dump` and `migrate` against a cluster with TLS and credentials.

use super::{hits, node, sakuin};
use crate::harness::Cluster;

#[test]
fn load_dump_and_migrate_take_a_ca_and_credentials() {
    let folder = tempfile::tempdir().unwrap();
    let [tls, users, password] =
        ["tls", "users", "password"].map(|it| folder.path().join(it).to_str().unwrap().to_owned());
    let roles = |rights: &str| format!("roles: [{{indices: ['secured*'], rights: [{rights}]}}]");
    std::fs::create_dir(&users).unwrap();
    std::fs::write(format!("{users}/reader"), format!("apiKey: key\n{}", roles("read"))).unwrap();
    std::fs::write(format!("{users}/loader"), format!("password: pw\n{}", roles("write, manage")))
        .unwrap();
    std::fs::write(&password, "secret").unwrap();
    let cluster = Cluster::start_with(
        1,
        &["--tls", &tls, "--users", &users, "--admin-password-file", &password],
    );
    let (secured, ca) = (cluster.node(0), format!("{tls}/ca.crt"));
    let run = |words: &str, input: &str| {
        let words = words.replace("CA", &ca).replace("PLAIN", &node().url);
        let words = words.replace("SECURED", &secured.url);
        sakuin(&secured.url, &words.split(' ').collect::<Vec<_>>(), input.as_bytes())
    };
    // `reader:key`.
    let key = "--api-key cmVhZGVyOmtleQ==";

    let table = "n,name\n1,one\n2,two\n";
    run("load secured --user loader:pw", table).fails(&["certificate", "--ca"]);
    run("load secured --ca CA --user loader:wrong", table).fails(&["--user"]);
    run(&format!("load secured --ca CA {key}"), table).fails(&["reader"]);
    run("load secured --ca CA --user loader:pw", table).ok();
    assert_eq!(run(&format!("dump secured --ca CA {key}"), "").ok().output.lines().count(), 2);

    let documents = hits(secured, "secured", "n");
    let from = "--from SECURED --from-ca CA --from-user admin:secret";
    run(&format!("migrate secured {from} --url PLAIN"), "").ok();
    assert_eq!(hits(node(), "secured", "n"), documents);
    secured.delete("/secured").ok();
    run("migrate secured --from PLAIN --ca CA --user admin:secret", "").ok();
    assert_eq!(hits(secured, "secured", "n"), documents);
}

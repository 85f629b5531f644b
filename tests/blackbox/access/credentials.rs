//! Tests of the files that define users and API keys: reloading them, and invalid ones.

use std::io::{BufRead, BufReader, Read};
use std::process::{Command, Stdio};

use crate::harness::{Client, Cluster, program, wait_until};

#[test]
fn users_and_keys_come_and_go_with_their_files() {
    let arguments = super::login_arguments();
    let cluster = Cluster::start_with(1, &arguments.each_ref().map(String::as_str));
    let write = |name, text| std::fs::write(format!("{}/{name}", arguments[1]), text).unwrap();
    let status = |scheme, pair| cluster.node(0).logged_in(scheme, pair).get("/").status;

    write("shipper", "apiKey: 'k:1'");
    write(".admin", "changed\n");
    std::fs::remove_file(format!("{}/reader", arguments[1])).unwrap();
    wait_until("the files to be read", || {
        let pairs =
            [("ApiKey", "shipper:k:1"), ("Basic", "admin:changed"), ("Basic", "reader:reader")];
        pairs.map(|(scheme, pair)| status(scheme, pair)) == [200, 200, 401]
    });
    assert_eq!(cluster.node(0).get("/").status, 401);
    assert_eq!([status("Basic", "shipper:k:1"), status("ApiKey", "other:other")], [401, 401]);

    write(".admin", "");
    wait_until("the admin to be shut out", || status("Basic", "admin:changed") == 401);
    assert_eq!([status("Basic", "admin:"), status("basic", "other:other")], [401, 200]);
}

#[test]
fn an_invalid_user_file_disables_only_that_user_and_no_secret_is_logged() {
    let (data, arguments) = (tempfile::tempdir().unwrap(), super::login_arguments());
    for (name, text) in [("bare", "hunter2"), ("typo", "password: hunter2\nroles: hunter2")] {
        std::fs::write(format!("{}/{name}", arguments[1]), text).unwrap();
    }
    let mut command = Command::new(program());
    command.args(["local", "--nodes=1", "--port=0", "--data"]).arg(data.path()).args(&arguments);
    command.env("RUST_LOG", "debug").stdout(Stdio::piped()).stderr(Stdio::piped());
    let mut parent = command.spawn().unwrap();
    let mut errors = parent.stderr.take().unwrap();
    let log = std::thread::spawn(move || {
        let mut log = String::new();
        errors.read_to_string(&mut log).map(|_| log).unwrap()
    });
    let printed: Vec<_> =
        BufReader::new(parent.stdout.take().unwrap()).lines().take(3).map(Result::unwrap).collect();
    let client = Client::new(printed[1].split_whitespace().last().unwrap().into());
    let replies = ["typo:hunter2", "other:other"]
        .map(|pair| client.logged_in("Basic", pair).try_send("GET", "/", &[], b""));
    parent.kill().and_then(|()| parent.wait()).unwrap();

    assert_eq!(replies.map(|reply| reply.unwrap().status), [401, 200]);
    let output = log.join().unwrap() + &printed.concat();
    assert!(output.contains("the entry for [typo] is left out: line 2"), "{output}");
    for secret in ["hunter2", &std::fs::read_to_string(&arguments[3]).unwrap()] {
        assert!(!output.contains(secret), "{output}");
    }
}

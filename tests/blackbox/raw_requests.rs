//! Tests over raw sockets: URLs that are not percent-encoded, pipelining, and malformed HTTP.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::sync::Arc;

use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;
use rustls::{ClientConfig, ClientConnection, RootCertStore, StreamOwned};
use serde_json::{Value, json};

use crate::harness::{Client, Cluster, WAIT_TIMEOUT, shared};

fn connect(node: &Client) -> TcpStream {
    let stream = TcpStream::connect(node.url.split_once("://").unwrap().1).unwrap();
    stream.set_read_timeout(Some(WAIT_TIMEOUT)).unwrap();
    stream
}

fn get(target: &str) -> String {
    format!("GET {target} HTTP/1.1\r\nhost: localhost\r\n\r\n")
}

/// The status and body of the next reply.
fn reply(stream: &mut impl BufRead) -> (u16, Value) {
    let head: Vec<_> = stream.lines().map(Result::unwrap).take_while(|it| !it.is_empty()).collect();
    let length = head.iter().find_map(|line| line.strip_prefix("content-length: ")).unwrap();
    let mut body = vec![0; length.parse().unwrap()];
    stream.read_exact(&mut body).unwrap();
    (head[0][9..12].parse().unwrap(), serde_json::from_slice(&body).unwrap_or_default())
}

/// Sends the same requests one at a time, and then all at once.
fn check_connection(node: &Client, stream: impl Read + Write) {
    node.create_index("raw", 1, 0, json!({"n": {"type": "long"}}));
    node.load("raw", [json!({"n": 1, "t": "é b"}), json!({"n": 9})]);
    let (id, text) = ("<\"{|^`é}>", "GET /<`> HTTP/1.1");
    let document = format!("{{\r\n\r\n\"t\": \"{text}\"}}");
    let put = format!(
        "PUT /raw/_doc/{id} HTTP/1.1\r\nhost: localhost\r\ncontent-type: application/json\r\n"
    );
    let length = document.len();
    let exchanges = [
        (get("/raw/_count?q=n:>5"), "/count", json!(1)),
        (format!("{put}Content-Length: {length}\r\n\r\n{document}"), "/_id", json!(id)),
        (get(&format!("/raw/_source/{id}")), "/t", json!(text)),
        (
            format!("{put}transfer-encoding: chunked\r\n\r\n{length:x}\r\n{document}\r\n0\r\n\r\n"),
            "/_id",
            json!(id),
        ),
        (get(&format!("/raw/_source/{id}")), "/t", json!(text)),
        (get("/<raw>/_count?q=t:\"é+b\"^2+||+n:{8+TO+10}"), "/count", json!(2)),
    ];
    let mut stream = BufReader::new(stream);
    for at_once in [1, exchanges.len()] {
        for batch in exchanges.chunks(at_once) {
            let requests: String = batch.iter().map(|(request, ..)| request.as_str()).collect();
            stream.get_mut().write_all(requests.as_bytes()).unwrap();
            for (request, pointer, expected) in batch {
                let (status, body) = reply(&mut stream);
                assert_eq!(body.pointer(pointer), Some(expected), "{request}: {status} {body}");
            }
        }
    }
    stream.get_mut().write_all(get("/raw/_count?q=a b").as_bytes()).unwrap();
    let (status, body) = reply(&mut stream);
    assert_eq!(status, 400);
    assert!(body["error"]["reason"].as_str().unwrap().contains("percent-encoded"), "{body}");
}

#[test]
fn a_url_need_not_be_percent_encoded() {
    check_connection(shared().node(0), connect(shared().node(0)));
}

#[test]
fn a_url_need_not_be_percent_encoded_over_tls() {
    let folder = tempfile::tempdir().unwrap();
    let tls = folder.path().join("tls");
    let cluster = Cluster::start_with(1, &["--tls", tls.to_str().unwrap()]);
    let mut roots = RootCertStore::empty();
    roots.add(CertificateDer::from_pem_file(tls.join("ca.crt")).unwrap()).unwrap();
    #[expect(deprecated, reason = "it is the provider that the server has")]
    let provider = Arc::new(rustls::crypto::ring::default_provider());
    let config =
        ClientConfig::builder_with_provider(provider).with_safe_default_protocol_versions();
    let config = config.unwrap().with_root_certificates(roots).with_no_client_auth();
    let session = ClientConnection::new(Arc::new(config), "localhost".try_into().unwrap()).unwrap();
    check_connection(cluster.node(0), StreamOwned::new(session, connect(cluster.node(0))));
}

#[test]
fn a_request_that_is_not_http_is_told_why() {
    for (request, expected, phrase) in [
        (b"GET /\xE9 HTTP/1.1\r\n\r\n".to_vec(), 400, "invalid URI"),
        (b"GET / HTTP/1.1\r\nno colon\r\n\r\n".to_vec(), 400, "header"),
        (b"PUT /i HTTP/1.1\r\ncontent-length: x\r\n\r\n".to_vec(), 400, "content-length"),
        (get(&"/a".repeat(50_000)).into_bytes(), 431, "65536 bytes"),
    ] {
        let mut stream = BufReader::new(connect(shared().node(0)));
        stream.get_mut().write_all(&[get("/").into_bytes(), request].concat()).unwrap();
        assert_eq!(reply(&mut stream).0, 200);
        let (status, body) = reply(&mut stream);
        assert_eq!(status, expected, "{body}");
        assert!(body["error"]["reason"].as_str().unwrap().contains(phrase), "{body}");
        assert_eq!(stream.read(&mut [0]).unwrap(), 0);
    }
}

//! Tests the retries of `load`, through a proxy that refuses requests and loses replies.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

use super::{node, sakuin};

static BULKS: AtomicUsize = AtomicUsize::new(0);

fn relay(mut stream: TcpStream) {
    let mut reader = BufReader::new(stream.try_clone().unwrap());
    let head: Vec<_> =
        (&mut reader).lines().map(Result::unwrap).take_while(|line| !line.is_empty()).collect();
    let length = head.iter().find_map(|line| line.strip_prefix("content-length: ")?.parse().ok());
    let mut body = String::new();
    reader.take(length.unwrap_or(0)).read_to_string(&mut body).unwrap();
    let [method, path, _] = head[0].split(' ').collect::<Vec<_>>()[..] else { panic!("{head:?}") };
    let turn = path.contains("_bulk").then(|| BULKS.fetch_add(1, SeqCst));
    let (status, reply) = match turn {
        _ if !head.contains(&"authorization: Basic bWU6c2VjcmV0".to_owned()) => {
            (401, String::new())
        }
        Some(0 | 1) => (429, String::new()),
        _ => {
            let response = node().send(method, path, &body);
            (response.status, response.text())
        }
    };
    if !matches!(turn, Some(2 | 3)) {
        let head =
            format!("HTTP/1.1 {status} X\r\nconnection: close\r\ncontent-length: {}", reply.len());
        write!(stream, "{head}\r\n\r\n{reply}").unwrap();
    }
}

#[test]
fn a_load_backs_off_and_stores_each_document_once() {
    let proxy = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}", proxy.local_addr().unwrap());
    std::thread::spawn(move || proxy.incoming().flatten().for_each(relay));

    let same_document = "{\"n\":1}\n".repeat(30);
    sakuin(&url, &["load", "load-retries"], same_document.as_bytes()).fails(&["--user"]);
    let run =
        sakuin(&url, &["load", "load-retries", "--user", "me:secret"], same_document.as_bytes())
            .ok();
    assert!(BULKS.load(SeqCst) > 4);
    assert_eq!(run.messages, "Loaded 30 documents into load-retries.\n");
    assert_eq!(node().get("/load-retries/_count").ok()["count"], 30);
}

//! A mock HTTP server that stands in for the source cluster of `migrate`.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpListener;

use serde_json::{Value, json};

/// `answer` gets a request's path and body. Where it gives nothing, the reply is a 404.
pub fn start_source(answer: fn(&str, &Value) -> Option<Value>) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    std::thread::spawn(move || {
        for mut stream in listener.incoming().flatten() {
            let mut reader = BufReader::new(&stream);
            let lines = reader.by_ref().lines().map(Result::unwrap);
            let head: Vec<_> = lines.take_while(|line| !line.is_empty()).collect();
            let length = head.iter().find_map(|line| line.strip_prefix("content-length: "));
            let body = reader.take(length.map_or(0, |length| length.parse().unwrap()));
            let body = serde_json::from_reader(body).unwrap_or_default();
            let reply = answer(head[0].split(' ').nth(1).unwrap(), &body);
            let (status, body) = reply.map_or((404, json!({})), |body| (200, body));
            write!(stream, "HTTP/1.1 {status} X\r\nconnection: close\r\n\r\n{body}").unwrap();
        }
    });
    url
}

//! The benchmark's baseline: a minimal HTTP server on loopback, with each corpus in one plain
//! tantivy index.
//!
//! It knows only the tasks marked `baseline` in `tests/bench/workload.json`, and counts no totals.

mod corpus;
mod search;

use std::collections::HashMap;
use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::path::Path;

use anyhow::{Context, Result};
use corpus::Corpus;
use search::Scroll;
use serde_json::{Value, json};

/// Takes the corpora's folder and names. Prints its port, and serves one connection at a time.
fn main() -> Result<()> {
    let mut arguments = std::env::args().skip(1).filter(|it| it != "--bench");
    let Some(folder) = arguments.next() else { return Ok(()) };
    let load = |name: String| {
        Ok((format!("bench-baseline-{name}"), Corpus::load(Path::new(&folder), &name)?))
    };
    let corpora = arguments.map(load).collect::<Result<HashMap<_, _>>>()?;
    let listener = TcpListener::bind("127.0.0.1:0")?;
    println!("{}", listener.local_addr()?.port());
    listener.incoming().try_for_each(|stream| serve(&corpora, stream?))
}

fn serve(corpora: &HashMap<String, Corpus>, mut stream: TcpStream) -> Result<()> {
    stream.set_nodelay(true)?;
    let (mut reader, mut scroll) = (BufReader::new(stream.try_clone()?), None::<Scroll>);
    while let Some((path, body)) = read_request(&mut reader)? {
        let corpus = |name: &str| corpora.get(name).context("no such corpus");
        let reply = match path.split('/').collect::<Vec<_>>()[1..] {
            ["_search", "scroll"] => scroll.as_mut().context("no scroll")?.next_page()?,
            [name, "_doc", id] => {
                corpus(name)?.search(&json!({"query": {"term": {"_id": id}}, "size": 1}))?
            }
            [name, _] if path.contains("scroll=") => {
                scroll.insert(corpus(name)?.scroll(&body)?).next_page()?
            }
            [name, _] => corpus(name)?.search(&body)?,
            _ => anyhow::bail!("no route {path}"),
        };
        let head = format!("HTTP/1.1 200 OK\r\nContent-Length: {}\r\n\r\n", reply.len());
        stream.write_all((head + &reply).as_bytes())?;
    }
    Ok(())
}

fn read_request(reader: &mut BufReader<TcpStream>) -> Result<Option<(String, Value)>> {
    let head = reader.by_ref().lines().map_while(Result::ok).take_while(|line| !line.is_empty());
    let head: Vec<_> = head.collect();
    let Some(path) = head.first().and_then(|line| line.split(' ').nth(1)) else { return Ok(None) };
    let length = head.iter().find_map(|line| line.strip_prefix("Content-Length: "));
    let mut body = vec![0; length.context("no length")?.parse()?];
    reader.read_exact(&mut body)?;
    Ok(Some((path.to_owned(), serde_json::from_slice(&body).unwrap_or_default())))
}

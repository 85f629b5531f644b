//! A [`Store`] client and server over a pair of pipes. The nodes of `sakuin local` reach their
//! parent's embedded store this way.
//!
//! Pipes need no port and no credentials, and close when the parent dies, however it dies.

use std::{collections::HashMap, io, sync::Arc, time::Duration};

use futures::{
    SinkExt, StreamExt,
    future::BoxFuture,
    stream::{self, BoxStream, SelectAll},
};
use parking_lot::Mutex;
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use serde_json::Value;
use tokio::{
    io::{AsyncRead, AsyncWrite},
    sync::mpsc,
};
use tokio_util::{
    bytes::Bytes,
    codec::{FramedRead, FramedWrite, LengthDelimitedCodec},
};

use crate::{Event, Kind, Request, Result, Store, StoreError};

const FORMAT: u8 = 1;
const MAX_FRAME_BYTES: usize = 1 << 30;
const QUEUE: usize = 256;
const CALL_TIMEOUT: Duration = Duration::from_secs(30);

#[derive(Serialize, Deserialize)]
enum PipeRequest {
    Call(Request),
    Watch(Kind),
}

#[derive(Serialize, Deserialize)]
enum PipeReply {
    Done(Result<Value>),
    Event(Event),
}

/// Serves a state store to one client, until it hangs up.
pub async fn serve_pipe(
    store: Arc<dyn Store>,
    input: impl AsyncRead + Unpin,
    output: impl AsyncWrite + Unpin,
) -> io::Result<()> {
    let (mut input, mut output) =
        (FramedRead::new(input, codec()), FramedWrite::new(output, codec()));
    let mut replies = SelectAll::<BoxStream<'static, (u64, PipeReply)>>::new();
    loop {
        tokio::select! {
            frame = input.next(), if replies.len() < QUEUE => {
                let Some(frame) = frame else { return Ok(()) };
                let (id, request) = decode(&frame?)?;
                replies.push(handle(store.clone(), request).map(move |it| (id, it)).boxed());
            }
            // A stream that ends must wake this loop too, since it frees a slot for a request.
            next = replies.next(), if !replies.is_empty() => {
                if let Some((id, reply)) = next {
                    output.send(encode(id, &reply)?).await?;
                }
            }
        }
    }
}

fn handle(store: Arc<dyn Store>, request: PipeRequest) -> BoxStream<'static, PipeReply> {
    match request {
        PipeRequest::Watch(kind) => store.watch(kind).map(PipeReply::Event).boxed(),
        PipeRequest::Call(request) => {
            stream::once(async move { PipeReply::Done(store.call(request).await) }).boxed()
        }
    }
}

#[derive(Clone)]
pub struct PipeClient {
    requests: mpsc::Sender<(PipeRequest, mpsc::Sender<PipeReply>)>,
}

impl PipeClient {
    /// Returns the client, and the future that carries its traffic until the server has gone.
    pub fn new(
        input: impl AsyncRead + Unpin,
        output: impl AsyncWrite + Unpin,
    ) -> (Self, impl Future<Output = io::Result<()>>) {
        let (requests, mut queued) = mpsc::channel::<(PipeRequest, mpsc::Sender<PipeReply>)>(QUEUE);
        let traffic = async move {
            let callers = Mutex::new(HashMap::new());
            let sending = async {
                let mut output = FramedWrite::new(output, codec());
                for id in 0.. {
                    let Some((request, caller)) = queued.recv().await else { break };
                    callers.lock().insert(id, caller);
                    output.send(encode(id, &request)?).await?;
                }
                Ok(())
            };
            let receiving = async {
                let mut input = FramedRead::new(input, codec());
                while let Some(frame) = input.next().await {
                    let (id, reply) = decode(&frame?)?;
                    let caller = match reply {
                        PipeReply::Done(_) => callers.lock().remove(&id),
                        PipeReply::Event(_) => callers.lock().get(&id).cloned(),
                    };
                    if let Some(caller) = caller {
                        // The caller may have given up.
                        let _ = caller.send(reply).await;
                    }
                }
                Ok(())
            };
            tokio::select! { result = sending => result, result = receiving => result }
        };
        (Self { requests }, traffic)
    }

    /// The stream of replies ends at once if the server has gone.
    async fn send(self, request: PipeRequest) -> BoxStream<'static, PipeReply> {
        let (caller, mut replies) = mpsc::channel(QUEUE);
        let _ = self.requests.send((request, caller)).await;
        stream::poll_fn(move |context| replies.poll_recv(context)).boxed()
    }
}

impl Store for PipeClient {
    fn call(&self, request: Request) -> BoxFuture<'_, Result<Value>> {
        Box::pin(async move {
            let reply = async { self.clone().send(PipeRequest::Call(request)).await.next().await };
            match tokio::time::timeout(CALL_TIMEOUT, reply).await {
                Ok(Some(PipeReply::Done(result))) => result,
                _ => Err(StoreError::Unavailable("the parent process did not answer".into())),
            }
        })
    }

    fn watch(&self, kind: Kind) -> BoxStream<'static, Event> {
        let replies = stream::once(self.clone().send(PipeRequest::Watch(kind))).flatten();
        let events = replies.filter_map(async |reply| match reply {
            PipeReply::Event(event) => Some(event),
            PipeReply::Done(_) => None,
        });
        events.boxed()
    }
}

fn codec() -> LengthDelimitedCodec {
    LengthDelimitedCodec::builder().max_frame_length(MAX_FRAME_BYTES).new_codec()
}

fn encode(id: u64, message: &impl Serialize) -> io::Result<Bytes> {
    let mut frame = vec![FORMAT];
    serde_json::to_writer(&mut frame, &(id, message))?;
    Ok(frame.into())
}

fn decode<T: DeserializeOwned>(frame: &[u8]) -> io::Result<(u64, T)> {
    match frame {
        [FORMAT, json @ ..] => Ok(serde_json::from_slice(json)?),
        _ => Err(io::Error::other("the other process runs a different release")),
    }
}

//! A Store reached over a pair of pipes, as local mode's nodes reach their parent's.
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
enum Question {
    Call(Request),
    Watch(Kind),
}

#[derive(Serialize, Deserialize)]
enum Answer {
    Done(Result<Value>),
    Event(Event),
}

/// Serves a Store to one client, until it hangs up.
pub async fn serve_pipe(
    store: Arc<dyn Store>,
    input: impl AsyncRead + Unpin,
    output: impl AsyncWrite + Unpin,
) -> io::Result<()> {
    let (mut input, mut output) =
        (FramedRead::new(input, codec()), FramedWrite::new(output, codec()));
    let mut answers = SelectAll::<BoxStream<'static, (u64, Answer)>>::new();
    loop {
        tokio::select! {
            frame = input.next(), if answers.len() < QUEUE => {
                let Some(frame) = frame else { return Ok(()) };
                let (id, question) = decode(&frame?)?;
                answers.push(answer(store.clone(), question).map(move |it| (id, it)).boxed());
            }
            // A stream that ends must wake this loop too, since it makes room for a question.
            next = answers.next(), if !answers.is_empty() => {
                if let Some((id, answer)) = next {
                    output.send(encode(id, &answer)?).await?;
                }
            }
        }
    }
}

fn answer(store: Arc<dyn Store>, question: Question) -> BoxStream<'static, Answer> {
    match question {
        Question::Watch(kind) => store.watch(kind).map(Answer::Event).boxed(),
        Question::Call(request) => {
            stream::once(async move { Answer::Done(store.call(request).await) }).boxed()
        }
    }
}

#[derive(Clone)]
pub struct PipeClient {
    questions: mpsc::Sender<(Question, mpsc::Sender<Answer>)>,
}

impl PipeClient {
    /// Returns the client, and the future that carries its traffic until the server has gone.
    pub fn new(
        input: impl AsyncRead + Unpin,
        output: impl AsyncWrite + Unpin,
    ) -> (Self, impl Future<Output = io::Result<()>>) {
        let (questions, mut asked) = mpsc::channel::<(Question, mpsc::Sender<Answer>)>(QUEUE);
        let traffic = async move {
            let askers = Mutex::new(HashMap::new());
            let sending = async {
                let mut output = FramedWrite::new(output, codec());
                for id in 0.. {
                    let Some((question, asker)) = asked.recv().await else { break };
                    askers.lock().insert(id, asker);
                    output.send(encode(id, &question)?).await?;
                }
                Ok(())
            };
            let receiving = async {
                let mut input = FramedRead::new(input, codec());
                while let Some(frame) = input.next().await {
                    let (id, answer) = decode(&frame?)?;
                    let asker = match answer {
                        Answer::Done(_) => askers.lock().remove(&id),
                        Answer::Event(_) => askers.lock().get(&id).cloned(),
                    };
                    if let Some(asker) = asker {
                        // The asker may have given up.
                        let _ = asker.send(answer).await;
                    }
                }
                Ok(())
            };
            tokio::select! { result = sending => result, result = receiving => result }
        };
        (Self { questions }, traffic)
    }

    /// The answers end at once if the server has gone.
    async fn ask(self, question: Question) -> BoxStream<'static, Answer> {
        let (asker, mut answers) = mpsc::channel(QUEUE);
        let _ = self.questions.send((question, asker)).await;
        stream::poll_fn(move |context| answers.poll_recv(context)).boxed()
    }
}

impl Store for PipeClient {
    fn call(&self, request: Request) -> BoxFuture<'_, Result<Value>> {
        Box::pin(async move {
            let answer = async { self.clone().ask(Question::Call(request)).await.next().await };
            match tokio::time::timeout(CALL_TIMEOUT, answer).await {
                Ok(Some(Answer::Done(result))) => result,
                _ => Err(StoreError::Unavailable("the parent process did not answer".into())),
            }
        })
    }

    fn watch(&self, kind: Kind) -> BoxStream<'static, Event> {
        let answers = stream::once(self.clone().ask(Question::Watch(kind))).flatten();
        let events = answers.filter_map(async |answer| match answer {
            Answer::Event(event) => Some(event),
            Answer::Done(_) => None,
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

//! Ties each type of call to the service that answers it.

use std::sync::Arc;

use crate::{Call, Handlers};

/// How a call is answered. The handler runs on the tokio workers, so CPU work goes to a thread pool.
/// It is dropped if the caller goes away, so work that must finish is spawned.
pub trait Handle: Call {
    type Service;

    fn handle(
        self,
        service: Arc<Self::Service>,
    ) -> impl Future<Output = Self::Reply> + Send + 'static;
}

/// A service that answers calls from other pods.
pub trait AnswersCalls: Sized + Send + Sync + 'static {
    /// Lists the calls. The server, the tests of encodings and the fuzzer all read this one list.
    fn visit_calls(visitor: &mut impl CallVisitor<Self>);
}

/// Is shown each type of call that the service `S` answers.
pub trait CallVisitor<S> {
    fn visit<C: Handle<Service = S>>(&mut self);
}

impl Handlers {
    /// Has `service` answer all of its calls.
    pub fn add_service<S: AnswersCalls>(&mut self, service: &Arc<S>) {
        S::visit_calls(&mut Installer { handlers: self, service });
    }
}

struct Installer<'a, S> {
    handlers: &'a mut Handlers,
    service: &'a Arc<S>,
}

impl<S: AnswersCalls> CallVisitor<S> for Installer<'_, S> {
    fn visit<C: Handle<Service = S>>(&mut self) {
        let service = Arc::clone(self.service);
        self.handlers.add(move |call: C| call.handle(Arc::clone(&service)));
    }
}

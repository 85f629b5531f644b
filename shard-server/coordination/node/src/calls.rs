//! Lists every type of call between nodes, for the wire format tests and the fuzzer.

use sakuin_transport::{AnswersCalls, Call, CallVisitor, Handle};

/// A visitor of every type of call, across all services.
pub(crate) trait AnyCallVisitor: Sized {
    fn visit<C: Call>(&mut self);

    fn visit_all(&mut self) {
        let mut visitor = EachService(self);
        sakuin_host::Host::visit_calls(&mut visitor);
        sakuin_stats::StatsService::visit_calls(&mut visitor);
        sakuin_metadata::MetadataService::visit_calls(&mut visitor);
        sakuin_documents::DocumentService::visit_calls(&mut visitor);
        sakuin_search::SearchService::visit_calls(&mut visitor);
        sakuin_maintenance::MaintenanceService::visit_calls(&mut visitor);
        sakuin_tasks::TaskService::visit_calls(&mut visitor);
        sakuin_backup::BackupService::visit_calls(&mut visitor);
        sakuin_reshard::ReshardService::visit_calls(&mut visitor);
    }
}

struct EachService<'a, V>(&'a mut V);

impl<S, V: AnyCallVisitor> CallVisitor<S> for EachService<'_, V> {
    fn visit<C: Handle<Service = S>>(&mut self) {
        self.0.visit::<C>();
    }
}

//! Index lifecycle management: plans data streams, rollover and retention.
//!
//! Each index records its stream and generation in its [`internal_settings`]. A data stream rolls
//! over with the single write that creates its next index, and documents go there once that index
//! has started.

mod aliases;
mod recovery;
mod retention;
mod rollover;
mod streams;
mod templates;
#[cfg(test)]
mod tests;

use std::collections::{BTreeMap, HashMap};
use std::rc::Rc;

use jiff::Timestamp;
use sakuin_cluster::{AliasMember, JsonObject, NewIndex, NextStep, Retention, internal_settings};
use sakuin_crds::{
    HasAcceptedSpec, ObjectEvent, SearchAlias, SearchCluster, SearchIndex, SearchIndexTemplate,
};
use sakuin_series::{Policy, PolicySource, Templates};

use crate::{
    Action, EventSubject, Plan, Step,
    binding::BoundIndex,
    status::IndexStatusBuilder,
    validation::as_in_force,
    view::{NamespaceView, name},
};

/// Plans the lifecycle actions of one cluster, in one pass.
struct LifecyclePlanner<'a> {
    view: &'a NamespaceView<'a>,
    cluster: &'a SearchCluster,
    now: Timestamp,
    templates: Templates<'a>,
    template_objects: BTreeMap<PolicySource<'a>, &'a SearchIndexTemplate>,
    /// Aliases and streams.
    aliases: BTreeMap<&'a str, &'a SearchAlias>,
    /// The indices that are in service, by name.
    serving: HashMap<&'a str, &'a BoundIndex<'a>>,
    /// A cache, so that each policy is parsed once for all the indices that use it.
    policies: BTreeMap<PolicySource<'a>, PolicyResult>,
    /// The members that aliases are to have, where those differ.
    new_members: BTreeMap<String, Vec<AliasMember>>,
    plan: &'a mut Plan,
}

/// An index's policy, or why it cannot be read.
type PolicyResult = Result<Option<Rc<Policy>>, String>;

pub(crate) fn plan<'a>(
    view: &'a NamespaceView<'a>,
    cluster: &'a SearchCluster,
    indices: &[&'a BoundIndex<'a>],
    plan: &'a mut Plan,
) {
    let templates: Vec<_> = view.objects.templates.iter().map(|it| as_in_force(*it)).collect();
    let aliases: Vec<_> = view.objects.aliases.iter().map(|it| as_in_force(*it)).collect();
    let template_objects = templates::in_cluster(&templates, name(&cluster.metadata));
    // One that was never accepted is among them, so that its write index does not age.
    let aliases = aliases.iter().map(|it| (&it.spec.cluster, it.alias_name(), &**it));
    let serving = indices.iter().filter(|bound| bound.index.accepted().is_some());
    let mut planner = LifecyclePlanner {
        view,
        cluster,
        now: view.liveness.now(),
        templates: templates::catalog(&template_objects),
        template_objects,
        aliases: holders(aliases, name(&cluster.metadata)),
        serving: serving.map(|bound| (bound.name(), *bound)).collect(),
        policies: BTreeMap::new(),
        new_members: BTreeMap::new(),
        plan,
    };
    planner.plan_streams();
    planner.plan_other_indices(indices);
    planner.write_aliases();
}

/// The object that holds each name in a cluster.
fn holders<'a, K: Ord, T: HasAcceptedSpec>(
    objects: impl Iterator<Item = (&'a Option<String>, K, &'a T)>,
    cluster: &str,
) -> BTreeMap<K, &'a T> {
    let ours = objects.filter(|(named, ..)| named.as_deref().is_none_or(|it| it == cluster));
    let mut ours: Vec<_> = ours.collect();
    ours.sort_by_cached_key(|(.., it)| it.name_priority().then_by_age(it.meta_and_spec().0));
    ours.into_iter().rev().map(|(_, key, object)| (key, object)).collect()
}

/// The accepted settings, or the spec's until the index has been accepted.
fn settings(index: &SearchIndex) -> &JsonObject {
    index.accepted().map_or(&index.spec.settings, |accepted| &accepted.settings)
}

fn next_step(action: &str, at: Option<Timestamp>, message: String) -> NextStep {
    NextStep { action: action.into(), at: at.map(|at| format!("{at:.0}")), message }
}

fn waiting(message: String) -> NextStep {
    next_step("Wait", None, message)
}

impl<'a> BoundIndex<'a> {
    fn name(&self) -> &'a str {
        &self.map.spec.index_name
    }

    fn settings(&self) -> &'a JsonObject {
        settings(self.index)
    }

    fn created(&self) -> Timestamp {
        Timestamp::from_millisecond(self.map.spec.created_at).unwrap_or_default()
    }
}

impl<'a> LifecyclePlanner<'a> {
    fn cluster_name(&self) -> &'a str {
        name(&self.cluster.metadata)
    }

    /// Plans for the indices that are not backing indices of a data stream.
    fn plan_other_indices(&mut self, indices: &[&'a BoundIndex<'a>]) {
        let written = self.written_through_aliases();
        for bound in indices.iter().filter(|bound| bound.index.accepted().is_some()) {
            if internal_settings::membership(bound.settings()).is_some() {
                continue;
            }
            let next = match self.policy_of(bound, None) {
                Ok(None) => self.wait_for_acceptance(bound),
                Ok(Some(policy)) => {
                    self.plan_index(bound, &policy, written.get(bound.name()).copied())
                }
                Err(why) => Some(waiting(format!("{} does not age: {why}.", bound.name()))),
            };
            self.report_next_step(bound, next);
        }
    }

    /// `written_through` is an alias that sends its writes to the index.
    fn plan_index(
        &mut self,
        bound: &'a BoundIndex<'a>,
        policy: &Policy,
        written_through: Option<&str>,
    ) -> Option<NextStep> {
        let index = bound.name();
        if self.view.is_declared(bound.index) {
            return Some(waiting(format!("{index} is in a manifest, so it is left as it is.")));
        }
        if written_through.is_some() {
            self.mark_as_write_index(bound);
        }
        if let Some(trigger) = &policy.rollover
            && let Some(next) = self.plan_alias_rollover(bound, trigger)
        {
            return Some(next);
        }
        if let Some(alias) = written_through {
            let message = format!("{index} takes the writes of {alias}, so it does not age.");
            return (!policy.steps.is_empty()).then(|| waiting(message));
        }
        let took_writes =
            internal_settings::text(bound.settings(), internal_settings::TOOK_WRITES).is_some();
        let has_rolled = policy.rollover.is_some() || took_writes;
        let since = if has_rolled { self.mark_as_retired(bound)? } else { bound.created() };
        self.age(bound, policy, since)
    }

    fn policy_of(&mut self, bound: &BoundIndex<'a>, stream: Option<&SearchAlias>) -> PolicyResult {
        let Some(source) = PolicySource::of(bound.settings()) else { return Ok(None) };
        let read = |own: Option<&Retention>| {
            let policy = self.templates.policy(source, own);
            policy.map(|policy| policy.map(Rc::new)).map_err(|error| error.reason().to_owned())
        };
        match &streams::own_retention(stream, [bound]) {
            Some(own) => read(Some(own)),
            None => self.policies.entry(source).or_insert_with(|| read(None)).clone(),
        }
    }

    /// Shows in the index's status what happens to it next.
    fn report_next_step(&mut self, bound: &BoundIndex<'a>, next: Option<NextStep>) {
        if bound.index.status.as_ref().is_some_and(|status| status.next != next) {
            let mut builder = IndexStatusBuilder::new(self.view, bound.index);
            builder.status.next = next;
            self.plan.actions.extend(builder.finish());
        }
    }

    /// An action that changes a setting of an index. Each copy then stores it on its own disk.
    fn set(&self, bound: &BoundIndex<'a>, key: &str, value: impl ToString) -> Action {
        let mut status = bound.index.status.clone().unwrap_or_default();
        if let Some(accepted) = status.accepted.as_mut().map(std::sync::Arc::make_mut) {
            accepted.version += 1;
            internal_settings::set(&mut accepted.settings, key, value);
        }
        Step::SetIndex(name(&bound.index.metadata).into(), status).into()
    }

    /// Creates an index for a stream or alias.
    fn create(
        &mut self,
        new: NewIndex,
        alias: &SearchAlias,
        event: ObjectEvent,
    ) -> Result<(), String> {
        let cluster = self.cluster_name();
        if self.view.claimants(&new.name).any(|it| self.view.cluster_of(it) == Some(cluster)) {
            return Err(format!("there is already an index {}", new.name));
        }
        let is_free = |object: &String| {
            self.view.objects.indices.iter().all(|index| name(&index.metadata) != object)
        };
        let object = SearchIndex::object_names(cluster, &new).into_iter().find(is_free);
        let object =
            object.ok_or_else(|| format!("a SearchIndex is in the way of {}", new.name))?;
        let index = Box::new(SearchIndex::undeclared(&object, cluster, new));
        let step = Step::CreateIndex { index, alias: name(&alias.metadata).into() };
        self.plan.actions.push(Action::from(step).with_event(alias, event));
        Ok(())
    }

    /// The objects that get the event of an index's deletion, since the index's own object is going
    /// away.
    fn event_subjects(&self, bound: &BoundIndex<'a>) -> Vec<EventSubject> {
        let source = PolicySource::of(bound.settings());
        let template = source.and_then(|source| self.template_objects.get(&source));
        let stream = internal_settings::text(bound.settings(), internal_settings::STREAM)
            .and_then(|it| self.aliases.get(it));
        let template = template.map(|template| EventSubject::from(*template));
        template.into_iter().chain(stream.map(|stream| EventSubject::from(*stream))).collect()
    }
}

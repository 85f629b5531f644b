//! `_terms_enum`: each pod lists the first terms of its shards, and the coordinator merges them.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::{Duration, Instant};

use futures::future::BoxFuture;
use sakuin_context::pool_error;
use sakuin_dsl::Result;
use sakuin_dsl::inspect::{FieldTerms, TermEncoding, TermsEnum};
use sakuin_engine::search::{SearchControl, SearchError, Searcher, TermSelection};
use sakuin_limits::BUCKETS;
use sakuin_plan::Plan;
use sakuin_transport::{Call, Handle};
use serde::{Deserialize, Serialize};

use super::plans;
use crate::coordinator::{CostClass, Phase, SearchScope, fan_out};
use crate::data_node::{WithMapping, admit_search, can_match, engine_error, pod_answer};
use crate::merge::ShardOrdinal;
use crate::messages::{PodReply, ShardError, ShardRequests};
use crate::{SearchService, ShardSelection, ShardsSummary};

/// How long after the timeout the coordinator still waits for what the pods have found.
const REPLY_GRACE: Duration = Duration::from_secs(1);

pub struct EnumeratedTerms {
    pub terms: Vec<String>,
    /// False if the time ran out or a shard failed, so that terms may be missing.
    pub is_complete: bool,
    pub shards: ShardsSummary,
}

impl SearchService {
    pub fn terms_enum<'a>(
        self: &'a Arc<Self>,
        selection: &'a ShardSelection,
        request: &'a TermsEnum,
    ) -> BoxFuture<'a, Result<EnumeratedTerms>> {
        Box::pin(async move {
            admit_search(self.context.pools())?;
            self.context.await_current_routing(&selection.indices, &selection.options).await?;
            let mut scope = selection.scope(self)?;
            let alias_filters = plans(self, &scope, None).await?;
            let index_filters = plans(self, &scope, request.index_filter.as_ref()).await?;
            let mut specs = Vec::new();
            for ((target, alias), index) in
                scope.targets.iter().zip(alias_filters).zip(index_filters)
            {
                let alias_filter = Some(alias?).filter(|_| target.filter.is_some());
                let index_filter = index.map_err(|error| target.index.annotate_error(error))?;
                let terms = request.bind(target.index.schema()?)?;
                specs.push(
                    terms.map(|terms| Arc::new(IndexTerms { terms, alias_filter, index_filter })),
                );
            }
            let has_field = |it: &ShardOrdinal| specs[scope.shard(*it).target].is_some();
            let ordinals = scope.ordinals().filter(has_field).collect();
            let deadline = Instant::now() + request.timeout;
            scope.reply_deadline = Some(deadline + REPLY_GRACE);
            let found = FoundTerms::default();
            let mut round = TermsRound { specs, size: request.size, deadline, found };
            let failures = fan_out(self, &mut scope, &mut round, ordinals).await;
            let is_complete = failures.is_empty() && !round.found.timed_out;
            Ok(EnumeratedTerms {
                terms: round.found.into_texts(request.size),
                is_complete,
                shards: scope.summarize(scope.shards.len(), failures),
            })
        })
    }
}

#[derive(Serialize, Deserialize)]
struct IndexTerms {
    terms: FieldTerms,
    alias_filter: Option<Plan>,
    /// A shard where this cannot match is skipped.
    index_filter: Plan,
}

#[derive(Default, Serialize, Deserialize)]
pub(crate) struct FoundTerms {
    /// A field may have different types in different indices.
    by_encoding: BTreeMap<TermEncoding, BTreeSet<Vec<u8>>>,
    timed_out: bool,
}

impl FoundTerms {
    fn into_texts(self, size: usize) -> Vec<String> {
        let has_one_order = self.by_encoding.len() == 1;
        let decoded = self
            .by_encoding
            .into_iter()
            .flat_map(|(encoding, terms)| terms.into_iter().map(move |it| encoding.decode(&it)));
        let mut texts: Vec<_> = decoded.collect();
        if !has_one_order {
            texts.sort_unstable();
            texts.dedup();
        }
        texts.truncate(size);
        texts
    }
}

struct TermsRound {
    specs: Vec<Option<Arc<IndexTerms>>>,
    size: usize,
    deadline: Instant,
    found: FoundTerms,
}

impl Phase for TermsRound {
    type Answer = FoundTerms;
    type Call = TermsEnumCall;
    const NAME: &'static str = "terms_enum";

    fn cost_class(&self) -> CostClass {
        CostClass::Light
    }

    fn call(&self, scope: &SearchScope, ordinals: &[ShardOrdinal], _: bool) -> TermsEnumCall {
        TermsEnumCall {
            shards: scope.shard_requests(ordinals, |target| self.specs[target].clone()),
            size: self.size,
            timeout: self.deadline.saturating_duration_since(Instant::now()),
        }
    }

    fn accept(&mut self, _: &mut SearchScope, answer: FoundTerms) {
        self.found.timed_out |= answer.timed_out;
        for (encoding, terms) in answer.by_encoding {
            let first = self.found.by_encoding.entry(encoding).or_default();
            first.extend(terms);
            while first.len() > self.size {
                first.pop_last();
            }
        }
    }
}

#[derive(Serialize, Deserialize)]
pub(crate) struct TermsEnumCall {
    shards: ShardRequests<IndexTerms>,
    size: usize,
    timeout: Duration,
}

impl Call for TermsEnumCall {
    const NAME: &'static str = "search.terms_enum";
    type Reply = PodReply<FoundTerms>;
}

impl Handle for TermsEnumCall {
    type Service = SearchService;

    async fn handle(self, service: Arc<SearchService>) -> Self::Reply {
        let control = SearchControl::new(Instant::now().checked_add(self.timeout));
        let (_cancel, owned) = (control.cancellation().on_drop(), Arc::clone(&service));
        let work = service.context.pools().search.try_run(move || self.run(&owned, &control));
        let (found, failures) = work.await.map_err(pool_error)?;
        Ok(pod_answer(&service, found, failures, 0))
    }
}

impl TermsEnumCall {
    fn run(
        &self,
        service: &SearchService,
        control: &SearchControl,
    ) -> (FoundTerms, Vec<(ShardOrdinal, ShardError)>) {
        let (mut found, mut failures) = (FoundTerms::default(), Vec::new());
        for shard in &self.shards.shards {
            let listed = self.shards.open(service, shard).and_then(|(list, spec)| {
                let first = found.by_encoding.entry(spec.terms.encoding).or_default();
                match spec.list(
                    &Searcher::new(list.view(), control, None).with_mapping_of(service, &shard.key),
                    self.size.min(BUCKETS.get()),
                    first,
                ) {
                    Ok(()) => {}
                    Err(SearchError::TimedOut) => found.timed_out = true,
                    Err(error) => return Err(engine_error(error).into()),
                }
                Ok(())
            });
            failures.extend(listed.err().map(|error| (shard.ordinal, error)));
        }
        (found, failures)
    }
}

impl IndexTerms {
    fn list(
        &self,
        searcher: &Searcher,
        limit: usize,
        first: &mut BTreeSet<Vec<u8>>,
    ) -> Result<(), SearchError> {
        if !can_match(&self.index_filter, searcher.view()) {
            return Ok(());
        }
        let terms = &self.terms;
        let accepts = |term: &[u8]| terms.accepts(term);
        let wanted = TermSelection {
            field: &terms.field,
            from_column: terms.encoding != TermEncoding::Text,
            prefix: terms.stored_prefix(),
            ignore_case: terms.ignore_case,
            after: terms.after.as_deref(),
            accepts: &accepts,
            filter: self.alias_filter.as_ref(),
            limit,
        };
        let Some(constant) = &terms.constant else { return searcher.live_terms(&wanted, first) };
        if wanted.matches(constant.as_bytes())
            && searcher.has_live_match(wanted.filter.unwrap_or(&Plan::MatchAll))?
        {
            first.insert(constant.clone().into_bytes());
        }
        Ok(())
    }
}

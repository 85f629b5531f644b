//! Moving an alias's writes on to a new index.

use std::sync::Arc;
use std::time::{Duration, SystemTime};

use sakuin_cluster::{AliasProperties, Blueprint};
use sakuin_dsl::{Error, Result};

use super::acknowledge::refusal;
use super::{ActiveCopies, AliasAction, Created, Detail};
use crate::{Access, Index, Node, expand_date_math};

/// Something about an index that can grow too large.
#[derive(Debug, Clone, Copy)]
pub enum Measure {
    AgeMillis,
    Docs,
    Bytes,
    LargestShardDocs,
    LargestShardBytes,
}

/// An index rolls over once it has reached any maximum, and every minimum.
#[derive(Debug, Clone)]
pub struct RolloverCondition {
    pub measure: Measure,
    pub threshold: u64,
    pub is_minimum: bool,
}

pub struct Rollover {
    pub alias: String,
    /// By default, the old name with its number raised by one.
    pub new_name: Option<String>,
    pub blueprint: Blueprint,
    pub conditions: Vec<RolloverCondition>,
    pub is_dry_run: bool,
}

pub struct RolloverOutcome {
    pub old_name: String,
    pub new_name: String,
    /// Whether each condition has been reached.
    pub reached: Vec<bool>,
    pub created: Option<Created>,
}

impl Node {
    pub async fn rollover(
        self: &Arc<Self>,
        request: Rollover,
        copies: ActiveCopies,
        timeout: Duration,
    ) -> Result<RolloverOutcome> {
        let (old, properties) = self.write_index(&request.alias)?;
        let new_name = match &request.new_name {
            Some(name) => expand_date_math(name)?.into_owned(),
            None => next_name(old.name())?,
        };
        self.check_new_index(&new_name, request.blueprint.clone()).await?;
        let reached = self.reached(&old, &request.conditions).await;
        let of_kind = |is_minimum| {
            let results = request.conditions.iter().zip(&reached);
            results.filter(move |(it, _)| it.is_minimum == is_minimum).map(|(_, reached)| *reached)
        };
        let is_due = request.conditions.is_empty()
            || (of_kind(false).any(|it| it) && of_kind(true).all(|it| it));
        let mut outcome =
            RolloverOutcome { old_name: old.name().into(), new_name, reached, created: None };
        if is_due && !request.is_dry_run {
            let name = outcome.new_name.clone();
            let switch = switch(&request.alias, old.name(), &name, properties);
            // The new index serves before the alias moves, so no write waits for it. Of racing
            // requests, only the one that creates it goes on.
            let steps = self.to_completion(|node| async move {
                let mut created =
                    node.create_index(&name, request.blueprint, copies, timeout).await?;
                created.acknowledged &= node.update_aliases(switch, timeout).await?;
                Ok(created)
            });
            outcome.created = Some(steps.await?);
        }
        Ok(outcome)
    }

    fn write_index(&self, alias: &str) -> Result<(Arc<Index>, AliasProperties)> {
        let state = self.state();
        let written = state.destination(alias, Access::Write)?.filter(|found| found.is_alias());
        let member = written.and_then(|found| {
            state.alias_members(alias).find(|(it, _)| Arc::ptr_eq(it, found.index))
        });
        let (index, member) = member.ok_or_else(|| {
            Error::illegal_argument(format!("rollover target [{alias}] is not an alias"))
        })?;
        self.store.check_alias_is_undeclared(alias).map_err(|error| refusal(alias, error))?;
        Ok((Arc::clone(index), member.properties.clone()))
    }

    async fn reached(
        self: &Arc<Self>,
        index: &Arc<Index>,
        conditions: &[RolloverCondition],
    ) -> Vec<bool> {
        let survey = self.survey(std::slice::from_ref(index), Detail::Basic).await;
        let primaries = survey.copies_of(index).filter(|(_, copy)| copy.is_primary);
        let shards: Vec<_> = primaries.filter_map(|(_, copy)| Some(copy.report?.stats)).collect();
        let (docs, bytes) =
            (shards.iter().map(|it| it.docs), shards.iter().map(|it| it.store_bytes));
        let now = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_millis() as u64;
        let value = |measure| match measure {
            Measure::AgeMillis => now.saturating_sub(index.meta.created_at.unsigned_abs()),
            Measure::Docs => docs.clone().sum(),
            Measure::Bytes => bytes.clone().sum(),
            Measure::LargestShardDocs => docs.clone().max().unwrap_or(0),
            Measure::LargestShardBytes => bytes.clone().max().unwrap_or(0),
        };
        conditions.iter().map(|condition| value(condition.measure) >= condition.threshold).collect()
    }
}

/// An alias that marks its write index keeps the old one, for searches. Any other moves whole.
fn switch(alias: &str, old: &str, new: &str, properties: AliasProperties) -> Vec<AliasAction> {
    let add = |index: &str, properties| AliasAction::Add {
        indices: index.into(),
        aliases: vec![alias.into()],
        properties,
    };
    let leave = match properties.is_write_index {
        Some(true) => {
            add(old, AliasProperties { is_write_index: Some(false), ..properties.clone() })
        }
        _ => AliasAction::Remove {
            indices: old.into(),
            patterns: vec![alias.into()],
            must_exist: None,
        },
    };
    vec![leave, add(new, properties)]
}

fn next_name(name: &str) -> Result<String> {
    let numbered = name
        .rsplit_once('-')
        .and_then(|(stem, number)| Some((stem, number.parse::<u64>().ok()?.checked_add(1)?)));
    let unnumbered = || {
        Error::illegal_argument(format!("index name [{name}] does not match pattern '^.*-\\d+$'"))
    };
    numbered.map(|(stem, next)| format!("{stem}-{next:06}")).ok_or_else(unnumbered)
}

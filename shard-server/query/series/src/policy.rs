//! Lifecycle policy: an index's rollover conditions and retention actions, from an ILM policy or
//! from a template's `rollover` and `retention`.

use jiff::SignedDuration;
use sakuin_cluster::{JsonObject, Retention, Rollover, Template, TemplateKind, internal_settings};
use sakuin_dsl::{Error, Result};

use crate::{RolloverTrigger, Templates};

#[derive(Debug, Clone, Default)]
pub struct Policy {
    pub rollover: Option<RolloverTrigger>,
    /// The actions, each with the age at which it is due, the earliest first.
    pub steps: Vec<(SignedDuration, LifecycleAction)>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum LifecycleAction {
    ReadOnly,
    ReduceReplicas(u32),
    /// Force merge down to this many segments in each shard.
    Merge(usize),
    Delete,
}

/// The template that governs an index: the policy that it names, or else the one that made it.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct PolicySource<'a> {
    pub kind: TemplateKind,
    pub name: &'a str,
}

impl<'a> PolicySource<'a> {
    pub fn of(settings: &'a JsonObject) -> Option<Self> {
        let source = |kind, key| Some(Self { kind, name: internal_settings::text(settings, key)? });
        source(TemplateKind::Policy, internal_settings::POLICY)
            .or_else(|| source(TemplateKind::Index, internal_settings::TEMPLATE))
    }
}

impl<'a> Templates<'a> {
    /// `own` is a data stream's own retention, which overrides its template's.
    pub fn policy(
        &self,
        source: PolicySource<'_>,
        own: Option<&Retention>,
    ) -> Result<Option<Policy>> {
        match (source.kind, self.get(source.kind, source.name)) {
            (TemplateKind::Policy, Some(policy)) => Policy::from_phases(&policy.phases).map(Some),
            (TemplateKind::Policy, None) => {
                Err(Error::illegal_argument(format!("policy [{}] does not exist", source.name)))
            }
            (_, Some(template)) => self.policy_of_template(template, own),
            (_, None) => Ok(None),
        }
    }

    /// The retention that a template or the last of its components states.
    pub fn retention_of(&self, template: &'a Template) -> Result<Option<&'a Retention>> {
        Ok(self.layers_of(template)?.iter().rev().find_map(|layer| layer.retention.as_ref()))
    }

    pub(crate) fn policy_of_template(
        &self,
        template: &'a Template,
        own: Option<&Retention>,
    ) -> Result<Option<Policy>> {
        let rollover = self.layers_of(template)?.iter().rev().find_map(|it| it.rollover.as_ref());
        let retention = own.or(self.retention_of(template)?);
        let mut policy = retention.map(Policy::from_retention).transpose()?;
        match (rollover, &mut policy) {
            (Some(rollover), policy) => {
                policy.get_or_insert_default().rollover =
                    Some(RolloverTrigger::from_manifest(rollover)?);
            }
            // Retention never deletes the write index, so a data stream needs a default rollover.
            (None, Some(policy)) if template.data_stream.is_some() => {
                policy.rollover = Some(RolloverTrigger::from_manifest(&policy.default_rollover())?);
            }
            (None, _) => {}
        }
        Ok(policy)
    }
}

impl Policy {
    pub fn from_retention(retention: &Retention) -> Result<Self> {
        let Retention { merge_after, reduce_replicas: fewer, delete_after } = retention;
        let steps = [
            merge_after.as_ref().map(|after| ("mergeAfter", after, LifecycleAction::Merge(1))),
            fewer.as_ref().map(|it| {
                ("reduceReplicas.after", &it.after, LifecycleAction::ReduceReplicas(it.to))
            }),
            delete_after.as_ref().map(|after| ("deleteAfter", after, LifecycleAction::Delete)),
        ];
        let steps =
            steps.into_iter().flatten().map(|(name, after, step)| Ok((age(name, after)?, step)));
        let mut steps = steps.collect::<Result<Vec<_>>>()?;
        steps.sort();
        Ok(Self { rollover: None, steps })
    }

    /// A rollover that keeps each index's time span short compared with the retention period.
    fn default_rollover(&self) -> Rollover {
        let kept = self.steps.iter().find(|(_, step)| *step == LifecycleAction::Delete);
        let max_age = match kept.map_or(i64::MAX, |(age, _)| age.as_hours()) {
            ..=24 => "1h",
            25..=336 => "1d",
            337..=2160 => "7d",
            _ => "30d",
        };
        let (max_age, max_shard_size) = (Some(max_age.into()), Some("50gb".into()));
        Rollover { max_age, max_shard_size, ..Rollover::default() }
    }
}

pub(crate) fn age(name: &str, text: &str) -> Result<SignedDuration> {
    Ok(sakuin_units::parse_duration(name, text)?.try_into().unwrap_or(SignedDuration::MAX))
}

//! Parses the phases and actions of an Elasticsearch index lifecycle (ILM) policy.

use jiff::SignedDuration;
use sakuin_cluster::JsonObject;
use sakuin_dsl::json::{self, Object};
use sakuin_dsl::{Error, Result};
use serde_json::Value;

use crate::policy::age;
use crate::{LifecycleAction, Policy, RolloverTrigger};

const PHASES: [&str; 5] = ["hot", "warm", "cold", "frozen", "delete"];

impl Policy {
    pub fn from_phases(phases: &JsonObject) -> Result<Self> {
        let mut phases = Object::from_map("phases", phases);
        let (mut policy, mut earliest) = (Self::default(), SignedDuration::ZERO);
        for name in PHASES {
            let Some(phase) = phases.get(name) else { continue };
            let mut phase = Object::new(name, phase)?;
            if let Some(text) = phase.text("min_age")? {
                let min_age = age("min_age", &text)?;
                if min_age < earliest && !min_age.is_zero() {
                    return Err(Error::illegal_argument(format!(
                        "the [min_age] of phase [{name}] is less than that of an earlier phase"
                    )));
                }
                earliest = earliest.max(min_age);
            }
            for (action, body) in phase.read("actions", json::object)?.into_iter().flatten() {
                let step = policy.read_action(name, action, body)?;
                policy.steps.extend(step.map(|step| (earliest, step)));
            }
            phase.finish()?;
        }
        phases.finish_with(|name| {
            Error::illegal_argument(format!("Timeseries lifecycle does not support phase [{name}]"))
        })?;
        policy.steps.sort();
        Ok(policy)
    }

    fn read_action(
        &mut self,
        phase: &str,
        action: &str,
        body: &Value,
    ) -> Result<Option<LifecycleAction>> {
        let mut given = Object::new(action, body)?;
        let step = match (action, phase) {
            ("rollover", "hot") => {
                self.rollover = Some(
                    RolloverTrigger::read(json::object(action, body)?)?.for_automatic_rollover()?,
                );
                return Ok(None);
            }
            ("readonly", "hot" | "warm" | "cold") => Some(LifecycleAction::ReadOnly),
            ("forcemerge", "hot" | "warm") => {
                // This step writes the dense form whether or not it is asked to.
                if let Some(codec) = given.read("index_codec", json::string)?
                    && codec != "best_compression"
                {
                    return Err(Error::illegal_argument(format!("unknown index codec: [{codec}]")));
                }
                let segments = given.integer("max_num_segments")?.filter(|count| *count > 0);
                let missing = || Error::illegal_argument("[max_num_segments] must be at least 1");
                Some(LifecycleAction::Merge(segments.ok_or_else(missing)?))
            }
            ("allocate", "warm" | "cold") => {
                for key in ["include", "exclude", "require"] {
                    if given.read(key, json::object)?.is_some_and(|nodes| !nodes.is_empty()) {
                        return Err(Error::unsupported(format_args!("[{key}] in [allocate]")));
                    }
                }
                given.integer("number_of_replicas")?.map(LifecycleAction::ReduceReplicas)
            }
            ("delete", "delete") => {
                given.boolean("delete_searchable_snapshot")?;
                Some(LifecycleAction::Delete)
            }
            // Accepted and ignored: there are no data tiers, and no recovery priorities.
            ("set_priority", _) => given.integer::<u32>("priority").map(|_| None)?,
            ("migrate", _) => given.boolean("enabled").map(|_| None)?,
            _ => {
                return Err(Error::unsupported(format_args!(
                    "action [{action}] in phase [{phase}]"
                )));
            }
        };
        given.finish().map(|()| step)
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn read(phases: Value) -> Result<Policy> {
        Policy::from_phases(phases.as_object().unwrap())
    }

    #[test]
    fn phases_become_steps_in_the_order_of_their_ages() {
        let policy = read(json!({
            "delete": {"min_age": "30d", "actions": {"delete": {}}},
            "cold": {"actions": {"allocate": {"number_of_replicas": 0}}},
            "warm": {"min_age": "1d", "actions": {"forcemerge": {"max_num_segments": 2}}},
            "hot": {"actions": {"rollover": {"max_age": "7d"}, "set_priority": {"priority": 9}}},
        }));
        let Policy { rollover, steps } = policy.unwrap();
        assert_eq!(rollover.unwrap().describe(), "[max_age: 7d], given [min_docs: 1]");
        let steps: Vec<_> = steps.iter().map(|(age, step)| (age.as_hours(), *step)).collect();
        let expected = [
            (24, LifecycleAction::ReduceReplicas(0)),
            (24, LifecycleAction::Merge(2)),
            (720, LifecycleAction::Delete),
        ];
        assert_eq!(steps, expected);
    }

    #[test]
    fn what_cannot_be_done_is_refused_by_name() {
        for (phases, phrase) in [
            (json!({"warm": {"actions": {"shrink": {"number_of_shards": 1}}}}), "shrink"),
            (json!({"warm": {"actions": {"delete": {}}}}), "[delete] in phase [warm]"),
            (json!({"cold": {"actions": {"allocate": {"require": {"a": "b"}}}}}), "require"),
            (json!({"tepid": {}}), "tepid"),
            (json!({"warm": {"min_age": "2d"}, "delete": {"min_age": "1d"}}), "min_age"),
        ] {
            assert!(read(phases).unwrap_err().to_string().contains(phrase), "{phrase}");
        }
    }
}

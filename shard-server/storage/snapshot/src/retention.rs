//! Snapshot retention: picks which of a schedule's snapshots to delete, by age and count.

use jiff::Timestamp;
use sakuin_cluster::backup::{SnapshotPhase, SnapshotRetention};
use sakuin_units::parse_duration;

/// How many failed snapshots are kept for inspection.
const KEPT_FAILURES: usize = 3;

pub struct FinishedSnapshot {
    pub phase: SnapshotPhase,
    pub at: Timestamp,
}

/// The positions of the snapshots to delete. Partial snapshots are counted separately, so that they
/// never displace one that succeeded.
pub fn expired(
    retention: &SnapshotRetention,
    snapshots: &[FinishedSnapshot],
    now: Timestamp,
) -> Result<Vec<usize>, String> {
    let max_age =
        retention.delete_after.as_ref().map(|it| parse_duration("retention.deleteAfter", it));
    let max_age = max_age.transpose().map_err(|error| error.to_string())?;
    let min_count = retention.min_count.unwrap_or(1) as usize;
    let max_count = retention.max_count.map_or(usize::MAX, |count| count as usize);
    if min_count == 0 || max_count < min_count {
        return Err("retention.minCount must be at least 1, and at most maxCount".into());
    }
    let is_old = |at: usize| {
        let age = now.duration_since(snapshots[at].at);
        max_age.is_some_and(|max_age| age.is_positive() && age.unsigned_abs() >= max_age)
    };
    let mut to_delete = Vec::new();
    for phase in [SnapshotPhase::Succeeded, SnapshotPhase::Partial, SnapshotPhase::Failed] {
        let mut same_phase: Vec<_> =
            (0..snapshots.len()).filter(|at| snapshots[*at].phase == phase).collect();
        same_phase.sort_by_key(|at| std::cmp::Reverse(snapshots[*at].at));
        let max_count = if phase == SnapshotPhase::Failed { KEPT_FAILURES } else { max_count };
        let ranked = same_phase.into_iter().enumerate();
        let over = ranked
            .filter(|(newer, at)| *newer >= max_count || (*newer >= min_count && is_old(*at)));
        to_delete.extend(over.map(|(_, at)| at));
    }
    Ok(to_delete)
}

#[cfg(test)]
mod tests {
    use SnapshotPhase::{Failed, Partial, Succeeded};

    use super::*;

    /// Each snapshot is a day older than the one before it, and the first is a day old.
    fn to_delete(
        phases: &[SnapshotPhase],
        retention: serde_json::Value,
    ) -> Result<Vec<usize>, String> {
        let day = |number: i64| Timestamp::from_second(number * 86_400).unwrap();
        let each =
            (1..).zip(phases).map(|(age, &phase)| FinishedSnapshot { phase, at: day(100 - age) });
        expired(&serde_json::from_value(retention).unwrap(), &each.collect::<Vec<_>>(), day(100))
    }

    #[test]
    fn counts_outrank_age_and_only_a_success_replaces_a_success() {
        use serde_json::json;
        let four = [Succeeded; 4];
        assert_eq!(to_delete(&four, json!({})), Ok(vec![]));
        assert_eq!(to_delete(&four, json!({"deleteAfter": "3d"})), Ok(vec![2, 3]));
        assert_eq!(to_delete(&four, json!({"deleteAfter": "1s"})), Ok(vec![1, 2, 3]));
        assert_eq!(to_delete(&four, json!({"deleteAfter": "1s", "minCount": 3})), Ok(vec![3]));
        assert_eq!(to_delete(&four, json!({"deleteAfter": "9d", "maxCount": 2})), Ok(vec![2, 3]));
        let decline = [Failed, Failed, Failed, Failed, Partial, Partial, Succeeded];
        assert_eq!(to_delete(&decline, json!({"maxCount": 1})), Ok(vec![5, 3]));
        for wrong in [json!({"deleteAfter": "30"}), json!({"maxCount": 0}), json!({"minCount": 0})]
        {
            assert!(to_delete(&four, wrong).is_err());
        }
    }
}

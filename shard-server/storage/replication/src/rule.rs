//! The seven safety rules of the replication protocol, which together keep acknowledged writes from
//! being lost.

/// The state machine calls `enforces` wherever it applies a rule. That is always true, except in
/// the simulation, which disables each rule in turn to show that it is needed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Rule {
    /// A copy refuses messages from a term below the highest that it has seen.
    RefuseOldTerms,
    /// A write waits for every in-sync copy, until the state store has removed that copy from the
    /// set.
    AwaitEveryInSyncCopy,
    /// The primary starts waiting for a copy before it proposes to add it to the in-sync set.
    AwaitBeforeAdding,
    /// The primary stops waiting for that copy only after a later decision has fenced the proposal,
    /// since one that timed out can still be applied.
    AwaitUntilFenced,
    /// A primary that restarts takes a new term.
    NewTermOnRestart,
    /// Only an in-sync copy promotes itself.
    PromoteOnlyInSync,
    /// A copy that has just opened first compares its log with the others'.
    CompareLogsAfterOpening,
}

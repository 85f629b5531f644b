//! The seven rules on which the safety of acknowledged writes rests.

/// The machine asks whether it keeps a rule wherever it applies one. It always does, except in
/// the simulation that shows each of them to be needed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Rule {
    /// A copy refuses messages from a term below the highest that it has seen.
    RefuseOldTerms,
    /// A write waits for every in-sync copy, until the Store has taken that copy out.
    AwaitEveryInSyncCopy,
    /// The primary starts waiting for a copy before it asks the Store to add it.
    AwaitBeforeAdding,
    /// It stops only after a later decision, since a request that timed out can still land.
    AwaitUntilFenced,
    /// A primary that restarts takes a new term.
    NewTermOnRestart,
    /// Only an in-sync copy promotes itself.
    PromoteOnlyInSync,
    /// A copy that has just opened first compares its log with the others'.
    CompareLogsAfterOpening,
}

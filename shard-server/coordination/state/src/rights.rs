//! A caller's rights (Elasticsearch's index privileges), and the check of an index name against
//! them.
//!
//! The request of a caller with limited rights carries an [`Authorization`]. It is part of the
//! [`State`](crate::State) that the request sees, so every name that is resolved there is checked,
//! on whichever task or thread.

use std::sync::Arc;

pub use sakuin_cluster::{Right, Role};
use sakuin_dsl::json::matches_pattern;
use sakuin_dsl::{Error, Result};

use crate::Index;

/// A user or an API key.
#[derive(Debug, PartialEq, Eq, Hash)]
pub struct Caller {
    pub name: String,
    pub roles: Vec<Role>,
}

impl Caller {
    const EVERY_RIGHT: [Right; 3] = [Right::Read, Right::Write, Right::Manage];

    pub fn admin(name: &str) -> Self {
        let everything = Role { indices: vec!["*".into()], rights: Self::EVERY_RIGHT.into() };
        Self { name: name.into(), roles: vec![everything] }
    }

    pub fn is_admin(&self) -> bool {
        self.require_admin().is_ok()
    }

    pub fn require_admin(&self) -> Result<()> {
        Self::EVERY_RIGHT.into_iter().try_for_each(|right| self.require_cluster_wide(right))
    }

    /// Only the pattern `*` itself gives a right over the whole cluster.
    pub fn require_cluster_wide(&self, right: Right) -> Result<()> {
        let has = self.patterns(right).any(|pattern| pattern == "*");
        if has { Ok(()) } else { Err(self.forbidden(right, "*")) }
    }

    fn patterns(&self, right: Right) -> impl Iterator<Item = &String> {
        let gives = move |given: &Right| *given == right || right == Right::Monitor;
        let roles = self.roles.iter().filter(move |role| role.rights.iter().any(gives));
        roles.flat_map(|role| &role.indices)
    }

    fn forbidden(&self, right: Right, name: &str) -> Error {
        self.forbidden_on(right, &format!("[{name}]"))
    }

    pub(crate) fn forbidden_on(&self, right: Right, on: &str) -> Error {
        let (user, right) = (&self.name, right.as_str());
        let reason =
            format!("action is unauthorized for user [{user}]: it needs [{right}] on {on}");
        Error::new(403, "security_exception", reason)
    }
}

/// A caller, and the right that their request needs on the indices that it names.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct Authorization {
    pub caller: Arc<Caller>,
    pub right: Right,
}

impl Authorization {
    pub(crate) fn allows(&self, right: Right, name: &str) -> bool {
        self.caller.patterns(right).any(|pattern| matches_pattern(pattern, name))
    }

    /// Checks the index's own name or its data stream's. A right on an alias does not count.
    pub(crate) fn covers(&self, right: Right, index: &Index) -> bool {
        self.allows(right, index.name())
            || index.stream_membership().is_some_and(|(stream, _)| self.allows(right, stream))
    }

    pub(crate) fn forbidden(&self, right: Right, name: &str) -> Error {
        self.caller.forbidden(right, name)
    }
}

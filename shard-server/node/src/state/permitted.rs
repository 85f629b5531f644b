//! The state as a caller may see it.

use std::sync::Arc;

use sakuin_dsl::Result;

use super::{Access, Destination, Index, State, expand_date_math};
use crate::{Permit, Right};

impl State {
    /// The same state, in which listings and wildcards leave out what `permit` does not cover, and
    /// names that it does not cover are refused.
    pub(crate) fn seen_with(&self, permit: &Permit) -> Self {
        Self {
            cluster: Arc::clone(&self.cluster),
            by_name: Arc::clone(&self.by_name),
            streams: Arc::clone(&self.streams),
            permit: Some(permit.clone()),
        }
    }

    pub(crate) fn permit(&self) -> Option<&Permit> {
        self.permit.as_ref()
    }

    pub fn shows(&self, index: &Index) -> bool {
        self.permit().is_none_or(|permit| permit.covers(permit.right, index))
    }

    pub fn shows_name(&self, name: &str) -> bool {
        self.permit().is_none_or(|permit| permit.allows(permit.right, name))
    }

    /// Fails unless the request's right covers a name itself, such as one that is to be created.
    pub fn authorize_name(&self, name: &str) -> Result<()> {
        let Some(permit) = self.permit() else { return Ok(()) };
        let name = expand_date_math(name)?;
        if self.shows_name(&name) { Ok(()) } else { Err(permit.refusal(permit.right, &name)) }
    }

    /// Fails unless the caller has `right` on `index`, which the request calls `name`.
    pub fn authorize_index(&self, right: Right, index: &Index, name: &str) -> Result<()> {
        match self.permit().filter(|permit| !permit.covers(right, index)) {
            Some(permit) => Err(permit.refusal(right, name)),
            None => Ok(()),
        }
    }

    /// Fails unless the request's right covers all that `name` stands for.
    pub(super) fn authorize_reach(&self, name: &str) -> Result<()> {
        match self.permit().filter(|permit| !self.covers_reach(permit, permit.right, name)) {
            Some(permit) => Err(permit.refusal(permit.right, name)),
            None => Ok(()),
        }
    }

    pub(super) fn authorize_destination(
        &self,
        name: &str,
        access: Access,
        found: Option<&Destination<'_>>,
    ) -> Result<()> {
        let Some(permit) = self.permit() else { return Ok(()) };
        let right = match (access, permit.right) {
            (Access::Read, _) => Right::Read,
            // A rollover or a change of mapping looks for the write index, and writes nothing.
            (_, Right::Manage) => Right::Manage,
            _ => Right::Write,
        };
        let is_covered = match found {
            Some(found) => permit.covers(right, found.index),
            None => self.covers_reach(permit, right, name),
        };
        if is_covered { Ok(()) } else { Err(permit.refusal(right, name)) }
    }

    /// A name that stands for nothing is judged as an index, so a refusal does not say what exists.
    fn covers_reach(&self, permit: &Permit, right: Right, name: &str) -> bool {
        match self.index(name) {
            Some(index) => permit.covers(right, index),
            None if self.is_alias(name) => {
                self.alias_members(name).all(|(index, _)| permit.covers(right, index))
                    && self.alias_streams(name).all(|(it, _)| permit.allows(right, it.name()))
            }
            None => permit.allows(right, name),
        }
    }
}

//! Index-level authorization: hides the indices that a caller has no right on, and rejects requests
//! that name them with a 403.

use std::sync::Arc;

use sakuin_dsl::{Error, Result};

use crate::{Access, Destination, Index, Permit, Right, State, expand_date_math};

impl State {
    /// The same state, in which listings and wildcards leave out what `permit` does not cover, and
    /// names that it does not cover are refused.
    pub fn seen_with(&self, permit: &Permit) -> Self {
        Self {
            cluster: Arc::clone(&self.cluster),
            by_name: Arc::clone(&self.by_name),
            streams: Arc::clone(&self.streams),
            permit: Some(permit.clone()),
        }
    }

    pub fn permit(&self) -> Option<&Permit> {
        self.permit.as_ref()
    }

    pub fn shows(&self, index: &Index) -> bool {
        self.permit().is_none_or(|permit| permit.covers(permit.right, index))
    }

    pub fn shows_name(&self, name: &str) -> bool {
        self.permit().is_none_or(|permit| permit.allows(permit.right, name))
    }

    /// Fails unless the caller has the request's right on `name` itself, without resolving it. This
    /// is for names that are about to be created.
    pub fn authorize_name(&self, name: &str) -> Result<()> {
        let Some(permit) = self.permit() else { return Ok(()) };
        let name = expand_date_math(name)?;
        if self.shows_name(&name) { Ok(()) } else { Err(permit.forbidden(permit.right, &name)) }
    }

    /// Fails unless the caller has `right` on `index`, which the request calls `name`.
    pub fn authorize_index(&self, right: Right, index: &Index, name: &str) -> Result<()> {
        match self.permit().filter(|permit| !permit.covers(right, index)) {
            Some(permit) => Err(forbidden(permit, right, name, name_in_role(index, name))),
            None => Ok(()),
        }
    }

    /// Fails unless the caller has the request's right on every index that `name` resolves to.
    pub(crate) fn authorize_resolved(&self, name: &str) -> Result<()> {
        self.permit().map_or(Ok(()), |permit| self.check_resolved(permit, permit.right, name))
    }

    pub(crate) fn authorize_destination(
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
        match found {
            Some(found) => self.authorize_index(right, found.index, name),
            None => self.check_resolved(permit, right, name),
        }
    }

    /// An unknown name is checked as if it were an index, so the error does not reveal what exists.
    fn check_resolved(&self, permit: &Permit, right: Right, name: &str) -> Result<()> {
        let lacking = match self.index(name) {
            Some(index) => (!permit.covers(right, index)).then_some(name),
            None if self.is_alias(name) => {
                let indices = self.alias_members(name).map(|(index, _)| index);
                let mut indices = indices.filter(|index| !permit.covers(right, index));
                let mut streams = self.alias_streams(name).map(|(stream, _)| stream.name());
                let index = indices.next().map(|index| name_in_role(index, name));
                index.or_else(|| streams.find(|stream| !permit.allows(right, stream)))
            }
            None => (!permit.allows(right, name)).then_some(name),
        };
        lacking.map_or(Ok(()), |lacking| Err(forbidden(permit, right, name, lacking)))
    }
}

/// The name that a role must list to cover `index`: its data stream, unless the request named the
/// backing index itself.
fn name_in_role<'a>(index: &'a Index, name: &str) -> &'a str {
    let stream = index.membership().map(|(stream, _)| stream);
    stream.filter(|_| index.name() != name).unwrap_or(index.name())
}

/// The 403 for a request for `name` that lacks `right` on the index `lacking`.
///
/// It names that index only if the caller may monitor it, or has the right on the alias and the
/// index is named after the alias, as `books-v2` is after `books`. Otherwise a caller with the
/// right on `name` learns only that it is an alias, and one without learns nothing.
fn forbidden(permit: &Permit, right: Right, name: &str, lacking: &str) -> Error {
    let has_right_on_name = permit.allows(right, name);
    if permit.allows(Right::Monitor, lacking) || has_right_on_name && lacking.contains(name) {
        permit.forbidden(right, lacking)
    } else if has_right_on_name {
        permit.caller.forbidden_on(right, &format!("every index behind the alias [{name}]"))
    } else {
        permit.forbidden(right, name)
    }
}

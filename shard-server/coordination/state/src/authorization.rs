//! Index-level authorization: hides the indices that a caller has no right on, and rejects requests
//! that name them with a 403.

use std::sync::Arc;

use sakuin_dsl::{Error, Result};

use crate::{Access, Authorization, Destination, Index, Right, State, expand_date_math};

impl State {
    /// The same state, in which listings and wildcards leave out what `authorization` does not
    /// cover, and names that it does not cover are refused.
    pub fn restricted_to(&self, authorization: &Authorization) -> Self {
        Self {
            cluster: Arc::clone(&self.cluster),
            by_name: Arc::clone(&self.by_name),
            streams: Arc::clone(&self.streams),
            authorization: Some(authorization.clone()),
        }
    }

    pub fn authorization(&self) -> Option<&Authorization> {
        self.authorization.as_ref()
    }

    pub(crate) fn is_visible(&self, index: &Index) -> bool {
        self.authorization()
            .is_none_or(|authorization| authorization.covers(authorization.right, index))
    }

    pub fn is_name_visible(&self, name: &str) -> bool {
        self.authorization()
            .is_none_or(|authorization| authorization.allows(authorization.right, name))
    }

    /// Fails unless the caller has the request's right on `name` itself, without resolving it. This
    /// is for names that are about to be created.
    pub fn authorize_name(&self, name: &str) -> Result<()> {
        let Some(authorization) = self.authorization() else { return Ok(()) };
        let name = expand_date_math(name)?;
        if self.is_name_visible(&name) {
            Ok(())
        } else {
            Err(authorization.forbidden(authorization.right, &name))
        }
    }

    /// Fails unless the caller has `right` on `index`, which the request calls `name`.
    pub fn authorize_index(&self, right: Right, index: &Index, name: &str) -> Result<()> {
        match self.authorization().filter(|authorization| !authorization.covers(right, index)) {
            Some(authorization) => {
                Err(forbidden(authorization, right, name, name_in_role(index, name)))
            }
            None => Ok(()),
        }
    }

    /// Fails unless the caller has the request's right on every index that `name` resolves to.
    pub(crate) fn authorize_resolved(&self, name: &str) -> Result<()> {
        self.authorization().map_or(Ok(()), |authorization| {
            self.check_resolved(authorization, authorization.right, name)
        })
    }

    pub(crate) fn authorize_destination(
        &self,
        name: &str,
        access: Access,
        found: Option<&Destination<'_>>,
    ) -> Result<()> {
        let Some(authorization) = self.authorization() else { return Ok(()) };
        let right = match (access, authorization.right) {
            (Access::Read, _) => Right::Read,
            // A rollover or a change of mapping looks for the write index, and writes nothing.
            (_, Right::Manage) => Right::Manage,
            _ => Right::Write,
        };
        match found {
            Some(found) => self.authorize_index(right, found.index, name),
            None => self.check_resolved(authorization, right, name),
        }
    }

    /// An unknown name is checked as if it were an index, so the error does not reveal what exists.
    fn check_resolved(
        &self,
        authorization: &Authorization,
        right: Right,
        name: &str,
    ) -> Result<()> {
        let lacking = match self.index(name) {
            Some(index) => (!authorization.covers(right, index)).then_some(name),
            None if self.is_alias(name) => {
                let indices = self.alias_members(name).map(|(index, _)| index);
                let mut indices = indices.filter(|index| !authorization.covers(right, index));
                let mut streams = self.alias_streams(name).map(|(stream, _)| stream.name());
                let index = indices.next().map(|index| name_in_role(index, name));
                index.or_else(|| streams.find(|stream| !authorization.allows(right, stream)))
            }
            None => (!authorization.allows(right, name)).then_some(name),
        };
        lacking.map_or(Ok(()), |lacking| Err(forbidden(authorization, right, name, lacking)))
    }
}

/// The name that a role must list to cover `index`: its data stream, unless the request named the
/// backing index itself.
fn name_in_role<'a>(index: &'a Index, name: &str) -> &'a str {
    let stream = index.stream_membership().map(|(stream, _)| stream);
    stream.filter(|_| index.name() != name).unwrap_or(index.name())
}

/// The 403 for a request for `name` that lacks `right` on the index `lacking`.
///
/// It names that index only if the caller may monitor it, or has the right on the alias and the
/// index is named after the alias, as `books-v2` is after `books`. Otherwise a caller with the
/// right on `name` learns only that it is an alias, and one without learns nothing.
fn forbidden(authorization: &Authorization, right: Right, name: &str, lacking: &str) -> Error {
    let has_right_on_name = authorization.allows(right, name);
    if authorization.allows(Right::Monitor, lacking) || has_right_on_name && lacking.contains(name)
    {
        authorization.forbidden(right, lacking)
    } else if has_right_on_name {
        authorization.caller.forbidden_on(right, &format!("every index behind the alias [{name}]"))
    } else {
        authorization.forbidden(right, name)
    }
}

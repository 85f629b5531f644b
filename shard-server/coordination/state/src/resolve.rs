//! Index name resolution: turns the index expression of a request into concrete indices, and finds
//! the one index that a get or a write of a document goes to.

use std::sync::Arc;

use sakuin_cluster::AliasMember;
use sakuin_dsl::{Error, Result};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{Access, Index, State, Stream, expand_date_math};

/// Elasticsearch's `IndicesOptions`: `ignore_unavailable`, `allow_no_indices`, `expand_wildcards`,
/// and whether the endpoint accepts closed indices and aliases.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct IndexOptions {
    pub ignore_unavailable: bool,
    pub allow_no_indices: bool,
    pub expand_open: bool,
    pub expand_closed: bool,
    pub expand_hidden: bool,
    /// A closed index counts as unavailable.
    pub forbid_closed: bool,
    pub aliases: AliasUse,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum AliasUse {
    Follow,
    /// Only concrete indices. This is for deletion, where a name must not expand to other indices.
    Refuse,
}

impl IndexOptions {
    /// For searches, and anything else that needs the documents.
    pub const OPEN: Self = Self {
        ignore_unavailable: false,
        allow_no_indices: true,
        expand_open: true,
        expand_closed: false,
        expand_hidden: false,
        forbid_closed: true,
        aliases: AliasUse::Follow,
    };
    /// For settings, mappings and the like, which a closed index has too.
    pub const OPEN_OR_CLOSED: Self =
        Self { expand_closed: true, forbid_closed: false, ..Self::OPEN };
    pub const EVERYTHING: Self = Self { expand_hidden: true, ..Self::OPEN_OR_CLOSED };

    /// Applies the values of `expand_wildcards`.
    pub fn expand_wildcards(&mut self, kinds: &[String]) -> Result<()> {
        let known = ["open", "closed", "hidden", "all", "none"];
        if let Some(unknown) = kinds.iter().find(|kind| !known.contains(&kind.as_str())) {
            return Err(Error::illegal_argument(format!(
                "No valid expand wildcard value [{unknown}]"
            )));
        }
        let has = |wanted| kinds.iter().any(|kind| kind == wanted || kind == "all");
        (self.expand_open, self.expand_closed, self.expand_hidden) =
            (has("open"), has("closed"), has("hidden"));
        Ok(())
    }

    /// Whether a wildcard may match a name that is hidden or not. A pattern that starts with a dot
    /// matches hidden names.
    pub fn wildcard_matches(&self, pattern: &str, is_hidden: bool) -> bool {
        !is_hidden || self.expand_hidden || pattern.starts_with('.')
    }

    pub(crate) fn expands_to(&self, index: &Index) -> bool {
        if index.is_closed() { self.expand_closed } else { self.expand_open }
    }
}

/// An index that an expression resolves to, with the filter and routing of its aliases.
#[derive(Clone)]
pub struct Target {
    pub index: Arc<Index>,
    /// A query that documents must match.
    pub filter: Option<Value>,
    /// The only routing values that may be searched.
    pub routing: Option<Vec<String>>,
}

/// The index that a get or a write of one document goes to.
pub struct Destination<'a> {
    pub index: &'a Arc<Index>,
    alias: Option<(&'a str, &'a AliasMember)>,
    /// Set if a data stream was named, itself or through an alias, and not one of its indices.
    pub stream: Option<&'a Stream>,
}

impl<'a> Destination<'a> {
    pub fn is_alias(&self) -> bool {
        self.alias.is_some()
    }

    /// The routing value to use, given the request's own.
    pub fn routing(&self, requested: Option<&'a str>) -> Result<Option<&'a str>> {
        let fixed = self
            .alias
            .and_then(|(name, member)| Some((name, member.properties.index_routing.as_deref()?)));
        match (fixed, requested) {
            (Some((alias, fixed)), Some(requested)) if fixed != requested => {
                Err(Error::illegal_argument(format!(
                    "Alias [{alias}] has index routing associated with it [{fixed}], and was \
                     provided with routing value [{requested}], rejecting operation"
                )))
            }
            _ => Ok(fixed.map(|(_, routing)| routing).or(requested)),
        }
    }
}

impl State {
    /// The indices that a comma-separated `expression` selects, in the order of their names. An
    /// empty one selects all. The caller checks blocks, with [`Index::check_access`].
    pub fn resolve(&self, expression: &str, options: &IndexOptions) -> Result<Vec<Target>> {
        if let Some(index) =
            self.index(expression).filter(|it| !it.is_closed() && self.is_visible(it))
        {
            return Ok(vec![Target { index: Arc::clone(index), filter: None, routing: None }]);
        }
        let mut targets = Vec::new();
        for selected in self.select(expression, options)?.into_values() {
            if !(selected.index.is_closed() && options.forbid_closed) {
                targets.push(selected.into_target());
            } else if !options.ignore_unavailable {
                return Err(selected.index.closed_error());
            }
        }
        if targets.is_empty() && !options.allow_no_indices {
            return Err(Error::index_not_found(if expression.is_empty() {
                "_all"
            } else {
                expression
            }));
        }
        Ok(targets)
    }

    /// Like [`Self::resolve`], for an endpoint that ignores the filters and routing of aliases.
    pub fn resolve_indices(
        &self,
        expression: &str,
        options: &IndexOptions,
    ) -> Result<Vec<Arc<Index>>> {
        Ok(self.resolve(expression, options)?.into_iter().map(|target| target.index).collect())
    }

    /// Like [`Self::resolve_indices`], but fails if one of the indices is blocked for `access`.
    pub fn resolve_for(
        &self,
        access: Access,
        expression: &str,
        options: &IndexOptions,
    ) -> Result<Vec<Arc<Index>>> {
        let targets = self.resolve(expression, options)?.into_iter();
        targets.map(|target| target.index.check_access(access).map(|()| target.index)).collect()
    }

    /// Resolves `name` to one index, for a get or a write of a document, and checks rights and
    /// index blocks. `None` if there is no such index or alias.
    pub fn destination(&self, name: &str, access: Access) -> Result<Option<Destination<'_>>> {
        let name = expand_date_math(name)?;
        let destination = match (self.index(&name), self.stream(&name)) {
            (Some(index), _) => Ok(Some(Destination { index, alias: None, stream: None })),
            (None, Some(stream)) => stream_destination(stream, None, access),
            (None, None) => self.alias_destination(&name, access),
        };
        let found = destination.as_ref().ok().and_then(Option::as_ref);
        self.authorize_destination(&name, access, found)?;
        destination?.map(|found| found.index.check_access(access).map(|()| found)).transpose()
    }

    fn alias_destination(&self, name: &str, access: Access) -> Result<Option<Destination<'_>>> {
        let Some((name, _)) = self.cluster.aliases.get_key_value(name) else { return Ok(None) };
        let marked = |member: &AliasMember| member.properties.is_write_index == Some(true);
        if let Some((stream, member)) = self.alias_streams(name).find(|(_, it)| marked(it)) {
            return stream_destination(stream, Some((name, member)), access);
        }
        let members: Vec<_> = self.alias_indices(name).collect();
        let chosen = match members[..] {
            [] => return Ok(None),
            [only @ (index, member)]
                if access != Access::Write
                    || (member.properties.is_write_index != Some(false)
                        && member.index == index.name()) =>
            {
                only
            }
            _ if access == Access::Write => {
                *members.iter().find(|(_, member)| marked(member)).ok_or_else(|| {
                    Error::illegal_argument(format!(
                        "no write index is defined for alias [{name}]. The write index may be \
                         explicitly disabled using is_write_index=false or the alias points to \
                         multiple indices without one being designated as a write index"
                    ))
                })?
            }
            _ => {
                let indices: Vec<_> = members.iter().map(|(index, _)| index.name()).collect();
                return Err(Error::illegal_argument(format!(
                    "alias [{name}] has more than one index associated with it [{}], can't \
                     execute a single index op",
                    indices.join(", ")
                )));
            }
        };
        Ok(Some(Destination { index: chosen.0, alias: Some((name, chosen.1)), stream: None }))
    }
}

pub(crate) fn not_an_index(stream: &str) -> Error {
    let reason =
        format!("no such index [{stream}]: it is a data stream, and this takes one of its indices");
    Error::new(404, "index_not_found_exception", reason).with_index(stream, "_na_")
}

/// `None` while the stream has no index yet.
fn stream_destination<'a>(
    stream: &'a Stream,
    alias: Option<(&'a str, &'a AliasMember)>,
    access: Access,
) -> Result<Option<Destination<'a>>> {
    if access != Access::Write {
        return Err(not_an_index(stream.name()));
    }
    Ok(stream.write_index().map(|index| Destination { index, alias, stream: Some(stream) }))
}

//! Validates templates, aliases and data stream names when they are defined, so that a later write
//! does not fail on them.

use sakuin_cluster::{
    AliasMember, AliasProperties, AliasTarget, Template, TemplateKind, internal_settings,
};
use sakuin_dsl::names::{check_alias_name, check_index_name};
use sakuin_dsl::query::{AutomatonCache, Context, Query};
use sakuin_dsl::{Error, Result, Schema};

use crate::{Policy, Templates};

pub(crate) const BACKING_PREFIX: &str = ".ds-";
/// Well within what Kubernetes stores in one object.
const MAX_TEMPLATE_BYTES: usize = 1 << 20;
const MAX_ALIAS_BYTES: usize = 512 << 10;

impl<'a> Templates<'a> {
    /// Checks that a template, and each that is composed of it, could make an index.
    pub fn check(&self, kind: TemplateKind, name: &str) -> Result<()> {
        let invalid = |problem: &str| {
            let reason = format!("index_template [{name}] invalid, cause [{problem}]");
            Error::new(400, "invalid_index_template_exception", reason)
        };
        let template = self.get(kind, name).ok_or_else(|| invalid("it does not exist"))?;
        check_alias_name(name)
            .map_err(|_| invalid("its name must be one that an alias could have"))?;
        for pattern in &template.patterns {
            check_index_name(&pattern.replace('*', "x").to_lowercase())
                .map_err(|_| invalid(&format!("no index can match [{pattern}]")))?;
        }
        if serde_json::to_vec(template)?.len() > MAX_TEMPLATE_BYTES {
            return Err(invalid(&format!("it takes over {MAX_TEMPLATE_BYTES} bytes")));
        }
        if let Some(field) = misplaced_field(kind, template) {
            return Err(invalid(&format!("a template of type {kind:?} cannot have {field}")));
        }
        if kind == TemplateKind::Policy {
            return Policy::from_phases(&template.phases).map(drop);
        }
        let users = (kind == TemplateKind::Component).then(|| self.users_of(name));
        let users = users.into_iter().flatten();
        for affected in [template].into_iter().chain(users.map(|(_, user)| user)) {
            let config = self.simulate(affected, "{index}")?;
            config.aliases.keys().try_for_each(|alias| check_alias_name(alias))?;
            let rolls =
                self.policy_of_template(affected, None)?.is_some_and(|it| it.rollover.is_some());
            let has_alias =
                internal_settings::text(&config.settings, internal_settings::ROLLOVER_ALIAS)
                    .is_some();
            let makes_indices = !affected.patterns.is_empty();
            if rolls && makes_indices && affected.data_stream.is_none() && !has_alias {
                let alias = internal_settings::ROLLOVER_ALIAS;
                return Err(invalid(&format!("rollover needs dataStream, or the setting {alias}")));
            }
        }
        Ok(())
    }
}

/// A field that would have no effect in a template of this kind.
fn misplaced_field(kind: TemplateKind, template: &Template) -> Option<&'static str> {
    use TemplateKind::{Component, Index, Legacy, Policy};
    let fields: [(_, _, &[_]); 7] = [
        ("patterns", !template.patterns.is_empty(), &[Index, Legacy]),
        ("composedOf", !template.composed_of.is_empty(), &[Index]),
        ("index", template.index != Default::default(), &[Index, Component, Legacy]),
        ("dataStream", template.data_stream.is_some(), &[Index]),
        ("rollover", template.rollover.is_some(), &[Index, Component]),
        ("retention", template.retention.is_some(), &[Index, Component]),
        ("phases", !template.phases.is_empty(), &[Policy]),
    ];
    let misplaced = fields.iter().find(|(_, is_set, kinds)| *is_set && !kinds.contains(&kind));
    misplaced.map(|(field, ..)| *field)
}

/// Whether the template is of a kind that applies by index name, and has no pattern.
pub fn lacks_patterns(kind: TemplateKind, template: &Template) -> bool {
    matches!(kind, TemplateKind::Index | TemplateKind::Legacy) && template.patterns.is_empty()
}

/// A field that only an alias, or only a data stream, may have.
pub enum AliasField {
    Members,
    Retention,
}

/// Finds members on a data stream, or retention on an alias.
pub fn misplaced_alias_field(target: &AliasTarget) -> Option<AliasField> {
    match target.data_stream {
        Some(_) => (!target.members.is_empty()).then_some(AliasField::Members),
        None => target.retention.is_some().then_some(AliasField::Retention),
    }
}

pub fn check_stream_name(name: &str) -> Result<()> {
    let refuse = |why: &str| Error::illegal_argument(format!("data_stream [{name}] {why}"));
    if name.starts_with(BACKING_PREFIX) {
        return Err(refuse(&format!("must not start with '{BACKING_PREFIX}'")));
    }
    check_index_name(name)
        .map_err(|cause| refuse("must have a name that an index could have").caused_by(cause))
}

/// Checks what the members of an alias must agree on.
pub fn check_alias_members(alias: &str, members: &[AliasMember]) -> Result<()> {
    let written: Vec<_> = members
        .iter()
        .filter(|it| it.properties.is_write_index == Some(true))
        .map(|it| &*it.index)
        .collect();
    if written.len() > 1 {
        let reason =
            format!("alias [{alias}] has more than one write index [{}]", written.join(","));
        return Err(Error::illegal_argument(reason));
    }
    let hidden = members.iter().filter(|it| it.properties.is_hidden == Some(true)).count();
    if (1..members.len()).contains(&hidden) {
        let reason = format!("alias [{alias}] must have the same is_hidden setting on all indices");
        return Err(Error::illegal_argument(reason));
    }
    if serde_json::to_vec(members)?.len() > MAX_ALIAS_BYTES {
        return Err(Error::illegal_argument(format!(
            "alias [{alias}] would take over {MAX_ALIAS_BYTES} bytes"
        )));
    }
    Ok(())
}

/// Checks that an alias could point to an index of this name and schema.
pub fn check_alias_properties(
    properties: &AliasProperties,
    index: &str,
    schema: &Schema,
) -> Result<()> {
    if properties.index_routing.as_ref().is_some_and(|routing| routing.contains(',')) {
        return Err(Error::illegal_argument("an alias cannot have several index routing values"));
    }
    if properties.filter.is_empty() {
        return Ok(());
    }
    let query = Query::parse(&properties.filter.clone().into());
    let patterns = AutomatonCache::default();
    let plan = query.and_then(|query| query.lower(&mut Context::new(schema, index, 0, &patterns)));
    plan.map(drop).map_err(|cause| {
        Error::illegal_argument("failed to parse filter for alias").caused_by(cause)
    })
}

//! Copies one index for `sakuin migrate`: creates the target index, or updates one from an earlier
//! run. The target's settings record which source index it came from.

use anyhow::{Context, Result, ensure};
use sakuin_cluster::internal_settings;
use sakuin_dsl::Schema;
use serde_json::{Map, Value, json};

use super::Migration;
use super::inventory::Index;
use super::settings::{differences, is_analysis, is_block};
use crate::client::{escape, members};
use crate::definition::portable_settings;

/// The source's cluster and index, as `CLUSTER:INDEX`, and that index's UUID.
const SOURCE_NAME: &str = "index.resize.source.name";
const SOURCE_UUID: &str = "index.resize.source.uuid";
const REBUILT: &str = "the source's index has been made again since it was copied";

/// An index on the target.
pub(super) struct TargetIndex {
    pub name: String,
    /// The name and UUID of the source's index, if it is a copy from this source.
    pub origin: Option<(String, String)>,
    /// With flat keys, such as `index.refresh_interval`.
    pub settings: Value,
}

impl Migration<'_> {
    /// The indices on the target that match an index expression.
    pub(super) fn target_indices(&self, expression: &str) -> Result<Vec<TargetIndex>> {
        let options = "flat_settings&ignore_unavailable&expand_wildcards=open,hidden";
        let found = self.target.get(&format!("/{}/_settings?{options}", escape(expression)))?;
        let each = members(&found).map(|(name, index)| {
            let text = |key| index["settings"][key].as_str().unwrap_or_default();
            let source = text(SOURCE_NAME).rsplit_once(':');
            let source = source.filter(|(cluster, _)| *cluster == self.source.cluster);
            let origin = source.map(|(_, index)| (index.into(), text(SOURCE_UUID).into()));
            TargetIndex { name: name.clone(), origin, settings: index["settings"].clone() }
        });
        Ok(each.collect())
    }

    /// Makes the target's index `target_name` the same as `index`, or fails with why it is not.
    pub(super) fn copy_index(&self, index: &Index, target_name: &str) -> Result<()> {
        let (blocks, copied) = match self
            .target_indices(target_name)?
            .into_iter()
            .find(|existing| existing.name == target_name)
        {
            Some(existing) if !self.delete_if_outdated(index, &existing)? => {
                let blocks = self.lift_blocks(index, target_name, &existing.settings)?;
                (blocks, self.update(index, &existing))
            }
            _ => {
                let all = index.definition.settings.clone().into_iter();
                let (blocks, mut settings): (Map<_, _>, Map<_, _>) =
                    all.partition(|(key, _)| is_block(key));
                settings.extend(self.origin_settings(index));
                let body = json!({"settings": settings, "mappings": index.definition.mappings});
                self.target.change("PUT", &format!("/{}", escape(target_name)), &body)?;
                (blocks, self.copy_documents(&index.name, target_name))
            }
        };
        self.blocks.borrow_mut().push((target_name.into(), blocks));
        copied
    }

    fn origin_settings(&self, index: &Index) -> Map<String, Value> {
        let mut internal = Map::new();
        internal
            .insert(SOURCE_NAME.into(), format!("{}:{}", self.source.cluster, index.name).into());
        internal.insert(SOURCE_UUID.into(), index.uuid.as_str().into());
        let age = index.definition.settings.get_key_value(internal_settings::ORIGINATION_DATE);
        internal.extend(age.map(|(key, value)| (key.clone(), value.clone())));
        internal
    }

    /// With `--delete`, deletes the target index if its source was recreated or has different
    /// analyzers. Returns whether it did. An index that cannot be deleted, for example because a
    /// manifest declares it, is overwritten instead.
    fn delete_if_outdated(&self, index: &Index, existing: &TargetIndex) -> Result<bool> {
        let Some((_, uuid)) = existing.origin.as_ref().filter(|_| self.may_delete) else {
            return Ok(false);
        };
        let mut analysis = differences(index, &existing.settings)?;
        analysis.retain(|key, _| is_analysis(key));
        let why = match *uuid != index.uuid {
            true => REBUILT,
            // Synonyms can change while the index is open.
            false if self.put_settings(&existing.name, analysis).is_err() => {
                "its analyzers have changed"
            }
            false => return Ok(false),
        };
        let blocks = self.lift_blocks(index, &existing.name, &existing.settings)?;
        let is_deleted =
            self.target.send("DELETE", &format!("/{}", escape(&existing.name)), &[])?.is_success();
        match is_deleted {
            true => eprintln!("{}: deleted, since {why}", existing.name),
            false => self.put_settings(&existing.name, blocks)?,
        }
        Ok(is_deleted)
    }

    /// Updates an index that already exists on the target to match `index`.
    fn update(&self, index: &Index, existing: &TargetIndex) -> Result<()> {
        let target_name = existing.name.as_str();
        let mut internal = self.origin_settings(index);
        internal.retain(|key, value| existing.settings[key] != *value);
        let mapping = self.check_definition(index, existing);
        let copied = mapping.and_then(|mapping| {
            if existing.origin.is_none() {
                self.check_has_only_copies(&index.name, target_name)?;
                // Record the origin first, so that a run after an interruption recognizes the
                // index.
                self.put_settings(target_name, std::mem::take(&mut internal))?;
            }
            if let Some(mapping) = mapping {
                self.target.change(
                    "PUT",
                    &format!("/{}/_mapping", escape(target_name)),
                    &mapping,
                )?;
            }
            self.update_settings(target_name, differences(index, &existing.settings)?);
            self.copy_documents(&index.name, target_name)
        });
        match existing.origin.as_ref().is_some_and(|(_, uuid)| *uuid != index.uuid) {
            true => copied.context(REBUILT)?,
            false => copied?,
        }
        self.put_settings(target_name, internal)
    }

    /// For an index that `migrate` did not create, versions cannot be compared. So without
    /// `--delete`, all its documents must equal the source's.
    fn check_has_only_copies(&self, name: &str, target_name: &str) -> Result<()> {
        ensure!(
            self.may_delete || self.count_unmatched(name, target_name)? == (0, 0),
            "the target has an index of that name with other documents; --delete replaces them"
        );
        Ok(())
    }

    /// Fails unless `existing` is compatible with `index`. Returns the mapping to put, if
    /// `existing` lacks fields.
    fn check_definition(&self, index: &Index, existing: &TargetIndex) -> Result<Option<Value>> {
        let path = format!("/{}?flat_settings", escape(&existing.name));
        let described = self.target.get(&path)?[&existing.name].take();
        let wanted = Schema::new(&index.definition.settings, &index.definition.mappings)?;
        let mappings = described["mappings"].as_object().cloned().unwrap_or_default();
        let is_subset = wanted.merge(&mappings).is_ok_and(|it| it.mappings() == wanted.mappings());
        let remedy = match existing.origin.is_some() && !self.may_delete {
            true => "--delete replaces it",
            false => "delete it or leave it out",
        };
        // A template or a later write on the target may have added fields to a copied index.
        let is_copy = described["settings"][SOURCE_UUID] == index.uuid;
        ensure!(
            is_subset || is_copy,
            "the target has an index of that name with other fields; {remedy}"
        );
        ensure!(
            !differences(index, &described["settings"])?.keys().any(|key| is_analysis(key)),
            "the target has an index of that name with other analysis settings; {remedy}"
        );
        let known = Schema::new(&portable_settings(&described["settings"]), &mappings);
        let known = known.and_then(|it| it.merge(wanted.mappings()));
        let is_whole = known.is_ok_and(|merged| *merged.mappings() == mappings);
        Ok((!is_whole).then(|| wanted.mappings().clone().into()))
    }

    /// Whether `existing` was copied from an index that the source no longer has.
    pub(super) fn is_orphan(&self, existing: &TargetIndex) -> Result<bool> {
        let Some((name, _)) = &existing.origin else { return Ok(false) };
        let reply = self.source.send("GET", &format!("/{}/_settings", escape(name)), &[])?;
        // The name may have become an alias.
        Ok(reply.status == 404 || reply.json::<Value>()?.get(name).is_none())
    }

    pub(super) fn delete_orphan(&self, existing: &TargetIndex) -> Result<()> {
        ensure!(self.may_delete, "the source no longer has this index; --delete removes its copy");
        self.target.change("DELETE", &format!("/{}", escape(&existing.name)), &Value::Null)?;
        eprintln!("{}: deleted, since the source no longer has it", existing.name);
        Ok(())
    }
}

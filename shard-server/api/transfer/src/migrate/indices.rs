//! Creates the copy of an index, or takes up an earlier one. A copy's settings name its source.

use anyhow::{Context, Result, ensure};
use sakuin_cluster::marks;
use sakuin_dsl::Schema;
use serde_json::{Map, Value, json};

use super::Migration;
use super::settings::{differences, is_analysis, is_block};
use super::survey::Index;
use crate::client::{escape, members};
use crate::definition::portable_settings;

/// The source's cluster and index, as `CLUSTER:INDEX`, and that index's UUID.
const SOURCE_NAME: &str = "index.resize.source.name";
const SOURCE_UUID: &str = "index.resize.source.uuid";
const REBUILT: &str = "the source's index has been made again since it was copied";

/// An index on the target.
pub(super) struct Held {
    pub name: String,
    /// The name and UUID of the source's index, if it is a copy from this source.
    pub origin: Option<(String, String)>,
    /// Flat.
    pub settings: Value,
}

impl Migration<'_> {
    pub(super) fn held(&self, expression: &str) -> Result<Vec<Held>> {
        let options = "flat_settings&ignore_unavailable&expand_wildcards=open,hidden";
        let found = self.target.get(&format!("/{}/_settings?{options}", escape(expression)))?;
        let each = members(&found).map(|(name, index)| {
            let text = |key| index["settings"][key].as_str().unwrap_or_default();
            let source = text(SOURCE_NAME).rsplit_once(':');
            let source = source.filter(|(cluster, _)| *cluster == self.source.cluster);
            let origin = source.map(|(_, index)| (index.into(), text(SOURCE_UUID).into()));
            Held { name: name.clone(), origin, settings: index["settings"].clone() }
        });
        Ok(each.collect())
    }

    /// Makes the target's index `copy` the same as `index`, or fails with why it is not.
    pub(super) fn copy_index(&self, index: &Index, copy: &str) -> Result<()> {
        let (blocks, copied) = match self.held(copy)?.into_iter().find(|held| held.name == copy) {
            Some(held) if !self.delete_if_outdated(index, &held)? => {
                let blocks = self.lift_blocks(index, copy, &held.settings)?;
                (blocks, self.update(index, &held))
            }
            _ => {
                let all = index.definition.settings.clone().into_iter();
                let (blocks, mut settings): (Map<_, _>, Map<_, _>) =
                    all.partition(|(key, _)| is_block(key));
                settings.extend(self.marks(index));
                let body = json!({"settings": settings, "mappings": index.definition.mappings});
                self.target.change("PUT", &format!("/{}", escape(copy)), &body)?;
                (blocks, self.copy_documents(&index.name, copy))
            }
        };
        self.blocks.borrow_mut().push((copy.into(), blocks));
        copied
    }

    fn marks(&self, index: &Index) -> Map<String, Value> {
        let mut marks = Map::new();
        marks.insert(SOURCE_NAME.into(), format!("{}:{}", self.source.cluster, index.name).into());
        marks.insert(SOURCE_UUID.into(), index.uuid.as_str().into());
        let age = index.definition.settings.get_key_value(marks::ORIGINATION_DATE);
        marks.extend(age.map(|(key, value)| (key.clone(), value.clone())));
        marks
    }

    /// With `--delete`, a copy goes if its source has been made again, or has other analyzers. One
    /// that cannot be deleted, as when a manifest declares it, is overwritten.
    fn delete_if_outdated(&self, index: &Index, held: &Held) -> Result<bool> {
        let Some((_, uuid)) = held.origin.as_ref().filter(|_| self.deletes) else {
            return Ok(false);
        };
        let mut analysis = differences(index, &held.settings)?;
        analysis.retain(|key, _| is_analysis(key));
        let why = match *uuid != index.uuid {
            true => REBUILT,
            // Synonyms can change while the index is open.
            false if self.put_settings(&held.name, analysis).is_err() => {
                "its analyzers have changed"
            }
            false => return Ok(false),
        };
        let blocks = self.lift_blocks(index, &held.name, &held.settings)?;
        let is_deleted =
            self.target.send("DELETE", &format!("/{}", escape(&held.name)), &[])?.is_success();
        match is_deleted {
            true => eprintln!("{}: deleted, since {why}", held.name),
            false => self.put_settings(&held.name, blocks)?,
        }
        Ok(is_deleted)
    }

    /// Brings an index that the target already has up to `index`.
    fn update(&self, index: &Index, held: &Held) -> Result<()> {
        let copy = held.name.as_str();
        let mut marks = self.marks(index);
        marks.retain(|key, value| held.settings[key] != *value);
        let mapping = self.check_definition(index, held);
        let copied = mapping.and_then(|mapping| {
            if held.origin.is_none() {
                self.check_has_only_copies(&index.name, copy)?;
                // If this run is interrupted, the next takes it for a copy.
                self.put_settings(copy, std::mem::take(&mut marks))?;
            }
            if let Some(mapping) = mapping {
                self.target.change("PUT", &format!("/{}/_mapping", escape(copy)), &mapping)?;
            }
            self.update_settings(copy, differences(index, &held.settings)?);
            self.copy_documents(&index.name, copy)
        });
        match held.origin.as_ref().is_some_and(|(_, uuid)| *uuid != index.uuid) {
            true => copied.context(REBUILT)?,
            false => copied?,
        }
        self.put_settings(copy, marks)
    }

    /// Versions say nothing about documents that were never copied, so those are not overwritten.
    fn check_has_only_copies(&self, name: &str, copy: &str) -> Result<()> {
        ensure!(
            self.deletes || self.count_unmatched(name, copy)? == (0, 0),
            "the target has an index of that name with other documents; --delete replaces them"
        );
        Ok(())
    }

    /// Fails unless `held` could have been made from `index`. Returns the mapping, if it lacks fields.
    fn check_definition(&self, index: &Index, held: &Held) -> Result<Option<Value>> {
        let path = format!("/{}?flat_settings", escape(&held.name));
        let existing = self.target.get(&path)?[&held.name].take();
        let wanted = Schema::new(&index.definition.settings, &index.definition.mappings)?;
        let mappings = existing["mappings"].as_object().cloned().unwrap_or_default();
        let is_subset = wanted.merge(&mappings).is_ok_and(|it| it.mappings() == wanted.mappings());
        let remedy = match held.origin.is_some() && !self.deletes {
            true => "--delete replaces it",
            false => "delete it or leave it out",
        };
        // A template on the target, or a later write there, may have added to a copy.
        let is_copy = existing["settings"][SOURCE_UUID] == index.uuid;
        ensure!(
            is_subset || is_copy,
            "the target has an index of that name with other fields; {remedy}"
        );
        ensure!(
            !differences(index, &existing["settings"])?.keys().any(|key| is_analysis(key)),
            "the target has an index of that name with other analysis settings; {remedy}"
        );
        let known = Schema::new(&portable_settings(&existing["settings"]), &mappings);
        let known = known.and_then(|it| it.merge(wanted.mappings()));
        let is_whole = known.is_ok_and(|merged| *merged.mappings() == mappings);
        Ok((!is_whole).then(|| wanted.mappings().clone().into()))
    }

    /// Whether it is the copy of an index that the source no longer has.
    pub(super) fn is_orphan(&self, held: &Held) -> Result<bool> {
        let Some((name, _)) = &held.origin else { return Ok(false) };
        let reply = self.source.send("GET", &format!("/{}/_settings", escape(name)), &[])?;
        // The name may have become an alias.
        Ok(reply.status == 404 || reply.json::<Value>()?.get(name).is_none())
    }

    pub(super) fn delete_orphan(&self, held: &Held) -> Result<()> {
        ensure!(self.deletes, "the source no longer has this index; --delete removes its copy");
        self.target.change("DELETE", &format!("/{}", escape(&held.name)), &Value::Null)?;
        eprintln!("{}: deleted, since the source no longer has it", held.name);
        Ok(())
    }
}

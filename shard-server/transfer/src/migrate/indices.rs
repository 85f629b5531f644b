//! Creates the copy of an index, or takes up an earlier one. A copy's settings name its source.

use anyhow::{Result, ensure};
use sakuin_cluster::marks;
use sakuin_dsl::Schema;
use serde_json::{Map, Value, json};

use super::Migration;
use super::survey::Index;
use crate::client::{escape, members};
use crate::definition::portable_settings;

/// The source's cluster and index, as `CLUSTER:INDEX`, and that index's UUID.
const SOURCE_NAME: &str = "index.resize.source.name";
const SOURCE_UUID: &str = "index.resize.source.uuid";

/// An index on the target.
pub(super) struct Held {
    pub name: String,
    /// The name and UUID of the source's index, if it is a copy from this source.
    pub origin: Option<(String, String)>,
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
            Held { name: name.clone(), origin }
        });
        Ok(each.collect())
    }

    /// Makes the target's index `copy` the same as `index`, or fails with why it is not.
    pub(super) fn copy_index(&self, index: &Index, copy: &str) -> Result<()> {
        let path = format!("/{}", escape(copy));
        let held = self.held(copy)?.into_iter().find(|held| held.name == copy);
        let origin = held.as_ref().and_then(|held| held.origin.as_ref());
        let is_rebuilt = origin.is_some_and(|(_, uuid)| *uuid != index.uuid);
        // One that cannot be deleted, as when a manifest declares it, is overwritten.
        let is_replaced =
            is_rebuilt && self.deletes && self.target.send("DELETE", &path, &[])?.is_success();

        // A block would refuse the copy itself, so it comes last.
        let settings = index.definition.settings.clone().into_iter();
        let (mut last, mut settings): (Map<_, _>, Map<_, _>) =
            settings.partition(|(key, _)| key.starts_with("index.blocks."));
        let mut marked = Map::new();
        marked.insert(SOURCE_NAME.into(), format!("{}:{}", self.source.cluster, index.name).into());
        marked.insert(SOURCE_UUID.into(), index.uuid.as_str().into());
        marked.extend(settings.remove_entry(marks::ORIGINATION_DATE));
        if held.is_none() || is_replaced {
            settings.extend(marked.clone());
            let body = json!({"settings": settings, "mappings": index.definition.mappings});
            self.target.change("PUT", &path, &body)?;
        }
        let described = self.target.get(&format!("{path}?flat_settings"))?[copy].take();
        let copied = self.take_over(&path, index, &described);
        let copied = copied.and_then(|()| self.copy_documents(&index.name, copy));
        if is_rebuilt && !is_replaced {
            let rebuilt = "the source's index has been made again since it was copied";
            copied.map_err(|error| error.context(rebuilt))?;
        } else {
            copied?;
        }
        for settings in [&mut marked, &mut last] {
            settings.retain(|key, value| described["settings"][key] != *value);
            if !settings.is_empty() {
                self.target.change(
                    "PUT",
                    &format!("{path}/_settings"),
                    &settings.clone().into(),
                )?;
            }
        }
        Ok(())
    }

    /// An index of the same name is written to only if it could be an earlier copy.
    fn take_over(&self, path: &str, index: &Index, existing: &Value) -> Result<()> {
        let wanted = Schema::new(&index.definition.settings, &index.definition.mappings)?;
        let mappings = existing["mappings"].as_object().cloned().unwrap_or_default();
        let is_subset = wanted.merge(&mappings).is_ok_and(|it| it.mappings() == wanted.mappings());
        // A template on the target, or a later write there, may have added to a copy.
        let is_copy = existing["settings"][SOURCE_UUID] == index.uuid;
        ensure!(
            is_subset || is_copy,
            "the target has an index of that name with other fields; delete it or leave it out"
        );
        let held = portable_settings(&existing["settings"]);
        let mut analysis =
            index.definition.settings.iter().filter(|(key, _)| key.starts_with("index.analysis."));
        ensure!(
            analysis.all(|(key, value)| held.get(key) == Some(value)),
            "the target has an index of that name with other analysis settings; delete it or leave it out"
        );
        let known = Schema::new(&held, &mappings).and_then(|it| it.merge(wanted.mappings()));
        if !known.is_ok_and(|merged| *merged.mappings() == mappings) {
            self.target.change(
                "PUT",
                &format!("{path}/_mapping"),
                &wanted.mappings().clone().into(),
            )?;
        }
        Ok(())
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

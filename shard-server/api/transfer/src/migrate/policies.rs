//! Finds the source's lifecycle policies for `sakuin migrate`. Elasticsearch's ILM policies can be
//! copied. OpenSearch's ISM policies are listed as unsupported.

use std::collections::BTreeSet;

use anyhow::Result;
use sakuin_cluster::TemplateKind;
use sakuin_series::Policy;
use sakuin_series::requests::read_policy;
use serde_json::{Value, json};

use super::inventory::Inventory;
use super::templates::{Template, overlaps};
use crate::client::{Client, escape};

const POLICY_SETTING: &str = "index.lifecycle.name";

impl Inventory {
    /// Adds the policies that the inventory's indices and templates name.
    pub(super) fn add_policies(&mut self, source: &Client, patterns: &[String]) -> Result<()> {
        let indices = self.indices.iter().chain(self.streams.iter().flat_map(|it| &it.indices));
        let of_indices = indices.map(|it| it.definition.settings.get(POLICY_SETTING));
        let of_templates = self.templates.iter().map(|Template { body, .. }| {
            body.get("template").unwrap_or(body)["settings"].get(POLICY_SETTING)
        });
        let named = of_indices.chain(of_templates).filter_map(|name| name?.as_str());
        let names: BTreeSet<_> = named.filter(|it| !it.is_empty()).map(str::to_owned).collect();
        for name in names {
            let found = self.get_policy_api(source, &format!("/_ilm/policy/{}", escape(&name)))?;
            let Some(policy) = found[&name].get("policy") else { continue };
            let body = json!({"policy": policy});
            match read_policy(&body).and_then(|read| Policy::from_phases(&read.phases)) {
                Ok(_) => self.policies.push(Template { kind: TemplateKind::Policy, name, body }),
                Err(error) => self.unsupported.push(format!("policy [{name}]: {error}")),
            }
        }
        self.list_state_management(source, patterns)
    }

    fn list_state_management(&mut self, source: &Client, patterns: &[String]) -> Result<()> {
        let all = self.get_policy_api(source, "/_plugins/_ism/policies?size=10000")?;
        let Some(policies) = all["policies"].as_array().filter(|all| !all.is_empty()) else {
            return Ok(());
        };
        let path = format!("/_plugins/_ism/explain/{}", escape(&patterns.join(",")));
        let managed = self.get_policy_api(source, &path)?;
        for policy in policies {
            let mut indices = managed.as_object().into_iter().flat_map(|it| it.values());
            let templates = policy["policy"]["ism_template"].as_array();
            if indices.any(|index| index["policy_id"] == policy["_id"])
                || templates.into_iter().flatten().any(|template| overlaps(template, patterns))
            {
                self.unsupported.push(format!(
                    "policy [{}]: Index State Management; give a template rollover and retention instead",
                    policy["_id"].as_str().unwrap_or_default()
                ));
            }
        }
        Ok(())
    }

    /// Null if the source has no such API or object, or denies access.
    fn get_policy_api(&mut self, source: &Client, path: &str) -> Result<Value> {
        let reply = source.send("GET", path, &[])?;
        match reply.status {
            400 | 404 | 405 => {}
            403 => self.unsupported.push(format!("policies: this user may not GET {path}")),
            _ => return reply.json(),
        }
        Ok(Value::Null)
    }
}

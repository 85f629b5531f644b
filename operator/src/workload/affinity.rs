//! Evaluates a PersistentVolume's node affinity: the nodes on which it can be used.

use k8s_openapi::api::core::v1::{NodeSelectorRequirement, NodeSelectorTerm};

use crate::nodes::{HOST_LABEL, NodeInfo};

const NAME_FIELD: &str = "metadata.name";

/// A volume's required node affinity. With no terms, any node will do.
#[derive(Clone, Debug, Default)]
pub(super) struct Affinity(pub Vec<NodeSelectorTerm>);

impl Affinity {
    pub fn allows(&self, name: &str, node: &NodeInfo) -> bool {
        let is_met = |rule: &NodeSelectorRequirement| {
            let label = node.labels.get(&rule.key).map(String::as_str);
            // A node's hostname label is nearly always its name, and a volume may refer to either.
            let values = [label, is_about_host(rule).then_some(name)];
            let is_listed = rule.values.iter().flatten().any(|it| values.contains(&Some(it)));
            match rule.operator.as_str() {
                "In" => is_listed,
                "NotIn" => !is_listed,
                "DoesNotExist" => label.is_none(),
                _ => label.is_some(),
            }
        };
        self.0.is_empty() || self.0.iter().any(|term| rules(term).all(is_met))
    }

    /// The affinity reduced to its rules on node names, if every term has one. Other labels can
    /// change, and another node can get them.
    pub fn hosts(&self) -> Option<Self> {
        let by_host = |term| {
            let named = rules(term).filter(|it| is_about_host(it) && it.operator == "In");
            let named = Some(named.cloned().collect::<Vec<_>>()).filter(|it| !it.is_empty())?;
            Some(NodeSelectorTerm { match_expressions: Some(named), match_fields: None })
        };
        let terms: Vec<_> = self.0.iter().map(by_host).collect::<Option<_>>()?;
        (!terms.is_empty()).then_some(Self(terms))
    }
}

fn rules(term: &NodeSelectorTerm) -> impl Iterator<Item = &NodeSelectorRequirement> {
    term.match_expressions.iter().chain(&term.match_fields).flatten()
}

fn is_about_host(rule: &NodeSelectorRequirement) -> bool {
    [HOST_LABEL, NAME_FIELD].contains(&rule.key.as_str())
}

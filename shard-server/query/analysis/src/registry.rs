//! An index's analyzers and normalizers, built from its `analysis` settings.

use std::sync::Arc;

use foldhash::HashMap;
use serde_json::{Map, Value, json};

use crate::analyzer::Stage;
use crate::error::invalid;
use crate::filters::{Filter, Role};
use crate::params::Params;
use crate::{
    Analyzer, Result, Version, WordLists, builtin, char_filters, filters, tokenizers, word_lists,
};

const SECTIONS: [&str; 5] = ["analyzer", "normalizer", "char_filter", "tokenizer", "filter"];
const MAX_STAGES: usize = 100;
const POSITION_GAP: usize = 100;

/// The index settings that limit how many tokens an n-gram or shingle component makes from one.
#[derive(Debug, Clone, Copy)]
pub struct Limits {
    pub max_ngram_diff: usize,
    pub max_shingle_diff: usize,
}

impl Default for Limits {
    fn default() -> Self {
        Self { max_ngram_diff: 1, max_shingle_diff: 3 }
    }
}

/// An index's analyzers and normalizers. The default has only the built-in ones, in the latest
/// version.
#[derive(Debug, Default)]
pub struct Analysis {
    config: Map<String, Value>,
    limits: Limits,
    version: Version,
    word_lists: Option<Arc<dyn WordLists>>,
    analyzers: HashMap<String, Arc<Analyzer>>,
    normalizers: HashMap<String, Arc<Analyzer>>,
}

impl Analysis {
    /// Builds, and thereby validates, everything in `config`, the object under `index.analysis`.
    pub fn new(config: Map<String, Value>, limits: Limits, version: Version) -> Result<Self> {
        Self { config, limits, version, ..Self::default() }.built()
    }

    /// Like [`Self::new`], with the files that parameters such as `stopwords_path` may name.
    pub fn with_word_lists(
        config: Map<String, Value>,
        limits: Limits,
        version: Version,
        lists: Arc<dyn WordLists>,
    ) -> Result<Self> {
        Self { config, limits, version, word_lists: Some(lists), ..Self::default() }.built()
    }

    fn built(self) -> Result<Self> {
        for (section, components) in &self.config {
            let all_objects =
                components.as_object().is_some_and(|it| it.values().all(Value::is_object));
            if !SECTIONS.contains(&section.as_str()) || !all_objects {
                return Err(invalid!("unknown setting [index.analysis.{section}]"));
            }
        }
        for section in ["char_filter", "tokenizer", "filter"] {
            for (name, _) in self.section(section) {
                let mut alone = json!({"tokenizer": "whitespace"});
                alone[section] = json!(name);
                self.custom(name, &alone)?;
            }
        }
        let analyzers = self.build_all("analyzer", Self::configured)?;
        let normalizers = self.build_all("normalizer", Self::custom_normalizer)?;
        Ok(Self { analyzers, normalizers, ..self })
    }

    pub(crate) fn built_in(version: Version) -> Self {
        Self { version, ..Self::default() }
    }

    /// The index's analyzer of that name, or else the built-in one. `default` always exists.
    pub fn analyzer(&self, name: &str) -> Result<Arc<Analyzer>> {
        match self.analyzers.get(name) {
            Some(analyzer) => Ok(analyzer.clone()),
            None => self.built_in_analyzer(name),
        }
    }

    /// The analyzer that a name stands for where the settings do not define it.
    pub fn built_in_analyzer(&self, name: &str) -> Result<Arc<Analyzer>> {
        builtin::shared(if name == "default" { "standard" } else { name }, self.version)
    }

    /// Whether the settings themselves define this analyzer.
    pub fn defines(&self, name: &str) -> bool {
        self.analyzers.contains_key(name)
    }

    pub fn normalizer(&self, name: &str) -> Result<Arc<Analyzer>> {
        match self.normalizers.get(name) {
            Some(normalizer) => Ok(normalizer.clone()),
            None if name == "lowercase" => {
                self.custom_normalizer(name, &json!({"filter": name})).map(Arc::new)
            }
            None => Err(invalid!("normalizer [{name}] not found")),
        }
    }

    /// Splits at whitespace, and applies the named normalizer to each word.
    pub fn word_normalizer(&self, name: Option<&str>) -> Result<Arc<Analyzer>> {
        let defined = name.and_then(|name| self.config.get("normalizer")?.get(name));
        let mut chain = defined.cloned().unwrap_or_else(|| json!({"filter": name}));
        chain["tokenizer"] = "whitespace".into();
        self.custom(name.unwrap_or_default(), &chain).map(Arc::new)
    }

    /// Assembles `{"char_filter", "tokenizer", "filter"}`. Each stage is a name or a definition.
    pub fn custom(&self, name: &str, chain: &Value) -> Result<Analyzer> {
        let empty = Map::new();
        let params = self.params(name, chain.as_object().unwrap_or(&empty));
        let tokenizer = params.get("tokenizer");
        let tokenizer =
            tokenizer.ok_or_else(|| invalid!("analyzer [{name}] must specify a tokenizer"))?;
        let mut analyzer = Analyzer {
            char_filters: Vec::new(),
            tokenizer: self.stage("tokenizer", tokenizer, None, tokenizers::build)?,
            filters: Vec::new(),
            position_gap: params.count("position_increment_gap", POSITION_GAP)? as u32,
            custom: true,
        };
        for spec in stages(&params, "char_filter")? {
            let stage = self.stage("char_filter", &spec, None, char_filters::build)?;
            analyzer.char_filters.push(stage);
        }
        for spec in stages(&params, "filter")? {
            let stage = self.stage("filter", &spec, Some(&analyzer), filters::build)?;
            analyzer.filters.push(stage);
        }
        Ok(analyzer)
    }

    /// Assembles `{"char_filter", "filter"}` from stages that only change characters.
    pub fn custom_normalizer(&self, name: &str, chain: &Value) -> Result<Analyzer> {
        let mut chain = chain.as_object().cloned().unwrap_or_default();
        if chain.insert("tokenizer".into(), "keyword".into()).is_some() {
            return Err(invalid!("Custom normalizer [{name}] cannot configure a tokenizer"));
        }
        let normalizer = self.custom(name, &chain.into())?;
        if let Some(stage) = normalizer.char_filters.iter().find(|it| !it.role.normalizes()) {
            return Err(invalid!("Custom normalizer may not use char filter [{}]", stage.name));
        }
        if let Some(stage) = normalizer.filters.iter().find(|it| !it.role.normalizes()) {
            return Err(invalid!("Custom normalizer may not use filter [{}]", stage.name));
        }
        Ok(normalizer)
    }

    fn configured(&self, name: &str, definition: &Value) -> Result<Analyzer> {
        if name.starts_with('_') {
            return Err(invalid!("analyzer name must not start with '_'. got \"{name}\""));
        }
        match (definition["type"].as_str(), definition.as_object()) {
            (Some(kind), Some(values)) if kind != "custom" => {
                let values = word_lists::inlined(values, self.word_lists.as_deref())?;
                builtin::build(kind, &self.params(name, &values))?
                    .ok_or_else(|| invalid!("Unknown analyzer type [{kind}] for [{name}]"))
            }
            (None, _) if definition["tokenizer"].is_null() => Err(invalid!(
                "analyzer [{name}] must specify either an analyzer type, or a tokenizer"
            )),
            _ => self.custom(name, definition),
        }
    }

    fn build_all(
        &self,
        section: &str,
        build: fn(&Self, &str, &Value) -> Result<Analyzer>,
    ) -> Result<HashMap<String, Arc<Analyzer>>> {
        self.section(section)
            .map(|(name, definition)| Ok((name.clone(), Arc::new(build(self, name, definition)?))))
            .collect()
    }

    fn section(&self, section: &str) -> impl Iterator<Item = (&String, &Value)> {
        self.config.get(section).and_then(Value::as_object).into_iter().flatten()
    }

    pub(crate) fn params<'a>(
        &'a self,
        name: &'a str,
        values: &'a Map<String, Value>,
    ) -> Params<'a> {
        let Self { limits, version, .. } = *self;
        Params { name, values, limits, version, preceding: None, analysis: self, is_nested: false }
    }

    /// The named filter, as a part of another.
    pub(crate) fn nested_filter(
        &self,
        name: &str,
        preceding: Option<&Analyzer>,
    ) -> Result<Stage<Filter>> {
        let build = |kind: &str, params: &Params| {
            filters::build(kind, &Params { is_nested: true, ..*params })
        };
        self.stage("filter", &name.into(), preceding, build)
    }

    fn stage<T>(
        &self,
        section: &str,
        spec: &Value,
        preceding: Option<&Analyzer>,
        build: Factory<T>,
    ) -> Result<Stage<T>> {
        let named = spec.as_str().and_then(|name| self.config.get(section)?.get(name));
        let empty = Map::new();
        let (kind, values) = match named.unwrap_or(spec) {
            Value::String(kind) => (Some(kind.as_str()), &empty),
            Value::Object(values) => (values.get("type").and_then(Value::as_str), values),
            _ => return Err(invalid!("[{section}] takes names and objects, not [{spec}]")),
        };
        let kind = kind.ok_or_else(|| invalid!("{section} [{spec}] must have a type"))?;
        let name = spec.as_str().map_or_else(|| format!("__anonymous__{kind}"), Into::into);
        let values = word_lists::inlined(values, self.word_lists.as_deref())?;
        let params = Params { preceding, ..self.params(&name, &values) };
        let (role, run) = build(kind, &params)?.ok_or_else(|| match named {
            Some(_) => invalid!("Unknown {section} type [{kind}] for [{name}]"),
            None => invalid!("failed to find {section} under name [{kind}]"),
        })?;
        Ok(Stage { name, role, run })
    }
}

/// Builds a component of the named type, or gives `None` if there is no such type.
type Factory<T> = fn(&str, &Params) -> Result<Option<(Role, T)>>;

fn stages(params: &Params, key: &str) -> Result<Vec<Value>> {
    let stages = match params.get(key) {
        Some(Value::Array(stages)) => stages.clone(),
        Some(one @ Value::Object(_)) => vec![one.clone()],
        _ => params.list(key).unwrap_or_default().into_iter().map(Into::into).collect(),
    };
    if stages.len() > MAX_STAGES {
        return Err(invalid!("[{key}] of [{}] has more than {MAX_STAGES} entries", params.name));
    }
    Ok(stages)
}

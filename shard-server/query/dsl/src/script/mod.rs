//! Scripts in requests: reads a `script`, binds it to an index's fields, and converts between JSON
//! and a script's values. `sakuin_script` has the language.

mod bind;
mod source;
mod update;

use std::sync::Arc;

use sakuin_cluster::{ScriptLanguage, StoredScript};
use sakuin_limits::memory::{Reservation, Stage};
use sakuin_script::{Constant, NoInputs, Runner};
pub use sakuin_script::{Context as ScriptContext, MAX_STEPS, Script};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
pub use source::{read_source, to_json};
pub use update::{ScriptedDocument, ScriptedWrite, UpdateKind, UpdateOperation};

use crate::json::{self, Object};
use crate::{Error, Result};

/// Finds a stored script by its id.
pub type StoredScripts<'a> = &'a dyn Fn(&str) -> Result<StoredScript>;

/// A request's `script`.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct ScriptSpec {
    code: Code,
    params: Vec<(String, Constant)>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
enum Code {
    Inline(Arc<str>),
    Stored(String),
}

impl ScriptSpec {
    /// Reads a string of source, or an object with `source` or `id`.
    pub fn parse(value: &Value) -> Result<Self> {
        if let Value::String(source) = value {
            return Ok(Self::inline(source, Vec::new()));
        }
        let mut args = Object::new("script", value)?;
        let source = args.text("source")?.or(args.text("inline")?);
        let code = match (source, args.text("id")?) {
            (Some(source), None) => Code::Inline(source.into()),
            (None, Some(id)) => Code::Stored(id.into()),
            _ => {
                return Err(Error::illegal_argument(
                    "must specify either [source] for an inline script or [id] for a stored script",
                ));
            }
        };
        match args.string("lang")?.unwrap_or("painless") {
            "painless" => {}
            lang @ ("expression" | "mustache" | "knn") => {
                return Err(Error::unsupported(format_args!("a script in the language [{lang}]")));
            }
            lang => {
                return Err(Error::illegal_argument(format!("script_lang not supported [{lang}]")));
            }
        }
        if args.read("options", json::object)?.is_some_and(|options| !options.is_empty()) {
            return Err(Error::unsupported("[options] in [script]"));
        }
        let params = args.read("params", json::object)?.map_or_else(Vec::new, entries);
        args.finish().map(|()| Self { code, params })
    }

    /// Reads the JSON text of a `script`.
    pub fn from_text(text: &[u8]) -> Result<Self> {
        let _memory = Reservation::of(Stage::Admitted, json::tree_bytes(text))?;
        Self::parse(&serde_json::from_slice(text)?)
    }

    pub(crate) fn inline(source: &str, params: Vec<(String, Constant)>) -> Self {
        Self { code: Code::Inline(source.into()), params }
    }

    pub(crate) fn with_param(&self, name: &str, value: Constant) -> Self {
        let mut script = self.clone();
        script.params.push((name.to_owned(), value));
        script
    }

    pub(crate) fn read(args: &mut Object) -> Result<Option<Self>> {
        args.get("script").map(Self::parse).transpose()
    }

    pub(crate) fn required(args: &mut Object) -> Result<Self> {
        Self::parse(args.required("script")?)
    }

    /// Roughly the memory that it holds.
    pub fn size_bytes(&self) -> usize {
        let code = match &self.code {
            Code::Inline(source) => source.len(),
            Code::Stored(id) => id.len(),
        };
        code + Constant::entries_bytes(&self.params)
    }

    /// Looks up a stored script, and checks that the script compiles.
    pub fn resolve(&self, context: ScriptContext, stored: StoredScripts) -> Result<Script> {
        let source = match &self.code {
            Code::Inline(source) => source.clone(),
            Code::Stored(id) => match stored(id)? {
                StoredScript { lang: ScriptLanguage::Painless, source, .. } => source.into(),
                _ => {
                    return Err(Error::illegal_argument(format!(
                        "stored script [{id}] is not Painless"
                    )));
                }
            },
        };
        let script = Script { source, context, params: self.params.clone() };
        script.compile().map_err(|error| failure("compile error", &script.source, &error))?;
        Ok(script)
    }

    /// Runs a script that has only its parameters, and returns its result as Java prints it.
    pub fn run_alone(&self, now_ms: i64) -> Result<String> {
        let script = self.resolve(ScriptContext::Plain, &no_stored_scripts)?;
        let run = || {
            let mut runner = Runner::new(&script, Default::default())?;
            runner.run(&mut NoInputs(now_ms))?.to_text(runner.heap())
        };
        run().map_err(|error| runtime_error(&script.source, &error))
    }
}

/// For a script that cannot be a stored one.
pub(crate) fn no_stored_scripts(id: &str) -> Result<StoredScript> {
    Err(Error::unsupported(format_args!("stored script [{id}] outside of a request")))
}

/// Checks a script that is to be stored. With no context, it must compile in at least one.
pub fn check_stored(source: &str, context: Option<ScriptContext>) -> Result<()> {
    let spec = ScriptSpec::inline(source, Vec::new());
    let contexts = context.as_ref().map_or(&ScriptContext::ALL[..], std::slice::from_ref);
    let mut errors = Vec::new();
    for context in contexts {
        match spec.resolve(*context, &no_stored_scripts) {
            Ok(_) => return Ok(()),
            Err(error) => errors.push(error),
        }
    }
    // The context that got furthest is the one that it was written for.
    let furthest =
        errors.into_iter().max_by_key(|error| error.to_json()["position"]["offset"].as_u64());
    furthest.map_or(Ok(()), Err)
}

fn entries(object: &json::Map) -> Vec<(String, Constant)> {
    object.iter().map(|(key, value)| (key.clone(), constant(value))).collect()
}

fn constant(value: &Value) -> Constant {
    match value {
        Value::Null => Constant::Null,
        Value::Bool(flag) => Constant::Bool(*flag),
        Value::Number(number) if let Some(whole) = number.as_i64() => Constant::Integer(whole),
        Value::Number(number) if let Some(whole) = number.as_u64() => Constant::Unsigned(whole),
        Value::Number(number) => Constant::Double(number.as_f64().unwrap_or(f64::NAN)),
        Value::String(text) => Constant::Text(text.clone()),
        Value::Array(items) => Constant::List(items.iter().map(constant).collect()),
        Value::Object(object) => Constant::Map(entries(object)),
    }
}

/// The error for a script that failed as it ran.
pub fn runtime_error(source: &str, error: &sakuin_script::Error) -> Error {
    match (error.shortage(), error.locate(source)) {
        (Some(shortage), _) => shortage.into(),
        // The script ended, and gave something that cannot be written.
        (_, None) if error.is_self_reference() => Error::illegal_argument(error.reason()),
        _ => failure("runtime error", source, error),
    }
}

fn failure(phase: &str, source: &str, error: &sakuin_script::Error) -> Error {
    const MAX_SHOWN_BYTES: usize = 1024;
    let shorten = |text: &str| match text.floor_char_boundary(MAX_SHOWN_BYTES) {
        end if end < text.len() => format!("{} ...", &text[..end]),
        _ => text.to_owned(),
    };
    let location = error.locate(source);
    let mut failure = Error::new(400, "script_exception", phase)
        .with("script_stack", json!(location.as_ref().map_or(&[][..], |it| &it.excerpt)))
        .with("script", shorten(source))
        .with("lang", "painless");
    if let Some(sakuin_script::Location { offset, start, end, line, column, .. }) = location {
        let position =
            json!({"offset": offset, "start": start, "end": end, "line": line, "column": column});
        failure = failure.with("position", position);
    }
    failure.caused_by(Error::of_kind(400, error.kind(), shorten(error.reason())))
}

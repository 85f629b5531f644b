//! A script as it travels between nodes, the program that it compiles to, and the cache of those.

use std::sync::{Arc, LazyLock};

use foldhash::HashMap;
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

use crate::library::Regex;
use crate::tree::{Function, Name};
use crate::{Context, Error, Heap, Object, Result, Text, Value, parser};

/// Elasticsearch's `script.max_size_in_bytes`.
pub const MAX_SOURCE_BYTES: usize = 65_535;
/// The cache is emptied when the programs in it weigh this much.
const CACHE_WEIGHT: usize = 256 << 10;
/// What a program weighs besides its source, and what each of its regular expressions adds.
const PROGRAM_WEIGHT: usize = 256;
const PATTERN_WEIGHT: usize = 8 << 10;

/// A peer compiles the source itself, so it need not trust a tree that it was sent.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Script {
    pub source: Arc<str>,
    pub context: Context,
    pub params: Vec<(String, Constant)>,
}

/// A parameter's value.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub enum Constant {
    Null,
    Bool(bool),
    /// An `int` if it fits one, as Elasticsearch reads JSON.
    Integer(i64),
    /// One that does not fit a `long`.
    Unsigned(u64),
    Double(f64),
    Text(String),
    List(Vec<Constant>),
    Map(Vec<(String, Constant)>),
}

#[derive(Debug, Default)]
pub struct Program {
    pub(crate) main: Function,
    pub(crate) functions: Vec<Function>,
    pub(crate) strings: Vec<String>,
    pub(crate) patterns: Vec<Arc<Regex>>,
    /// How the script names the fields that it reads from `doc`. `None` if it computes a name.
    pub(crate) fields: Option<Vec<FieldName>>,
    pub uses_score: bool,
    pub uses_source: bool,
    /// Whether it reads the clock or makes random numbers, so that its results must not be cached.
    pub varies: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum FieldName {
    Literal(Name),
    /// The value of this parameter.
    Parameter(Name),
}

/// The fields that a script may read from `doc`.
#[derive(Debug, PartialEq, Eq)]
pub enum FieldUse<'a> {
    Named(Vec<&'a str>),
    Any,
}

#[derive(Default)]
struct Cache {
    programs: HashMap<(Arc<str>, Context), Arc<Program>>,
    weight: usize,
}

impl Script {
    pub fn compile(&self) -> Result<Arc<Program>> {
        static CACHE: LazyLock<Mutex<Cache>> = LazyLock::new(Mutex::default);
        if self.source.len() > MAX_SOURCE_BYTES {
            return Err(Error::illegal_argument(format_args!(
                "exceeded max allowed inline script size in bytes [{MAX_SOURCE_BYTES}] with size \
                 [{}]",
                self.source.len()
            )));
        }
        let key = (self.source.clone(), self.context);
        if let Some(program) = CACHE.lock().programs.get(&key) {
            return Ok(program.clone());
        }
        let program = Arc::new(parser::parse(&self.source, self.context)?);
        let weight = PROGRAM_WEIGHT + self.source.len() + program.patterns.len() * PATTERN_WEIGHT;
        let mut cache = CACHE.lock();
        if cache.weight + weight > CACHE_WEIGHT {
            *cache = Cache::default();
        }
        cache.weight += weight;
        cache.programs.insert(key, program.clone());
        Ok(program)
    }

    pub fn param(&self, name: &str) -> Option<&Constant> {
        self.params.iter().find(|(known, _)| known == name).map(|(_, value)| value)
    }

    /// `program` must be this script's.
    pub fn fields<'a>(&'a self, program: &'a Program) -> FieldUse<'a> {
        let name = |field: &FieldName| match *field {
            FieldName::Literal(name) => Some(program.string(name)),
            FieldName::Parameter(name) => match self.param(program.string(name))? {
                Constant::Text(field) => Some(field.as_str()),
                _ => None,
            },
        };
        let named = program.fields.as_ref().and_then(|fields| fields.iter().map(name).collect());
        named.map_or(FieldUse::Any, FieldUse::Named)
    }
}

impl Program {
    pub(crate) fn string(&self, name: Name) -> &str {
        &self.strings[name as usize]
    }
}

impl Constant {
    /// Roughly the memory that they hold.
    pub fn entries_bytes(entries: &[(String, Self)]) -> usize {
        entries.iter().map(|(key, value)| key.len() + value.size_bytes()).sum()
    }

    fn size_bytes(&self) -> usize {
        size_of::<Self>()
            + match self {
                Self::Text(text) => text.len(),
                Self::List(items) => items.iter().map(Self::size_bytes).sum(),
                Self::Map(entries) => Self::entries_bytes(entries),
                _ => 0,
            }
    }

    pub(crate) fn to_value(&self, heap: &Heap) -> Result<Value> {
        Ok(match self {
            Self::Null => Value::Null,
            Self::Bool(flag) => Value::Bool(*flag),
            Self::Integer(number) => Value::narrowest(*number),
            Self::Unsigned(number) => Object::BigInteger(Text::new(&number.to_string())).into(),
            Self::Double(number) => Value::Double(*number),
            Self::Text(text) => heap.text(text.as_str())?,
            Self::List(items) => {
                heap.list(items.iter().map(|item| item.to_value(heap)).collect::<Result<_>>()?)?
            }
            Self::Map(entries) => Self::map(entries, heap)?,
        })
    }

    /// Whether a map that was made from `entries` is still the same.
    pub fn is_unchanged(entries: &[(String, Self)], value: &Value) -> bool {
        let Value::Map(map) = value else { return false };
        let is_same = |((name, constant), (key, value)): (&(String, Self), (Value, Value))| {
            key.text().is_ok_and(|key| **key == **name) && constant.is(&value)
        };
        map.len() == entries.len() && entries.iter().zip(map.pairs()).all(is_same)
    }

    fn is(&self, value: &Value) -> bool {
        match (self, value) {
            (Self::Null, Value::Null) => true,
            (Self::Bool(own), Value::Bool(other)) => own == other,
            (Self::Integer(own), Value::Int(other)) => *own == i64::from(*other),
            (Self::Integer(own), Value::Long(other)) => {
                own == other && i32::try_from(*own).is_err()
            }
            (Self::Double(own), Value::Double(other)) => own.to_bits() == other.to_bits(),
            (Self::Text(own), Value::Text(other)) => **own == **other,
            (Self::List(own), Value::List(other)) => {
                own.len() == other.len()
                    && own.iter().zip(&*other.items.borrow()).all(|(a, b)| a.is(b))
            }
            (Self::Map(own), _) => Self::is_unchanged(own, value),
            _ => false,
        }
    }

    pub(crate) fn map(entries: &[(String, Self)], heap: &Heap) -> Result<Value> {
        let map = heap.map()?;
        for (key, value) in entries {
            map.set(key, value.to_value(heap)?, heap)?;
        }
        Ok(Value::Map(map))
    }
}

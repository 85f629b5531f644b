//! The values that scripts work on: Java's primitives, strings, collections and other objects.

use std::cell::{Cell, RefCell};
use std::ops::Deref;
use std::rc::Rc;
use std::sync::Arc;

use sakuin_datetime::TimeZone;

use crate::library::{Builder, Formatter, Matcher, Period, Regex, SimpleDateFormat};
use crate::map::MapKind;
use crate::text::Counted;
use crate::types::{Type, is_exception};
use crate::views::{MapView, Slice};
use crate::{Date, Error, Heap, Map, Result, Text};

/// Comparing, printing or returning a value stops at this depth. Documents nest less deeply.
pub(crate) const MAX_NESTING: usize = 110;

/// A `byte` or a `short` is an `Int`.
#[derive(Clone, Default)]
pub enum Value {
    #[default]
    Null,
    Bool(bool),
    Char(u16),
    Int(i32),
    Long(i64),
    Float(f32),
    Double(f64),
    Text(Text),
    List(Rc<List>),
    /// A map or a set.
    Map(Rc<Map>),
    Object(Rc<Instance>),
}

pub struct List {
    pub kind: ListKind,
    pub items: RefCell<Vec<Value>>,
}

#[derive(Clone)]
pub enum ListKind {
    List,
    /// With the type of its items.
    Array(Type),
    /// `doc[field]`.
    DocValues,
    /// `field(name)`, whose `get` takes a default.
    Field,
    View(MapView),
    Slice(Slice),
    /// Streams are evaluated at once, a stage at a time.
    Stream,
    /// It has one item or none.
    Optional,
}

/// An [`Object`], whose memory is counted.
pub struct Instance {
    object: Object,
    _memory: Counted,
}

/// An object holds other values only in a list or a map, which the heap frees without recursion.
/// An entry's key is the exception, and its depth is limited when it is put in the map.
pub enum Object {
    /// The variable `doc`.
    Doc,
    Date(Date),
    /// In nanoseconds.
    Duration(i128),
    Period(Period),
    Zone(TimeZone),
    Formatter(Formatter),
    SimpleDateFormat(SimpleDateFormat),
    /// A class and one of its constants, such as `ChronoUnit.DAYS`.
    Constant(&'static str, &'static str),
    Point {
        lat: f64,
        lon: f64,
    },
    Bytes(Vec<u8>),
    /// A whole number in a document that does not fit a `long`. It can only be copied.
    BigInteger(Text),
    /// The generator's state.
    Random(Cell<u64>),
    Builder(RefCell<Builder>),
    Pattern(Arc<Regex>),
    Matcher(RefCell<Matcher>),
    Entry(Rc<Map>, Value),
    /// The collection as the only item of `of`, a copy of its items, and how many of those have
    /// been returned and removed.
    Iterator {
        of: Rc<List>,
        items: Rc<List>,
        returned: Cell<usize>,
        removed: Cell<usize>,
    },
    Exception(&'static str, Text),
    Lambda {
        function: usize,
        captured: Rc<List>,
    },
    /// A method reference, a comparator, a collector or a date adjuster: the call that made it.
    Partial {
        class: &'static str,
        name: Text,
        args: Rc<List>,
    },
}

impl From<Object> for Value {
    fn from(object: Object) -> Self {
        let owned = if let Object::Bytes(bytes) = &object { bytes.len() } else { 0 };
        let memory = Counted::new(size_of::<Instance>() + owned);
        Self::Object(Rc::new(Instance { object, _memory: memory }))
    }
}

impl Deref for Instance {
    type Target = Object;

    fn deref(&self) -> &Object {
        &self.object
    }
}

impl List {
    pub(crate) fn len(&self) -> usize {
        self.items.borrow().len()
    }

    pub(crate) fn get(&self, index: usize) -> Option<Value> {
        self.items.borrow().get(index).cloned()
    }
}

impl Value {
    pub fn narrowest(number: i64) -> Self {
        i32::try_from(number).map_or(Self::Long(number), Self::Int)
    }

    pub(crate) fn count(count: usize) -> Self {
        Self::Int(count as i32)
    }

    /// The value of any kind of number.
    #[inline]
    pub fn as_double(&self) -> Option<f64> {
        match *self {
            Self::Double(number) => Some(number),
            Self::Float(number) => Some(number.into()),
            _ => self.as_long().map(|number| number as f64),
        }
    }

    /// The value of a whole number, but not of a `float` or a `double`.
    #[inline]
    pub fn as_long(&self) -> Option<i64> {
        match *self {
            Self::Long(number) => Some(number),
            Self::Int(number) => Some(number.into()),
            Self::Char(unit) => Some(unit.into()),
            _ => None,
        }
    }

    pub fn as_object(&self) -> Option<&Object> {
        if let Self::Object(instance) = self { Some(instance) } else { None }
    }

    pub fn is_null(&self) -> bool {
        matches!(self, Self::Null)
    }

    #[inline]
    pub fn double(&self) -> Result<f64> {
        self.as_double().ok_or_else(|| self.cannot_be("double"))
    }

    pub(crate) fn long(&self) -> Result<i64> {
        self.as_long().ok_or_else(|| self.cannot_be("long"))
    }

    pub(crate) fn int(&self) -> Result<i32> {
        match *self {
            Self::Int(number) => Ok(number),
            Self::Char(unit) => Ok(unit.into()),
            _ => Err(self.cannot_be("int")),
        }
    }

    #[inline]
    pub fn boolean(&self) -> Result<bool> {
        if let Self::Bool(flag) = self { Ok(*flag) } else { Err(self.cannot_be("boolean")) }
    }

    pub(crate) fn text(&self) -> Result<&Text> {
        if let Self::Text(text) = self { Ok(text) } else { Err(self.cannot_be("String")) }
    }

    #[cold]
    pub fn cannot_be(&self, ty: impl std::fmt::Display) -> Error {
        match self {
            Self::Null => Error::null_pointer(format_args!("cannot convert [null] to [{ty}]")),
            _ => Error::class_cast(format_args!("cannot convert [{}] to [{ty}]", self.class())),
        }
    }

    /// A copy of the items of a list, an array, a set or a stream.
    pub fn items(&self, heap: &Heap) -> Result<Vec<Value>> {
        let items = match self {
            Self::List(list) => list.items.borrow().clone(),
            Self::Map(set) if set.kind == MapKind::Set => set.keys(),
            _ => return Err(self.cannot_be("Collection")),
        };
        heap.step(items.len()).map(|()| items)
    }

    /// Adds to a list or a set.
    pub fn push(&self, item: Self, heap: &Heap) -> Result<()> {
        crate::library::add(self, item, heap).map(drop)
    }

    /// Whether it is a list, an array or a set.
    pub fn is_collection(&self) -> bool {
        match self {
            Self::List(list) => !matches!(list.kind, ListKind::Optional | ListKind::Stream),
            Self::Map(map) => map.kind == MapKind::Set,
            _ => false,
        }
    }

    /// The type of a number or a boolean.
    #[inline]
    pub(crate) fn primitive(&self) -> Option<Type> {
        Some(match self {
            Self::Bool(_) => Type::Bool,
            Self::Char(_) => Type::Char,
            Self::Int(_) => Type::Int,
            Self::Long(_) => Type::Long,
            Self::Float(_) => Type::Float,
            Self::Double(_) => Type::Double,
            _ => return None,
        })
    }

    pub fn class(&self) -> &'static str {
        match self {
            Self::Null => "null",
            Self::Bool(_) => "Boolean",
            Self::Char(_) => "Character",
            Self::Int(_) => "Integer",
            Self::Long(_) => "Long",
            Self::Float(_) => "Float",
            Self::Double(_) => "Double",
            Self::Text(_) => "String",
            Self::List(list) => match list.kind {
                ListKind::List | ListKind::DocValues | ListKind::Field | ListKind::Slice(_) => {
                    "List"
                }
                ListKind::Array(_) => "array",
                ListKind::View(_) => "Collection",
                ListKind::Stream => "Stream",
                ListKind::Optional => "Optional",
            },
            Self::Map(map) if map.kind == MapKind::Set => "Set",
            Self::Map(_) => "Map",
            Self::Object(object) => object.class(),
        }
    }

    /// Java's `instanceof`. The implementations of one kind of collection are not told apart.
    pub(crate) fn is_instance(&self, ty: Type) -> bool {
        let class = match (ty, self) {
            (_, Self::Null) => return false,
            (Type::Def | Type::Class("Object"), _) => return true,
            (Type::Array(..), Self::List(list)) => {
                let ListKind::Array(element) = list.kind else { return false };
                return element == ty.element()
                    || !(element.is_primitive() || ty.element().is_primitive());
            }
            (Type::Class(class), _) => class,
            _ => return self.primitive() == Some(ty),
        };
        let is_one_of = |classes: &str| classes.split(' ').any(|it| it == class);
        match self.class() {
            own if own == class => true,
            "Integer" | "Long" | "Float" | "Double" => is_one_of("Number Comparable"),
            "BigInteger" => class == "Number",
            "String" => is_one_of("CharSequence Comparable"),
            "StringBuilder" => is_one_of("CharSequence StringBuffer StringJoiner"),
            "List" => is_one_of("Collection Iterable ArrayList"),
            "Collection" => is_one_of("Iterable Set"),
            "Set" => is_one_of("Collection Iterable HashSet LinkedHashSet SortedSet TreeSet"),
            "Map" => is_one_of("HashMap LinkedHashMap SortedMap TreeMap"),
            "Stream" | "Optional" => class.contains(self.class()),
            "ZoneId" => is_one_of("ZoneOffset TimeZone"),
            "SimpleDateFormat" => class == "DateFormat",
            "Function" => is_one_of(
                "BiFunction Predicate BiPredicate Consumer BiConsumer Supplier UnaryOperator \
                 BinaryOperator Comparator",
            ),
            own => is_exception(own, class),
        }
    }

    /// Java's `equals`, for which numbers of different types differ.
    pub(crate) fn equals(&self, other: &Self, heap: &Heap, depth: usize) -> Result<bool> {
        if depth > MAX_NESTING {
            return Err(Error::limit("The values are nested too deeply to compare."));
        }
        heap.step(1)?;
        Ok(match (self, other) {
            (Self::Text(left), Self::Text(right)) => {
                heap.scan(left.len().min(right.len()))?;
                **left == **right
            }
            _ if self.is_same(other) => true,
            (Self::List(left), Self::List(right)) => {
                let (left, right) = (left.items.borrow(), right.items.borrow());
                let mut is_equal = left.len() == right.len();
                for (left, right) in left.iter().zip(right.iter()) {
                    is_equal = is_equal && left.equals(right, heap, depth + 1)?;
                }
                is_equal
            }
            (Self::Map(left), Self::Map(right)) => left.equals(right, heap, depth)?,
            (Self::Object(left), Self::Object(right)) => match (&left.object, &right.object) {
                (Object::Bytes(left), Object::Bytes(right)) => left == right,
                _ if left.is_compared_by_value() && left.class() == right.class() => {
                    self.to_text(heap)? == other.to_text(heap)?
                }
                _ => false,
            },
            _ => false,
        })
    }

    /// Whether they are the same object, or equal primitives of one type.
    pub(crate) fn is_same(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Null, Self::Null) => true,
            (Self::Bool(left), Self::Bool(right)) => left == right,
            (Self::Char(left), Self::Char(right)) => left == right,
            (Self::Int(left), Self::Int(right)) => left == right,
            (Self::Long(left), Self::Long(right)) => left == right,
            (Self::Float(left), Self::Float(right)) => left.total_cmp(right).is_eq(),
            (Self::Double(left), Self::Double(right)) => left.total_cmp(right).is_eq(),
            (Self::Text(left), Self::Text(right)) => std::ptr::eq::<str>(&**left, &**right),
            (Self::List(left), Self::List(right)) => Rc::ptr_eq(left, right),
            (Self::Map(left), Self::Map(right)) => Rc::ptr_eq(left, right),
            (Self::Object(left), Self::Object(right)) => Rc::ptr_eq(left, right),
            _ => false,
        }
    }
}

impl Object {
    pub(crate) fn class(&self) -> &'static str {
        match self {
            Self::Doc => "Map",
            Self::Date(date) => date.class,
            Self::Duration(_) => "Duration",
            Self::Period(_) => "Period",
            Self::Random(_) => "Random",
            Self::Zone(_) => "ZoneId",
            Self::Formatter(_) => "DateTimeFormatter",
            Self::SimpleDateFormat(_) => "SimpleDateFormat",
            Self::Constant(class, _) | Self::Exception(class, _) => class,
            Self::Point { .. } => "GeoPoint",
            Self::Bytes(_) => "BytesRef",
            Self::BigInteger(_) => "BigInteger",
            Self::Builder(_) => "StringBuilder",
            Self::Pattern(_) => "Pattern",
            Self::Matcher(_) => "Matcher",
            Self::Entry(..) => "Map.Entry",
            Self::Iterator { .. } => "Iterator",
            Self::Lambda { .. } | Self::Partial { .. } => "Function",
        }
    }

    /// Whether two of them are equal if they print the same.
    pub(crate) fn is_compared_by_value(&self) -> bool {
        use Object::{BigInteger, Constant, Date, Duration, Entry, Period, Point, Zone};
        matches!(
            self,
            Date(_)
                | Duration(_)
                | Period(_)
                | Zone(_)
                | Constant(..)
                | Point { .. }
                | BigInteger(_)
                | Entry(..)
        )
    }
}

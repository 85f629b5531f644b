//! Field type detection for `sakuin load`: records which kinds of value each field has across the
//! whole input. Dynamic mapping would go by the first value alone.

mod dates;
mod mapping;
mod templates;

use indexmap::IndexMap;
use serde_json::value::RawValue;

use self::dates::DateFormats;
pub(super) use self::mapping::{MappingOptions, NewMappings};
use super::csv::is_blank;
use super::field_names;
use super::json::Members;

/// Bounds memory. Any further fields are left to dynamic mapping.
const MAX_FIELDS: usize = 20_000;
/// An object with more keys than the default field limit is taken to use its keys as data.
const MAX_KEYS: usize = 1_000;
/// An index's default limits on the depth of objects and on the size of a geometry.
const MAX_OBJECT_DEPTH: usize = 19;
const MAX_GEOMETRY_BYTES: usize = 4 << 20;
const MAX_ARRAY_DEPTH: usize = 20;
const GEOMETRIES: [&str; 7] = [
    "Point",
    "MultiPoint",
    "LineString",
    "MultiLineString",
    "Polygon",
    "MultiPolygon",
    "GeometryCollection",
];

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Kind {
    Boolean,
    /// A non-negative integer that a double holds exactly.
    Natural,
    Negative,
    /// An integer too large for a double to hold exactly, but within the range of a `long`.
    Long,
    NegativeLong,
    /// An integer that only an `unsigned_long` holds.
    Unsigned,
    /// A number that no type holds.
    Huge,
    /// A whole number that is written like a fraction, such as `12.0`.
    Decimal,
    Fraction,
    /// A string that stands for no value, such as `n/a`.
    Blank,
    Date,
    Text,
    Object,
    /// An object whose keys cannot be fields.
    DynamicKeys,
    Point,
    /// Any other geometry of GeoJSON.
    Shape,
}

impl Kind {
    pub fn of_number(text: &str) -> Self {
        const EXACT: i128 = 1 << 53;
        if text.contains(['.', 'e', 'E']) {
            return match text.parse::<f64>() {
                Ok(number) if number.fract() == 0.0 => Self::Decimal,
                Ok(number) if number.is_finite() => Self::Fraction,
                _ => Self::Huge,
            };
        }
        match text.parse::<i128>() {
            Ok(0..=EXACT) => Self::Natural,
            Ok(number) if (-EXACT..0).contains(&number) => Self::Negative,
            Ok(number) if i64::try_from(number).is_ok() && number < 0 => Self::NegativeLong,
            Ok(number) if i64::try_from(number).is_ok() => Self::Long,
            Ok(number) if u64::try_from(number).is_ok() => Self::Unsigned,
            _ => Self::Huge,
        }
    }
}

/// Formats a value's location in the input. It is called only when a message needs it.
pub(super) type Location<'a> = &'a dyn Fn() -> String;

/// A value and where it is, for a message.
pub(super) fn example(location: &str, value: &str) -> String {
    format!("{location}: [{}]", &value[..value.floor_char_boundary(60)])
}

#[derive(Default)]
struct Field {
    /// Each kind of value seen, with its first example, in order of appearance.
    kinds: Vec<(Kind, String)>,
    dates: DateFormats,
    is_column: bool,
    children: IndexMap<String, Field>,
}

/// How many objects enclose a value, and how many arrays inside the innermost object.
#[derive(Clone, Copy)]
struct Depth {
    objects: usize,
    arrays: usize,
}

#[derive(Default)]
pub(super) struct Fields {
    root: Field,
    count: usize,
}

impl Fields {
    pub fn observe_document(&mut self, document: &Members<'_>, location: Location<'_>) {
        let mut visitor = DocumentVisitor { count: &mut self.count, location };
        visitor.members(&mut self.root, document, 0);
    }

    /// Adds a CSV column, whose cells have already been classified.
    pub fn add_column(&mut self, name: &str, kinds: impl IntoIterator<Item = (Kind, String)>) {
        let field = name.split('.').fold(&mut self.root, |object, part| {
            object.note(Kind::Object, || format!("the column [{name}]"));
            object.children.entry(part.into()).or_default()
        });
        field.is_column = true;
        kinds.into_iter().for_each(|(kind, example)| field.note(kind, || example));
    }
}

impl Field {
    fn example_of(&self, kind: Kind) -> Option<&str> {
        self.kinds.iter().find(|(seen, _)| *seen == kind).map(|(_, example)| example.as_str())
    }

    fn has(&self, kind: Kind) -> bool {
        self.example_of(kind).is_some()
    }

    fn note(&mut self, kind: Kind, example: impl FnOnce() -> String) {
        if !self.has(kind) {
            self.kinds.push((kind, example()));
        }
    }

    fn descendants(&self) -> usize {
        self.children.values().map(|child| 1 + child.descendants()).sum()
    }
}

struct DocumentVisitor<'a> {
    count: &'a mut usize,
    location: Location<'a>,
}

impl DocumentVisitor<'_> {
    fn members(&mut self, object: &mut Field, members: &Members<'_>, depth: usize) {
        for (key, value) in &members.0 {
            self.member(object, key, value, depth);
        }
    }

    /// A key with dots stands for objects around its value.
    fn member(&mut self, object: &mut Field, key: &str, value: &RawValue, depth: usize) {
        let (name, rest) = key.split_once('.').unwrap_or((key, ""));
        let is_new = !object.children.contains_key(name);
        let has_too_many_keys = is_new && object.children.len() >= MAX_KEYS;
        let is_invalid = field_names::has_blank_part(key);
        if depth > 0 && (is_invalid || has_too_many_keys || depth >= MAX_OBJECT_DEPTH) {
            object.note(Kind::DynamicKeys, || example(&(self.location)(), key));
            *self.count -= object.descendants();
            object.children = IndexMap::new();
        }
        if is_invalid || object.has(Kind::DynamicKeys) || is_new && *self.count >= MAX_FIELDS {
            return;
        }
        if is_new {
            *self.count += 1;
            object.children.insert(name.into(), Field::default());
        }
        let field = &mut object.children[name];
        if rest.is_empty() {
            return self.value(field, value, Depth { objects: depth + 1, arrays: 0 });
        }
        field.note(Kind::Object, || example(&(self.location)(), key));
        self.member(field, rest, value, depth + 1);
    }

    fn value(&mut self, field: &mut Field, value: &RawValue, at: Depth) {
        let text = value.get();
        let kind = match text.as_bytes().first() {
            None | Some(b'n') => return,
            Some(b't' | b'f') => Kind::Boolean,
            Some(b'"') if field.has(Kind::Text) => return,
            Some(b'"') => match serde_json::from_str::<String>(text) {
                Ok(string) if is_blank(&string) => Kind::Blank,
                Ok(string) if field.dates.observe(&string) => Kind::Date,
                _ => Kind::Text,
            },
            Some(b'[') if at.arrays >= MAX_ARRAY_DEPTH => return,
            Some(b'[') => {
                for item in serde_json::from_str::<Vec<&RawValue>>(text).unwrap_or_default() {
                    self.value(field, item, Depth { arrays: at.arrays + 1, ..at });
                }
                return;
            }
            Some(b'{') => {
                let Some(members) = Members::of(value) else { return };
                self.members(field, &members, at.objects);
                if text.len() > MAX_GEOMETRY_BYTES {
                    Kind::Object
                } else {
                    kind_of_object(&members)
                }
            }
            Some(_) => Kind::of_number(text),
        };
        field.note(kind, || example(&(self.location)(), text.trim_matches('"')));
    }
}

fn kind_of_object(members: &Members<'_>) -> Kind {
    let Some(name) = members.parse::<&str>("type").filter(|name| GEOMETRIES.contains(name)) else {
        return Kind::Object;
    };
    let point = (name == "Point").then(|| members.parse::<Vec<f64>>("coordinates")).flatten();
    match point.as_deref() {
        Some([lon, lat] | [lon, lat, _])
            if members.0.len() == 2 && lon.abs() <= 180.0 && lat.abs() <= 90.0 =>
        {
            Kind::Point
        }
        _ if members.get("coordinates").or(members.get("geometries")).is_some() => Kind::Shape,
        _ => Kind::Object,
    }
}

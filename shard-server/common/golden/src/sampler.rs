//! A serde deserializer that generates sample values of any type, and records the type's layout as
//! it goes.
//!
//! An option, a sequence, a map and an enum are each a choice. The first sample takes the first
//! alternative of each. Every other alternative gets one more sample, which reaches it the same way.

use std::any::type_name;
use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet, VecDeque};
use std::sync::LazyLock;

use regex::Regex;
use serde::de::value::{Error, U32Deserializer};
use serde::de::{self, Deserialize, DeserializeSeed, Error as _, Visitor};

/// A field that parses its string gets the first of these that it accepts.
const STRINGS: [&str; 4] = ["text", "UTC", "{}", "2001-02-03T04:05:06Z"];
const MAX_CHOICES: usize = 10_000;

/// A Rust type, by its path.
type Type = &'static str;

/// Generates the samples of types, and collects their layouts.
#[derive(Default)]
pub(crate) struct Explorer {
    /// Each struct has one part, and each enum one for each variant.
    parts: BTreeMap<Type, BTreeMap<usize, Layout>>,
    /// What is in each option, sequence and map.
    contents: HashMap<Type, Layout>,
    /// The index into `STRINGS` that each field accepts.
    strings: HashMap<(Type, usize), usize>,
}

#[derive(Clone, Default)]
struct Layout(Vec<Piece>);

#[derive(Clone)]
enum Piece {
    Text(String),
    /// Not known until a later sample has filled it.
    Contents(Type),
}

impl Layout {
    fn push(&mut self, text: &str) {
        self.0.push(Piece::Text(text.into()));
    }
}

impl Explorer {
    /// The layout of `T`, and its samples.
    pub fn explore<T: Deserialize<'static>>(&mut self, is_text: bool) -> (String, Vec<T>) {
        let (mut waiting, mut seen) = (VecDeque::from([Vec::new()]), HashSet::new());
        let (mut layout, mut samples) = (Layout::default(), Vec::new());
        while let Some(forced) = waiting.pop_front() {
            let mut sampler = Sampler::new(self, &forced, is_text);
            let sample = T::deserialize(&mut sampler);
            let Sampler { choices, last_string, layout: found, .. } = sampler;
            match sample {
                Ok(sample) => samples.push(sample),
                Err(error) if error.to_string().contains("needs cluster version") => continue,
                Err(error) => {
                    let tried = last_string.map(|field| self.strings.entry(field).or_default());
                    let tried = tried.filter(|tried| **tried + 1 < STRINGS.len());
                    *tried.unwrap_or_else(|| panic!("{}: {error}", type_name::<T>())) += 1;
                    waiting.push_front(forced);
                    continue;
                }
            }
            layout = found;
            for (at, choice) in choices.iter().enumerate().filter(|(_, it)| seen.insert(it.of)) {
                let before = || choices[..at].iter().map(|it| it.taken);
                waiting.extend((1..choice.count).map(|other| before().chain([other]).collect()));
            }
        }
        (self.show(&layout), samples)
    }

    pub fn types(&self) -> impl Iterator<Item = Type> {
        self.parts.keys().copied()
    }

    /// Without paths, so that a type may move to another module.
    pub fn definitions(&self) -> String {
        let define = |(name, parts): (&Type, &BTreeMap<usize, Layout>)| {
            let parts = parts.values().map(|part| format!("  {}\n", self.show(part)));
            format!("{}\n{}", short(name), parts.collect::<String>())
        };
        self.parts.iter().map(define).collect::<BTreeSet<_>>().into_iter().collect()
    }

    fn show(&self, layout: &Layout) -> String {
        let show = |piece: &Piece| match piece {
            Piece::Text(text) => text.clone(),
            Piece::Contents(of) => self.contents.get(of).map_or("?".into(), |it| self.show(it)),
        };
        layout.0.iter().map(show).collect()
    }
}

fn short(name: Type) -> String {
    static PATH: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"([\w{}]+::)+").expect("a valid pattern"));
    PATH.replace_all(name, "").into()
}

struct Choice {
    of: Type,
    count: usize,
    taken: usize,
}

/// Makes one sample.
struct Sampler<'a> {
    explorer: &'a mut Explorer,
    forced: &'a [usize],
    is_text: bool,
    choices: Vec<Choice>,
    /// Of the value that is being made.
    layout: Layout,
    /// The struct or enum that is being filled, and the position of the field in it.
    field: (Type, usize),
    last_string: Option<(Type, usize)>,
    numbers: u8,
}

impl<'a> Sampler<'a> {
    fn new(explorer: &'a mut Explorer, forced: &'a [usize], is_text: bool) -> Self {
        let (choices, layout, field, last_string, numbers) = Default::default();
        Self { explorer, forced, is_text, choices, layout, field, last_string, numbers }
    }

    fn choose(&mut self, of: Type, count: usize) -> usize {
        assert!(self.choices.len() < MAX_CHOICES, "the first variant of {of} holds another");
        let taken = self.forced.get(self.choices.len()).copied().unwrap_or(0);
        self.choices.push(Choice { of, count, taken });
        taken
    }

    /// Runs `make`, and gives the layout of what it made.
    fn inner<T>(
        &mut self,
        make: impl FnOnce(&mut Self) -> Result<T, Error>,
    ) -> Result<(T, Layout), Error> {
        let outer = std::mem::take(&mut self.layout);
        let made = make(self)?;
        Ok((made, std::mem::replace(&mut self.layout, outer)))
    }

    /// A struct, or one variant of an enum.
    fn part<T>(
        &mut self,
        number: usize,
        make: impl FnOnce(&mut Self) -> Result<T, Error>,
    ) -> Result<T, Error> {
        let name = type_name::<T>();
        let outer = std::mem::replace(&mut self.field, (name, number << 16));
        let (made, layout) = self.inner(make)?;
        self.field = outer;
        self.explorer.parts.entry(name).or_default().insert(number, layout);
        self.layout.push(&short(name));
        Ok(made)
    }

    /// An option, sequence or map. `make` is told whether to fill it.
    fn container<T>(
        &mut self,
        [open, close]: [&str; 2],
        make: impl FnOnce(&mut Self, usize) -> Result<T, Error>,
    ) -> Result<T, Error> {
        let (name, count) = (type_name::<T>(), self.choose(type_name::<T>(), 2));
        let (made, layout) = self.inner(|this| make(this, count))?;
        if count > 0 {
            self.explorer.contents.insert(name, layout);
        }
        self.layout.push(open);
        self.layout.0.push(Piece::Contents(name));
        self.layout.push(close);
        Ok(made)
    }

    fn items<V: Visitor<'static>>(
        &mut self,
        count: usize,
        names: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, Error> {
        let [open, close] = if names.is_empty() { ["(", ")"] } else { ["{ ", " }"] };
        self.layout.push(open);
        let made = visitor.visit_seq(Items { sampler: self, left: count, names, separator: "" })?;
        self.layout.push(close);
        Ok(made)
    }
}

/// Each number differs from the one before, and is too large for a narrower type.
macro_rules! numbers {
    ($($method:ident $visit:ident $kind:ty: $base:expr,)*) => {$(
        fn $method<V: Visitor<'static>>(self, visitor: V) -> Result<V::Value, Error> {
            self.layout.push(stringify!($kind));
            self.numbers = self.numbers % 50 + 1;
            visitor.$visit($base + self.numbers as $kind)
        }
    )*};
}

macro_rules! constants {
    ($($method:ident $layout:literal $visit:ident($($value:expr)?),)*) => {$(
        fn $method<V: Visitor<'static>>(self, visitor: V) -> Result<V::Value, Error> {
            self.layout.push($layout);
            visitor.$visit($($value)?)
        }
    )*};
}

impl de::Deserializer<'static> for &mut Sampler<'_> {
    type Error = Error;

    numbers! {
        deserialize_u8 visit_u8 u8: 128,
        deserialize_u16 visit_u16 u16: 1 << 8,
        deserialize_u32 visit_u32 u32: 1 << 16,
        deserialize_u64 visit_u64 u64: 1 << 32,
        deserialize_u128 visit_u128 u128: 1 << 64,
        deserialize_i8 visit_i8 i8: -100,
        deserialize_i16 visit_i16 i16: -(1 << 9),
        deserialize_i32 visit_i32 i32: -(1 << 17),
        deserialize_i64 visit_i64 i64: -(1 << 33),
        deserialize_i128 visit_i128 i128: -(1 << 65),
        deserialize_f32 visit_f32 f32: 0.5,
        deserialize_f64 visit_f64 f64: 0.5,
    }

    constants! {
        deserialize_bool "bool" visit_bool(true),
        deserialize_char "char" visit_char('c'),
        deserialize_bytes "bytes" visit_borrowed_bytes(b"\x01\x02"),
        deserialize_byte_buf "bytes" visit_borrowed_bytes(b"\x01\x02"),
        deserialize_unit "()" visit_unit(),
        deserialize_any "any" visit_bool(true),
    }

    fn is_human_readable(&self) -> bool {
        self.is_text
    }

    fn deserialize_str<V: Visitor<'static>>(self, visitor: V) -> Result<V::Value, Error> {
        self.layout.push("string");
        self.last_string = Some(self.field);
        visitor
            .visit_borrowed_str(STRINGS[self.explorer.strings.get(&self.field).map_or(0, |it| *it)])
    }

    fn deserialize_string<V: Visitor<'static>>(self, visitor: V) -> Result<V::Value, Error> {
        self.deserialize_str(visitor)
    }

    fn deserialize_identifier<V: Visitor<'static>>(self, _: V) -> Result<V::Value, Error> {
        Err(Error::custom("a flattened or tagged type cannot be pinned"))
    }

    fn deserialize_ignored_any<V: Visitor<'static>>(self, visitor: V) -> Result<V::Value, Error> {
        self.deserialize_identifier(visitor)
    }

    fn deserialize_option<V: Visitor<'static>>(self, visitor: V) -> Result<V::Value, Error> {
        self.container(["Option<", ">"], |this, count| match count {
            0 => visitor.visit_none(),
            _ => visitor.visit_some(this),
        })
    }

    fn deserialize_seq<V: Visitor<'static>>(self, visitor: V) -> Result<V::Value, Error> {
        self.container(["[", "]"], |sampler, left| {
            visitor.visit_seq(Items { sampler, left, names: &[], separator: "" })
        })
    }

    fn deserialize_map<V: Visitor<'static>>(self, visitor: V) -> Result<V::Value, Error> {
        self.container(["Map<", ">"], |sampler, count| {
            visitor.visit_map(Items { sampler, left: count * 2, names: &[], separator: "" })
        })
    }

    fn deserialize_tuple<V: Visitor<'static>>(
        self,
        count: usize,
        visitor: V,
    ) -> Result<V::Value, Error> {
        self.items(count, &[], visitor)
    }

    fn deserialize_unit_struct<V: Visitor<'static>>(
        self,
        _: &str,
        visitor: V,
    ) -> Result<V::Value, Error> {
        self.deserialize_unit(visitor)
    }

    fn deserialize_newtype_struct<V: Visitor<'static>>(
        self,
        _: &str,
        visitor: V,
    ) -> Result<V::Value, Error> {
        self.part(0, |this| visitor.visit_newtype_struct(this))
    }

    fn deserialize_tuple_struct<V: Visitor<'static>>(
        self,
        _: &str,
        count: usize,
        visitor: V,
    ) -> Result<V::Value, Error> {
        self.part(0, |this| this.items(count, &[], visitor))
    }

    fn deserialize_struct<V: Visitor<'static>>(
        self,
        _: &str,
        names: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, Error> {
        self.part(0, |this| this.items(names.len(), names, visitor))
    }

    fn deserialize_enum<V: Visitor<'static>>(
        self,
        _: &str,
        names: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, Error> {
        let number = self.choose(type_name::<V::Value>(), names.len());
        self.part(number, |sampler| {
            sampler.layout.push(names[number]);
            visitor.visit_enum(Variant { sampler, number })
        })
    }
}

struct Items<'a, 'b> {
    sampler: &'a mut Sampler<'b>,
    left: usize,
    /// Of the fields that are left, in a struct.
    names: &'static [&'static str],
    separator: &'static str,
}

impl de::SeqAccess<'static> for Items<'_, '_> {
    type Error = Error;

    fn next_element_seed<S: DeserializeSeed<'static>>(
        &mut self,
        seed: S,
    ) -> Result<Option<S::Value>, Error> {
        let Some(left) = self.left.checked_sub(1) else { return Ok(None) };
        self.left = left;
        let name = self.names.split_off_first().map(|name| format!("{name}: "));
        self.sampler.field.1 += usize::from(name.is_some());
        let (made, layout) = self.sampler.inner(|sampler| seed.deserialize(sampler))?;
        // A field of a later cluster version asks for nothing.
        if !layout.0.is_empty() {
            self.sampler.layout.push(std::mem::replace(&mut self.separator, ", "));
            self.sampler.layout.push(&name.unwrap_or_default());
            self.sampler.layout.0.extend(layout.0);
        }
        Ok(Some(made))
    }
}

impl de::MapAccess<'static> for Items<'_, '_> {
    type Error = Error;

    fn next_key_seed<S: DeserializeSeed<'static>>(
        &mut self,
        seed: S,
    ) -> Result<Option<S::Value>, Error> {
        de::SeqAccess::next_element_seed(self, seed)
    }

    fn next_value_seed<S: DeserializeSeed<'static>>(&mut self, seed: S) -> Result<S::Value, Error> {
        self.next_key_seed(seed)?.ok_or_else(|| Error::custom("a value without a key"))
    }
}

struct Variant<'a, 'b> {
    sampler: &'a mut Sampler<'b>,
    number: usize,
}

impl de::EnumAccess<'static> for Variant<'_, '_> {
    type Error = Error;
    type Variant = Self;

    fn variant_seed<S: DeserializeSeed<'static>>(self, seed: S) -> Result<(S::Value, Self), Error> {
        Ok((seed.deserialize(U32Deserializer::new(self.number as u32))?, self))
    }
}

impl de::VariantAccess<'static> for Variant<'_, '_> {
    type Error = Error;

    fn unit_variant(self) -> Result<(), Error> {
        Ok(())
    }

    fn newtype_variant_seed<S: DeserializeSeed<'static>>(self, seed: S) -> Result<S::Value, Error> {
        self.sampler.layout.push("(");
        let made = seed.deserialize(&mut *self.sampler)?;
        self.sampler.layout.push(")");
        Ok(made)
    }

    fn tuple_variant<V: Visitor<'static>>(
        self,
        count: usize,
        visitor: V,
    ) -> Result<V::Value, Error> {
        self.sampler.items(count, &[], visitor)
    }

    fn struct_variant<V: Visitor<'static>>(
        self,
        names: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, Error> {
        self.sampler.layout.push(" ");
        self.sampler.items(names.len(), names, visitor)
    }
}

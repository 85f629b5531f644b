//! Scripts' maps and sets. They keep the order in which keys were added, unless they are sorted.

use std::cell::{Cell, RefCell};
use std::hash::{Hash, Hasher};
use std::rc::Rc;

use indexmap::{Equivalent, IndexMap};

use crate::operators::compare;
use crate::{Heap, Object, Result, Text, Value};

/// An entry with its hash and its share of the table, which grows by doubling.
pub(crate) const ENTRY_BYTES: usize = 128;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum MapKind {
    Map,
    /// Its values are all null.
    Set,
}

pub struct Map {
    pub(crate) kind: MapKind,
    is_sorted: bool,
    changes: Cell<u64>,
    /// Each key as the script gave it, and its value.
    entries: RefCell<IndexMap<Key, (Value, Value), foldhash::fast::RandomState>>,
}

/// What makes keys equal. It is fixed when the key is added, even if the key is a list that changes.
enum Key {
    Text(Text),
    /// A class, and the bits of a number or the address of an object.
    Bits(&'static str, u64),
    /// A class, and what the value prints as.
    Printed(&'static str, Text),
}

impl Key {
    fn of(value: &Value, heap: &Heap) -> Result<Self> {
        let bits = match value {
            Value::Text(text) => return heap.scan(text.len()).map(|()| Self::Text(text.clone())),
            Value::Null => 0,
            Value::Bool(flag) => (*flag).into(),
            Value::Float(_) | Value::Double(_) => value.double()?.to_bits(),
            Value::Char(_) | Value::Int(_) | Value::Long(_) => value.long()? as u64,
            Value::Object(object) if !object.is_compared_by_value() => {
                Rc::as_ptr(object).addr() as u64
            }
            _ => return Ok(Self::Printed(value.class(), Text::new(&value.to_text(heap)?))),
        };
        Ok(Self::Bits(value.class(), bits))
    }
}

impl Hash for Key {
    fn hash<H: Hasher>(&self, state: &mut H) {
        match self {
            Self::Text(text) | Self::Printed(_, text) => (**text).hash(state),
            Self::Bits(_, bits) => bits.hash(state),
        }
    }
}

impl PartialEq for Key {
    fn eq(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Text(left), Self::Text(right)) => **left == **right,
            (Self::Bits(class, left), Self::Bits(other, right)) => class == other && left == right,
            (Self::Printed(class, left), Self::Printed(other, right)) => {
                class == other && **left == **right
            }
            _ => false,
        }
    }
}

impl Eq for Key {}

/// Finds a string key without making one.
#[derive(Hash)]
struct Name<'a>(&'a str);

impl Equivalent<Key> for Name<'_> {
    fn equivalent(&self, key: &Key) -> bool {
        matches!(key, Key::Text(text) if &**text == self.0)
    }
}

impl Map {
    pub(crate) fn new(kind: MapKind, is_sorted: bool) -> Self {
        Self { kind, is_sorted, changes: Cell::new(0), entries: RefCell::default() }
    }

    /// It grows with every call that may change the map.
    pub(crate) fn changes(&self) -> u64 {
        self.changes.get()
    }

    fn note_change(&self) {
        self.changes.update(|it| it + 1);
    }

    pub(crate) fn len(&self) -> usize {
        self.entries.borrow().len()
    }

    /// Makes room for a few entries at once, where their number is roughly known.
    pub fn reserve(&self, entries: usize) {
        self.entries.borrow_mut().reserve(entries);
    }

    /// The value of a string key.
    #[inline]
    pub fn field(&self, name: &str) -> Option<Value> {
        self.entries.borrow().get(&Name(name)).map(|(_, value)| value.clone())
    }

    /// Sets the value of a string key.
    pub fn set(&self, name: &str, value: Value, heap: &Heap) -> Result<()> {
        self.put(heap.text(name)?, value, heap).map(drop)
    }

    pub(crate) fn get(&self, key: &Value, heap: &Heap) -> Result<Option<Value>> {
        let key = Key::of(key, heap)?;
        Ok(self.entries.borrow().get(&key).map(|(_, value)| value.clone()))
    }

    /// Returns the value that was there.
    pub(crate) fn put(&self, key: Value, value: Value, heap: &Heap) -> Result<Option<Value>> {
        self.note_change();
        let identity = Key::of(&key, heap)?;
        if let Some((_, known)) = self.entries.borrow_mut().get_mut(&identity) {
            return Ok(Some(std::mem::replace(known, value)));
        }
        heap.grow(ENTRY_BYTES)?;
        let (mut low, mut high) = (if self.is_sorted { 0 } else { self.len() }, self.len());
        while low < high {
            let middle = low.midpoint(high);
            let known = self.entries.borrow()[middle].0.clone();
            match compare(&known, &key, heap)?.is_lt() {
                true => low = middle + 1,
                false => high = middle,
            }
        }
        heap.step(self.len() - low)?;
        self.entries.borrow_mut().shift_insert(low, identity, (key, value));
        Ok(None)
    }

    pub(crate) fn remove(&self, key: &Value, heap: &Heap) -> Result<Option<Value>> {
        let key = Key::of(key, heap)?;
        self.note_change();
        let removed = self.entries.borrow_mut().shift_remove_full(&key);
        let Some((at, _, (_, value))) = removed else { return Ok(None) };
        heap.step((self.len() - at) / 4).map(|()| Some(value))
    }

    /// Keeps the entries for which `kept`, in the same order, is true.
    pub(crate) fn retain(&self, kept: &[bool]) {
        self.note_change();
        let mut kept = kept.iter();
        self.entries.borrow_mut().retain(|_, _| kept.next().is_none_or(|kept| *kept));
    }

    pub(crate) fn clear(&self) {
        self.note_change();
        drop(self.entries.take());
    }

    /// A copy of the keys and values.
    pub fn pairs(&self) -> Vec<(Value, Value)> {
        self.entries.borrow().values().cloned().collect()
    }

    pub(crate) fn keys(&self) -> Vec<Value> {
        self.entries.borrow().values().map(|(key, _)| key.clone()).collect()
    }

    /// A `Map.Entry` for each key.
    pub(crate) fn entry_values(map: &Rc<Self>) -> Vec<Value> {
        map.keys().into_iter().map(|key| Object::Entry(map.clone(), key).into()).collect()
    }

    pub(crate) fn equals(&self, other: &Self, heap: &Heap, depth: usize) -> Result<bool> {
        let (ours, theirs) = (self.entries.borrow(), other.entries.borrow());
        let mut is_equal = self.kind == other.kind && ours.len() == theirs.len();
        for (key, (_, value)) in ours.iter() {
            is_equal = is_equal
                && match theirs.get(key) {
                    Some((_, other)) => value.equals(other, heap, depth + 1)?,
                    None => false,
                };
        }
        heap.step(ours.len()).map(|()| is_equal)
    }
}

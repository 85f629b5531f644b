//! The constructors of collections and exceptions; `Collections`, `Arrays`, `Objects`, `System`,
//! `UUID` and `Debug`; and `hashCode`.

use super::{Found, functional, lists, maps, streams};
use crate::interpreter::Machine;
use crate::map::MapKind;
use crate::types::is_exception;
use crate::value::MAX_NESTING;
use crate::{Error, Heap, ListKind, Object, Result, Text, Value};

pub fn function(m: &mut Machine, class: &'static str, name: &str, args: &[Value]) -> Found {
    let heap = m.heap;
    Ok(Some(match (class, name, args) {
        (_, "new", [] | [_]) => return construct(heap, class, args.first()),
        ("Collections" | "Arrays", ..) => return on_collections(m, name, args),
        ("List", "of", _) => heap.list(args.to_vec())?,
        ("Set", "of", _) => streams::set_of(args.to_vec(), false, heap)?,
        ("Objects", "equals", [left, right]) => Value::Bool(left.equals(right, heap, 0)?),
        ("Objects", "isNull", [value]) => Value::Bool(value.is_null()),
        ("Objects", "nonNull", [value]) => Value::Bool(!value.is_null()),
        ("Objects", "requireNonNull", [Value::Null, message @ ..]) => {
            return Err(Error::null_pointer(
                message.first().unwrap_or(&Value::Null).to_text(heap)?,
            ));
        }
        ("Objects", "requireNonNull", [value, ..])
        | ("Objects", "toString", [Value::Null, value]) => value.clone(),
        ("Objects", "toString", [value, ..]) => heap.text(value.to_text(heap)?)?,
        ("Objects", "hashCode", [value]) => return Ok(hash_code(value, heap, 0)?.map(Value::Int)),
        ("System", "currentTimeMillis", []) => Value::Long(m.inputs.now_ms()),
        ("System", "nanoTime", []) => Value::Long(m.inputs.now_ms().wrapping_mul(1_000_000)),
        // Scripts use a UUID only for its text.
        ("UUID", "randomUUID", []) => heap.text(random_uuid())?,
        ("Debug", "explain", [value]) => {
            let reason = format!("[{}] {}", value.class(), value.to_text(heap)?);
            return Err(Error::new("PainlessExplainError", reason));
        }
        _ => return Ok(None),
    }))
}

/// `first` is a capacity, which is ignored, the items to start with, or an exception's message.
fn construct(heap: &Heap, class: &'static str, first: Option<&Value>) -> Found {
    let contents = first.filter(|it| !matches!(it, Value::Int(_)));
    let items = || contents.map_or(Ok(Vec::new()), |it| it.items(heap));
    Ok(Some(match class {
        _ if contents.is_some_and(|it| it.class() == "Function") => return Ok(None),
        "ArrayList" | "LinkedList" | "ArrayDeque" | "Vector" => heap.list(items()?)?,
        "HashSet" | "LinkedHashSet" | "TreeSet" => {
            streams::set_of(items()?, class == "TreeSet", heap)?
        }
        "HashMap" | "LinkedHashMap" | "TreeMap" => {
            let map = heap.map_of(MapKind::Map, class == "TreeMap")?;
            contents.map(|other| maps::put_all(&map, other, heap)).transpose()?;
            Value::Map(map)
        }
        _ if is_exception(class, "Exception") => {
            let message = first.map_or(Ok(String::new()), |it| it.to_text(heap))?;
            heap.object(Object::Exception(class, Text::new(&message)))?
        }
        _ => return Ok(None),
    }))
}

fn on_collections(m: &mut Machine, name: &str, args: &[Value]) -> Found {
    let heap = m.heap;
    let second = args.get(1).unwrap_or(&Value::Null);
    Ok(Some(match (name, args) {
        ("emptyList", []) | ("singletonList", [_]) => heap.list(args.to_vec())?,
        ("emptySet", []) | ("singleton", [_]) => streams::set_of(args.to_vec(), false, heap)?,
        ("emptyMap", []) => Value::Map(heap.map()?),
        ("singletonMap", [key, value]) => {
            let map = heap.map()?;
            map.put(key.clone(), value.clone(), heap)?;
            Value::Map(map)
        }
        (
            "unmodifiableList" | "unmodifiableMap" | "unmodifiableSet" | "unmodifiableCollection",
            [of],
        ) => of.clone(),
        ("asList", [array @ Value::List(list)]) => heap.slice(list, 0, array.items(heap)?)?,
        ("stream", [array]) => Value::List(heap.list_of(ListKind::Stream, array.items(heap)?)?),
        ("toString" | "deepToString", [array]) => heap.text(array.to_text(heap)?)?,
        ("equals" | "deepEquals", [left, right]) => Value::Bool(left.equals(right, heap, 0)?),
        ("reverseOrder", _) => return functional::function(m, name, args),
        ("sort", [of @ Value::List(list), ..]) if args.len() <= 2 => {
            lists::replace_items(list, functional::sort(m, of.items(heap)?, second)?, heap)?
        }
        ("reverse", [of @ Value::List(list)]) => {
            lists::replace_items(list, of.items(heap)?.into_iter().rev().collect(), heap)?
        }
        ("min" | "max", [of, ..]) => {
            functional::extreme(m, of.items(heap)?, second, name == "max")?
                .ok_or_else(|| Error::no_such_element("the collection is empty"))?
        }
        ("addAll", [of, _]) => super::call_method(m, of, name, &args[1..])?,
        ("frequency", [of, wanted]) => {
            let each =
                of.items(heap)?.into_iter().map(|it| it.equals(wanted, heap, 0).map(usize::from));
            Value::count(each.sum::<Result<_>>()?)
        }
        ("disjoint", [left, right]) => {
            let shared = streams::set_of(left.items(heap)?, false, heap)?;
            let removed = super::call_method(m, &shared, "removeAll", std::slice::from_ref(right))?;
            Value::Bool(!removed.boolean()?)
        }
        _ => return Ok(None),
    }))
}

fn random_uuid() -> String {
    let (high, low): (u64, u64) = rand::random();
    let (high, low) = (high & !0xf000 | 0x4000, low >> 2 | 1 << 63);
    let hex = format!("{high:016x}{low:016x}");
    [&hex[..8], &hex[8..12], &hex[12..16], &hex[16..20], &hex[20..]].join("-")
}

/// Java's `hashCode`, for the classes that specify it.
pub fn hash_code(value: &Value, heap: &Heap, depth: usize) -> Result<Option<i32>> {
    if depth > MAX_NESTING {
        return Err(Error::limit("The value is nested too deeply to hash."));
    }
    heap.step(1)?;
    let fold = |bits: u64| (bits ^ bits >> 32) as i32;
    let next = |hash: i32, part: i32| hash.wrapping_mul(31).wrapping_add(part);
    let inner = |value: &Value| hash_code(value, heap, depth + 1);
    Ok(Some(match value {
        Value::Null => 0,
        Value::Bool(flag) => {
            if *flag {
                1231
            } else {
                1237
            }
        }
        Value::Char(_) | Value::Int(_) => value.int()?,
        Value::Long(number) => fold(*number as u64),
        Value::Float(number) => number.to_bits() as i32,
        Value::Double(number) => fold(number.to_bits()),
        Value::Text(text) => {
            heap.scan(4 * text.len())?;
            text.encode_utf16().map(i32::from).fold(0, next)
        }
        Value::List(_) => {
            let parts = value.items(heap)?.iter().map(inner).collect::<Result<Option<Vec<_>>>>()?;
            return Ok(parts.map(|parts| parts.into_iter().fold(1, next)));
        }
        Value::Map(map) => {
            let entry = |(key, value): &(Value, Value)| {
                Ok(inner(key)?.zip(inner(value)?).map(|(a, b)| a ^ b))
            };
            let parts = map.pairs().iter().map(entry).collect::<Result<Option<Vec<_>>>>()?;
            return Ok(parts.map(|parts| parts.into_iter().fold(0, i32::wrapping_add)));
        }
        Value::Object(_) => return Ok(None),
    }))
}

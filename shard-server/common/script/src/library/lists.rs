//! `Collection`, `List`, `Set`, `Deque` and `Iterator`, with the methods that Painless adds to
//! them.

use std::cell::Cell;
use std::rc::Rc;

use super::{Found, functional, streams, strings};
use crate::interpreter::Machine;
use crate::types::Type;
use crate::{Error, Heap, List, ListKind, Object, Result, Value};

pub fn unmodifiable() -> Error {
    Error::read_only("the collection cannot be changed")
}

pub fn item(list: &List, index: i32) -> Result<Value> {
    usize::try_from(index).ok().and_then(|index| list.get(index)).ok_or_else(|| match list.kind {
        ListKind::DocValues if list.len() == 0 => super::no_doc_value(),
        _ => out_of_bounds(list, index),
    })
}

fn out_of_bounds(list: &List, index: i32) -> Error {
    let is_array = matches!(list.kind, ListKind::Array(_));
    Error::new(
        if is_array { "ArrayIndexOutOfBoundsException" } else { "IndexOutOfBoundsException" },
        format!("Index {index} out of bounds for length {}", list.len()),
    )
}

/// `of` is a list, an array or a set.
pub fn method(m: &mut Machine, of: &Value, name: &str, args: &[Value]) -> Found {
    let heap = m.heap;
    let length = match of {
        Value::List(list) if let Some(found) = list_method(m, of, list, name, args)? => {
            return Ok(Some(found));
        }
        Value::List(list) => list.len(),
        Value::Map(set) => set.len(),
        _ => return Ok(None),
    };
    Ok(Some(match (name, args) {
        ("size" | "getLength", []) => Value::count(length),
        ("isEmpty", []) => Value::Bool(length == 0),
        ("contains", [value]) => Value::Bool(contains(of, value, heap)?),
        ("containsAll", [others]) => {
            let mut has_all = true;
            for other in others.items(heap)? {
                has_all = has_all && contains(of, &other, heap)?;
            }
            Value::Bool(has_all)
        }
        ("add" | "addLast" | "offer" | "offerLast", [value]) => {
            Value::Bool(add(of, value.clone(), heap)?)
        }
        ("addAll", [others]) => {
            let mut has_grown = false;
            for other in others.items(heap)? {
                has_grown |= add(of, other, heap)?;
            }
            Value::Bool(has_grown)
        }
        ("remove", [value]) if let Value::Map(set) = of => {
            Value::Bool(set.remove(value, heap)?.is_some())
        }
        ("remove", [value]) => {
            let (at, mut next) = (index_of(&of.items(heap)?, value, heap)?, 0..);
            remove_if(m, of, |_, _| Ok(next.next() == at))?
        }
        ("removeIf", [test]) => remove_if(m, of, |m, item| m.test(test, item))?,
        ("removeAll", [others]) => remove_if(m, of, |_, item| contains(others, item, heap))?,
        ("retainAll", [others]) => remove_if(m, of, |_, item| Ok(!contains(others, item, heap)?))?,
        ("clear", []) => remove_if(m, of, |_, _| Ok(true)).map(|_| Value::Null)?,
        ("iterator", []) => heap.object(Object::Iterator {
            of: heap.list_of(ListKind::List, vec![of.clone()])?,
            items: heap.list_of(ListKind::List, of.items(heap)?)?,
            returned: Cell::new(0),
            removed: Cell::new(0),
        })?,
        _ => return reading_method(m, of.items(heap)?, name, args),
    }))
}

/// The methods that only read the items. Most are a stream's under another name.
fn reading_method(m: &mut Machine, items: Vec<Value>, name: &str, args: &[Value]) -> Found {
    let heap = m.heap;
    let of_kind = |kind, items| heap.list_of(kind, items).map(Value::List);
    let staged = |m: &mut Machine, items, stage, args: &[Value]| {
        let stream = heap.list_of(ListKind::Stream, items)?;
        Result::<_>::Ok(streams::method(m, &stream, stage, args)?.unwrap_or_default())
    };
    Ok(Some(match (name, args) {
        ("stream", []) => of_kind(ListKind::Stream, items)?,
        ("toArray", [] | [_]) => of_kind(ListKind::Array(Type::Def), items)?,
        ("asList" | "asCollection" | "clone", []) => heap.list(items)?,
        ("join", [separator]) => heap.text(strings::join(&items, separator.text()?, heap)?)?,
        ("first", []) => items.first().cloned().ok_or_else(empty)?,
        ("last", []) => items.last().cloned().ok_or_else(empty)?,
        ("forEach" | "each", [_]) => staged(m, items, "forEach", args)?,
        ("any", [_]) => staged(m, items, "anyMatch", args)?,
        ("every", [_]) => staged(m, items, "allMatch", args)?,
        ("collect", [_]) => heap.list(staged(m, items, "map", args)?.items(heap)?)?,
        ("findAll", [_]) => heap.list(staged(m, items, "filter", args)?.items(heap)?)?,
        ("find", [_]) => {
            staged(m, items, "filter", args)?.items(heap)?.into_iter().next().unwrap_or_default()
        }
        ("findResults", [_]) => {
            let results = staged(m, items, "map", args)?.items(heap)?;
            heap.list(results.into_iter().filter(|it| !it.is_null()).collect())?
        }
        ("groupBy", [key]) => functional::group_by(m, items, key, None)?,
        ("sum", [] | [_]) => {
            let items =
                if args.is_empty() { items } else { staged(m, items, "map", args)?.items(heap)? };
            Value::Double(
                items.iter().try_fold(0.0, |sum, it| Result::<_>::Ok(sum + it.double()?))?,
            )
        }
        ("eachWithIndex", [action]) => {
            for (index, item) in items.into_iter().enumerate() {
                m.apply(action, &[item, Value::count(index)])?;
            }
            Value::Null
        }
        _ => return Ok(None),
    }))
}

/// The methods that go by position.
fn list_method(m: &mut Machine, of: &Value, list: &Rc<List>, name: &str, args: &[Value]) -> Found {
    let (heap, length) = (m.heap, list.len());
    let boundary = |index: &Value| {
        let index = index.int()?;
        usize::try_from(index)
            .ok()
            .filter(|at| *at <= length)
            .ok_or_else(|| out_of_bounds(list, index))
    };
    let splice = |range: std::ops::Range<usize>, added: Vec<Value>| {
        if !matches!(list.kind, ListKind::List) {
            return Err(unmodifiable());
        }
        heap.grow_list(added.len())?;
        heap.step((length - range.end) / 4)?;
        Ok(list.items.borrow_mut().splice(range, added).next().unwrap_or_default())
    };
    let position = |at: Option<usize>| at.map_or(Value::Int(-1), Value::count);
    Ok(Some(match (name, args) {
        ("get", [index]) => item(list, index.int()?)?,
        ("set", [index, value]) => {
            let old = item(list, index.int()?)?;
            m.store(of, index.clone(), value.clone()).map(|()| old)?
        }
        ("remove", [Value::Int(index)]) if !matches!(list.kind, ListKind::View(_)) => {
            item(list, *index)?;
            splice(*index as usize..*index as usize + 1, Vec::new())?
        }
        ("add", [index, value]) => splice(boundary(index)?..boundary(index)?, vec![value.clone()])?,
        ("addAll", [index, others]) => {
            splice(boundary(index)?..boundary(index)?, others.items(heap)?)?;
            Value::Bool(list.len() > length)
        }
        ("addFirst" | "offerFirst" | "push", [value]) => splice(0..0, vec![value.clone()])?,
        ("poll" | "pollFirst" | "pollLast" | "peek" | "peekFirst" | "peekLast", [])
            if length == 0 =>
        {
            Value::Null
        }
        ("getFirst" | "getLast" | "removeFirst" | "removeLast" | "pop", []) if length == 0 => {
            return Err(empty());
        }
        ("getFirst" | "peek" | "peekFirst", []) => item(list, 0)?,
        ("getLast" | "peekLast", []) => item(list, length as i32 - 1)?,
        ("removeFirst" | "pop" | "poll" | "pollFirst", []) => splice(0..1, Vec::new())?,
        ("removeLast" | "pollLast", []) => splice(length - 1..length, Vec::new())?,
        ("indexOf", [value]) => position(index_of(&list.items.borrow(), value, heap)?),
        ("lastIndexOf", [value]) => {
            let reversed: Vec<_> = of.items(heap)?.into_iter().rev().collect();
            position(index_of(&reversed, value, heap)?.map(|at| length - 1 - at))
        }
        ("subList", [start, end]) => {
            let part = list.items.borrow().get(boundary(start)?..boundary(end)?).map(<[_]>::to_vec);
            let part = part.ok_or_else(|| Error::illegal_argument("fromIndex > toIndex"))?;
            heap.slice(list, boundary(start)?, part)?
        }
        ("sort", [comparator]) => {
            let sorted = functional::sort(m, of.items(heap)?, comparator)?;
            replace_items(list, sorted, heap)?
        }
        ("replaceAll", [function]) => {
            let mapped = of.items(heap)?.into_iter().map(|item| m.apply(function, &[item]));
            replace_items(list, mapped.collect::<Result<_>>()?, heap)?
        }
        _ => return Ok(None),
    }))
}

pub fn replace_items(list: &List, items: Vec<Value>, heap: &Heap) -> Result<Value> {
    items.into_iter().enumerate().try_for_each(|(index, item)| list.set(index, item, heap))?;
    Ok(Value::Null)
}

fn empty() -> Error {
    Error::no_such_element("the collection is empty")
}

fn index_of(items: &[Value], value: &Value, heap: &Heap) -> Result<Option<usize>> {
    for (at, item) in items.iter().enumerate() {
        if item.equals(value, heap, 0)? {
            return Ok(Some(at));
        }
    }
    Ok(None)
}

fn contains(of: &Value, value: &Value, heap: &Heap) -> Result<bool> {
    match of {
        Value::List(list) => Ok(index_of(&list.items.borrow(), value, heap)?.is_some()),
        Value::Map(set) => Ok(set.get(value, heap)?.is_some()),
        _ => Err(of.cannot_be("Collection")),
    }
}

/// Returns false if `of` is a set that already has the value.
pub fn add(of: &Value, value: Value, heap: &Heap) -> Result<bool> {
    match of {
        Value::Map(set) => Ok(set.put(value, Value::Null, heap)?.is_none()),
        Value::List(list) if matches!(list.kind, ListKind::List) => {
            heap.grow_list(1)?;
            list.items.borrow_mut().push(value);
            Ok(true)
        }
        _ => Err(unmodifiable()),
    }
}

/// Returns whether it removed anything.
fn remove_if(
    m: &mut Machine,
    of: &Value,
    mut test: impl FnMut(&mut Machine, &Value) -> Result<bool>,
) -> Result<Value> {
    let kept =
        of.items(m.heap)?.iter().map(|item| Ok(!test(m, item)?)).collect::<Result<Vec<_>>>()?;
    retain(of, &kept, m.heap)?;
    Ok(Value::Bool(kept.contains(&false)))
}

/// Keeps the items for which `kept` is true, here and in what `of` is a view of.
fn retain(of: &Value, kept: &[bool], heap: &Heap) -> Result<()> {
    let retain_in = |list: &List, start: usize| {
        let mut kept = std::iter::repeat_n(&true, start).chain(kept);
        list.items.borrow_mut().retain(|_| kept.next().is_none_or(|kept| *kept));
        heap.step(list.len())
    };
    let list = match of {
        Value::List(list) => list,
        Value::Map(set) => {
            set.retain(kept);
            return Ok(());
        }
        _ => return Err(unmodifiable()),
    };
    match &list.kind {
        ListKind::List => {}
        ListKind::View(view) if view.map.len() == kept.len() => view.map.retain(kept),
        ListKind::Slice(slice) if matches!(slice.whole.kind, ListKind::List) => {
            retain_in(&slice.whole, slice.start)?
        }
        _ => return Err(unmodifiable()),
    }
    retain_in(list, 0)
}

pub fn iterator_method(m: &mut Machine, iterator: &Object, name: &str, args: &[Value]) -> Found {
    let Object::Iterator { of, items, returned, removed } = iterator else { return Ok(None) };
    Ok(Some(match (name, args) {
        ("hasNext", []) => Value::Bool(returned.get() < items.len()),
        ("next", []) => {
            let item = items.get(returned.get()).ok_or_else(empty)?;
            returned.set(returned.get() + 1);
            item
        }
        ("remove", []) => {
            let at = returned.get().checked_sub(removed.get() + 1);
            let at = at.ok_or_else(|| Error::illegal_state("[next] must be called first"))?;
            let kept: Vec<_> = (0..items.len() - removed.get()).map(|index| index != at).collect();
            m.heap.step(kept.len())?;
            retain(&of.get(0).unwrap_or_default(), &kept, m.heap)?;
            removed.set(removed.get() + 1);
            Value::Null
        }
        _ => return Ok(None),
    }))
}

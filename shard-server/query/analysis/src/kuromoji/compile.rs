//! Compiles the source files of a MeCab dictionary, in IPADIC's layout, to the binary dictionary
//! that the Japanese tokenizer loads.

use std::path::Path;

use super::dictionary::{CharClass, Context, Dictionary, DictionaryError, EntryTable, Row};

type Result<T> = std::result::Result<T, DictionaryError>;

/// Reads `*.csv`, `char.def`, `matrix.def` and `unk.def`, in UTF-8, from `source`, and writes the
/// compiled dictionary into the directory `target`. Returns how many words it has.
pub fn build_dictionary(source: &Path, target: &Path) -> Result<usize> {
    let files = source.read_dir().and_then(|files| files.map(|it| Ok(it?.path())).collect());
    let mut files: Vec<_> = files.map_err(DictionaryError::at(source))?;
    files.retain(|path| path.extension().is_some_and(|it| it == "csv"));
    files.sort();
    let mut dictionary = Dictionary {
        known: words(files.iter().map(|path| &**path))?,
        unknown: words([&*source.join("unk.def")].into_iter())?,
        class_of: vec![0; 0x1_0000],
        ..Dictionary::default()
    };
    each_line(&source.join("matrix.def"), |line| connection(&mut dictionary, line))?;
    let classes = source.join("char.def");
    each_line(&classes, |line| character_rule(&mut dictionary, line))?;
    if dictionary.classes.is_empty() {
        return Err(DictionaryError::Line { path: classes, line: 1 });
    }
    dictionary.write(target).map(|()| dictionary.known.entries.len())
}

fn each_line(path: &Path, mut read: impl FnMut(&str) -> Option<()>) -> Result<()> {
    let text = std::fs::read_to_string(path).map_err(DictionaryError::at(path))?;
    match text.lines().position(|line| !line.is_empty() && read(line).is_none()) {
        Some(index) => Err(DictionaryError::Line { path: path.to_owned(), line: index + 1 }),
        None => Ok(()),
    }
}

fn words<'a>(files: impl Iterator<Item = &'a Path>) -> Result<EntryTable> {
    let mut rows = Vec::new();
    for path in files {
        each_line(path, |line| row(line).map(|row| rows.push(row)))?;
    }
    rows.sort_by(|a, b| a.surface.cmp(&b.surface));
    Ok(EntryTable::pack(&rows))
}

/// Parses a CSV line: surface form, left id, right id, cost, four levels of part of speech, two of
/// inflection, base form, reading.
fn row(line: &str) -> Option<Row> {
    let cells: Vec<_> = line.split(',').collect();
    let optional = |index: usize| cells.get(index).filter(|it| **it != "*").copied().unwrap_or("");
    let levels: Vec<_> = (4..8).map(optional).filter(|it| !it.is_empty()).collect();
    let cost = cells.get(3)?.parse::<i16>().ok()?.into();
    let row = Row {
        surface: cells[0].to_owned(),
        context: Context { left: cells[1].parse().ok()?, right: cells[2].parse().ok()?, cost },
        part_of_speech: levels.join("-"),
        base_form: optional(10).to_owned(),
        reading: optional(11).to_owned(),
    };
    row.fits().then_some(row)
}

/// Parses a line of `matrix.def`. The first has the matrix's two sizes, and the others
/// `right id, left id, cost`.
fn connection(dictionary: &mut Dictionary, line: &str) -> Option<()> {
    let mut cells = line.split_ascii_whitespace();
    let mut id = || cells.next()?.parse::<u16>().ok().map(usize::from);
    let (right, left) = (id()?, id()?);
    match cells.next() {
        None => (dictionary.connections, dictionary.contexts) = (vec![0; right * left], left),
        Some(cost) => {
            *dictionary.connections.get_mut(right * dictionary.contexts + left)? =
                cost.parse().ok()?
        }
    }
    Some(())
}

/// `KATAKANA 1 1 2` defines a class, and `0x30A1..0x30FF KATAKANA` assigns characters to it.
fn character_rule(dictionary: &mut Dictionary, line: &str) -> Option<()> {
    let cells: Vec<_> = line.split('#').next()?.split_ascii_whitespace().collect();
    match cells[..] {
        [] => {}
        [codes, name, ..] if codes.starts_with("0x") => {
            let code = |text: &str| usize::from_str_radix(text.strip_prefix("0x")?, 16).ok();
            let (first, last) = codes.split_once("..").unwrap_or((codes, codes));
            let number =
                |name| u8::try_from(dictionary.classes.iter().position(|it| it.name == name)?).ok();
            let (class, symbol) = (number(name)?, number("SYMBOL"));
            dictionary.class_of.get_mut(code(first)?..=code(last)?)?.fill(class);
            // As in Kuromoji, the middle dot separates katakana words.
            dictionary.class_of['・' as usize] = symbol.unwrap_or_default();
        }
        [name, always_try, groups, _] => {
            let unknown = &dictionary.unknown;
            let start = unknown.entries.partition_point(|it| unknown.surface(it) < name.as_bytes());
            let end = unknown.entries.partition_point(|it| unknown.surface(it) <= name.as_bytes());
            dictionary.classes.push(CharClass {
                name: name.to_owned(),
                always_try: always_try == "1",
                groups: groups == "1",
                entries: Some(start..end).filter(|it| !it.is_empty())?,
            });
        }
        _ => return None,
    }
    Some(())
}

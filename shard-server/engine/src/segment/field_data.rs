//! Makes a column from a field's postings, to sort or aggregate on `_id` or on text.

use std::io;
use std::ops::Range;

use sakuin_plan::DocId;
use tantivy::columnar::{ColumnType, ColumnarReader, ColumnarWriter, DynamicColumn};

use super::{ByteStrings, END, Inverted, invalid};

/// Building the column takes about 40 bytes for each.
const MAX_VALUES: usize = 8 << 20;
const NAME: &str = "terms";

/// `rows` gives the rows that take the terms of a row.
pub(super) fn build(
    name: &str,
    field: &Inverted,
    max_doc: DocId,
    rows: impl Fn(DocId) -> Range<DocId>,
) -> io::Result<ByteStrings> {
    let (mut texts, mut cells) = (Vec::new(), Vec::new());
    let mut terms = field.terms.stream()?;
    while let Some((text, term)) = terms.next() {
        if cells.len() + term.doc_freq as usize > MAX_VALUES {
            let reason = format!(
                "the field data of [{name}] has over {MAX_VALUES} values in one segment; \
                 use a keyword field instead"
            );
            return Err(io::Error::new(io::ErrorKind::OutOfMemory, reason));
        }
        let (mut cursor, mut from) = (field.cursor(term), 0);
        while let run @ [.., last] = cursor.run(from..END) {
            cells
                .extend(run.iter().flat_map(|doc| rows(*doc)).map(|row| (row, texts.len() as u32)));
            from = last + 1;
        }
        texts.push(Box::<[u8]>::from(text));
    }
    cells.sort_unstable();

    let (mut writer, mut bytes) = (ColumnarWriter::default(), Vec::new());
    writer.record_column_type(NAME, ColumnType::Bytes, false);
    for (doc, ordinal) in cells {
        writer.record_bytes(doc, NAME, &texts[ordinal as usize]);
    }
    writer.serialize(max_doc, None, &mut bytes)?;
    let missing = || invalid(format!("the field data of [{name}] is missing"));
    let handle = ColumnarReader::open(bytes)?.read_columns(NAME)?.pop().ok_or_else(missing)?;
    match handle.open()? {
        DynamicColumn::Bytes(column) => ByteStrings::new(column, handle.file_slice().read_bytes()?),
        _ => Err(missing()),
    }
}

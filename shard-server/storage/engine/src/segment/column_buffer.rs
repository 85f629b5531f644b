//! Buffers one column's values until their segment is written. tantivy's `ColumnarWriter` allocates
//! 7 MiB on its first value, which a node cannot spare for each of hundreds of shards.

use sakuin_plan::DocId;
use tantivy::columnar::{ColumnType, ColumnarWriter};

use super::column::column_name;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum ColumnValue<'a> {
    Number(u64),
    Bytes(&'a [u8]),
}

#[derive(Default)]
pub(super) struct ColumnBuffer {
    /// A row, and its number or the length of its bytes.
    values: Vec<(DocId, u64)>,
    /// `None` in a column of numbers.
    bytes: Option<Vec<u8>>,
}

impl ColumnBuffer {
    pub fn is_empty(&self) -> bool {
        self.values.is_empty()
    }

    pub fn memory_used(&self) -> usize {
        size_of_val(&self.values[..]) + self.bytes.as_ref().map_or(0, Vec::len)
    }

    pub fn push(&mut self, doc: DocId, value: ColumnValue<'_>) {
        let value = match value {
            ColumnValue::Number(number) => number,
            ColumnValue::Bytes(bytes) => {
                self.bytes.get_or_insert_default().extend_from_slice(bytes);
                bytes.len() as u64
            }
        };
        self.values.push((doc, value));
    }

    pub fn record(self, field: &str, columns: &mut ColumnarWriter) {
        let name = column_name(field);
        let Some(bytes) = &self.bytes else {
            columns.record_column_type(&name, ColumnType::U64, false);
            return self
                .values
                .into_iter()
                .for_each(|(doc, it)| columns.record_numerical(doc, &name, it));
        };
        columns.record_column_type(&name, ColumnType::Bytes, false);
        let mut rest = &bytes[..];
        for (doc, length) in self.values {
            columns.record_bytes(doc, &name, rest.split_off(..length as usize).unwrap_or_default());
        }
    }
}

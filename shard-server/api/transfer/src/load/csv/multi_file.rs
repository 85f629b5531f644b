//! Infers column types across the CSV files of one `sakuin load`. A column gets one type for all of
//! them, but each file must show for itself how its dates and numbers are written.

use anyhow::Result;
use serde_json::Value;

use super::super::fields::Fields;
use super::CsvOptions;
use super::columns::{ColumnTypes, Columns};
use super::layout::Layout;

pub(in crate::load) struct CsvFiles {
    all: Columns,
    /// The evidence from each file alone. `None` if there is only one file.
    each: Option<Vec<Columns>>,
}

impl CsvFiles {
    pub fn new(count: usize) -> Self {
        Self { all: Columns::default(), each: (count > 1).then(Vec::new) }
    }

    /// Starts a file. Returns the `Columns` that must observe its cells, each with the positions of
    /// the file's columns in it.
    pub(super) fn add(&mut self, layout: &Layout) -> Vec<(&mut Columns, Vec<usize>)> {
        let own = self.each.as_mut().and_then(|each| {
            each.push(Columns::default());
            each.last_mut()
        });
        let observers = std::iter::once(&mut self.all).chain(own);
        observers
            .map(|columns| {
                let positions = columns.add(layout);
                (columns, positions)
            })
            .collect()
    }

    pub fn decide(&self, options: &CsvOptions, mapping: &Value) -> Result<ColumnTypes> {
        let mut kinds = self.all.decide(options, mapping)?;
        for file in self.each.iter().flatten() {
            file.check_consistent(options, mapping, &mut kinds)?;
        }
        Ok(kinds)
    }

    pub fn add_to(&self, fields: &mut Fields, kinds: &ColumnTypes) {
        self.all.add_to(fields, kinds);
    }
}

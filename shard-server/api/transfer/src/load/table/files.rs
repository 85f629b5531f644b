//! The tables of one load. A column has one type in all of them, but one file's dates and numbers
//! are no evidence of how another's are written.

use anyhow::Result;
use serde_json::Value;

use super::super::fields::Fields;
use super::TableOptions;
use super::columns::{Columns, Kinds};
use super::layout::Layout;

pub(in crate::load) struct Tables {
    all: Columns,
    /// `None` if there is only one.
    each: Option<Vec<Columns>>,
}

impl Tables {
    pub fn new(count: usize) -> Self {
        Self { all: Columns::default(), each: (count > 1).then(Vec::new) }
    }

    /// Starts a file. Returns what is to observe its cells, with the place there of each column.
    pub(super) fn add(&mut self, layout: &Layout) -> Vec<(&mut Columns, Vec<usize>)> {
        let own = self.each.as_mut().and_then(|each| {
            each.push(Columns::default());
            each.last_mut()
        });
        let observers = std::iter::once(&mut self.all).chain(own);
        observers
            .map(|columns| {
                let places = columns.add(layout);
                (columns, places)
            })
            .collect()
    }

    pub fn decide(&self, options: &TableOptions, mapping: &Value) -> Result<Kinds> {
        let mut kinds = self.all.decide(options, mapping)?;
        for file in self.each.iter().flatten() {
            file.confirm(options, mapping, &mut kinds)?;
        }
        Ok(kinds)
    }

    pub fn add_to(&self, fields: &mut Fields, kinds: &Kinds) {
        self.all.add_to(fields, kinds);
    }
}

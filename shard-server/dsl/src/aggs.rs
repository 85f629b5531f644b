//! Aggregations, which are refused.

use sakuin_plan::aggs::{AggsPlan, Partials};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::fetch::FetchSpec;
use crate::search::Target;
use crate::{Error, Result};

pub enum Aggregations {}

#[derive(Clone, Serialize, Deserialize)]
pub struct IndexAggs {
    pub plan: AggsPlan,
    pub fetch: Vec<FetchSpec>,
}

#[derive(Clone, Copy, Default)]
pub struct RenderOptions {
    pub typed_keys: bool,
    pub total_hits_as_int: bool,
}

impl Aggregations {
    pub fn parse(_: &Value) -> Result<Self> {
        Err(Error::unsupported("[aggs]"))
    }

    pub fn bind(&self, _: &Target, _: i64) -> Result<IndexAggs> {
        match *self {}
    }

    pub fn visits_all_documents(&self) -> bool {
        match *self {}
    }

    pub fn render(
        &self,
        _: &[&IndexAggs],
        _: Partials,
        _: RenderOptions,
        _: &mut Vec<u8>,
    ) -> Result<()> {
        match *self {}
    }
}

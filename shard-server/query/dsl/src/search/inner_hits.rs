//! The `inner_hits` option of a `nested` query or a `collapse`: its paging, sorting and fetch
//! options. The `top_hits` aggregation uses them too.

use sakuin_plan::{Plan, SortKey};
use serde_json::Value;

use super::Sort;
use super::collapse::Collapse;
use super::request::refuse_unsupported;
use crate::fetch::{FetchOptions, FetchSpec, NestedHits};
use crate::json::Object;
use crate::query::{Context, Parser};
use crate::{Error, Result};

#[derive(Debug, Clone)]
pub struct InnerHits {
    pub(super) name: Option<String>,
    pub from: usize,
    pub size: usize,
    pub(super) sort: Sort,
    pub track_scores: bool,
    pub(super) fetch: FetchOptions,
    pub(super) collapse: Option<Collapse>,
}

impl InnerHits {
    pub fn parse(value: &Value, parser: &mut Parser) -> Result<Self> {
        let mut args = Object::new("inner_hits", value)?;
        // Only validated: the `nested` query's own `ignore_unmapped` applies.
        args.boolean("ignore_unmapped")?;
        let inner_hits = Self {
            name: args.text("name")?.map(Into::into),
            collapse: args.get("collapse").map(Collapse::parse_inner).transpose()?,
            ..Self::read_page(&mut args, parser)?
        };
        args.finish()?;
        Ok(inner_hits)
    }

    /// The options that the `top_hits` aggregation has too.
    pub fn read_page(args: &mut Object, parser: &mut Parser) -> Result<Self> {
        refuse_unsupported(args)?;
        Ok(Self {
            name: None,
            from: args.integer::<u32>("from")?.map_or(0, |from| from as usize),
            size: args.integer::<u32>("size")?.map_or(3, |size| size as usize),
            sort: Sort::read(args, parser)?,
            track_scores: args.boolean("track_scores")?.unwrap_or(false),
            fetch: FetchOptions::read(args, None, parser)?,
            collapse: None,
        })
    }

    /// Binds the sort and the fetch options for the hits of `plan`.
    pub fn bind_page(&self, plan: &Plan, cx: &mut Context) -> Result<(Vec<SortKey>, FetchSpec)> {
        let extras = std::mem::take(&mut cx.extras);
        let (sort, formats) = match self.sort.is_by_score() {
            true => Default::default(),
            false => self.sort.bind(cx, &self.sort.sort_types(&[cx.schema])?)?,
        };
        Ok((sort, self.fetch.bind(cx, plan, &[], formats, extras)?))
    }

    pub(super) fn check_window(&self, name: &str, cx: &Context) -> Result<()> {
        let (window, limit) = (self.from + self.size, cx.settings().max_inner_result_window);
        if window <= limit {
            return Ok(());
        }
        Err(Error::illegal_argument(format!(
            "Inner result window is too large, the inner hit definition's [{name}]'s from + size \
             must be less than or equal to: [{limit}] but was [{window}]. This limit can be set by \
             changing the [index.max_inner_result_window] index level setting."
        )))
    }

    /// `plan` matches the objects at `path`, and has just been lowered with `cx`.
    pub fn bind_nested(&self, path: &str, plan: Plan, cx: &mut Context) -> Result<NestedHits> {
        if self.collapse.is_some() {
            return Err(Error::unsupported("[collapse] in the [inner_hits] of a nested query"));
        }
        let name = self.name.as_deref().unwrap_or(path).to_owned();
        self.check_window(&name, cx)?;
        let (sort, fetch) = self.bind_page(&plan, cx)?;
        let &Self { from, size, track_scores, .. } = self;
        Ok(NestedHits {
            name,
            path: path.to_owned(),
            plan,
            sort,
            from,
            size,
            track_scores,
            total_hits_as_int: false,
            fetch,
        })
    }
}

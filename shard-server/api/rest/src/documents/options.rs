//! Parses the parameters that writes share, such as `refresh`, `op_type` and the versions for
//! optimistic concurrency control.

use sakuin_documents::{Condition, Refresh, WriteOptions};
use sakuin_dsl::fetch::SourceFilter;
use sakuin_dsl::{Error, Result};

use crate::endpoint::Request;

pub fn write_options(request: &Request) -> Result<WriteOptions> {
    let refresh = match request.param("refresh") {
        None | Some("false") => Refresh::No,
        Some("" | "true") => Refresh::Now,
        Some("wait_for") => Refresh::WaitFor,
        Some(other) => {
            return Err(Error::illegal_argument(format!("Unknown value for refresh: [{other}].")));
        }
    };
    request.param("pipeline").map(check_pipeline).transpose()?;
    let active_copies = request.param("wait_for_active_shards").map(str::parse).transpose()?;
    Ok(WriteOptions { refresh, timeout: request.duration("timeout")?, active_copies })
}

/// `_none` asks for no pipeline, which is what every write gets.
pub fn check_pipeline(name: &str) -> Result<()> {
    match name {
        "_none" => Ok(()),
        _ => Err(Error::unsupported(format_args!("ingest pipeline [{name}]"))),
    }
}

pub(super) fn source_filter(request: &Request) -> Option<SourceFilter> {
    SourceFilter::from_params(&mut |name| request.string(name))
}

/// Whether `op_type` asks that the document be new.
pub(super) fn is_create(op_type: &str) -> Result<bool> {
    match op_type.to_ascii_lowercase().as_str() {
        "create" => Ok(true),
        "index" => Ok(false),
        _ => Err(Error::illegal_argument(format!(
            "opType must be 'create' or 'index', found: [{op_type}]"
        ))),
    }
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub(super) enum VersionType {
    #[default]
    Internal,
    External,
    ExternalOrEqual,
}

impl VersionType {
    pub fn parse(text: &str) -> Result<Self> {
        match text {
            "internal" => Ok(Self::Internal),
            "external" | "external_gt" => Ok(Self::External),
            "external_gte" => Ok(Self::ExternalOrEqual),
            _ => Err(Error::illegal_argument(format!("No version type match [{text}]"))),
        }
    }
}

/// The parameters that make a write conditional.
#[derive(Default)]
pub(super) struct Versions {
    pub version: Option<i64>,
    pub version_type: VersionType,
    pub if_seq_no: Option<i64>,
    pub if_primary_term: Option<i64>,
}

impl Versions {
    pub fn read(request: &Request) -> Result<Self> {
        Ok(Self {
            version: request.number("version")?,
            version_type: VersionType::parse(request.param("version_type").unwrap_or("internal"))?,
            if_seq_no: request.number("if_seq_no")?,
            if_primary_term: request.number("if_primary_term")?,
        })
    }

    pub fn condition(&self) -> Result<Condition> {
        let is_versioned = self.version.is_some() || self.version_type != VersionType::Internal;
        let problem = match (self.if_seq_no, self.if_primary_term) {
            (None, None) => return self.version_condition(),
            _ if is_versioned => "compare and write operations can not use versioning".into(),
            (Some(seq_no @ ..0), _) => {
                format!("sequence numbers must be non negative. got [{seq_no}].")
            }
            (Some(seq_no), Some(primary_term @ 1..)) => {
                return Ok(Condition::Unchanged { seq_no, primary_term });
            }
            (Some(_), term) => {
                format!("ifSeqNo is set, but primary term is [{}]", term.unwrap_or(0))
            }
            (None, Some(term)) => format!("ifSeqNo is unassigned, but primary term is [{term}]"),
        };
        Err(Error::validation(problem))
    }

    fn version_condition(&self) -> Result<Condition> {
        match (self.version_type, self.version) {
            (VersionType::Internal, None) => Ok(Condition::None),
            (VersionType::Internal, Some(_)) => Err(Error::validation(
                "internal versioning can not be used for optimistic concurrency control. Please \
                 use `if_seq_no` and `if_primary_term` instead",
            )),
            (kind, Some(version @ 0..)) => {
                Ok(Condition::External { version, or_equal: kind == VersionType::ExternalOrEqual })
            }
            (_, Some(version)) => Err(Error::validation(format_args!(
                "illegal version value [{version}] for version type [EXTERNAL]"
            ))),
            (_, None) => Err(Error::validation("version type [EXTERNAL] requires a version")),
        }
    }
}

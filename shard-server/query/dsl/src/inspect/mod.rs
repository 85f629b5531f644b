//! The APIs that are answered from an index's schema alone: `_analyze`, `_mapping/field` and
//! `_field_caps`.

mod analyze;
mod field_caps;
mod field_mapping;

pub use analyze::analyze;
pub use field_caps::FieldCaps;
pub use field_mapping::field_mappings;

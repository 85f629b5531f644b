//! The `ip` field type: a column of 16-byte IP addresses, with IPv4 mapped into IPv6.

use std::net::{IpAddr, Ipv6Addr};
use std::ops::Bound;

use sakuin_plan::TermMatcher;

use crate::mapping::FieldKind;
use crate::mapping::params::{
    COPY_TO, DOC_VALUES, FieldType, IGNORE_MALFORMED, INDEX, META, NULL_VALUE, STORE,
};
use crate::{Error, Result};

pub(super) const IP: FieldType = FieldType {
    names: &["ip"],
    params: &[INDEX, DOC_VALUES, STORE, IGNORE_MALFORMED, NULL_VALUE, META, COPY_TO],
    build: |_| Ok(FieldKind::Ip),
};

pub fn ip_bytes(text: &str) -> Result<[u8; 16]> {
    match text.parse() {
        Ok(IpAddr::V4(address)) => Ok(address.to_ipv6_mapped().octets()),
        Ok(IpAddr::V6(address)) => Ok(address.octets()),
        Err(_) => Err(Error::illegal_argument(format!("'{text}' is not an IP string literal."))),
    }
}

pub fn ip_text(address: [u8; 16]) -> String {
    Ipv6Addr::from(address).to_canonical().to_string()
}

/// The first and last addresses of a network such as `10.0.0.0/8`.
pub fn ip_network(text: &str) -> Result<([u8; 16], [u8; 16])> {
    let invalid = || Error::illegal_argument(format!("Expected [ip/prefix] but was [{text}]"));
    let (address, prefix) = text.split_once('/').ok_or_else(invalid)?;
    let width: u32 = if address.contains(':') { 128 } else { 32 };
    let free =
        prefix.parse().ok().and_then(|prefix| width.checked_sub(prefix)).ok_or_else(invalid)?;
    let host_bits = u128::MAX.checked_shr(128 - free).unwrap_or(0);
    let address = u128::from_be_bytes(ip_bytes(address)?);
    Ok(((address & !host_bits).to_be_bytes(), (address | host_bits).to_be_bytes()))
}

/// Matches one address, or a network.
pub(in crate::mapping) fn matcher(text: &str) -> Result<TermMatcher> {
    if !text.contains('/') {
        return Ok(TermMatcher::AnyOf(vec![ip_bytes(text)?.into()]));
    }
    let (first, last) = ip_network(text)?;
    Ok(TermMatcher::Range {
        lower: Bound::Included(first.into()),
        upper: Bound::Included(last.into()),
    })
}

//! Kubernetes object names: validates them, and generates them for indices, aliases and templates
//! whose own names Kubernetes would refuse.

/// Whether the name is an RFC 1123 subdomain, which Kubernetes requires of an object's name.
pub fn is_valid_object_name(name: &str) -> bool {
    let is_label = |label: &str| {
        label.starts_with(is_plain)
            && label.ends_with(is_plain)
            && label.chars().all(|c| is_plain(c) || c == '-')
    };
    name.len() <= 253 && name.split('.').all(is_label)
}

/// A valid object name for any name that a client may use: a readable stem and a checksum.
pub fn generated_name(cluster: &str, name: &str) -> String {
    let words = name.split(|c| !is_plain(c)).filter(|word| !word.is_empty());
    let stem: String = words.flat_map(|word| word.chars().chain(['-'])).take(200).collect();
    format!("{stem}{:08x}", crc32fast::hash(format!("{cluster}/{name}").as_bytes()))
}

fn is_plain(c: char) -> bool {
    c.is_ascii_lowercase() || c.is_ascii_digit()
}

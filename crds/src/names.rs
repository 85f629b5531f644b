//! Object names for things that clients name more freely than Kubernetes does.

pub fn is_allowed(name: &str) -> bool {
    let is_label = |label: &str| {
        label.starts_with(is_plain)
            && label.ends_with(is_plain)
            && label.chars().all(|c| is_plain(c) || c == '-')
    };
    name.len() <= 253 && name.split('.').all(is_label)
}

/// A name that Kubernetes allows, made from any that a client may use.
pub fn made_name(cluster: &str, name: &str) -> String {
    let words = name.split(|c| !is_plain(c)).filter(|word| !word.is_empty());
    let stem: String = words.flat_map(|word| word.chars().chain(['-'])).take(200).collect();
    format!("{stem}{:08x}", crc32fast::hash(format!("{cluster}/{name}").as_bytes()))
}

fn is_plain(c: char) -> bool {
    c.is_ascii_lowercase() || c.is_ascii_digit()
}

//! The Snowball stemmers. The `frostem` crate follows the latest Snowball, in which some have
//! changed since Lucene copied them. For those, the `tantivy-stemmers` crate has the earlier
//! versions.

use frostem::Stemmer;
use tantivy_stemmers::algorithms::{self as earlier, Algorithm};

use super::{german, of};
use crate::filters::Filter;
use crate::{Error, Result, Version};

const AS_IN_LUCENE: [(&str, Algorithm); 11] = [
    ("danish", earlier::danish),
    ("english", earlier::english_porter_2),
    ("estonian", earlier::estonian_freienthal),
    ("finnish", earlier::finnish),
    ("french", earlier::french),
    ("italian", earlier::italian),
    ("lithuanian", earlier::lithuanian_jocas),
    ("norwegian", earlier::norwegian_bokmal),
    ("spanish", earlier::spanish),
    ("swedish", earlier::swedish),
    ("turkish", earlier::turkish_cilden),
];

pub(in crate::filters) fn snowball(language: &str, version: Version) -> Result<Filter> {
    let algorithm = match (language, AS_IN_LUCENE.iter().find(|(name, _)| *name == language)) {
        (_, Some(&(_, stem))) if version > Version::V1 => {
            return Ok(of(move |word, out| out.push_str(&stem(word))));
        }
        ("german" | "german2", _) if version > Version::V1 => {
            return Ok(of(|word, out| out.push_str(&earlier::german(&german::for_snowball(word)))));
        }
        ("german2", _) => "german",
        // Snowball has since given the name `dutch` to what Lucene calls `dutch_kp`.
        ("dutch", _) => "dutch_porter",
        ("dutch_kp" | "kp", _) => "dutch",
        (other, _) => other,
    };
    let stemmer = Stemmer::try_from_name(algorithm)
        .map_err(|_| Error::Unsupported(format!("the stemmer [{language}]")))?;
    Ok(of(move |word, out| out.push_str(&stemmer.stem(word))))
}

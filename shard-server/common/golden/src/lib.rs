//! Golden-file tests of wire and storage formats: pins how types are encoded, in a file under
//! `tests/fixtures/golden`.
//!
//! The file has the layout of every type that a pinned value can hold, and the bytes of samples
//! that together cover every variant. `UPDATE_FIXTURES=1` writes a missing file, and accepts new
//! values and renamed types or fields. It never accepts changed bytes.

mod sampler;

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;

use serde::{Deserialize, Serialize};

use self::sampler::Explorer;

/// The types of `sakuin_cluster` that may be pinned. The others are part of resources, and may gain
/// fields.
const NOT_IN_RESOURCES: [&str; 3] = ["encoded::", "ids::ShardKey", "record::CopyRecord"];
const SAMPLES: &str = "\n# Samples\n";

/// The contents of one golden file.
#[derive(Default)]
pub struct Golden {
    explorer: Explorer,
    /// By the name of the pinned value.
    layouts: BTreeMap<String, String>,
    samples: BTreeMap<String, Vec<String>>,
}

impl Golden {
    /// Pins `T` as postcard. Each sample must also be read back whole.
    pub fn postcard<T: Serialize + Deserialize<'static>>(&mut self, name: &str) {
        self.pin::<T>(name, false, |sample| {
            let bytes: &[u8] = postcard::to_stdvec(sample).expect(name).leak();
            let (again, rest) = postcard::take_from_bytes::<T>(bytes).expect(name);
            assert_eq!((&*postcard::to_stdvec(&again).expect(name), rest), (bytes, &[][..]));
            bytes.iter().map(|byte| format!("{byte:02x}")).collect()
        });
    }

    /// Pins `T` as JSON.
    pub fn json<T: Serialize + Deserialize<'static>>(&mut self, name: &str) {
        self.pin::<T>(name, true, |sample| serde_json::to_string(sample).expect(name));
    }

    fn pin<T: Deserialize<'static>>(
        &mut self,
        name: &str,
        is_text: bool,
        show: impl Fn(&T) -> String,
    ) {
        let (layout, samples) = self.explorer.explore::<T>(is_text);
        self.layouts.insert(name.into(), layout);
        self.samples.insert(name.into(), samples.iter().map(show).collect());
    }

    /// Panics if the file `name` differs, or if a pinned value holds part of a resource.
    pub fn check(&self, name: &str) {
        let shared = self.explorer.types().filter_map(|it| it.strip_prefix("sakuin_cluster::"));
        let parts: Vec<_> =
            shared.filter(|it| !NOT_IN_RESOURCES.iter().any(|own| it.starts_with(own))).collect();
        assert!(parts.is_empty(), "{name} must use sakuin_cluster::encoded for {parts:?}");

        let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../../tests/fixtures/golden");
        let path = folder.join(name).with_extension("txt");
        let (old, new) = (fs::read_to_string(&path).unwrap_or_default(), self.text());
        let changes = differences(&old, &new);
        assert!(
            keeps_samples(&old, &new),
            "The bytes of {name} have changed. CONTRIBUTING.md says how to add to a format.\n{changes}"
        );
        if std::env::var_os("UPDATE_FIXTURES").is_some() {
            fs::create_dir_all(folder).and_then(|()| fs::write(path, new)).expect(name);
        } else {
            let advice = "If these are only new names or new calls, run with UPDATE_FIXTURES=1";
            assert!(old == new, "{name} has changed. {advice}.\n{changes}");
        }
    }

    fn text(&self) -> String {
        let layouts = self.layouts.iter().map(|(name, layout)| format!("{name}: {layout}\n"));
        let samples = (self.samples.iter())
            .flat_map(|(name, all)| all.iter().map(move |sample| format!("{name}: {sample}\n")));
        let (layouts, samples): (String, String) = (layouts.collect(), samples.collect());
        format!("# Values\n{layouts}\n# Types\n{}{SAMPLES}{samples}", self.explorer.definitions())
    }
}

/// Whether each value that `old` pins has the same samples in `new`.
fn keeps_samples(old: &str, new: &str) -> bool {
    fn samples(text: &str) -> BTreeMap<&str, Vec<&str>> {
        let mut by_name = BTreeMap::<_, Vec<_>>::new();
        let lines = text.split_once(SAMPLES).unwrap_or_default().1.lines();
        for (name, sample) in lines.filter_map(|line| line.split_once(": ")) {
            by_name.entry(name).or_default().push(sample);
        }
        by_name
    }
    let new = samples(new);
    samples(old).iter().all(|(name, old)| new.get(name) == Some(old))
}

fn differences(old: &str, new: &str) -> String {
    let only = |sign: char, one: &str, other: &str| -> String {
        let lines = one.lines().filter(|line| !other.lines().any(|it| it == *line));
        lines.take(10).map(|line| format!("{sign} {line}\n")).collect()
    };
    only('-', old, new) + &only('+', new, old)
}

#[cfg(test)]
mod tests {
    use sakuin_version::{AddedField, AddedVariant, encoded_at};

    use super::*;

    /// The golden text at a cluster version, of a message that holds the given enum.
    macro_rules! text {
        ($version:literal, $($variants:tt)*) => {{
            #[derive(Serialize, Deserialize)]
            enum Query { $($variants)* }
            let mut golden = Golden::default();
            encoded_at($version, || golden.postcard::<(String, Vec<Option<Query>>)>("call"));
            golden.text()
        }};
    }

    #[test]
    fn any_change_of_bytes_is_found_however_deep() {
        let old = text!(2, All, Not(Box<Query>), Range { low: u32, high: Option<u32> });
        for new in [
            text!(2, All, Not(Box<Query>), Range { low: u32, high: Option<u64> }),
            text!(2, All, Not(Box<Query>), Range { low: u32, high: Option<u32>, open: bool }),
            text!(2, All, Not(Box<Query>), Range { low: u32, high: Option<u32> }, None),
            text!(2, Not(Option<Box<Query>>), All, Range { low: u32, high: Option<u32> }),
        ] {
            assert!(!keeps_samples(&old, &new), "{new}");
        }
    }

    #[test]
    fn a_new_name_changes_the_text_and_not_the_bytes() {
        let (old, new) = (text!(2, Range { low: u32 }), text!(2, Between { from: u32 }));
        assert!(old != new && keeps_samples(&old, &new));
    }

    #[test]
    fn what_a_later_version_adds_leaves_an_earlier_one_as_it_was() {
        let old = text!(2, All, Range { low: u32 });
        let new =
            text!(2, All, Range { open: AddedField<3, bool>, low: u32 }, Ids(AddedVariant<3, u8>));
        assert_eq!(old, new);
        let next =
            text!(3, All, Range { open: AddedField<3, bool>, low: u32 }, Ids(AddedVariant<3, u8>));
        assert!(next.contains("Range { open: bool, low: u32 }") && next.contains("Ids(u8)"));
    }
}

//! `sakuin build-dictionary`: compiles the dictionary that the `kuromoji` analyzer needs.

use std::path::PathBuf;

use sakuin_analysis::{DICTIONARIES_VARIABLE, build_dictionary};

#[derive(clap::Args)]
pub struct Options {
    /// The source files of MeCab's IPA dictionary, converted to UTF-8.
    source: PathBuf,
    /// The directory to write to.
    target: PathBuf,
}

pub fn run(Options { source, target }: Options) -> anyhow::Result<()> {
    let words = build_dictionary(&source, &target)?;
    println!(
        "Compiled {words} words. Start nodes with {DICTIONARIES_VARIABLE}={}",
        target.display()
    );
    Ok(())
}

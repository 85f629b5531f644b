//! `sakuin check`: validates manifests offline, with no cluster.

use std::collections::BTreeSet;
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, ensure};
use sakuin_check::{Files, Severity};

const MAX_FILE_BYTES: u64 = 256 << 20;

#[derive(clap::Args)]
pub struct Options {
    /// Manifests in YAML or JSON, directories of them, or `-` for standard input.
    #[arg(value_name = "FILE", required = true)]
    files: Vec<PathBuf>,
    /// Read the directories within a directory too.
    #[arg(short = 'R', long)]
    recursive: bool,
    /// Fail on a warning too.
    #[arg(long)]
    warnings_as_errors: bool,
}

pub fn run(options: &Options) -> anyhow::Result<()> {
    let mut files = Files::default();
    read(&options.files, options.recursive, &mut files)?;
    // Otherwise a shell pipeline whose first command failed would pass.
    ensure!(!files.is_empty(), "there are no objects to check");
    let foreign = files.foreign.len();
    let (objects, reports) = files.check();
    for report in &reports {
        writeln!(io::stderr(), "{report}")?;
    }
    let errors = reports.iter().filter(|it| it.finding.severity == Severity::Error).count();
    let warnings = reports.len() - errors;
    let found = format!("{} and {}", counted(errors, "error"), counted(warnings, "warning"));
    ensure!(errors == 0 && (warnings == 0 || !options.warnings_as_errors), "found {found}");
    let skipped = match foreign {
        0 => String::new(),
        _ => format!(" Passed over {} of other kinds.", counted(foreign, "object")),
    };
    let checked = counted(objects.len(), "object");
    Ok(writeln!(io::stdout(), "Checked {checked}, and found {found}.{skipped}")?)
}

fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

/// Reads what `kubectl apply -f` would.
pub fn read(paths: &[PathBuf], is_recursive: bool, files: &mut Files) -> anyhow::Result<()> {
    for path in paths {
        let name = if path == "-" { "standard input".into() } else { path.display().to_string() };
        if path != "-" && path.is_dir() {
            read(&entries(path, is_recursive).context(name)?, is_recursive, files)?;
        } else {
            files.add(&name, &contents(path).with_context(|| name.clone())?);
        }
    }
    Ok(())
}

fn contents(path: &Path) -> anyhow::Result<Vec<u8>> {
    let source: Box<dyn Read> =
        if path == "-" { Box::new(io::stdin()) } else { Box::new(std::fs::File::open(path)?) };
    let mut bytes = Vec::new();
    source.take(MAX_FILE_BYTES + 1).read_to_end(&mut bytes)?;
    ensure!(bytes.len() as u64 <= MAX_FILE_BYTES, "it is over {} MiB", MAX_FILE_BYTES >> 20);
    Ok(bytes)
}

/// A link to a directory is not followed, since it may lead in a circle.
fn entries(directory: &Path, is_recursive: bool) -> io::Result<Vec<PathBuf>> {
    let mut paths = BTreeSet::new();
    for entry in directory.read_dir()? {
        let entry = entry?;
        let path = entry.path();
        if (is_recursive && entry.file_type()?.is_dir())
            || (path.extension().is_some_and(|it| it == "yaml" || it == "yml" || it == "json")
                && !path.is_dir())
        {
            paths.insert(path);
        }
    }
    Ok(paths.into_iter().collect())
}

//! `sakuin migrate`: copies a running Elasticsearch or OpenSearch cluster.
//!
//! It keeps no state but a setting on each copy. Run again, it copies only what differs.

mod aliases;
mod documents;
mod indices;
mod manifests;
mod policies;
mod preview;
mod settings;
mod streams;
mod survey;
mod templates;

use std::cell::RefCell;
use std::collections::BTreeSet;
use std::io::Write;
use std::path::PathBuf;

use anyhow::{Context, Result, bail, ensure};

use self::settings::Settings;
use self::survey::Survey;
use crate::client::{Client, Connection, escape, items};
use crate::stream;

#[derive(clap::Args)]
#[command(after_help = "Examples:
  sakuin migrate --from http://old:9200 --dry-run
  sakuin migrate --from http://old:9200 --url https://search:9200 --ca ca.crt 'logs-*' books
  sakuin migrate --from http://old:9200 --delete
  sakuin migrate --from http://old:9200 --manifests > search.yaml

Run it again after an interruption, or to bring over what has been written since.")]
pub struct Options {
    /// The indices to copy, as names or patterns. Those that start with a dot must be named.
    #[arg(value_name = "INDEX", default_value = "*")]
    indices: Vec<String>,
    /// Only list what would be copied and what is unsupported, and with --delete what would be lost.
    #[arg(long)]
    dry_run: bool,
    /// Copy nothing; print manifests for kubectl.
    #[arg(long, conflicts_with = "dry_run")]
    manifests: bool,
    /// Go on without what is unsupported. Such fields stay in _source, but cannot be searched.
    #[arg(long)]
    skip_unsupported: bool,
    /// Make the copies match the source, even by deleting or overwriting what is only on the target.
    #[arg(long, conflicts_with = "manifests")]
    delete: bool,
    #[command(flatten)]
    source: Source,
    #[command(flatten)]
    target: Connection,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Source")]
struct Source {
    /// The cluster to copy from. Its data is not changed.
    #[arg(long, value_name = "URL")]
    from: String,
    /// Its user and password.
    #[arg(long, env = "SAKUIN_FROM_USER", value_name = "NAME:PASSWORD", hide_env_values = true)]
    from_user: Option<String>,
    /// Its API key.
    #[arg(long, env = "SAKUIN_FROM_API_KEY", value_name = "KEY", hide_env_values = true)]
    from_api_key: Option<String>,
    /// Its certificate authority, in PEM.
    #[arg(long, value_name = "FILE")]
    from_ca: Option<PathBuf>,
}

struct Migration<'a> {
    source: &'a Client,
    target: &'a Client,
    deletes: bool,
    /// Each copy's blocks. They would refuse its documents and aliases, so they come after those.
    blocks: RefCell<Vec<(String, Settings)>>,
}

/// What could not be made to agree. One such index does not hold up the others.
#[derive(Default)]
struct Failures(BTreeSet<String>);

impl Failures {
    fn note(&mut self, name: &str, outcome: Result<()>) {
        if let Err(error) = outcome {
            eprintln!("{name}: {error:#}");
            self.0.insert(name.into());
        }
    }
}

pub fn run(options: Options) -> Result<()> {
    let Source { from: url, from_user: user, from_api_key: api_key, from_ca: ca } = options.source;
    let source = Client::connect(&Connection { url, user, api_key, ca, is_direct: false })
        .context("the source")?;
    let survey = Survey::take(&source, &options.indices)?;
    eprint!("{survey}");
    if !survey.unsupported.is_empty() && !options.skip_unsupported {
        bail!("nothing was copied; give --skip-unsupported to go on without these");
    }
    if options.manifests {
        return Ok(std::io::stdout().write_all(manifests::render(&survey)?.as_bytes())?);
    }
    if options.dry_run && !options.delete {
        return Ok(());
    }

    let target = Client::connect(&options.target).context("the target")?;
    let (deletes, blocks) = (options.delete, RefCell::default());
    let migration = Migration { source: &source, target: &target, deletes, blocks };
    let (expression, mut failures) = (options.indices.join(","), Failures::default());
    if options.dry_run {
        return migration.preview(&survey, &expression);
    }
    // Indices come before templates, which would otherwise add to their definitions.
    for index in &survey.indices {
        failures.note(&index.name, migration.copy_index(index, &index.name));
    }
    for template in &survey.templates {
        failures.note(&template.to_string(), migration.copy_template(template));
    }
    for stream in &survey.streams {
        failures.note(&stream.name, migration.copy_stream(stream));
    }
    // An alias may have the name of an index that is gone.
    let removed = migration.remove_orphans(&expression, &mut failures);
    failures.note("deleted indices", removed);
    let aliased = migration.copy_aliases(&survey, &mut failures);
    failures.note("aliases", aliased);
    for (copy, blocks) in migration.blocks.take() {
        failures.note(&copy, migration.put_settings(&copy, blocks));
    }
    // Last, since a policy may make an index read-only.
    if failures.0.is_empty() {
        for policy in &survey.policies {
            failures.note(&policy.to_string(), migration.copy_template(policy));
        }
    }
    let differing = Vec::from_iter(failures.0).join(", ");
    ensure!(differing.is_empty(), "the target does not match the source in {differing}");
    match survey.left_out.len() {
        0 => eprintln!("Every count agrees."),
        _ => eprintln!(
            "Every count agrees. Left out: {}",
            Vec::from_iter(survey.left_out).join(", ")
        ),
    }
    Ok(())
}

impl Migration<'_> {
    /// Deals with the copies of indices and streams that the source no longer has.
    fn remove_orphans(&self, expression: &str, failures: &mut Failures) -> Result<()> {
        let path = format!(
            "/_resolve/index/{}?expand_wildcards=open,hidden&ignore_unavailable",
            escape(expression)
        );
        let (found, mut judged) = (self.target.get_optional(&path)?, BTreeSet::new());
        for name in items(&found["data_streams"]).filter_map(|stream| stream["name"].as_str()) {
            let held = self.held(name)?;
            let is_copy = held.iter().any(|it| it.origin.is_some());
            if is_copy && stream::describe(self.source, name)?.is_none() {
                failures
                    .note(name, self.delete_stream(name, "the source no longer has this stream"));
            }
            if failures.0.contains(name) {
                judged.extend(held.into_iter().map(|it| it.name));
            }
        }
        for held in self.held(expression)?.iter().filter(|it| !judged.contains(&it.name)) {
            if self.is_orphan(held)? {
                failures.note(&held.name, self.delete_orphan(held));
            }
        }
        Ok(())
    }
}

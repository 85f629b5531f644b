//! `sakuin migrate`: copies a running Elasticsearch or OpenSearch cluster.
//!
//! It keeps no state of its own. Run again, it copies only what the target lacks.

mod copy;
mod definition;
mod manifests;
mod policies;
mod survey;

use std::io::Write;
use std::path::PathBuf;

use anyhow::{Context, Result, bail, ensure};
use serde_json::Value;

use self::survey::{Survey, Template};
use crate::client::{Client, Connection, escape};

#[derive(clap::Args)]
#[command(after_help = "Examples:
  sakuin migrate --from http://old:9200 --dry-run
  sakuin migrate --from http://old:9200 --url https://search:9200 --ca ca.crt 'logs-*' books
  sakuin migrate --from http://old:9200 --manifests > search.yaml

Run it again after an interruption, or to bring over what has been written since.")]
pub struct Options {
    /// The indices to copy, as names or patterns. Those that start with a dot must be named.
    #[arg(value_name = "INDEX", default_value = "*")]
    indices: Vec<String>,
    /// Only list what would be copied and what is unsupported.
    #[arg(long)]
    dry_run: bool,
    /// Copy nothing; print manifests for kubectl.
    #[arg(long, conflicts_with = "dry_run")]
    manifests: bool,
    /// Go on without what is unsupported. Such fields stay in _source, but cannot be searched.
    #[arg(long)]
    skip_unsupported: bool,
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
    if options.dry_run {
        return Ok(());
    }

    let target = Client::connect(&options.target).context("the target")?;
    let mut differing = Vec::new();
    // Indices come before templates, which would otherwise add to their definitions.
    for index in &survey.indices {
        if !copy::index(&source, &target, index)
            .with_context(|| format!("copying [{}]", index.name))?
        {
            differing.push(index.name.as_str());
        }
    }
    put_all(&target, &survey.templates)?;
    for name in &survey.streams {
        if !copy::stream(&source, &target, name).with_context(|| format!("copying [{name}]"))? {
            differing.push(name);
        }
    }
    ensure!(differing.is_empty(), "the counts differ for {}", differing.join(", "));
    // Last, since a policy may make an index read-only.
    put_all(&target, &survey.policies)?;
    eprintln!("Every count agrees.");
    Ok(())
}

fn put_all(target: &Client, templates: &[Template]) -> Result<()> {
    templates.iter().try_for_each(|Template { kind, name, body }| {
        target.call("PUT", &format!("/{kind}/{}", escape(name)), body)?.json::<Value>().map(drop)
    })
}

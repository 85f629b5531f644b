//! Opens an input file or pipe for `sakuin load`: decompresses gzip, decodes the character
//! encoding, and detects the format.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Cursor, Read, Seek};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use encoding_rs::Encoding;
use encoding_rs_io::DecodeReaderBytesBuilder;
use flate2::read::MultiGzDecoder;
use indicatif::ProgressBar;

/// How much of the input is read to detect the format, the delimiter and the header.
const HEAD_BYTES: u64 = 256 << 10;

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
pub(super) enum Format {
    /// One object a line, an array of objects, or objects one after another.
    #[value(alias = "ndjson")]
    Json,
    /// Delimited text with a header.
    #[value(alias = "tsv")]
    Csv,
}

enum Source {
    File(PathBuf),
    /// A pipe's decoded text in a temporary file, because the input is read twice.
    Spooled(File),
}

pub(super) struct Input {
    pub name: String,
    pub format: Format,
    /// The start of the decoded text.
    pub head: Vec<u8>,
    encoding: Option<&'static Encoding>,
    source: Source,
}

impl Input {
    pub fn open(
        path: &Path,
        format: Option<Format>,
        encoding: Option<&'static Encoding>,
    ) -> Result<Self> {
        let is_standard = path == Path::new("-");
        let name = if is_standard { "standard input".into() } else { path.display().to_string() };
        let cannot_read = || format!("cannot read {name}");
        let raw: Box<dyn Read> = match is_standard {
            true => Box::new(io::stdin()),
            false => Box::new(File::open(path).with_context(cannot_read)?),
        };
        let mut text = decode(raw, encoding).with_context(cannot_read)?;
        let head = read_head(&mut text, HEAD_BYTES).with_context(cannot_read)?;
        if head.starts_with(b"PK\x03\x04") || head.starts_with(b"\xd0\xcf\x11\xe0") {
            bail!("{name} is a workbook or an archive; save it as CSV");
        }
        // About half the bytes of UTF-16 are zero. A few zeros may be just padding.
        if head.iter().filter(|byte| **byte == 0).count() * 10 > head.len() {
            bail!("{name} is not UTF-8 text; if it is UTF-16, give --encoding utf-16le");
        }
        let format = format.unwrap_or_else(|| guess_format(&name, &head));
        let mut whole = Cursor::new(head.clone()).chain(text);
        let source = if !is_standard && path.is_file() {
            Source::File(path.into())
        } else {
            let mut spool = tempfile::tempfile().context("cannot make a temporary file")?;
            io::copy(&mut whole, &mut spool).with_context(cannot_read)?;
            Source::Spooled(spool)
        };
        Ok(Self { name, format, head, encoding, source })
    }

    /// How many bytes the progress bar will count.
    pub fn size(&self) -> Option<u64> {
        match &self.source {
            Source::File(path) => path.metadata().ok().map(|file| file.len()),
            Source::Spooled(file) => file.metadata().ok().map(|file| file.len()),
        }
    }

    pub fn read(&self, bar: &ProgressBar) -> Result<impl BufRead + use<>> {
        let text: Box<dyn Read> = match &self.source {
            Source::File(path) => {
                decode(Box::new(bar.wrap_read(File::open(path)?)), self.encoding)?
            }
            Source::Spooled(file) => {
                let mut file = file.try_clone()?;
                file.rewind()?;
                Box::new(bar.wrap_read(file))
            }
        };
        Ok(BufReader::with_capacity(64 << 10, text))
    }

    /// Whether `head` is only the start of the text.
    pub fn is_longer_than_head(&self) -> bool {
        self.head.len() as u64 == HEAD_BYTES
    }

    /// Fails if the text was not in the encoding. A decoder leaves U+FFFD for what it cannot read.
    pub fn check_text<'a>(&self, bytes: &'a [u8]) -> Result<&'a str, String> {
        let text = std::str::from_utf8(bytes).map_err(|_| NOT_UTF8)?;
        let legacy = self.encoding.filter(|it| it.output_encoding() != encoding_rs::UTF_8);
        match legacy.filter(|_| text.contains('\u{fffd}')) {
            Some(encoding) => Err(format!("not {}; give another --encoding", encoding.name())),
            None => Ok(text),
        }
    }

    pub fn at(&self, line: u64) -> String {
        format!("{}:{line}", self.name)
    }

    /// The name's last extension before any `.gz`, in lower case.
    pub fn extension(&self) -> String {
        extension(&self.name)
    }
}

const NOT_UTF8: &str = "not UTF-8; name the file's encoding, as in --encoding windows-1252";

/// Accepts the encoding names of Windows, Python and iconv, as well as the WHATWG labels.
pub(super) fn parse_encoding(name: &str) -> Result<&'static Encoding, &'static str> {
    let lower = name.to_lowercase();
    let bare = lower.replace(['-', '_'], "");
    let code_page = ["cp", "ms", "windows"].iter().find_map(|prefix| bare.strip_prefix(prefix));
    let label = match code_page.unwrap_or(&bare) {
        "932" => "shift_jis",
        "936" => "gbk",
        "949" => "euc-kr",
        "950" => "big5",
        "874" => "windows-874",
        "65001" | "utf8sig" => "utf-8",
        "eucjp" => "euc-jp",
        "euckr" => "euc-kr",
        "shiftjis" => "shift_jis",
        "utf16" | "utf16le" => "utf-16le",
        "utf16be" => "utf-16be",
        "macroman" => "macintosh",
        _ => &lower,
    };
    let labels = [label, &lower.replace('_', "-"), &bare];
    let known = labels.iter().find_map(|it| Encoding::for_label_no_replacement(it.as_bytes()));
    known.ok_or("not a known encoding")
}

fn extension(name: &str) -> String {
    name.to_lowercase().trim_end_matches(".gz").rsplit('.').next().unwrap_or_default().into()
}

fn guess_format(name: &str, head: &[u8]) -> Format {
    let head = head.trim_ascii_start();
    let opens_array = head.strip_prefix(b"[").map(<[u8]>::trim_ascii_start);
    let looks_like_json = matches!(opens_array.unwrap_or(head).first(), None | Some(b'{' | b']'));
    match extension(name).as_str() {
        "csv" | "tsv" | "tab" => Format::Csv,
        "json" | "jsonl" | "ndjson" | "geojson" => Format::Json,
        _ if looks_like_json => Format::Json,
        _ => Format::Csv,
    }
}

fn read_head(reader: &mut dyn Read, bytes: u64) -> io::Result<Vec<u8>> {
    let mut head = Vec::new();
    reader.take(bytes).read_to_end(&mut head).map(|_| head)
}

fn decode(
    mut raw: Box<dyn Read>,
    encoding: Option<&'static Encoding>,
) -> io::Result<Box<dyn Read>> {
    let magic = read_head(&mut raw, 2)?;
    let is_gzip = magic == [0x1f, 0x8b];
    let raw = Cursor::new(magic).chain(raw);
    let bytes: Box<dyn Read> =
        if is_gzip { Box::new(MultiGzDecoder::new(raw)) } else { Box::new(raw) };
    // UTF-8 passes through undecoded, so that an invalid byte is reported instead of replaced.
    let encoding = encoding.filter(|it| *it != encoding_rs::UTF_8);
    let mut decoder = DecodeReaderBytesBuilder::new();
    Ok(Box::new(decoder.encoding(encoding).utf8_passthru(true).strip_bom(true).build(bytes)))
}

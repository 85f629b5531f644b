//! Compresses one block of a segment, with LZ4 or Zstandard. A block is its codec, its length when
//! decompressed, and its bytes.

use std::cell::RefCell;
use std::io;

use zstd::bulk::Compressor;
use zstd::zstd_safe::{CParameter, DCtx, DDict, get_error_name};

use super::bit_packing::{read_varint, write_varint};
use super::invalid;

pub(super) const DENSE_LEVEL: i32 = 9;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Codec {
    Lz4,
    Zstd,
    /// Zstandard, with the section's dictionary of this number.
    ZstdWith(usize),
}

thread_local! {
    static COMPRESSOR: RefCell<Compressor<'static>> = RefCell::default();
    static DECOMPRESSOR: RefCell<DCtx<'static>> = RefCell::default();
}

#[derive(Clone, Copy)]
pub(super) struct Compressed<'a> {
    pub codec: Codec,
    pub raw_len: usize,
    pub bytes: &'a [u8],
}

impl<'a> Compressed<'a> {
    pub fn read(mut bytes: &'a [u8]) -> Self {
        let codec = match read_varint(&mut bytes) {
            0 => Codec::Lz4,
            1 => Codec::Zstd,
            other => Codec::ZstdWith(other as usize - 2),
        };
        Self { codec, raw_len: read_varint(&mut bytes) as u32 as usize, bytes }
    }

    pub fn write(self, out: &mut Vec<u8>) {
        let codec = match self.codec {
            Codec::Lz4 => 0,
            Codec::Zstd => 1,
            Codec::ZstdWith(number) => number as u64 + 2,
        };
        write_varint(out, codec);
        write_varint(out, self.raw_len as u64);
        out.extend_from_slice(self.bytes);
    }

    pub fn decompress(self, dictionary: Option<&DDict>) -> io::Result<Vec<u8>> {
        // Neither codec can compress by more than this, so a wrong length cannot exhaust the memory.
        if self.raw_len >> 15 > self.bytes.len() {
            return Err(super::cut_off());
        }
        if self.codec == Codec::Lz4 {
            return lz4_flex::block::decompress(self.bytes, self.raw_len)
                .map_err(|error| invalid(error.to_string()));
        }
        let mut raw = Vec::with_capacity(self.raw_len);
        let outcome = DECOMPRESSOR.with_borrow_mut(|context| match dictionary {
            Some(dictionary) => context.decompress_using_ddict(&mut raw, self.bytes, dictionary),
            None => context.decompress(&mut raw, self.bytes),
        });
        outcome.map(|_| raw).map_err(|code| invalid(get_error_name(code)))
    }
}

pub(super) fn lz4(raw: &[u8], out: &mut Vec<u8>) {
    Compressed { codec: Codec::Lz4, raw_len: raw.len(), bytes: &lz4_flex::block::compress(raw) }
        .write(out);
}

pub(super) fn zstd(raw: &[u8], level: i32, out: &mut Vec<u8>) -> io::Result<()> {
    let bytes = COMPRESSOR.with_borrow_mut(|zstd| {
        zstd.set_compression_level(level)?;
        zstd.compress(raw)
    })?;
    Compressed { codec: Codec::Zstd, raw_len: raw.len(), bytes: &bytes }.write(out);
    Ok(())
}

/// Compresses blocks with a trained dictionary.
pub(super) struct TrainedCompressor {
    zstd: Compressor<'static>,
    codec: Codec,
}

impl TrainedCompressor {
    pub fn new(dictionary: &[u8], number: usize, level: i32) -> io::Result<Self> {
        let mut zstd = Compressor::with_dictionary(level, dictionary)?;
        // Shorter matches save little, and are slow to decode.
        zstd.set_parameter(CParameter::MinMatch(5))?;
        // The block's own header has both.
        zstd.set_parameter(CParameter::DictIdFlag(false))?;
        zstd.set_parameter(CParameter::ContentSizeFlag(false))?;
        Ok(Self { zstd, codec: Codec::ZstdWith(number) })
    }

    pub fn compress(&mut self, raw: &[u8], out: &mut Vec<u8>) -> io::Result<()> {
        let bytes = self.zstd.compress(raw)?;
        Compressed { codec: self.codec, raw_len: raw.len(), bytes: &bytes }.write(out);
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_codec_reads_back_blocks_that_compress_well_and_badly() {
        let mut random = fastrand::Rng::with_seed(1);
        let dictionary = b"GET /index.html 200 ".repeat(9);
        let mut trained = TrainedCompressor::new(&dictionary, 3, 1).unwrap();
        let noise = (0..8_000).map(|_| random.u8(..)).collect();
        for raw in [noise, dictionary.repeat(40), vec![0; 8 << 20], Vec::new()] {
            let mut blocks = [const { Vec::new() }; 3];
            lz4(&raw, &mut blocks[0]);
            zstd(&raw, DENSE_LEVEL, &mut blocks[1]).unwrap();
            trained.compress(&raw, &mut blocks[2]).unwrap();
            for (block, codec) in blocks.iter().zip([Codec::Lz4, Codec::Zstd, Codec::ZstdWith(3)]) {
                let block = Compressed::read(block);
                let prepared = (codec == Codec::ZstdWith(3)).then(|| DDict::create(&dictionary));
                assert_eq!(block.codec, codec);
                assert!(block.decompress(prepared.as_ref()).unwrap() == raw);
            }
        }
    }
}

//! Compresses one block of the document store: with LZ4, which is the quickest to read, or with
//! Zstandard if LZ4 saves little. Prose has few long repeats, and gains from Zstandard's entropy
//! coding.

use std::cell::RefCell;
use std::io;

use zstd::bulk::{Compressor, Decompressor};

use crate::segment::invalid;

const LZ4: u8 = 0;
const ZSTD: u8 = 1;
const ZSTD_LEVEL: i32 = 1;
/// Zstandard is tried on a block of which LZ4 leaves more than this many percent.
const POOR_PERCENT: usize = 42;
/// Blocks smaller than this are mostly in segments that will soon be merged.
const WORTH_ZSTD_BYTES: usize = 4 << 10;

thread_local! {
    static COMPRESSOR: RefCell<Compressor<'static>> = RefCell::default();
    static DECOMPRESSOR: RefCell<Decompressor<'static>> = RefCell::default();
}

/// The codec, the length when decompressed, and the compressed bytes.
pub(super) fn compress(raw: &[u8]) -> io::Result<Vec<u8>> {
    let mut packed = vec![0; lz4_flex::block::get_maximum_output_size(raw.len())];
    let length = lz4_flex::compress_into(raw, &mut packed).map_err(|it| invalid(it.to_string()))?;
    packed.truncate(length);
    let is_poor = raw.len() >= WORTH_ZSTD_BYTES && length * 100 > raw.len() * POOR_PERCENT;
    if is_poor {
        packed = COMPRESSOR.with_borrow_mut(|zstd| {
            zstd.set_compression_level(ZSTD_LEVEL)?;
            zstd.compress(raw)
        })?;
    }
    let mut block = postcard::to_stdvec(&(if is_poor { ZSTD } else { LZ4 }, raw.len() as u32))
        .map_err(invalid)?;
    block.extend(packed);
    Ok(block)
}

pub(super) fn decompressed_len(block: &[u8]) -> io::Result<usize> {
    let ((_codec, length), _): ((u8, u32), _) =
        postcard::take_from_bytes(block).map_err(invalid)?;
    Ok(length as usize)
}

pub(super) fn decompress(block: &[u8]) -> io::Result<Vec<u8>> {
    let ((codec, length), packed): ((u8, u32), _) =
        postcard::take_from_bytes(block).map_err(invalid)?;
    match codec {
        LZ4 => {
            let mut raw = vec![0; length as usize];
            lz4_flex::decompress_into(packed, &mut raw).map_err(|it| invalid(it.to_string()))?;
            Ok(raw)
        }
        ZSTD => DECOMPRESSOR.with_borrow_mut(|zstd| zstd.decompress(packed, length as usize)),
        _ => Err(invalid(format!("stored documents have the unknown codec {codec}"))),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_block_with_few_repeats_gets_the_slower_codec() {
        let mut rng = fastrand::Rng::with_seed(1);
        let letters: Vec<_> = (0..8_000).map(|_| rng.lowercase() as u8).collect();
        for (raw, codec) in
            [(letters, ZSTD), (b"GET /index.html 200 ".repeat(400), LZ4), (Vec::new(), LZ4)]
        {
            let block = compress(&raw).unwrap();
            assert!(block[0] == codec && block.len() <= raw.len() * 2 / 3 + 3);
            assert_eq!(decompress(&block).unwrap(), raw);
        }
    }
}

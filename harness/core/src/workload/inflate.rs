//! Undoing gzip and zlib, up to a size.
//!
//! A small message can inflate to gigabytes. The caller therefore keeps one budget for all the
//! layers of a message, and each attempt draws on it.

use std::io::Read;

use flate2::read::{MultiGzDecoder, ZlibDecoder};

/// What `bytes` hold, if they are gzip or zlib of no more than `most` bytes. The bytes that were
/// made are taken from `most` whether or not that is so.
pub fn inflate(bytes: &[u8], most: &mut usize) -> Option<Vec<u8>> {
    let decoder: Box<dyn Read> = match bytes {
        [0x1f, 0x8b, ..] => Box::new(MultiGzDecoder::new(bytes)),
        [method, ..] if method & 0x0f == 8 => Box::new(ZlibDecoder::new(bytes)),
        _ => return None,
    };
    let mut inflated = Vec::new();
    let is_whole = decoder.take(*most as u64 + 1).read_to_end(&mut inflated).is_ok();
    let fits = inflated.len() <= *most;
    *most = most.saturating_sub(inflated.len());
    (is_whole && fits).then_some(inflated)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_inflates_to_more_than_is_allowed_is_not_read_in_part() {
        let mut packed = Vec::new();
        flate2::read::ZlibEncoder::new(&[7; 10][..], Default::default())
            .read_to_end(&mut packed)
            .unwrap();
        assert_eq!(inflate(&packed, &mut 10), Some(vec![7; 10]));
        assert_eq!(inflate(&packed, &mut 9), None);
    }
}

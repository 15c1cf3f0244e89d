//! The digests that come with a body, which S3 checks, and the chunks that it may come in.

use base64::prelude::{BASE64_STANDARD, Engine};
use http::{HeaderMap, HeaderName};
use md5::{Digest, Md5};

use crate::services::message::Rejection;

pub(super) const PREFIX: &str = "x-amz-checksum-";
const CRC32C: crc::Crc<u32> = crc::Crc::<u32>::new(&crc::CRC_32_ISCSI);
const CRC64NVME: crc::Crc<u64> = crc::Crc::<u64>::new(&crc::CRC_64_NVME);

/// None for an algorithm that only S3 itself checks.
fn digest(algorithm: &str, data: &[u8]) -> Option<Vec<u8>> {
    Some(match algorithm {
        "crc32" => crc32fast::hash(data).to_be_bytes().into(),
        "crc32c" => CRC32C.checksum(data).to_be_bytes().into(),
        "crc64nvme" => CRC64NVME.checksum(data).to_be_bytes().into(),
        "md5" => Md5::digest(data).to_vec(),
        "sha1" => sha1::Sha1::digest(data).to_vec(),
        "sha256" => sha2::Sha256::digest(data).to_vec(),
        "sha512" => sha2::Sha512::digest(data).to_vec(),
        _ => return None,
    })
}

/// The algorithm, if the header `name` holds a checksum.
pub(super) fn algorithm(name: &HeaderName) -> Option<&str> {
    name.as_str().strip_prefix(PREFIX).filter(|rest| !["algorithm", "mode", "type"].contains(rest))
}

/// Why `data` is refused with the digests in `headers`.
pub(super) fn defect(headers: &HeaderMap, data: &[u8]) -> Option<Rejection> {
    let refused = |code, words: String| Some(Rejection::coded(400, code, words));
    // Whether a digest is of the right length, and whether it is right.
    let compare = |given: &http::HeaderValue, own: Vec<u8>| {
        let given = BASE64_STANDARD.decode(given).unwrap_or_default();
        (given.len() == own.len(), given == own)
    };
    match headers.get("content-md5").map(|given| compare(given, Md5::digest(data).to_vec())) {
        Some((false, _)) => {
            return refused("InvalidDigest", "The Content-MD5 you specified was invalid.".into());
        }
        Some((_, false)) => {
            return refused(
                "BadDigest",
                "The Content-MD5 you specified did not match what we received.".into(),
            );
        }
        _ => {}
    }
    let mut checksums = headers.iter().filter_map(|(name, given)| Some((algorithm(name)?, given)));
    let (name, given) = checksums.next()?;
    if checksums.next().is_some() {
        let words =
            "Expecting a single x-amz-checksum- header. Multiple checksum Types are not allowed.";
        return refused("InvalidRequest", words.into());
    }
    match compare(given, digest(name, data)?) {
        (false, _) => {
            refused("InvalidRequest", format!("Value for {PREFIX}{name} header is invalid."))
        }
        (_, false) => {
            let name = name.to_uppercase();
            refused(
                "BadDigest",
                format!("The {name} you specified did not match the calculated checksum."),
            )
        }
        _ => None,
    }
}

/// The data of a body in `aws-chunked` encoding. The checksum that follows it is added to `headers`.
pub(super) fn unchunked(mut body: &[u8], headers: &mut HeaderMap) -> Vec<u8> {
    let mut data = Vec::new();
    while let Some(end) = memchr::memmem::find(body, b"\r\n") {
        let size = str::from_utf8(&body[..end])
            .ok()
            .and_then(|line| usize::from_str_radix(line.split(';').next()?, 16).ok());
        let Some((chunk, rest)) =
            size.filter(|size| *size > 0).and_then(|size| body[end + 2..].split_at_checked(size))
        else {
            break;
        };
        data.extend_from_slice(chunk);
        body = rest.strip_prefix(b"\r\n").unwrap_or(rest);
    }
    let trailer = |line: &str| {
        let (name, value) = line.split_once(':').filter(|(name, _)| name.starts_with(PREFIX))?;
        Some((name.parse::<HeaderName>().ok()?, value.trim().parse().ok()?))
    };
    headers.extend(String::from_utf8_lossy(body).lines().filter_map(trailer));
    data
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_crc_has_its_published_check_value() {
        let hex = |algorithm| {
            digest(algorithm, b"123456789")
                .unwrap()
                .iter()
                .map(|it| format!("{it:02x}"))
                .collect::<String>()
        };
        assert_eq!(
            ["crc32", "crc32c", "crc64nvme"].map(hex),
            ["cbf43926", "e3069283", "ae8b14860a799888"]
        );
    }
}

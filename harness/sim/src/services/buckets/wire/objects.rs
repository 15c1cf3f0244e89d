//! Putting, copying and getting one object.

use bytes::Bytes;
use dlq_drill_core::scenario::spec::places::bucket::MAX_METADATA;
use dlq_drill_core::time::{EPOCH, SECOND, timestamp};
use http::{HeaderMap, HeaderName, HeaderValue, Response, StatusCode};
use serde_json::json;

use super::{S3, checksums, locate, with_headers};
use crate::services::aws::errors::xml_reply;
use crate::services::buckets::{
    Buckets, Condition, Object, Operation, no_such_key, unmet_condition,
};
use crate::services::prelude::*;

const METADATA: &str = "x-amz-meta-";
const ENCRYPTION: &str = "x-amz-server-side-encryption";
const STORAGE_CLASS: &str = "x-amz-storage-class";
/// The headers that an object keeps, beside the user's metadata. A query may override each.
const KEPT: [&str; 6] = [
    "content-type",
    "cache-control",
    "content-disposition",
    "content-encoding",
    "content-language",
    "expires",
];
/// The classes whose objects must be restored before they can be read.
const ARCHIVES: [&str; 2] = ["GLACIER", "DEEP_ARCHIVE"];

impl S3<'_> {
    /// The request's headers that an object keeps.
    pub(super) fn metadata(&self) -> Result<HeaderMap, Stop> {
        let mut kept = HeaderMap::new();
        for (name, value) in &self.request.head.headers {
            if name == "content-encoding" {
                let own = value
                    .to_str()
                    .unwrap_or_default()
                    .split(',')
                    .filter(|it| it.trim() != "aws-chunked");
                let own = HeaderValue::try_from(own.collect::<Vec<_>>().join(",")).ok();
                kept.extend(own.filter(|own| !own.is_empty()).map(|own| (name.clone(), own)));
            } else if name.as_str().starts_with(METADATA) || KEPT.contains(&name.as_str()) {
                kept.insert(name, value.clone());
            }
        }
        let size = |(name, value): (&HeaderName, &HeaderValue)| {
            Some(name.as_str().strip_prefix(METADATA)?.len() + value.len())
        };
        if kept.iter().filter_map(size).sum::<usize>() > MAX_METADATA {
            let words = "Your metadata headers exceed the maximum allowed metadata size";
            return Err(self.refuse(400, "MetadataTooLarge", words));
        }
        if self.header(STORAGE_CLASS) == Some("OUTPOSTS") {
            return Err(self.refuse(
                400,
                "InvalidStorageClass",
                "The storage class you specified is not valid",
            ));
        }
        self.add_storage(&mut kept);
        Ok(kept)
    }

    /// Gives `headers` the class and the encryption that the request asks for.
    fn add_storage(&self, headers: &mut HeaderMap) {
        let asked = |name| self.request.head.headers.get(name).cloned();
        headers.insert(ENCRYPTION, asked(ENCRYPTION).unwrap_or(HeaderValue::from_static("AES256")));
        headers.remove(STORAGE_CLASS);
        let class = asked(STORAGE_CLASS).filter(|class| class != "STANDARD");
        headers.extend(class.map(|class| (HeaderName::from_static(STORAGE_CLASS), class)));
    }

    /// The request's body and metadata as an object.
    pub(super) fn object(&self) -> Result<Object, Stop> {
        let mut sent = self.request.head.headers.clone();
        let is_chunked =
            self.header("x-amz-content-sha256").is_some_and(|it| it.starts_with("STREAMING"));
        let body = if is_chunked {
            checksums::unchunked(self.request.body, &mut sent)
        } else {
            self.request.body.to_vec()
        };
        if let Some(rejection) = checksums::defect(&sent, &body) {
            return Err(self.refuse_with(rejection));
        }
        let mut headers = self.metadata()?;
        let checksum = sent.iter().find(|(name, _)| checksums::algorithm(name).is_some());
        headers.extend(checksum.map(|(name, value)| (name.clone(), value.clone())));
        Ok(Object::new(body.into(), headers))
    }

    pub(super) async fn store(&self, object: Object, how: &'static str) -> Result<(), Stop> {
        let condition = match (self.header("if-match"), self.header("if-none-match")) {
            (None, None) => Condition::None,
            (None, Some("*")) => Condition::Absent,
            (Some(etag), None) if etag != "*" => Condition::Matches(etag.into()),
            _ => {
                let words = "A header you provided implies functionality that is not implemented";
                return Err(self.refuse(501, "NotImplemented", words));
            }
        };
        let (key, object) = (self.key.clone(), Box::new(object));
        self.call(Operation::Put { key, object, condition, how }).await.map(drop)
    }

    pub(super) async fn put(&self) -> Served {
        let object = self.object()?;
        let mut done = stored(&object);
        add_checksum(&mut done, &object);
        self.store(object, "Put").await?;
        Ok(done)
    }

    pub(super) async fn copy(&self) -> Served {
        let kernel = self.request.kernel;
        let (bucket, key) =
            locate(self.request, self.header("x-amz-copy-source").unwrap_or_default())?;
        let replaces = self.header("x-amz-metadata-directive") == Some("REPLACE");
        let changes_storage =
            [ENCRYPTION, STORAGE_CLASS].iter().any(|name| self.header(name).is_some());
        let source = kernel.with(|buckets: &mut Buckets, cx| {
            buckets.get(self.request.caller.who, bucket, &key, cx)
        });
        let mut object = source.ok_or_else(no_such_key)?;
        if (bucket, &key) == (self.bucket, &self.key) && !replaces && !changes_storage {
            let words = "This copy request is illegal because it is trying to copy an object to itself without changing the object's metadata, storage class, website redirect location or encryption attributes.";
            return Err(self.refuse(400, "InvalidRequest", words));
        } else if self.precondition(&object, "x-amz-copy-source-").is_some() {
            return Err(unmet_condition().into());
        }
        self.check_readable(&object)?;
        let checksum = checksum_of(&object).map(|(name, value)| (name.clone(), value.clone()));
        if replaces {
            object.headers = self.metadata()?;
            object.headers.extend(checksum.clone());
        }
        self.add_storage(&mut object.headers);
        // A copy is in one part, however its source was uploaded.
        object.etag = Object::new(object.body.clone(), HeaderMap::new()).etag;
        let mut result = json!({"ETag": object.etag, "LastModified": timestamp(kernel.now())});
        if let Some((name, value)) = &checksum {
            let algorithm = checksums::algorithm(name).unwrap_or_default().to_uppercase();
            result[format!("Checksum{algorithm}")] = value.to_str().unwrap_or_default().into();
            result["ChecksumType"] = "FULL_OBJECT".into();
        }
        let mut done = xml_reply(200, "CopyObjectResult", &result);
        done.headers_mut().insert(ENCRYPTION, object.headers[ENCRYPTION].clone());
        self.store(object, "Copy").await?;
        Ok(done)
    }

    fn check_readable(&self, object: &Object) -> Result<(), Stop> {
        match object
            .headers
            .get(STORAGE_CLASS)
            .filter(|class| ARCHIVES.iter().any(|it| *class == it))
        {
            Some(_) => Err(self.refuse(
                403,
                "InvalidObjectState",
                "The operation is not valid for the object's storage class",
            )),
            None => Ok(()),
        }
    }

    /// The status with which a read of `object` ends early, by the conditions whose names have `prefix`.
    fn precondition(&self, object: &Object, prefix: &str) -> Option<StatusCode> {
        let given = |name| self.header(&format!("{prefix}{name}"));
        let matches = |name| {
            given(name).map(|tags| tags.split(',').any(|tag| object.has_etag(tag) || tag == "*"))
        };
        let is_newer = |name| {
            let time = chrono::DateTime::parse_from_rfc2822(given(name)?).ok()?.timestamp();
            let second = |time| ((EPOCH + time) / SECOND) as i64;
            // A date that is yet to come counts for nothing.
            (time <= second(self.request.kernel.now())).then(|| second(object.modified_at) > time)
        };
        if matches("if-match").map(|it| !it).or(is_newer("if-unmodified-since")) == Some(true) {
            return Some(StatusCode::PRECONDITION_FAILED);
        }
        let is_unchanged = matches("if-none-match").or(is_newer("if-modified-since").map(|it| !it));
        (is_unchanged == Some(true)).then_some(StatusCode::NOT_MODIFIED)
    }

    pub(super) async fn get(&self) -> Served {
        let found = self.call(Operation::Get { key: self.key.clone() }).await?.pop();
        let (_, object) = found.ok_or_else(no_such_key)?;
        let mut reply = stored(&object);
        match self.precondition(&object, "") {
            Some(StatusCode::NOT_MODIFIED) => {
                *reply.status_mut() = StatusCode::NOT_MODIFIED;
                return Ok(reply);
            }
            Some(_) => return Err(unmet_condition().into()),
            None if self.request.head.method == http::Method::GET => {
                self.check_readable(&object)?
            }
            None => {}
        }
        let length = object.body.len();
        let range = self.header("range").and_then(|range| byte_range(range, length));
        let part = range.clone().unwrap_or(0..length);
        let mut headers = vec![
            ("last-modified", http_date(object.modified_at)),
            ("content-type", "binary/octet-stream".into()),
            ("accept-ranges", "bytes".into()),
            ("content-length", part.len().to_string()),
        ];
        if range.is_some() && part.is_empty() {
            return Err(Rejection::coded(
                416,
                "InvalidRange",
                "The requested range is not satisfiable",
            )
            .into());
        } else if range.is_some() {
            *reply.status_mut() = StatusCode::PARTIAL_CONTENT;
            headers
                .push(("content-range", format!("bytes {}-{}/{length}", part.start, part.end - 1)));
        }
        if part.len() == length && self.header("x-amz-checksum-mode").is_some() {
            add_checksum(&mut reply, &object);
        }
        let own = object.headers.iter().filter(|(name, _)| checksums::algorithm(name).is_none());
        let overrides = KEPT.into_iter().filter_map(|name| {
            let value = self.request.query(&format!("response-{name}"))?;
            Some((HeaderName::from_static(name), value.try_into().ok()?))
        });
        reply.headers_mut().extend(std::mem::take(with_headers(headers).headers_mut()));
        for (name, value) in own.map(|(name, value)| (name.clone(), value.clone())).chain(overrides)
        {
            reply.headers_mut().insert(name, value);
        }
        Ok(reply.map(|_| object.body.slice(part)))
    }
}

/// What each reply about `object` has.
pub(super) fn stored(object: &Object) -> Response<Bytes> {
    let encryption = object.headers.get(ENCRYPTION).and_then(|it| it.to_str().ok());
    with_headers([
        ("etag", object.etag.clone()),
        ("x-amz-request-id", "0".repeat(16)),
        ("x-amz-id-2", "0".repeat(16)),
        (ENCRYPTION, encryption.unwrap_or("AES256").into()),
    ])
}

pub(super) fn checksum_of(object: &Object) -> Option<(&HeaderName, &HeaderValue)> {
    object.headers.iter().find(|(name, _)| checksums::algorithm(name).is_some())
}

pub(super) fn storage_class(object: &Object) -> &str {
    object.headers.get(STORAGE_CLASS).and_then(|it| it.to_str().ok()).unwrap_or("STANDARD")
}

fn add_checksum(reply: &mut Response<Bytes>, object: &Object) {
    if let Some((name, value)) = checksum_of(object) {
        reply.headers_mut().insert(name, value.clone());
        reply.headers_mut().insert("x-amz-checksum-type", HeaderValue::from_static("FULL_OBJECT"));
    }
}

fn http_date(time: Millis) -> String {
    chrono::DateTime::from_timestamp_millis((EPOCH + time) as i64)
        .unwrap_or_default()
        .format("%a, %d %b %Y %H:%M:%S GMT")
        .to_string()
}

/// What a `Range` header asks for of `length` bytes. None if it cannot be read, which S3 ignores.
fn byte_range(header: &str, length: usize) -> Option<std::ops::Range<usize>> {
    let (first, last) = header.strip_prefix("bytes=")?.split_once('-')?;
    let number = |text: &str| {
        if text.is_empty() { Some(None) } else { text.parse::<usize>().ok().map(Some) }
    };
    Some(match (number(first)?, number(last)?) {
        // The last bytes of an empty object are the whole of it.
        (None, Some(1..)) if length == 0 => return None,
        (None, count) => length.saturating_sub(count?)..length,
        (Some(first), Some(last)) if last < first => return None,
        (Some(first), last) => {
            first..last.map_or(length, |last| last.saturating_add(1).min(length))
        }
    })
}

//! S3, in its REST protocol, with the bucket at the start of the path.

use bytes::Bytes;
use dlq_drill_core::time::EPOCH;
use http::{HeaderMap, HeaderValue, Method, Response};
use quick_xml::events::Event;
use serde_json::{Value, json};

use crate::services::aws::errors::{code, reply, s3_error, xml_reply};
use crate::services::aws::{Stop, header};
use crate::services::buckets::{Buckets, Condition, Object, Operation};
use dlq_drill_core::time::timestamp;

use crate::services::prelude::*;

/// The parts of a query that do not make a request another operation.
const HARMLESS: [&str; 8] = [
    "x-id",
    "x-amz-",
    "response-",
    "awsaccesskeyid",
    "signature",
    "expires",
    "versionid",
    "content-type",
];

/// One request to one bucket.
struct S3<'a> {
    request: &'a AwsRequest<'a>,
    bucket: PlaceId,
    key: String,
}

/// The objects that a call has found, or else its error.
type Called = Result<Result<Vec<(String, Object)>, Response<Bytes>>, Stop>;

macro_rules! or_reply {
    ($called:expr) => {
        match $called.await? {
            Ok(found) => found,
            Err(error) => return Ok(error),
        }
    };
}

/// A bucket and a key, from `/bucket/key`.
fn locate(request: &AwsRequest<'_>, path: &str) -> Result<(PlaceId, String), Stop> {
    let path = percent_encoding::percent_decode_str(path.split('?').next().unwrap_or_default())
        .decode_utf8_lossy();
    let path = path.strip_prefix('/').unwrap_or(&path);
    let (bucket, key) = path.split_once('/').unwrap_or((path, ""));
    if bucket.is_empty() {
        return Err(request.unknown_operation());
    }
    Ok((request.place(bucket, &BUCKET)?, key.into()))
}

pub(super) const API: Api = Api {
    name: "s3",
    target: None,
    answer: |request| Box::pin(answer(request)),
    errors: &[(Refusal::Denied, 403, "AccessDenied"), (Refusal::Throttled, 503, "SlowDown")],
    invalid: "InvalidArgument",
};

async fn answer(request: &AwsRequest<'_>) -> Served {
    let head = request.head;
    let (bucket, key) = locate(request, head.uri.path())?;
    let s3 = S3 { request, bucket, key };
    let has = |name| request.query(name).is_some();
    let mut names = form_urlencoded::parse(head.uri.query().unwrap_or_default().as_bytes())
        .map(|(name, _)| name.to_lowercase());
    let is_plain = names.all(|name| HARMLESS.iter().any(|harmless| name.starts_with(harmless)));
    match (&head.method, s3.key.is_empty(), request.query("uploadId")) {
        (&Method::HEAD, true, _) => Ok(reply(200, "text/xml", "")),
        (&Method::GET, true, _)
            if is_plain
                || ["list-type", "prefix", "encoding-type"].into_iter().any(has)
                    && !has("versions") =>
        {
            s3.list().await
        }
        (&Method::POST, true, _) if has("delete") => s3.delete_many().await,
        (&Method::POST, false, None) if has("uploads") => s3.begin_upload().await,
        (&Method::PUT, false, Some(upload)) if !head.headers.contains_key("x-amz-copy-source") => {
            s3.upload_part(upload).await
        }
        (&Method::POST, false, Some(upload)) => s3.complete_upload(&upload).await,
        (&Method::DELETE, false, Some(_)) => Ok(reply(204, "text/xml", "")),
        (&Method::PUT, false, None) if is_plain => s3.put().await,
        (&Method::GET | &Method::HEAD, false, None) if is_plain => s3.get().await,
        (&Method::DELETE, false, None) if is_plain => {
            or_reply!(s3.call(Operation::Delete { keys: vec![s3.key.clone()] }));
            Ok(reply(204, "text/xml", ""))
        }
        _ => Err(request.unknown_operation()),
    }
}

impl S3<'_> {
    async fn call(&self, operation: Operation) -> Called {
        let found = self
            .request
            .kernel
            .call::<Buckets>(self.request.caller, (self.bucket, operation))
            .await?;
        Ok(found.map_err(|rejection| {
            let (status, code) = code("s3", rejection.why);
            s3_error(status, code, rejection.words())
        }))
    }

    fn bucket_name(&self) -> &str {
        &self.request.kernel.pipeline().place(self.bucket).name
    }

    /// The request's body and metadata as an object.
    fn object(&self) -> Object {
        let head = self.request.head;
        let is_chunked =
            header(head, "x-amz-content-sha256").is_some_and(|hash| hash.starts_with("STREAMING"));
        let is_kept = |name: &str, value: &HeaderValue| {
            name.starts_with("x-amz-meta-")
                || ["content-type", "cache-control", "content-disposition"].contains(&name)
                || (name == "content-encoding" && value != "aws-chunked")
        };
        let headers: HeaderMap = head
            .headers
            .iter()
            .filter(|(name, value)| is_kept(name.as_str(), value))
            .map(|(name, value)| (name.clone(), value.clone()))
            .collect();
        Object::new(
            if is_chunked { unchunked(self.request.body) } else { self.request.body.to_vec() }
                .into(),
            headers,
        )
    }

    async fn store(&self, object: Object, how: &'static str) -> Called {
        let head = self.request.head;
        let condition = match header(head, "if-match") {
            Some(etag) => Condition::Matches(etag.into()),
            None if header(head, "if-none-match") == Some("*") => Condition::Absent,
            None => Condition::None,
        };
        self.call(Operation::Put {
            key: self.key.clone(),
            object: Box::new(object),
            condition,
            how,
        })
        .await
    }

    async fn put(&self) -> Served {
        let kernel = self.request.kernel;
        let Some(source) = header(self.request.head, "x-amz-copy-source") else {
            let object = self.object();
            let done = with_etag(&object.etag);
            or_reply!(self.store(object, "Put"));
            return Ok(done);
        };
        let (bucket, key) = locate(self.request, source)?;
        let Some(object) = kernel.ask(|buckets: &Buckets| buckets.object(bucket, &key).cloned())
        else {
            return Ok(no_such_key());
        };
        let result = json!({"ETag": object.etag, "LastModified": timestamp(kernel.now())});
        or_reply!(self.store(object, "Copy"));
        Ok(xml_reply(200, "CopyObjectResult", &result))
    }

    async fn get(&self) -> Served {
        let Some((_, object)) =
            or_reply!(self.call(Operation::Get { key: self.key.clone() })).pop()
        else {
            return Ok(no_such_key());
        };
        let length = object.body.len();
        let mut found = with_etag(&object.etag);
        let mut headers = vec![
            ("last-modified", http_date(object.modified_at)),
            ("content-type", "binary/octet-stream".into()),
        ];
        let part = match header(self.request.head, "range")
            .and_then(|range| byte_range(range, length))
        {
            Some(part) if part.is_empty() => {
                return Ok(s3_error(416, "InvalidRange", "The requested range is not satisfiable"));
            }
            Some(part) => {
                *found.status_mut() = http::StatusCode::PARTIAL_CONTENT;
                headers.push((
                    "content-range",
                    format!("bytes {}-{}/{length}", part.start, part.end - 1),
                ));
                part
            }
            None => 0..length,
        };
        for (name, value) in headers.into_iter().chain([("content-length", part.len().to_string())])
        {
            found.headers_mut().insert(name, value.try_into().expect("it is plain text"));
        }
        found.headers_mut().extend(object.headers);
        Ok(found.map(|_| object.body.slice(part)))
    }

    async fn list(&self) -> Served {
        let query = |name| self.request.query(name).filter(|value| !value.is_empty());
        let prefix = query("prefix").unwrap_or_default();
        let after = ["continuation-token", "start-after", "marker"]
            .into_iter()
            .find_map(query)
            .unwrap_or_default();
        let most = query("max-keys").and_then(|most| most.parse().ok()).unwrap_or(1000).min(1000);
        let folder = |key: &str| {
            query("delimiter").and_then(|mark| {
                Some(
                    key[..prefix.len() + key[prefix.len()..].find(&mark)? + mark.len()].to_string(),
                )
            })
        };
        let found = or_reply!(self.call(Operation::List { prefix: prefix.clone() }));
        let mut entries: Vec<_> = found
            .into_iter()
            .map(|(key, object)| folder(&key).map_or((key, Some(object)), |folder| (folder, None)))
            .collect();
        entries.dedup_by(|one, other| one.0 == other.0);
        entries.retain(|(name, _)| *name > after);
        let is_truncated = entries.len() > most;
        entries.truncate(most);
        let next = entries.last().map(|(name, _)| name).filter(|_| is_truncated);
        let content = |(key, object): &(String, Option<Object>)| {
            object.as_ref().map(|object| json!({"Key": key, "Size": object.body.len(), "ETag": object.etag, "LastModified": timestamp(object.modified_at), "StorageClass": "STANDARD"}))
        };
        Ok(xml_reply(
            200,
            "ListBucketResult",
            &json!({
                "Name": self.bucket_name(), "Prefix": prefix, "MaxKeys": most, "KeyCount": entries.len(),
                "IsTruncated": is_truncated, "NextContinuationToken": next, "NextMarker": next,
                "Contents": entries.iter().filter_map(content).collect::<Value>(),
                "CommonPrefixes": entries.iter().filter(|(_, object)| object.is_none()).map(|(folder, _)| json!({"Prefix": folder})).collect::<Value>(),
            }),
        ))
    }

    async fn delete_many(&self) -> Served {
        let keys = texts_of("Key", self.request.body);
        let is_quiet = texts_of("Quiet", self.request.body) == ["true"];
        let deleted: Value =
            keys.iter().filter(|_| !is_quiet).map(|key| json!({"Key": key})).collect();
        or_reply!(self.call(Operation::Delete { keys }));
        Ok(xml_reply(200, "DeleteResult", &json!({"Deleted": deleted})))
    }

    async fn begin_upload(&self) -> Served {
        let upload = uuid::Uuid::new_v4().simple().to_string();
        let result = json!({"Bucket": self.bucket_name(), "Key": self.key, "UploadId": upload});
        or_reply!(self.call(Operation::Part { upload, number: 0, part: Box::new(self.object()) }));
        Ok(xml_reply(200, "InitiateMultipartUploadResult", &result))
    }

    async fn upload_part(&self, upload: String) -> Served {
        let Some(number) = self
            .request
            .query("partNumber")
            .and_then(|number| number.parse().ok())
            .filter(|number| *number > 0)
        else {
            return Ok(s3_error(
                400,
                "InvalidArgument",
                "Part number must be an integer between 1 and 10000, inclusive",
            ));
        };
        let part = Box::new(self.object());
        let done = with_etag(&part.etag);
        or_reply!(self.call(Operation::Part { upload, number, part }));
        Ok(done)
    }

    async fn complete_upload(&self, upload: &str) -> Served {
        let numbers: Vec<u32> = texts_of("PartNumber", self.request.body)
            .iter()
            .filter_map(|number| number.parse().ok())
            .collect();
        let Some(object) =
            self.request.kernel.ask(|buckets: &Buckets| buckets.assemble(upload, &numbers))
        else {
            return Ok(s3_error(
                400,
                "InvalidPart",
                "One or more of the specified parts could not be found.",
            ));
        };
        let result = json!({"Bucket": self.bucket_name(), "Key": self.key, "ETag": object.etag});
        or_reply!(self.store(object, "CompleteMultipartUpload"));
        Ok(xml_reply(200, "CompleteMultipartUploadResult", &result))
    }
}

fn no_such_key() -> Response<Bytes> {
    s3_error(404, "NoSuchKey", "The specified key does not exist.")
}

fn with_etag(etag: &str) -> Response<Bytes> {
    Response::builder().header("etag", etag).body(Bytes::new()).expect("an ETag is hexadecimal")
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
    Some(match (first.parse::<usize>().ok(), last.parse::<usize>().ok()) {
        // The last bytes of an empty object are the whole of it.
        (None, Some(1..)) if length == 0 => return None,
        (None, count) => length.saturating_sub(count?)..length,
        (Some(first), last) => {
            first..last.map_or(length, |last| last.saturating_add(1).min(length))
        }
    })
}

/// The data of a body in `aws-chunked` encoding, without the sizes, signatures and checksums.
fn unchunked(mut body: &[u8]) -> Vec<u8> {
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
    data
}

/// The text of each element called `name`.
fn texts_of(name: &str, xml: &[u8]) -> Vec<String> {
    let xml = String::from_utf8_lossy(xml);
    let mut reader = quick_xml::Reader::from_str(&xml);
    let mut texts = Vec::new();
    let mut start = 0;
    loop {
        let before = reader.buffer_position() as usize;
        match reader.read_event() {
            Ok(Event::Start(_)) => start = reader.buffer_position() as usize,
            Ok(Event::End(_)) if xml[before..].starts_with(&format!("</{name}>")) => {
                texts.extend(quick_xml::escape::unescape(&xml[start..before]).map(String::from))
            }
            Ok(Event::Eof) | Err(_) => return texts,
            Ok(_) => {}
        }
    }
}

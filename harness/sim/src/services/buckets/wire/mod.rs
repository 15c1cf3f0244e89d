//! S3, in its REST protocol, with the bucket at the start of the path.

mod checksums;
mod listing;
mod objects;
mod uploads;

use bytes::Bytes;
use dlq_drill_core::scenario::spec::places::bucket::{MAX_KEY, MAX_KEYS};
use http::{Method, Response};
use serde_json::{Value, json};

use crate::services::aws::errors::{reply, xml_reply};
use crate::services::aws::header;
use crate::services::buckets::{Buckets, Object, Operation};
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
/// In the names of the headers whose rules are not modelled: a customer's own key, locks and redirects.
const UNSERVED: [&str; 3] = ["encryption-customer", "bypass-governance", "website-redirect"];
/// Those that only a list has.
const OF_A_LIST: [&str; 9] = [
    "list-type",
    "prefix",
    "encoding-type",
    "delimiter",
    "marker",
    "max-keys",
    "start-after",
    "continuation-token",
    "fetch-owner",
];

pub(super) const API: Api = Api {
    name: "s3",
    target: None,
    answer: |request| Box::pin(answer(request)),
    errors: &[(Refusal::Denied, 403, "AccessDenied"), (Refusal::Throttled, 503, "SlowDown")],
    invalid: "InvalidArgument",
};

/// One request to one bucket.
struct S3<'a> {
    request: &'a AwsRequest<'a>,
    bucket: PlaceId,
    key: String,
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

/// Its name in the API, if it is one that is served.
fn operation(request: &AwsRequest<'_>, has_key: bool) -> Option<&'static str> {
    let head = request.head;
    let has = |name| request.query(name).is_some();
    let has_only = |own: &[&str]| {
        let mut names = form_urlencoded::parse(head.uri.query().unwrap_or_default().as_bytes());
        names.all(|(name, _)| {
            own.contains(&&*name) || HARMLESS.iter().any(|it| name.to_lowercase().starts_with(it))
        })
    };
    let is_copy = head.headers.contains_key("x-amz-copy-source");
    if head.headers.keys().any(|name| UNSERVED.iter().any(|it| name.as_str().contains(it))) {
        return None;
    }
    Some(match (&head.method, has_key, has("uploadId")) {
        (&Method::HEAD, false, _) => "HeadBucket",
        (&Method::GET, false, _) if has_only(&OF_A_LIST) && has("list-type") => "ListObjectsV2",
        (&Method::GET, false, _) if has_only(&OF_A_LIST) => "ListObjects",
        (&Method::POST, false, _) if has("delete") => "DeleteObjects",
        (&Method::POST, true, false) if has("uploads") => "CreateMultipartUpload",
        (&Method::PUT, true, true) if !is_copy => "UploadPart",
        (&Method::POST, true, true) => "CompleteMultipartUpload",
        (&Method::DELETE, true, true) => "AbortMultipartUpload",
        (&Method::PUT, true, false) if has_only(&[]) && is_copy => "CopyObject",
        (&Method::PUT, true, false) if has_only(&[]) => "PutObject",
        (&Method::GET, true, false) if has_only(&[]) => "GetObject",
        (&Method::HEAD, true, false) if has_only(&[]) => "HeadObject",
        (&Method::DELETE, true, false) if has_only(&[]) => "DeleteObject",
        _ => return None,
    })
}

async fn answer(request: &AwsRequest<'_>) -> Served {
    let (bucket, key) = locate(request, request.head.uri.path())?;
    let operation =
        operation(request, !key.is_empty()).ok_or_else(|| request.unknown_operation())?;
    let s3 = S3 { request, bucket, key };
    let mut input = json!({"Bucket": s3.bucket_name(), "Key": s3.key});
    if operation == "DeleteObjects" {
        input["Delete"] = json!({"Objects": s3.elements("Object")?});
    }
    let input = request.rest(operation, input)?;
    s3.check_key(&s3.key)?;
    match operation {
        "HeadBucket" => Ok(with_headers([("x-amz-bucket-region", dlq_drill_sqs::REGION.into())])),
        "ListObjects" | "ListObjectsV2" => s3.list(operation == "ListObjectsV2").await,
        "DeleteObjects" => s3.delete_many(&input["Delete"]["Objects"]).await,
        "CreateMultipartUpload" => s3.begin_upload().await,
        "UploadPart" => s3.upload_part().await,
        "CompleteMultipartUpload" => s3.complete_upload().await,
        "AbortMultipartUpload" => s3.abort_upload().await,
        "CopyObject" => s3.copy().await,
        "PutObject" => s3.put().await,
        "GetObject" | "HeadObject" => s3.get().await,
        _ => {
            s3.call(Operation::Delete { keys: vec![s3.key.clone()] }).await?;
            Ok(reply(204, "text/xml", ""))
        }
    }
}

impl S3<'_> {
    /// The objects that `operation` finds.
    async fn call(&self, operation: Operation) -> Result<Vec<(String, Object)>, Stop> {
        let AwsRequest { kernel, caller, .. } = self.request;
        Ok(kernel.call::<Buckets>(caller, (self.bucket, operation)).await??)
    }

    /// Ends a request that is wrong.
    fn refuse(&self, status: u16, code: &'static str, words: impl Into<String>) -> Stop {
        self.refuse_with(Rejection::coded(status, code, words.into()))
    }

    fn refuse_with(&self, rejection: Rejection) -> Stop {
        self.request.refuse(Some(Target::Place(self.bucket)), rejection)
    }

    fn header(&self, name: &str) -> Option<&str> {
        header(self.request.head, name)
    }

    fn bucket_name(&self) -> &str {
        &self.request.kernel.pipeline().place(self.bucket).name
    }

    fn check_key(&self, key: &str) -> Result<(), Stop> {
        match key.len() {
            ..=MAX_KEY => Ok(()),
            _ => Err(self.refuse(400, "KeyTooLongError", "Your key is too long")),
        }
    }

    /// Each element of the body that is called `name`, as the names and the texts of its children.
    fn elements(&self, name: &str) -> Result<Vec<Value>, Stop> {
        let document = str::from_utf8(self.request.body)
            .ok()
            .and_then(|xml| roxmltree::Document::parse(xml).ok());
        let document = document.ok_or_else(|| self.refuse_with(Rejection::malformed_xml()))?;
        let fields = |element: roxmltree::Node| {
            let children = element.children().filter(roxmltree::Node::is_element);
            children
                .map(|child| {
                    (
                        child.tag_name().name().to_string(),
                        child.text().unwrap_or_default().to_string(),
                    )
                })
                .collect()
        };
        Ok(document
            .descendants()
            .filter(|node| node.tag_name().name() == name)
            .map(fields)
            .collect())
    }

    async fn delete_many(&self, objects: &Value) -> Served {
        let keys =
            objects.as_array().into_iter().flatten().filter_map(|object| object["Key"].as_str());
        let keys: Vec<String> = keys.map(Into::into).collect();
        if !(1..=MAX_KEYS).contains(&keys.len()) {
            return Err(self.refuse_with(Rejection::malformed_xml()));
        }
        keys.iter().try_for_each(|key| self.check_key(key))?;
        let is_quiet = self.elements("Delete")?.iter().any(|delete| delete["Quiet"] == "true");
        let deleted: Value =
            keys.iter().filter(|_| !is_quiet).map(|key| json!({"Key": key})).collect();
        self.call(Operation::Delete { keys }).await?;
        Ok(xml_reply(200, "DeleteResult", &json!({"Deleted": deleted})))
    }
}

/// A success with no body.
fn with_headers(headers: impl IntoIterator<Item = (&'static str, String)>) -> Response<Bytes> {
    let reply = headers
        .into_iter()
        .fold(Response::builder(), |reply, (name, value)| reply.header(name, value));
    reply.body(Bytes::new()).expect("they are plain text")
}

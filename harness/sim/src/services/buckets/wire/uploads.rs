//! Multipart uploads.

use std::collections::BTreeMap;

use dlq_drill_core::scenario::spec::places::bucket::{MAX_PARTS, MIN_PART, encoded_key};
use md5::{Digest, Md5};
use serde_json::{Value, json};

use super::S3;
use super::objects::{checksum_of, stored};
use crate::services::aws::errors::{reply, xml_reply};
use crate::services::buckets::{Buckets, Object, Operation};
use crate::services::prelude::*;

const ALGORITHM: &str = "x-amz-checksum-algorithm";

impl S3<'_> {
    /// What the request's upload is kept under. An id is of no use with another key.
    fn upload(&self, id: &str) -> String {
        format!("{id}/{}/{}", self.bucket_name(), self.key)
    }

    /// The upload that the request names, with its parts. Part 0 has only the object's headers.
    fn parts(&self) -> Result<(String, BTreeMap<u32, Object>), Stop> {
        let upload = self.upload(&self.request.query("uploadId").unwrap_or_default());
        let parts = self.request.kernel.ask(|buckets: &Buckets| buckets.parts(&upload).cloned());
        let words = "The specified upload does not exist. The upload ID may be invalid, or the upload may have been aborted or completed.";
        Ok((upload, parts.ok_or_else(|| self.refuse(404, "NoSuchUpload", words))?))
    }

    pub(super) async fn begin_upload(&self) -> Served {
        let id = uuid::Uuid::new_v4().simple().to_string();
        let mut part = Box::new(Object { headers: self.metadata()?, ..Object::default() });
        let result = json!({"Bucket": self.bucket_name(), "Key": self.key, "UploadId": id});
        let mut done = xml_reply(200, "InitiateMultipartUploadResult", &result);
        done.headers_mut().extend(stored(&part).headers().clone());
        if let Some(algorithm) = self.request.head.headers.get(ALGORITHM) {
            let is_of_parts = algorithm != "CRC64NVME"
                && self.header("x-amz-checksum-type") != Some("FULL_OBJECT");
            let kind = http::HeaderValue::from_static(if is_of_parts {
                "COMPOSITE"
            } else {
                "FULL_OBJECT"
            });
            done.headers_mut().insert(ALGORITHM, algorithm.clone());
            done.headers_mut().insert("x-amz-checksum-type", kind);
            part.headers.extend(
                is_of_parts.then(|| (http::HeaderName::from_static(ALGORITHM), algorithm.clone())),
            );
        }
        self.call(Operation::Part { upload: self.upload(&id), number: 0, part }).await?;
        Ok(done)
    }

    pub(super) async fn upload_part(&self) -> Served {
        let number = self.request.query("partNumber").and_then(|number| number.parse().ok());
        let Some(number) = number.filter(|number| (1..=MAX_PARTS).contains(number)) else {
            let words =
                format!("Part number must be an integer between 1 and {MAX_PARTS}, inclusive");
            return Err(self.refuse(400, "InvalidArgument", words));
        };
        let (upload, _) = self.parts()?;
        let part = Box::new(self.object()?);
        let mut done = stored(&part);
        done.headers_mut()
            .extend(checksum_of(&part).map(|(name, value)| (name.clone(), value.clone())));
        self.call(Operation::Part { upload, number, part }).await?;
        Ok(done)
    }

    pub(super) async fn abort_upload(&self) -> Served {
        self.call(Operation::Abort { upload: self.parts()?.0 }).await?;
        Ok(reply(204, "text/xml", ""))
    }

    pub(super) async fn complete_upload(&self) -> Served {
        let (_, parts) = self.parts()?;
        let named = if self.request.body.is_empty() { Vec::new() } else { self.elements("Part")? };
        let object = self.assemble(&parts, &named)?;
        let location =
            format!("https://{}.s3.amazonaws.com/{}", self.bucket_name(), encoded_key(&self.key));
        let result = json!({"Location": location, "Bucket": self.bucket_name(), "Key": self.key, "ETag": object.etag});
        let mut done = xml_reply(200, "CompleteMultipartUploadResult", &result);
        done.headers_mut().extend(stored(&object).headers().clone());
        self.store(object, "CompleteMultipartUpload").await?;
        Ok(done)
    }

    /// The object that those of `parts` make which are `named`.
    fn assemble(&self, parts: &BTreeMap<u32, Object>, named: &[Value]) -> Result<Object, Stop> {
        let number = |part: &Value| {
            part["PartNumber"].as_str().and_then(|it| it.parse::<u32>().ok()).unwrap_or(0)
        };
        if named.is_empty() {
            return Err(self.refuse(400, "InvalidRequest", "You must specify at least one part"));
        } else if !named.is_sorted_by(|one, next| number(one) < number(next)) {
            let words = "The list of parts was not in ascending order. Parts must be ordered by part number.";
            return Err(self.refuse(400, "InvalidPartOrder", words));
        }
        let mut headers = parts[&0].headers.clone();
        let algorithm = headers.remove(ALGORITHM).and_then(|it| it.to_str().map(String::from).ok());
        let mut chosen = Vec::new();
        for wanted in named {
            let etag = wanted["ETag"].as_str().unwrap_or_default();
            let Some(part) =
                parts.get(&number(wanted)).filter(|it| number(wanted) > 0 && it.has_etag(etag))
            else {
                let words = "One or more of the specified parts could not be found.  The part may not have been uploaded, or the specified entity tag may not match the part's entity tag.";
                return Err(self.refuse(400, "InvalidPart", words));
            };
            if let Some(name) =
                algorithm.as_ref().filter(|name| wanted[format!("Checksum{name}")].is_null())
            {
                let (name, number) = (name.to_lowercase(), number(wanted));
                let words = format!(
                    "The upload was created using a {name} checksum. The complete request must include the checksum for each part. It was missing for part {number} in the request."
                );
                return Err(self.refuse(400, "InvalidRequest", words));
            }
            chosen.push(&part.body[..]);
        }
        if chosen.iter().rev().skip(1).any(|part| (part.len() as u64) < MIN_PART.0) {
            return Err(self.refuse(
                400,
                "EntityTooSmall",
                "Your proposed upload is smaller than the minimum allowed size",
            ));
        }
        let digests: Vec<u8> = chosen.iter().flat_map(Md5::digest).collect();
        let etag = format!(
            "\"{:032x}-{}\"",
            u128::from_be_bytes(Md5::digest(digests).into()),
            chosen.len()
        );
        Ok(Object { body: chosen.concat().into(), headers, etag, ..Object::default() })
    }
}

//! Multipart uploads.

use std::collections::BTreeMap;

use dlq_drill_core::scenario::spec::places::bucket::{MAX_PARTS, MIN_PART, encoded_key};
use md5::{Digest, Md5};
use serde_json::{Value, json};

use super::objects::{checksum_of, stored};
use super::{S3, checksums};
use crate::services::aws::errors::{reply, xml_reply};
use crate::services::buckets::{Buckets, Object, Operation};
use crate::services::prelude::*;

const ALGORITHM: &str = "x-amz-checksum-algorithm";

impl S3<'_> {
    /// What the request's upload is kept under. An id is of no use with another key.
    fn upload(&self, id: &str) -> String {
        format!("{id}/{}/{}", self.bucket_name(), self.key)
    }

    /// The upload that the request names, with its parts. Part 0 has the object's headers, and
    /// as its tag the [version](Self::version) that the key had at the start.
    fn parts(&self) -> Result<(String, BTreeMap<u32, Object>), Stop> {
        let upload = self.upload(&self.request.query("uploadId").unwrap_or_default());
        let parts = self.request.kernel.ask(|buckets: &Buckets| buckets.parts(&upload).cloned());
        let words = "The specified upload does not exist. The upload ID may be invalid, or the upload may have been aborted or completed.";
        Ok((upload, parts.ok_or_else(|| self.refuse(404, "NoSuchUpload", words))?))
    }

    /// What the request's key holds now, as text that changes with each write.
    fn version(&self) -> String {
        let of = |it: &Object| format!("{}{}", it.etag, it.modified_at);
        self.request
            .kernel
            .ask(|buckets: &Buckets| buckets.object(self.bucket, &self.key).map(of))
            .unwrap_or_default()
    }

    fn check_checksum_type(&self) -> Result<(), Stop> {
        let words = match (self.header("x-amz-checksum-type"), self.header(ALGORITHM)) {
            (Some(_), None) => "The x-amz-checksum-type header can only be used with the x-amz-checksum-algorithm header.".into(),
            (Some(kind @ "COMPOSITE"), Some(name @ "CRC64NVME")) | (Some(kind @ "FULL_OBJECT"), Some(name @ ("SHA1" | "SHA256"))) => {
                format!("The {kind} checksum type cannot be used with the {} checksum algorithm.", name.to_lowercase())
            }
            _ => return Ok(()),
        };
        Err(self.refuse(400, "InvalidRequest", words))
    }

    /// Refuses to complete an upload of `object` that is not what the request says, or that is conditional on
    /// a key which has changed since it was at `version`.
    fn check_whole(&self, object: &Object, version: &str) -> Result<(), Stop> {
        let (now, headers) = (self.version(), &self.request.head.headers);
        let would_pass = self.header("if-match").map_or(now.is_empty(), |tag| {
            !now.is_empty() && now.trim_start_matches('"').starts_with(tag.trim_start_matches('"'))
        });
        let is_of_whole = self.header("x-amz-checksum-type") == Some("FULL_OBJECT");
        if self
            .header("x-amz-mp-object-size")
            .is_some_and(|size| size != object.body.len().to_string())
        {
            let words = format!(
                "The provided 'x-amz-mp-object-size' header value {} does not match what was computed: {}",
                self.header("x-amz-mp-object-size").unwrap_or_default(),
                object.body.len()
            );
            Err(self.refuse(400, "InvalidRequest", words))
        } else if let Some(rejection) =
            checksums::defect(headers, &object.body).filter(|_| is_of_whole)
        {
            Err(self.refuse_with(rejection))
        } else if (headers.contains_key("if-match") || headers.contains_key("if-none-match"))
            && would_pass
            && now != version
        {
            let words = "The conditional request cannot succeed due to a conflicting operation against this resource.";
            Err(self.refuse(409, "ConditionalRequestConflict", words))
        } else {
            Ok(())
        }
    }

    pub(super) async fn begin_upload(&self) -> Served {
        let id = uuid::Uuid::new_v4().simple().to_string();
        self.check_checksum_type()?;
        let mut part = Box::new(Object {
            headers: self.metadata()?,
            etag: self.version(),
            ..Object::default()
        });
        let result = json!({"Bucket": self.bucket_name(), "Key": self.key, "UploadId": id});
        let mut done = xml_reply(200, "InitiateMultipartUploadResult", &result);
        done.headers_mut().extend(stored(&part).headers().clone());
        done.headers_mut().remove("etag");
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
        self.check_whole(&object, &parts[&0].etag)?;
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

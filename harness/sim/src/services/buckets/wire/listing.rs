//! Listing a bucket, a page at a time, in both versions of that call.

use base64::prelude::{BASE64_STANDARD, Engine};
use dlq_drill_core::scenario::spec::places::bucket::{MAX_KEYS, encoded_key};
use dlq_drill_core::time::timestamp;
use dlq_drill_sqs::ACCOUNT;
use serde_json::{Value, json};

use super::objects::{checksum_of, storage_class};
use super::{S3, checksums};
use crate::services::aws::errors::xml_reply;
use crate::services::buckets::{Object, Operation};
use crate::services::prelude::*;

/// What a continuation token starts with, so that a key cannot pass for one.
const TOKEN: &str = "after/";

impl S3<'_> {
    /// The key after which a page starts.
    fn start(&self, is_second_version: bool) -> Result<String, Stop> {
        let query = |name| self.request.query(name);
        let Some(token) = query("continuation-token").filter(|_| is_second_version) else {
            return Ok(
                query(if is_second_version { "start-after" } else { "marker" }).unwrap_or_default()
            );
        };
        let decoded = BASE64_STANDARD.decode(token).ok().and_then(|it| String::from_utf8(it).ok());
        let key = decoded.and_then(|it| it.strip_prefix(TOKEN).map(String::from));
        key.ok_or_else(|| {
            self.refuse(400, "InvalidArgument", "The continuation token provided is incorrect")
        })
    }

    pub(super) async fn list(&self, is_second_version: bool) -> Served {
        let query = |name| self.request.query(name).filter(|value| !value.is_empty());
        let (prefix, delimiter) = (query("prefix").unwrap_or_default(), query("delimiter"));
        let after = self.start(is_second_version)?;
        let Ok(asked) = query("max-keys").map_or(Ok(MAX_KEYS), |most| most.parse()) else {
            let words = "Argument maxKeys must be an integer between 0 and 2147483647";
            return Err(self.refuse(400, "InvalidArgument", words));
        };
        let folder = |key: &str| {
            let mark = delimiter.as_ref()?;
            Some(key[..prefix.len() + key[prefix.len()..].find(mark)? + mark.len()].to_string())
        };
        let found = self.call(Operation::List { prefix: prefix.clone() }).await?;
        let later = found.into_iter().filter(|(key, _)| *key > after);
        let mut entries: Vec<_> = later
            .map(|(key, object)| folder(&key).map_or((key, Some(object)), |folder| (folder, None)))
            .filter(|(name, _)| *name != after)
            .collect();
        entries.dedup_by(|one, other| one.0 == other.0);
        let is_truncated = asked > 0 && entries.len() > asked.min(MAX_KEYS);
        entries.truncate(asked.min(MAX_KEYS));
        let next = entries.last().map(|(name, _)| name.as_str()).filter(|_| is_truncated);

        let encoding = query("encoding-type");
        let spelt = |key: &str| if encoding.is_some() { encoded_key(key) } else { key.into() };
        let has_owner = !is_second_version || query("fetch-owner").as_deref() == Some("true");
        let content = |(key, object): &(String, Option<Object>)| {
            let object = object.as_ref()?;
            let algorithm = checksum_of(object).and_then(|(name, _)| checksums::algorithm(name));
            Some(json!({
                "Key": spelt(key), "Size": object.body.len(), "ETag": object.etag,
                "LastModified": timestamp(object.modified_at), "StorageClass": storage_class(object),
                "ChecksumAlgorithm": algorithm.map(str::to_uppercase), "ChecksumType": algorithm.map(|_| "FULL_OBJECT"),
                "Owner": has_owner.then(|| json!({"ID": format!("{ACCOUNT:0>64}")})),
            }))
        };
        let folders = entries.iter().filter(|(_, object)| object.is_none());
        let mut page = json!({
            "Name": self.bucket_name(), "Prefix": spelt(&prefix), "MaxKeys": asked, "IsTruncated": is_truncated,
            "Delimiter": delimiter.as_deref().map(spelt), "EncodingType": encoding,
            "Contents": entries.iter().filter_map(content).collect::<Value>(),
            "CommonPrefixes": folders.map(|(folder, _)| json!({"Prefix": spelt(folder)})).collect::<Value>(),
        });
        if is_second_version {
            let token = query("continuation-token");
            page["KeyCount"] = entries.len().into();
            page["StartAfter"] =
                query("start-after").filter(|_| token.is_none()).as_deref().map(spelt).into();
            page["ContinuationToken"] = token.into();
            page["NextContinuationToken"] =
                next.map(|key| BASE64_STANDARD.encode([TOKEN, key].concat())).into();
        } else {
            page["Marker"] = spelt(&after).into();
            // With no delimiter, the caller has to go on from the last key by itself.
            page["NextMarker"] = next.filter(|_| delimiter.is_some()).map(spelt).into();
        }
        Ok(xml_reply(200, "ListBucketResult", &page))
    }
}

//! What EventBridge has against one entry of `PutEvents`, on an event bus and on an endpoint that
//! speaks its dialect alike.

use crate::services::message::Labels;

const LONGEST_SOURCE: usize = 256;
const LONGEST_DETAIL_TYPE: usize = 128;
pub(crate) const MALFORMED: &str = "Detail is malformed.";
pub(crate) const RESERVED: &str = "Not authorized for the source.";

/// Why the entry fails, whoever sends it.
pub(crate) fn defect(labels: &Labels, detail: &[u8]) -> Option<&'static str> {
    let length = |label: &Option<String>| label.as_deref().map_or(0, |text| text.chars().count());
    Some(match (length(&labels.source), length(&labels.detail_type)) {
        (0, _) => "Parameter Source is not valid. Reason: Source is a required argument.",
        (_, 0) => "Parameter DetailType is not valid. Reason: DetailType is a required argument.",
        _ if detail.is_empty() => {
            "Parameter Detail is not valid. Reason: Detail is a required argument."
        }
        (source, _) if source > LONGEST_SOURCE => {
            "Parameter Source is not valid. Reason: Source is too long."
        }
        (_, kind) if kind > LONGEST_DETAIL_TYPE => {
            "Parameter DetailType is not valid. Reason: DetailType is too long."
        }
        _ if !detail.trim_ascii_start().starts_with(b"{") => MALFORMED,
        _ => return None,
    })
}

/// Whether only AWS's own services may send it.
pub(crate) fn is_reserved(labels: &Labels) -> bool {
    labels.source.as_deref().is_some_and(|source| source.starts_with("aws."))
}

/// The code that goes with one of this file's messages.
pub(crate) fn code_of(defect: &str) -> &'static str {
    match defect {
        MALFORMED => "MalformedDetail",
        RESERVED => "NotAuthorizedForSourceException",
        _ => "InvalidArgument",
    }
}

/// The bytes that count against the limit, as AWS's guide reckons them.
pub(crate) fn size(
    Labels { source, detail_type, resources, time, .. }: &Labels,
    detail: &[u8],
) -> usize {
    let texts = source.iter().chain(detail_type).chain(resources);
    detail.len() + texts.map(String::len).sum::<usize>() + time.map_or(0, |_| 14)
}

/// The labels and the detail of an entry as the API has it.
pub(crate) fn read(entry: &serde_json::Value) -> (Labels, String) {
    let text = |key: &str| entry[key].as_str().map(String::from);
    let resources = entry["Resources"].as_array().into_iter().flatten();
    let labels = Labels {
        source: text("Source"),
        detail_type: text("DetailType"),
        resources: resources.filter_map(|it| it.as_str().map(String::from)).collect(),
        time: entry["Time"].as_f64().map(|seconds| seconds as i64),
        ..Labels::default()
    };
    (labels, text("Detail").unwrap_or_default())
}

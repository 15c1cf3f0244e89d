//! What the reply or the error of a function that runs as a process means to Lambda, and to a reader.

use serde_json::Value;

use crate::control::is_own_frame;

/// How many characters of either a story shows.
const LONGEST_LINE: usize = 240;

/// The ids that a partial batch response names; none if it is malformed, which fails the batch.
pub(super) fn failed_items(response: &[u8]) -> Option<Vec<String>> {
    if response.is_empty() {
        return Some(Vec::new());
    }
    let response: Value = serde_json::from_slice(response).ok()?;
    match &response["batchItemFailures"] {
        Value::Null => Some(Vec::new()),
        failures => failures
            .as_array()?
            .iter()
            .map(|item| Some(item["itemIdentifier"].as_str()?.into()))
            .collect(),
    }
}

/// The places among `ids` of the items that a response which names none to Lambda was meant to report.
pub(super) fn misspelt_items(response: &[u8], ids: &[String]) -> Vec<usize> {
    let text = String::from_utf8_lossy(response);
    let letters = text.to_lowercase().replace(['_', '-'], "");
    let report = ["itemfailure", "itemidentifier"].iter().any(|word| letters.contains(word));
    (0..ids.len()).filter(|place| report && text.contains(&ids[*place])).collect()
}

fn shortened(text: &str) -> String {
    let words = text.split_whitespace().collect::<Vec<_>>().join(" ");
    words
        .char_indices()
        .nth(LONGEST_LINE)
        .map_or(words.clone(), |(end, _)| format!("{}…", &words[..end]))
}

pub(super) fn in_a_line(response: &[u8]) -> String {
    shortened(&String::from_utf8_lossy(&response[..response.len().min(8 * LONGEST_LINE)]))
}

/// An error as its runtime posted it: its type, its message, and its innermost frame in the user's code.
pub(super) fn error_in_a_line(error: &Value) -> String {
    let frames = |key: &str| error[key].as_array().into_iter().flatten().filter_map(Value::as_str);
    // Python lists the innermost last, and Node and Java first.
    let (python, others): (Vec<_>, Vec<_>) = frames("stackTrace")
        .chain(frames("trace"))
        .partition(|frame| frame.trim_start().starts_with("File "));
    let own = python.into_iter().rev().chain(others).find(|frame| is_own_frame(frame));
    let message = shortened(error["errorMessage"].as_str().unwrap_or_default());
    let kind =
        error["errorType"].as_str().filter(|kind| *kind != "Error").map(|kind| format!("{kind}: "));
    let place = own.and_then(file_and_line).map(|place| format!(", at {place}"));
    format!("{}{message}{}", kind.unwrap_or_default(), place.unwrap_or_default())
}

/// Like `app.py:14`.
fn file_and_line(frame: &str) -> Option<String> {
    let (path, line) = match frame.trim_start().strip_prefix("File \"") {
        Some(rest) => rest.split_once("\", line ")?,
        None => frame.rsplit(['/', '(']).next()?.split_once(':')?,
    };
    let line: u32 = line.split(|letter: char| !letter.is_ascii_digit()).next()?.parse().ok()?;
    Some(format!("{}:{line}", path.rsplit('/').next()?))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn an_error_is_placed_at_its_innermost_frame_in_the_users_code() {
        let python = json!({"errorType": "KeyError", "errorMessage": "'a'", "stackTrace": [
            "  File \"/task/app.py\", line 9, in handle\n", "  File \"/task/shop/send.py\", line 4, in send\n",
            "  File \"/v/lib/python3.11/site-packages/botocore/client.py\", line 900, in _call\n",
        ]});
        assert_eq!(error_in_a_line(&python), "KeyError: 'a', at send.py:4");
        let node = json!({"errorType": "Error", "errorMessage": "no\nway", "trace": [
            "Error: no", "    at x (/task/node_modules/a/b.js:1:2)", "    at async post (file:///task/index.mjs:12:5)",
        ]});
        assert_eq!(error_in_a_line(&node), "no way, at index.mjs:12");
    }

    #[test]
    fn a_report_is_misspelt_only_if_it_looks_like_one() {
        let ids = ["m1", "m2"].map(String::from);
        for (reply, meant) in [
            (r#"{"BatchItemFailures": [{"ItemIdentifier": "m2"}]}"#, &[1][..]),
            (r#"{"body": "{\"batch_item_failures\": [\"m1\"]}"}"#, &[0]),
            (r#"{"processed": ["m1", "m2"]}"#, &[]),
        ] {
            assert_eq!(misspelt_items(reply.as_bytes(), &ids), meant, "{reply}");
        }
    }

    #[test]
    fn a_response_without_the_key_is_a_success_and_a_malformed_one_fails_the_batch() {
        let read = |text: &str| failed_items(text.as_bytes());
        for success in [
            "",
            "null",
            "{}",
            "[]",
            r#""""#,
            r#"{"success": false}"#,
            r#"{"batchItemFailures": []}"#,
        ] {
            assert_eq!(read(success), Some(Vec::new()), "{success}");
        }
        for failures in
            [r#"[{"id": "a"}]"#, r#"[{"itemIdentifier": null}]"#, r#"["a"]"#, r#""a""#, "["]
        {
            assert_eq!(
                read(&format!(r#"{{"batchItemFailures": {failures}}}"#)),
                None,
                "{failures}"
            );
        }
        assert_eq!(
            read(r#"{"batchItemFailures": [{"itemIdentifier": "a"}]}"#),
            Some(vec!["a".into()])
        );
    }
}

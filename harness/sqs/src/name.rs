//! Queue names, and the URLs and ARNs made of them.

/// The account that owns every queue.
pub const ACCOUNT: &str = "000000000000";
/// The region of every queue.
pub const REGION: &str = "us-east-1";

/// The ARN of the queue called `name`.
pub fn queue_arn(name: &str) -> String {
    format!("arn:aws:sqs:{REGION}:{ACCOUNT}:{name}")
}

/// The queue name in an ARN, if it is a queue's ARN.
pub(crate) fn in_arn(arn: &str) -> Option<&str> {
    match arn.split(':').collect::<Vec<_>>()[..] {
        ["arn", _, "sqs", _, _, name] => Some(name),
        _ => None,
    }
}

/// The queue name in a URL. A bare name is its own URL.
pub(crate) fn in_url(url: &str) -> &str {
    url.trim_end_matches('/').rsplit('/').next().unwrap_or_default()
}

/// Whether an HTTP path is a queue's own: an account's number and a name.
pub(crate) fn is_queue_path(path: &str) -> bool {
    let account = path.trim_matches('/').split_once('/').map(|(account, _)| account);
    account.is_some_and(|account| account.bytes().all(|byte| byte.is_ascii_digit()))
}

/// Whether `text` has the form of a queue name, a batch entry's id or a permission's label.
pub(crate) fn is_identifier(text: &str) -> bool {
    (1..=80).contains(&text.len())
        && text.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_-".contains(&byte))
}

//! A made-up value of the same form as a secret, so that code which parses it still starts.

use std::sync::LazyLock;

use regex::RegexSet;

/// What stands for a secret of no particular form.
pub(super) const WORD: &str = "made-up";

/// Each form, with a value of it.
const FORMS: [(&str, &str); 7] = [
    (r"(?i)^(true|false)$", "false"),
    (r"^-?\d{1,11}$", "1"),
    (r"^-?\d+\.\d+$", "1.0"),
    (r"(?i)^[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}$", "00000000-0000-4000-8000-000000000000"),
    (r"^[a-z]{2}(-[a-z]+)+-\d$", "us-east-1"),
    (r"^[\w.+-]+@[\w-]+(\.[\w-]+)+$", "made-up@mail.test"),
    (r"^[\w-]{16,}\.[\w-]{16,}\.[\w-]+$", "eyJhbGciOiJub25lIn0.e30.AAAA"),
];

/// Of `secret`, this keeps only the length of a key, and the service of an ARN.
pub(super) fn like(secret: &str) -> String {
    static PATTERNS: LazyLock<RegexSet> = LazyLock::new(|| {
        RegexSet::new(FORMS.map(|(pattern, _)| pattern)).expect("the patterns are valid")
    });
    if let Some(form) = PATTERNS.matches(secret).iter().next() {
        return FORMS[form].1.into();
    }
    // A cipher takes a key of one length only.
    let digits = secret.trim_end_matches('=');
    let is_base64 = |byte: u8| byte.is_ascii_alphanumeric() || b"+/-_".contains(&byte);
    match secret.splitn(4, ':').collect::<Vec<_>>()[..] {
        [""] => String::new(),
        ["arn", _, "s3", _] => format!("arn:aws:s3:::{WORD}"),
        ["arn", _, service, _] => format!("arn:aws:{service}:us-east-1:000000000000:{WORD}"),
        _ if secret.len() >= 12 && secret.bytes().all(|byte| byte.is_ascii_hexdigit()) => {
            "0".repeat(secret.len())
        }
        _ if secret.len() >= 24
            && secret.len().is_multiple_of(4)
            && digits.bytes().all(is_base64) =>
        {
            "A".repeat(digits.len()) + &secret[digits.len()..]
        }
        _ => WORD.into(),
    }
}

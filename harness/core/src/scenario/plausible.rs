//! A made-up value of the form that its name suggests, for a variable, a parameter or a field that nobody has given.

use dlq_drill_sqs::{ACCOUNT, REGION};

/// What every value of no particular form starts with.
pub const MADE_UP: &str = "made-up";

/// The words of `name` in lower case: `queueURL` and `QUEUE_URL` both have `queue` and `url`.
pub fn words(name: &str) -> Vec<String> {
    let mut spaced = String::new();
    for letter in name.chars() {
        if letter.is_uppercase() && spaced.ends_with(char::is_lowercase) {
            spaced.push(' ');
        }
        spaced.push(letter);
    }
    let words = spaced.split(|it: char| !it.is_ascii_alphanumeric()).filter(|it| !it.is_empty());
    words.map(str::to_lowercase).collect()
}

/// A name that is fit for any kind of place, and differs for each `name`.
pub fn label(name: &str) -> String {
    let words = words(&name.replace(MADE_UP, "")).join("-");
    format!("{MADE_UP}-{}", words[words.len().saturating_sub(40)..].trim_start_matches('-'))
}

/// None if `name` suggests no form. An address leads to no real server.
pub fn formed(name: &str) -> Option<String> {
    let (words, label) = (words(name), label(name));
    let has = |wanted: &str| wanted.split(' ').any(|it| words.iter().any(|word| word == it));
    let ends_in =
        |wanted: &str| wanted.split(' ').any(|it| words.last().is_some_and(|last| last == it));
    let arn =
        |service: &str, kind: &str| format!("arn:aws:{service}:{REGION}:{ACCOUNT}:{kind}{label}");
    let is_queue = has("queue sqs dlq");
    Some(match () {
        () if has("enable enabled") => "true".into(),
        () if has("debug disable disabled dry verbose") => "false".into(),
        () if ends_in("region") => REGION.into(),
        () if has("account") && ends_in("account id number") => ACCOUNT.into(),
        () if ends_in("level loglevel") => "INFO".into(),
        () if ends_in("port") => "443".into(),
        () if ends_in(
            "size count timeout ttl seconds minutes hours days ms retries attempts limit",
        ) =>
        {
            "10".into()
        }
        () if ends_in("name") && !has("host domain") => return None,
        () if is_queue && has("arn") => arn("sqs", ""),
        () if is_queue => format!("https://sqs.{REGION}.amazonaws.com/{ACCOUNT}/{label}"),
        () if has("topic sns") => arn("sns", ""),
        () if has("role") && has("arn") => format!("arn:aws:iam::{ACCOUNT}:role/{label}"),
        () if has("machine sfn workflow flow step") && has("arn") => arn("states", "stateMachine:"),
        () if has("secret") && has("arn") => arn("secretsmanager", "secret:"),
        () if ends_in("arn") => arn("lambda", "function:"),
        () if ends_in("url uri endpoint webhook") => format!("https://{label}.test"),
        () if has("host hostname domain") => format!("{label}.test"),
        () if ends_in("email sender recipient recipients") => format!("{label}@mail.test"),
        () => return None,
    })
}

pub fn text(name: &str) -> String {
    formed(name).unwrap_or_else(|| label(name))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_last_words_of_a_name_decide_the_form() {
        for (name, start) in [
            ("ordersQueueURL", "https://sqs."),
            ("QUEUE_NAME", "made-up-queue-name"),
            ("QUEUE_BATCH_SIZE", "10"),
            ("/shop/carrier-url", "https://made-up-shop-carrier-url.test"),
            ("URL_SIGNING_KEY", "made-up-url"),
            ("ALERTS_TOPIC", "arn:aws:sns:"),
            ("é", "made-up-"),
        ] {
            assert!(text(name).starts_with(start), "{name}: {}", text(name));
        }
    }
}

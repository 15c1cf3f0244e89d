//! What the name of an environment says about it.

use std::ops::Range;
use std::path::Path;
use std::sync::LazyLock;

use regex::Regex;

const PRODUCTION: [&str; 3] = ["prod", "production", "prd"];
/// The usual names of environments that are not production.
#[rustfmt::skip]
const LESSER: [&str; 26] = [
    "dev", "develop", "development", "test", "testing", "tst", "stage", "staging", "stg", "qa", "uat", "sit",
    "int", "integration", "sandbox", "sbx", "demo", "local", "preview", "perf", "nonprod", "preprod",
    "preproduction", "nonproduction", "nonprd", "ephemeral",
];

/// Where each word of `name` is. `MyAppProd2` has four. `non` and `pre` are part of the word after them.
pub fn word_spans(name: &str) -> impl Iterator<Item = Range<usize>> {
    static WORD: LazyLock<Regex> = LazyLock::new(|| {
        let word = r"(?i:(non|pre)[-_ .]?(production|prod|prd|live))|[A-Z]?[a-z]+|[A-Z]+|[0-9]+";
        Regex::new(word).expect("the pattern is valid")
    });
    WORD.find_iter(name).map(|word| word.range())
}

fn words(name: &str) -> Vec<String> {
    word_spans(name)
        .map(|span| name[span].to_lowercase().replace(['-', '_', ' ', '.'], ""))
        .collect()
}

fn is_lesser_word(word: &str) -> bool {
    LESSER.contains(&word) || ["nonlive", "prelive", "preprd"].contains(&word)
}

/// `live` counts only if no other environment is named with it, as in `live/dev`.
pub fn is_production(name: &str) -> bool {
    let words = words(name);
    words.iter().any(|word| PRODUCTION.contains(&&**word))
        || words.iter().any(|word| word == "live") && !words.iter().any(|word| is_lesser_word(word))
}

/// Whether `name` is plainly that of an environment which is not production.
pub fn is_lesser(name: &str) -> bool {
    !is_production(name) && words(name).iter().any(|word| is_lesser_word(word))
}

pub fn is_usual(name: &str) -> bool {
    is_production(name) || is_lesser(name)
}

/// Whether `word` is of a region's name, or of another thing that environments of one kind differ by.
fn is_qualifier(word: &str) -> bool {
    #[rustfmt::skip]
const QUALIFIERS: [&str; 37] = [
    "us", "eu", "ap", "ca", "sa", "af", "me", "il", "uk", "au", "cn", "emea", "apac", "gov", "east", "west", "north", "south",
    "central", "northeast", "southeast", "use", "usw", "euw", "euc", "dr", "primary", "secondary", "blue", "green", "aws",
    "account", "env", "environment", "a", "b", "c",
];
    QUALIFIERS.contains(&word) || word.parse::<u64>().is_ok()
}

/// Whether `name` is only that of an environment, like `prod-eu`, and not of something else, like `live-chat`.
pub fn is_plain(name: &str) -> bool {
    is_usual(name) && words(name).iter().all(|it| is_usual(it) || is_qualifier(it))
}

/// Whether `name` tells one deployment of an environment from another, as `eu-west-1` does.
pub fn is_a_region(name: &str) -> bool {
    let words = words(name);
    !words.is_empty() && words.iter().all(|it| is_qualifier(it))
}

/// Whether what is deployed under `name` usually serves production too, so that it never is only counted.
pub fn is_beside_production(name: &str) -> bool {
    #[rustfmt::skip]
const NAMES: [&str; 14] = [
    "dr", "disaster", "failover", "standby", "primary", "secondary", "shared", "common", "global", "core", "main", "master",
    "mgmt", "management",
];
    !is_lesser(name)
        && (is_a_region(name)
            || words(name).iter().any(|it| NAMES.contains(&&**it) || it.starts_with("prod")))
}

/// Whether `name` is production's, and not that of a trial of it like `prod-test`.
pub fn is_production_itself(name: &str) -> bool {
    is_production(name) && !words(name).iter().any(|it| is_lesser_word(it))
}

/// Whether the words of `part` stand together in `name`.
pub fn has_words(name: &str, part: &str) -> bool {
    let part = words(part);
    !part.is_empty() && words(name).windows(part.len()).any(|it| it == part)
}

/// Whether two names mean one environment, as `PROD` and `production` do, and `prod-eu` and `prod-us` do not.
pub fn is_same(one: &str, other: &str) -> bool {
    let is_bare = |name: &str| is_production(name) && words(name).len() == 1;
    one.eq_ignore_ascii_case(other) || is_bare(one) && is_bare(other)
}

/// The environment that the file of values at `path` is for, without the name of the `stack`, a template or a folder: `prod`
/// for `prod.tfvars`, `vars/prod/terraform.tfvars` and `shop-prod-params.json`, and `prod-eu` for `prod-eu.tfvars`.
pub fn in_path(path: &Path, stack: &Path) -> String {
    let (folder, own) = if stack.is_dir() {
        (stack, stack.file_name())
    } else {
        (stack.parent().unwrap_or(stack), stack.file_stem())
    };
    let own = own.filter(|it| *it != "template").or(folder.file_name());
    let own = own.map(|it| it.to_string_lossy()).filter(|it| !is_usual(it)).unwrap_or_default();
    const FILLERS: [&str; 18] = [
        "txt",
        "template",
        "properties",
        "toml",
        "samconfig",
        "tfvars",
        "json",
        "yaml",
        "yml",
        "auto",
        "terraform",
        "params",
        "parameters",
        "vars",
        "variables",
        "config",
        "cfg",
        "env",
    ];
    let way = crate::files::relative(path, folder);
    let steps: Vec<_> = way.iter().map(|it| it.to_string_lossy()).filter(|it| it != "..").collect();
    let bare = |step: &str| {
        let step = step
            .strip_prefix(&*own)
            .filter(|it| !it.starts_with(char::is_alphanumeric))
            .unwrap_or(step);
        let parts = step
            .split(['.', '-', '_'])
            .filter(|it| !it.is_empty() && !FILLERS.contains(&&*it.to_lowercase()));
        parts.collect::<Vec<_>>().join("-")
    };
    let names: Vec<_> = steps.iter().map(|it| bare(it)).filter(|it| !it.is_empty()).collect();
    let first = names.iter().position(|it| is_usual(it)).unwrap_or(names.len().saturating_sub(1));
    Some(names[first..].join("/")).filter(|it| !it.is_empty()).unwrap_or(super::DEFAULT.into())
}

/// Whether an input with this name, like `Stage` or `APP_ENV`, chooses the environment.
pub fn is_chooser(input: &str) -> bool {
    const AROUND: [&str; 16] = [
        "short",
        "code",
        "id",
        "node",
        "current",
        "name",
        "type",
        "app",
        "deploy",
        "deployment",
        "target",
        "aws",
        "tf",
        "tg",
        "terraform",
        "stack",
    ];
    let words = words(input);
    let mut own = words.iter().filter(|word| !AROUND.contains(&&***word));
    own.next().is_some_and(|word| ["env", "environment", "stage", "workspace"].contains(&&**word))
        && own.next().is_none()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn production_is_a_whole_word_that_follows_no_non_or_pre() {
        for name in [
            "prod",
            "PROD",
            "eu-production",
            "prd2",
            "ShopProd",
            "live",
            "live/queues",
            "live/prod",
        ] {
            assert!(is_production(name), "{name}");
        }
        for name in
            ["product", "nonprod", "non-prod", "Pre_Production", "PreProd", "live/dev", "delivery"]
        {
            assert!(!is_production(name), "{name}");
        }
    }

    #[test]
    fn an_input_chooses_the_environment_only_if_that_is_all_it_names() {
        assert!(
            ["Stage", "APP_ENV", "EnvironmentType", "environment_name"].map(is_chooser)
                == [true; 4]
        );
        assert!(
            ["environment_variables", "IsDevEnvironment", "name"].map(is_chooser) == [false; 3]
        );
    }
}

//! The parts of the manual that are made from the source: rules, keys, measures, causes and reasons.
//!
//! Each lies between two marker comments. Run with `INSTA_UPDATE=always` to write them anew.

use std::fs;

use dlq_drill::{Cause, Measure, Reason, Scenario};
use dlq_drill_core::scenario::spec::Bound;
use dlq_drill_core::units::Amount;
use serde_json::Value;
use strum::{EnumMessage, IntoEnumIterator};

use crate::support::{Sandbox, repository};

#[track_caller]
fn assert_current(page: &str, part: &str, text: &str) {
    let path = repository().join("docs").join(page);
    let old = fs::read_to_string(&path).unwrap();
    let (start, end) = (format!("<!-- {part}, generated from the source -->\n"), "<!-- end -->");
    let (before, rest) = old.split_once(&start).unwrap();
    let new = format!("{before}{start}\n{text}\n{end}{}", rest.split_once(end).unwrap().1);
    if std::env::var("INSTA_UPDATE").is_ok_and(|it| it == "always") {
        fs::write(path, new).unwrap();
    } else {
        assert!(old == new, "docs/{page} has old {part}: run this test with INSTA_UPDATE=always");
    }
}

fn table(head: &[&str], rows: impl IntoIterator<Item = Vec<String>>) -> String {
    let line = |cells: Vec<String>| format!("| {} |\n", cells.join(" | "));
    let rule = format!("|{}\n", "---|".repeat(head.len()));
    let head = line(head.iter().map(|it| it.to_string()).collect());
    [head, rule].into_iter().chain(rows.into_iter().map(line)).collect()
}

/// A variant's name, and its comment.
fn described(word: impl EnumMessage + std::fmt::Display) -> Vec<String> {
    vec![format!("`{word}`"), word.get_documentation().unwrap().replace('\n', " ")]
}

#[test]
fn measures_causes_and_reasons_are_current() {
    let measure = |measure| {
        let default = match Bound::default_for(measure) {
            Bound::Any => String::new(),
            Bound::AtMost(Amount::Count(count)) => count.to_string(),
            Bound::AtMost(Amount::Share(share)) => format!("{}%", share.billionths() / 10_000_000),
            other => panic!("no words for {other:?}"),
        };
        [described(measure), vec![default]].concat()
    };
    let head = ["Measure", "Meaning", "Default maximum"];
    assert_current("results.md", "measures", &table(&head, Measure::iter().map(measure)));
    let causes = table(&["Cause", "Meaning"], Cause::iter().map(described));
    assert_current("results.md", "causes", &causes);
    let reasons = table(&["Reason", "Meaning"], Reason::iter().map(described));
    assert_current("results.md", "reasons", &reasons);
}

#[test]
fn rules_are_current() {
    let sandbox = Sandbox::with(&[]);
    let list = sandbox.run(&["rule"]).expect(0, &[]).out;
    let rules: Vec<_> = list.lines().map(|line| line.split_once(' ').unwrap()).collect();
    let row = |(id, risk): &(&str, &str)| vec![format!("[`{id}`](#{id})"), risk.trim().to_string()];
    let pages = rules.iter().map(|(id, _)| sandbox.run(&["rule", id]).expect(0, &[]).out);
    let parts: Vec<_> =
        [table(&["Rule", "Risk"], rules.iter().map(row))].into_iter().chain(pages).collect();
    assert_current("rules.md", "rules", &parts.join("\n"));
}

/// The names of the definitions that `schema` refers to.
fn references<'a>(schema: &'a Value, names: &mut Vec<&'a str>) {
    let name = schema["$ref"].as_str().and_then(|it| it.rsplit('/').next());
    names.extend(name.filter(|name| !names.contains(name)));
    let fields = schema.as_object().into_iter().flat_map(|it| it.values());
    fields.chain(schema.as_array().into_iter().flatten()).for_each(|it| references(it, names));
}

/// The keys of a definition, in whichever of its forms they stand, each with its comment.
fn keys(definition: &Value) -> Vec<(&String, &Value, &str)> {
    let forms = ["oneOf", "anyOf"].into_iter().filter_map(|key| definition[key].as_array());
    let forms = forms.flatten().map(|form| (form, &form["description"]));
    let mut keys = Vec::new();
    for (form, comment) in [(definition, &Value::Null)].into_iter().chain(forms) {
        for (key, value) in form["properties"].as_object().into_iter().flatten() {
            keys.push((
                key,
                value,
                value["description"].as_str().or(comment.as_str()).unwrap_or(""),
            ));
        }
    }
    keys
}

#[test]
fn keys_are_current() {
    let schema: Value = serde_json::from_str(&Scenario::schema()).unwrap();
    let definitions = schema["definitions"].as_object().unwrap();
    let row = |(key, value, comment): (&String, &Value, &str)| {
        let mut names = Vec::new();
        references(value, &mut names);
        names.retain(|name| !keys(&definitions[*name]).is_empty());
        let links = names.iter().map(|name| format!(" See [{name}](#{}).", name.to_lowercase()));
        let meaning = comment.replace('\n', " ").replace('|', "\\|") + &links.collect::<String>();
        vec![format!("`{key}`"), meaning.trim().into()]
    };
    let section = |(name, definition): (&str, &Value)| {
        let rows: Vec<_> = keys(definition).into_iter().map(row).collect();
        (!rows.is_empty()).then(|| format!("## {name}\n\n{}", table(&["Key", "Meaning"], rows)))
    };
    let all =
        [("Top level", &schema)].into_iter().chain(definitions.iter().map(|(k, v)| (&**k, v)));
    assert_current("keys.md", "keys", &all.filter_map(section).collect::<Vec<_>>().join("\n"));
}

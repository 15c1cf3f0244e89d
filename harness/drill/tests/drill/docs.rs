//! The manual names all that the product has, and its examples and links work.

use std::fs;

use dlq_drill::{Cause, Measure, Scenario};
use serde_json::Value;

use crate::support::{Ran, Sandbox, drill, repository};

fn page(name: &str) -> String {
    fs::read_to_string(repository().join(name)).unwrap()
}

/// Every key and every word that `schema` allows.
fn vocabulary(schema: &Value, words: &mut Vec<String>) {
    words
        .extend(schema["properties"].as_object().into_iter().flatten().map(|(key, _)| key.clone()));
    let choices = schema["enum"].as_array().into_iter().flatten().chain(schema.get("const"));
    words.extend(choices.filter_map(Value::as_str).map(String::from));
    let children = schema
        .as_object()
        .into_iter()
        .flat_map(|it| it.values())
        .chain(schema.as_array().into_iter().flatten());
    children.for_each(|child| vocabulary(child, words));
}

#[test]
fn the_reference_has_every_key_and_word() {
    let (mut words, results) = (Vec::new(), page("docs/results.md"));
    vocabulary(&serde_json::from_str(&Scenario::schema()).unwrap(), &mut words);
    assert!(words.len() > 100);
    let reference = page("docs/scenarios.md") + &page("docs/places.md") + &results;
    words.retain(|word| {
        !reference.contains(&format!("`{word}`")) && !reference.contains(&format!("{word}: "))
    });
    assert_eq!(words, [""; 0]);
}

#[test]
fn the_reference_s_examples_pass() {
    for reference in ["docs/scenarios.md", "docs/places.md"].map(page) {
        drill(reference.split("```yaml").nth(1).unwrap().split("```").next().unwrap())
            .assert_passed();
    }
}

#[test]
fn links_lead_somewhere_and_the_catalogue_s_index_is_complete() {
    let pages = fs::read_dir(repository().join("docs")).unwrap().map(|entry| entry.unwrap().path());
    for path in pages
        .filter(|path| path.extension().is_some_and(|it| it == "md"))
        .chain([repository().join("README.md")])
    {
        let text = fs::read_to_string(&path).unwrap();
        for link in text
            .split("](")
            .skip(1)
            .filter_map(|rest| rest.split([')', '#']).next())
            .filter(|it| !it.starts_with("https:"))
        {
            assert!(path.with_file_name(link).exists(), "{} links to {link}", path.display());
        }
    }
    let index = page("docs/lessons.md");
    for entry in ["basics", "lessons"]
        .into_iter()
        .flat_map(|it| fs::read_dir(repository().join("scenarios").join(it)).unwrap())
    {
        let name = entry.unwrap().file_name().into_string().unwrap();
        assert!(index.contains(&format!("/{name})")), "{name}");
    }
}

#[test]
fn each_rust_example_is_run() {
    let doctests = page("harness/drill/src/lib.rs");
    // A doctest cannot be a test's `main`, so the example crate runs a copy of that one.
    let copy = page("examples/rust-relay/tests/scenarios.rs");
    for entry in fs::read_dir(repository().join("docs")).unwrap() {
        let name = format!("docs/{}", entry.unwrap().file_name().display());
        let text = if name.ends_with(".md") { page(&name) } else { continue };
        for block in text.split("```rust").skip(1) {
            assert!(doctests.contains(&format!("{name}\")]")), "{name} is no doctest");
            let (flags, code) = block.split("```").next().unwrap().split_once('\n').unwrap();
            let code = code.trim_start_matches("// tests/drills.rs\n");
            assert!(flags.is_empty() || copy.contains(code), "nothing runs {code}");
        }
    }
}

#[test]
fn the_search_in_the_manual_finds_what_the_manual_says() {
    let manual = page("docs/search.md");
    let yaml = manual.split("```yaml").nth(1).unwrap().split("```").next().unwrap();
    let found = dlq_drill::Search::new(crate::support::prepare(yaml))
        .run()
        .unwrap()
        .counterexample
        .unwrap();
    assert_eq!(found.outcome.findings[0].cause, Cause::DeadLetterWriteFailed);
    assert_eq!(
        (found.outcome.measure(Measure::Produced), found.yaml.matches("- outage").count()),
        (Some(1.0), 2)
    );
}

/// Runs each command of the `console` blocks of a page, which must print the lines below it.
fn run_console_blocks(name: &str, sandbox: &Sandbox) -> usize {
    let page = page(name);
    let blocks = page.split("```console\n").skip(1).map(|rest| rest.split("```").next().unwrap());
    let commands: Vec<_> = blocks.flat_map(|block| block.split("$ ").skip(1)).collect();
    for (command, lines) in commands.iter().map(|block| block.split_once('\n').unwrap()) {
        let printed = match command.split(' ').collect::<Vec<_>>()[..] {
            ["dlq-drill", ref arguments @ ..] => sandbox.run(arguments).out,
            ref other => {
                Ran::from(
                    std::process::Command::new(other[0])
                        .args(&other[1..])
                        .current_dir(sandbox.0.path())
                        .output()
                        .unwrap(),
                )
                .expect(0, &[])
                .out
            }
        };
        lines
            .lines()
            .for_each(|line| assert!(printed.contains(line), "no {line:?} in:\n{printed}"));
    }
    commands.len()
}

fn with_the_example() -> Sandbox {
    let sandbox = Sandbox::with(&[]);
    for file in
        ["shop/template.yaml", "shop/src/shop.py", "careless/template.yaml", "careless/src/ship.py"]
    {
        let file = format!("examples/{file}");
        sandbox.write(&file, page(&file));
    }
    sandbox
}

#[test]
#[ignore = "slow: it drills a Python handler through weeks"]
fn each_command_of_the_tutorial_prints_the_lines_below_it() {
    assert_eq!(run_console_blocks("docs/tutorial.md", &Sandbox::copy_of("examples/shop")), 8);
}

#[test]
fn so_does_each_of_the_page_on_commands() {
    assert_eq!(run_console_blocks("docs/command-line.md", &Sandbox::with(&[])), 2);
}

#[test]
fn the_example_on_results_ends_as_the_page_says() {
    let page = page("docs/results.md");
    let yaml = page.split("```yaml\n").nth(1).unwrap().split("```").next().unwrap();
    let outcome = crate::support::prepare(yaml).run().unwrap();
    assert_eq!(outcome.measure(Measure::AgedOut), Some(10.0));
    assert_eq!(outcome.verdict, dlq_drill::Verdict::Fail);
}

#[test]
fn so_does_each_of_the_page_on_scans() {
    assert_eq!(run_console_blocks("docs/scan.md", &with_the_example()), 3);
}

#[test]
#[ignore = "slow: it starts Python for each of many drills"]
fn the_page_on_code_finds_its_line_and_the_failure_replays() {
    let sandbox = with_the_example();
    assert_eq!(run_console_blocks("docs/code.md", &sandbox), 1);
    sandbox.run(&["run", "reports/Orders-to-Shipper/code.yaml"]).expect(1, &["Events were lost"]);
}

#[test]
fn the_readme_s_output_is_real() {
    let (readme, sandbox) = (page("README.md"), with_the_example());
    let first = |fence| readme.split(fence).nth(1).unwrap().split("```").next().unwrap();
    let command = first("```sh\ncargo run -- ").split('#').next().unwrap();
    let arguments: Vec<_> = command.split_whitespace().collect();
    sandbox.write(arguments[1], page(arguments[1]));
    sandbox.run(&arguments).expect(0, &first("```text\n").lines().collect::<Vec<_>>());
    assert!(sandbox.read("reports/long-outage/report.html").contains("11,880"));
    assert_eq!(run_console_blocks("README.md", &sandbox), 3);
}

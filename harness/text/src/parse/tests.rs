use proptest::prelude::*;

use super::*;
use crate::write::inline;

fn long_form(name: &str) -> String {
    format!("Long{name}")
}

fn read(text: &str) -> String {
    inline(&lenient(text, long_form).unwrap().to_yaml())
}

#[test]
fn what_libyaml_allows_is_read() {
    for (text, expected) in [
        ("a:\n  b: [\n    1,\n]\n", "{ a: { b: [1] } }"),
        ("a:\n  b: { c: 1,\n  d: 2 }\n", "{ a: { b: { c: 1, d: 2 } } }"),
        ("a:\n  b: 'one\ntwo'\n", "{ a: { b: one two } }"),
        ("a: !Join [-, [x, -]]", "{ a: { LongJoin: [\"-\", [x, \"-\"]] } }"),
        ("a: 'é'# one\nb: [1]# two", "{ a: é, b: [1] }"),
        ("a: 1\u{2028}\nb: 2\u{85}c: 3", "{ a: 1, b: 2, c: 3 }"),
        ("a:\t1\n", "{ a: 1 }"),
        ("a: |-\n  ends with the file", "{ a: ends with the file }"),
    ] {
        assert_eq!(read(text), expected);
    }
}

#[test]
fn only_a_lenient_reading_takes_tags_repeated_keys_and_any_merge() {
    for (text, expected, refusal) in [
        ("a: !Tag 5", "{ a: { LongTag: '5' } }", "the tag `!Tag`"),
        ("a: !Tag\nb: 1", "{ a: { LongTag: '' }, b: 1 }", "the tag `!Tag`"),
        ("a: 1\nb: 2\na: 3", "{ a: 3, b: 2 }", "`a` is given twice"),
        ("<<: text\na: 1", "{ a: 1 }", "merges maps only"),
    ] {
        assert_eq!(read(text), expected);
        assert!(strict(text, 0).unwrap_err().message.contains(refusal), "{text}");
    }
}

#[test]
fn a_span_covers_all_that_would_be_replaced() {
    let text = "é: &x 'one' # why\nb: !Tag [1] # why\nc: |\n  two\nd: *x\ne:\n";
    let tree = lenient(text, long_form).unwrap();
    let spans: Vec<_> = tree.pairs().iter().map(|(_, it)| text[it.span.clone()].trim()).collect();
    assert_eq!(spans, ["&x 'one'", "!Tag [1]", "|\n  two", "&x 'one'", ""]);
}

#[test]
fn json_may_have_comments_and_knows_its_lines() {
    let tree = json("{\r\n\t// why\r\n\t\"é\": [1, \"2\", null,],\r\n}").unwrap();
    assert_eq!(inline(&tree.to_yaml()), "{ é: [1, '2', null] }");
    let start = tree.locate("é/1").start;
    assert_eq!((start.line, start.column), (3, 10));
}

#[test]
fn an_alias_cannot_nest_deeper_than_text_may() {
    let nested = |depth, inner| format!("{}{inner}{}", "[".repeat(depth), "]".repeat(depth));
    let text = |depth| format!("a: &a {}\nb: {}", nested(50, "1"), nested(depth, "*a"));
    strict(&text(49), 0).unwrap();
    assert!(strict(&text(50), 0).unwrap_err().message.contains("more than 100 deep"));
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 5000, ..crate::seeded() })]

    #[test]
    fn malformed_text_gets_a_place_and_no_panic(
        text in r#"([-:{}\[\],&*!|>'"%#?\\\n\r \taé]|: |- |\n  |!T |&a |\*a|<<: |---){0,16}"#,
    ) {
        for read in [strict(&text, 0), lenient(&text, long_form), json(&text)] {
            match read {
                Ok(tree) => prop_assert!(text.get(tree.span).is_some()),
                Err(problem) => prop_assert!(problem.mark.is_some()),
            }
        }
    }
}

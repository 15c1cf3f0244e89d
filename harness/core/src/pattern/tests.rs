use proptest::prelude::*;
use serde_json::{Value, json};

use super::Pattern;

#[track_caller]
fn assert_sorts(test: Value, matching: &[Value], others: &[Value]) {
    let pattern = Pattern::read(&json!({"a": {"b": [test]}})).unwrap();
    for (values, is_match) in [(matching, true), (others, false)] {
        for value in values {
            assert_eq!(pattern.matches(&json!({"a": {"b": value}})), is_match, "{value}");
        }
    }
}

#[test]
fn values_match_exactly_and_by_type() {
    assert_sorts(json!("5"), &[json!("5"), json!(["4", "5"])], &[json!(5), json!("55"), json!([])]);
    assert_sorts(json!(5), &[json!(5), json!(5.0)], &[json!("5"), json!(null)]);
    assert_sorts(json!(null), &[json!(null)], &[json!(""), json!("null")]);
    assert_sorts(json!("Gold"), &[], &[json!("gold"), json!({"Gold": 1})]);
}

#[test]
fn each_operator_takes_what_it_says() {
    assert_sorts(json!({"prefix": "eu"}), &[json!("eu"), json!("eu-1")], &[json!("EU"), json!(1)]);
    assert_sorts(
        json!({"suffix": {"equals-ignore-case": ".PNG"}}),
        &[json!("a.png")],
        &[json!("png")],
    );
    assert_sorts(
        json!({"wildcard": "a*b*a"}),
        &[json!("aba"), json!("axbxa")],
        &[json!("ab"), json!("aa")],
    );
    assert_sorts(json!({"wildcard": r"a\*"}), &[json!("a*")], &[json!("ab")]);
    assert_sorts(
        json!({"numeric": [">", 0, "<=", 5]}),
        &[json!(5), json!(0.1)],
        &[json!(0), json!("3")],
    );
    assert_sorts(json!({"cidr": "10.0.0.0/24"}), &[json!("10.0.0.255")], &[json!("10.0.1.0")]);
    assert_sorts(
        json!({"anything-but": ["x", "y"]}),
        &[json!("z"), json!(["x", "z"])],
        &[json!("x")],
    );
    assert_sorts(json!({"anything-but": {"prefix": ["x", "y"]}}), &[json!("zx")], &[json!("yz")]);
    assert_sorts(json!({"exists": true}), &[json!(null), json!(0)], &[json!({"c": 1}), json!([])]);
}

#[test]
fn an_absent_field_matches_only_exists_false() {
    let matches = |test| Pattern::read(&json!({"a": {"b": [test]}})).unwrap().matches(&json!({}));
    assert!(matches(json!({"exists": false})));
    assert!(!matches(json!({"anything-but": "x"})) && !matches(json!(null)));
}

#[test]
fn or_is_needed_beside_the_other_fields_and_dots_nest() {
    let pattern = Pattern::read(&json!({"a.b": [1], "$or": [{"c": [1]}, {"d": [1]}]})).unwrap();
    assert!(pattern.matches(&json!({"a": {"b": 1}, "d": 1})));
    assert!(pattern.matches(&json!({"a.b": 1, "c": 1})));
    assert!(!pattern.matches(&json!({"a": {"b": 1}})) && !pattern.matches(&json!({"c": 1})));
}

#[test]
fn what_aws_refuses_is_refused() {
    let tests = [
        json!({"prefx": "a"}),
        json!({"numeric": ["<", 1, ">", 0]}),
        json!({"wildcard": "a**"}),
        json!({"exists": "yes"}),
        json!({"anything-but": null}),
        json!([1]),
    ];
    let patterns = [json!({}), json!({"a": "b"}), json!({"a": []}), json!({"$or": [{"a": [1]}]})];
    for pattern in tests.map(|test| json!({"a": [test]})).into_iter().chain(patterns) {
        assert!(Pattern::read(&pattern).is_err(), "{pattern}");
    }
}

proptest! {
    #![proptest_config(crate::seeded())]

    #[test]
    fn anything_but_is_the_opposite_of_its_operator(
        operator in prop::sample::select(vec!["prefix", "suffix", "wildcard", "equals-ignore-case"]),
        operand in "[ab]{1,2}(\\*[ab])?",
        text in "[abA]{0,4}",
    ) {
        let matches = |test| Pattern::read(&json!({"a": [test]})).unwrap().matches(&json!({"a": text}));
        prop_assert_ne!(matches(json!({operator: operand})), matches(json!({"anything-but": {operator: operand}})));
    }
}

//! The form of what is made up for a handler, as far as its code has shown it: events, replies, parameters and secrets.
//!
//! All of them hang from one root, and a part is named by its way from there, like `event/order/0/id`.

use dlq_drill_core::scenario::plausible;
use indexmap::IndexMap;
use serde::Deserialize;
use serde_json::{Value, json};

/// The field by which a probe knows a made-up object, and where that is.
const MARK: &str = "dlq-drill-at";
/// Stands for an id that is a number, until the body is text.
const NUMERIC_ID: &str = "dlq-drill-numeric-id";
/// When a scenario starts, so that no event is stale.
const NOW: (&str, u64) = ("2026-01-05T00:00:00Z", dlq_drill_core::time::EPOCH / 1000);
/// Code that walks whatever it is given would have no end.
const DEEPEST: usize = 12;

/// How the code has used a value.
#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Form {
    Text,
    Id,
    Time,
    Url,
    Number,
    Flag,
    Object,
    List,
    /// Text that holds JSON.
    Json,
}

/// One thing that is known or guessed of the value `at` a way from the root.
#[derive(Clone, Debug, PartialEq)]
pub(super) enum Mend {
    Form { at: String, form: Form },
    Value { at: String, value: Value },
}

#[derive(Clone, Debug, PartialEq)]
pub(super) enum Shape {
    Leaf(Form),
    Fixed(Value),
    Object(IndexMap<String, Shape>),
    List(Box<Shape>),
    Json(Box<Shape>),
}

/// How a shape becomes text.
#[derive(Clone, Copy)]
pub(super) struct Style {
    /// Whether its objects tell a probe where they are.
    pub is_marked: bool,
    /// Which of its fields hold the event's id.
    pub ids: Ids,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Ids {
    /// It is no event.
    None,
    WhereNamed,
    /// For code that passes on only fields with other names.
    Everywhere,
}

pub(super) fn step(name: &str) -> String {
    name.replace('~', "~0").replace('/', "~1")
}

impl Mend {
    pub fn at(&self) -> &str {
        let (Self::Form { at, .. } | Self::Value { at, .. }) = self;
        at
    }

    /// An event is always an object, and keeps the field that has its id.
    fn can_be_made(&self) -> bool {
        let steps: Vec<_> = self.at().split('/').collect();
        let keeps_id =
            matches!(self, Self::Form { form: Form::Text | Form::Id | Form::Number, .. })
                && steps.len() == 2;
        steps.len() <= DEEPEST
            && !matches!(steps[..], ["event", "0", ..])
            && (keeps_id || !matches!(steps[..], ["event", "id", ..]))
    }
}

impl Shape {
    pub fn of<'a>(mends: impl IntoIterator<Item = &'a Mend>) -> Self {
        let mut root = Self::Object(IndexMap::new());
        for mend in mends.into_iter().filter(|it| it.can_be_made()) {
            // A value that a filter gives has no parts, though code may take its first letter.
            let is_fixed = |(end, _)| matches!(root.get(&mend.at()[..end]), Some(Self::Fixed(_)));
            let is_of_a_label =
                mend.at().starts_with("labels/") && mend.at().matches('/').count() > 1;
            if is_of_a_label
                || mend.at().match_indices('/').any(is_fixed)
                    && !mend.at().starts_with("attributes/")
            {
                continue;
            }
            // What lies below a message attribute is its envelope's own.
            let depth = if mend.at().starts_with("attributes/") { 2 } else { DEEPEST };
            let part = mend.at().split('/').take(depth).fold(&mut root, Self::child);
            let is_open = matches!(part, Self::Leaf(Form::Text));
            match mend {
                Mend::Value { value, .. } if matches!(part, Self::Leaf(_) | Self::Fixed(_)) => {
                    *part = Self::Fixed(value.clone())
                }
                _ if depth == 2 => {}
                Mend::Form { form: Form::Object, .. } if is_open => {
                    *part = Self::Object(IndexMap::new())
                }
                Mend::Form { form: Form::List, .. } if is_open => {
                    *part = Self::List(Self::Leaf(Form::Text).into())
                }
                Mend::Form { form: Form::Json, .. } if is_open => {
                    *part = Self::Json(Self::Object(IndexMap::new()).into())
                }
                Mend::Form { form, .. } if is_open => *part = Self::Leaf(*form),
                _ => {}
            }
        }
        root
    }

    /// Its part at `step`. It becomes a list or an object if it has to.
    fn child(&mut self, step: &str) -> &mut Self {
        match self {
            Self::Leaf(_) | Self::Fixed(_) | Self::Object(_) if step == "0" => {
                *self = Self::List(Self::Leaf(Form::Text).into())
            }
            Self::Leaf(_) | Self::Fixed(_) | Self::List(_) if step != "0" => {
                *self = Self::Object(IndexMap::new())
            }
            _ => {}
        }
        match self {
            Self::Json(inner) => inner.child(step),
            Self::List(item) => item,
            Self::Object(fields) => fields
                .entry(step.replace("~1", "/").replace("~0", "~"))
                .or_insert(Self::Leaf(Form::Text)),
            Self::Leaf(_) | Self::Fixed(_) => unreachable!("it has just been replaced"),
        }
    }

    pub fn fields(&self) -> impl Iterator<Item = (&String, &Self)> {
        let fields = match self {
            Self::Object(fields) => Some(fields),
            Self::Json(inner) if let Self::Object(fields) = &**inner => Some(fields),
            _ => None,
        };
        fields.into_iter().flatten()
    }

    pub fn get(&self, at: &str) -> Option<&Self> {
        at.split('/').try_fold(self, |part, own| match part {
            Self::List(item) if own == "0" => Some(&**item),
            _ => part.fields().find(|(name, _)| step(name) == own).map(|(_, it)| it),
        })
    }

    /// The way to each value that is still any text, with its name.
    pub fn open_leaves(&self, at: &str, name: &str) -> Vec<(String, String)> {
        let below =
            |own: &str| if at.is_empty() { step(own) } else { format!("{at}/{}", step(own)) };
        match self {
            Self::Leaf(Form::Text) => vec![(at.into(), name.into())],
            Self::List(item) => item.open_leaves(&below("0"), name),
            _ => self.fields().flat_map(|(own, it)| it.open_leaves(&below(own), own)).collect(),
        }
    }

    /// It as a body, a parameter or a variable. It is `at` that way from the root, and called `name`.
    pub fn text(&self, at: &str, name: &str, style: Style) -> String {
        let mut value = self.json(at, name, style);
        if let Some(fields) = value.as_object_mut().filter(|_| style.is_marked) {
            fields.insert(MARK.into(), at.into());
        }
        let text = value.as_str().map_or_else(|| value.to_string(), String::from);
        text.replace(
            &format!("\"{NUMERIC_ID}\""),
            if self.is_an_event(at) { "{{id}}" } else { "1" },
        )
    }

    fn is_an_event(&self, at: &str) -> bool {
        at.starts_with("event")
    }

    /// Whether an event of this shape needs an id that is a number.
    pub fn has_numeric_id(&self, name: &str) -> bool {
        match self {
            Self::Leaf(form) => *form == Form::Number && is_named_like_an_id(name),
            Self::List(item) => item.has_numeric_id(name),
            _ => self.fields().any(|(own, it)| it.has_numeric_id(own)),
        }
    }

    fn json(&self, at: &str, name: &str, style: Style) -> Value {
        match self {
            Self::Fixed(value) => value.clone(),
            Self::Object(fields) => fields
                .iter()
                .map(|(own, it)| (own, it.json(&format!("{at}/{}", step(own)), own, style)))
                .collect(),
            Self::List(item) => json!([item.json(&format!("{at}/0"), name, style)]),
            Self::Json(inner) => inner.text(at, name, style).into(),
            Self::Leaf(form) => leaf(*form, name, style.ids),
        }
    }
}

fn ends_in(name: &str, wanted: &str) -> bool {
    plausible::words(name).last().is_some_and(|last| wanted.split(' ').any(|it| it == last))
}

fn is_named_like_an_id(name: &str) -> bool {
    ends_in(name, "id ids uuid guid key pk sk ref reference") && plausible::formed(name).is_none()
}

fn leaf(form: Form, name: &str, ids: Ids) -> Value {
    let label = plausible::label(name);
    let is_a_time = ends_in(name, "time timestamp at datetime created updated");
    match (form, ids) {
        (Form::Flag, _) => true.into(),
        (Form::Number, _) if is_a_time => NOW.1.into(),
        (Form::Number, _) if is_named_like_an_id(name) => NUMERIC_ID.into(),
        (Form::Number, _) => 1.into(),
        (Form::Url, _) => format!("https://{label}.test").into(),
        (Form::Time, _) => NOW.0.into(),
        (_, Ids::None) if ends_in(name, "ok success") => true.into(),
        (_, _) if is_a_time => NOW.0.into(),
        (_, _) if ends_in(name, "date") => NOW.0[..10].into(),
        (_, Ids::None) => plausible::text(name).into(),
        (Form::Id, _) => "{{id}}".into(),
        _ if is_named_like_an_id(name) => "{{id}}".into(),
        // The name of a place must be the same in every event.
        _ if plausible::words(name)
            .iter()
            .any(|it| ["bucket", "table", "queue", "topic"].contains(&&**it)) =>
        {
            plausible::text(name).into()
        }
        (_, Ids::Everywhere) if ends_in(name, "arn") => (plausible::text(name) + "-{{id}}").into(),
        (_, Ids::Everywhere)
            if let Some(formed) = plausible::formed(name).filter(|it| it.ends_with(".test")) =>
        {
            match formed.contains("://") {
                true => (formed + "/{{id}}").into(),
                false => format!("{{{{id}}}}.{formed}").into(),
            }
        }
        _ if let Some(formed) = plausible::formed(name) => formed.into(),
        (_, Ids::WhereNamed) => format!("{label}-{{{{seq}}}}").into(),
        (_, Ids::Everywhere) => format!("{label}-{{{{id}}}}").into(),
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn event(mends: &[(&str, Form)], style: Style) -> String {
        let mends: Vec<_> = mends
            .iter()
            .map(|(at, form)| Mend::Form { at: format!("event/{at}"), form: *form })
            .collect();
        Shape::of(&mends).get("event").unwrap().text("event", "event", style)
    }

    #[test]
    fn a_value_takes_the_form_in_which_it_was_used() {
        let style = Style { is_marked: false, ids: Ids::WhereNamed };
        let mends = [
            ("order", Form::Text),
            ("order/lines/0/qty", Form::Number),
            ("Message", Form::Json),
            ("Message/orderId", Form::Text),
            ("order", Form::Text),
        ];
        assert_eq!(
            event(&mends, style),
            r#"{"order":{"lines":[{"qty":1}]},"Message":"{\"orderId\":\"{{id}}\"}"}"#
        );
        assert_eq!(event(&[("user_id", Form::Number)], style), r#"{"user_id":{{id}}}"#);
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn whatever_was_asked_for_last_is_there_and_the_event_is_json(ways in prop::collection::vec("[ab](/[ab0]){0,4}", 1..8)) {
            let mends: Vec<_> = ways.iter().map(|it| (&**it, Form::Text)).collect();
            let text = event(&mends, Style { is_marked: true, ids: Ids::Everywhere });
            let json: Value = serde_json::from_str(&text).unwrap();
            let last = format!("/{}", ways[ways.len() - 1]);
            prop_assert!(json.pointer(&last).is_some(), "{} in {}", last, text);
        }
    }
}

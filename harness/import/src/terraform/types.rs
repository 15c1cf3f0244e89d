//! A variable's type, which converts its value and fills in the defaults of `optional` attributes.

use hcl_edit::expr::{Expression, ObjectKey};

use super::expressions::{Scope, unified};
use super::functions::to_set;
use crate::value::{Data, Family, Value};

/// `value` as `kind` says. What does not fit is left as it is: Terraform would refuse it.
pub(super) fn convert(value: Value, kind: &Expression, scope: &Scope) -> Value {
    if value.is_null() || value.is_unknown() || !scope.budget().spend(1) {
        return value;
    }
    let call = kind.as_func_call();
    let name =
        call.map(|call| call.name.name.as_str()).or(kind.as_variable().map(|name| name.as_str()));
    let inner = call.and_then(|call| call.args.get(0));
    let each = |item: &Value| {
        inner.map_or_else(|| item.clone(), |inner| convert(item.clone(), inner, scope))
    };
    let converted = match (name.unwrap_or_default(), &value.data) {
        ("string", Data::Bool(_) | Data::Number(_)) => value.text().map(Value::from),
        ("number", Data::Text(_)) => value.number().map(Value::from),
        ("bool", Data::Text(_)) => match value.text().as_deref() {
            Some("true" | "1") => Some(true.into()),
            Some("false" | "0") => Some(false.into()),
            _ => None,
        },
        ("list", Data::List(items) | Data::Set(items)) => {
            Some(Value::list(unified(items.iter().map(each))))
        }
        ("set", Data::List(items)) => Some(to_set(items.iter().map(each))),
        ("map", Data::Map(map)) => {
            Some(Value::map(map.keys().zip(unified(map.values().map(each)))))
        }
        ("object", Data::Map(_)) => inner.and_then(Expression::as_object).map(|attributes| {
            Value::map(attributes.iter().filter_map(|(key, kind)| {
                let name = match key {
                    ObjectKey::Ident(name) => name.as_str(),
                    ObjectKey::Expression(name) => name.as_str()?,
                };
                let mut given = value
                    .entry(name)
                    .cloned()
                    .or_else(|| Some(Value::attribute(value.source.as_ref()?, name)))
                    .unwrap_or_default();
                let mut kind = kind.expr();
                if let Some(optional) =
                    kind.as_func_call().filter(|call| call.name.name.as_str() == "optional")
                {
                    kind = optional.args.get(0)?;
                    let default = optional.args.get(1).map(|default| scope.value(default));
                    given = given.or(default.unwrap_or_default());
                }
                Some((name, convert(given, kind, scope)))
            }))
        }),
        _ => None,
    };
    converted.map_or_else(
        || value.clone(),
        |converted| {
            let family = if name == Some("object") { Family::Literal } else { Family::Typed };
            value.with_data(converted.data).of_family(family)
        },
    )
}

/// Whether `--var` gives such a variable as an expression, and not as text.
pub(super) fn is_complex(kind: &Expression) -> bool {
    kind.is_func_call()
        || kind.as_variable().is_some_and(|name| ["list", "map", "any"].contains(&name.as_str()))
}

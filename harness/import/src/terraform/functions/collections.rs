//! Functions on lists, sets and maps. Most work on a collection whose items are unknown.

use std::slice::from_ref;

use super::{Answer, Miss, Needed, require};
use crate::budget::Budget;
use crate::terraform::expressions::{equal, pairs, truth, unified};
use crate::terraform::references::index;
use crate::unknown::{self, Blank};
use crate::value::{Data, Family, Value};

fn items(list: &Value) -> Result<&[Value], Miss> {
    list.is_list().then(|| list.items()).needed()
}

fn texts(list: &Value) -> Result<Vec<String>, Miss> {
    items(list)?.iter().map(|item| item.text().needed()).collect()
}

/// `values` without repeats. The error is an unknown value, if one of them may equal another.
fn distinct(values: impl IntoIterator<Item = Value>) -> Result<Vec<Value>, Value> {
    let mut seen = std::collections::HashSet::new();
    let mut kept = Vec::new();
    for value in values {
        let json = value.to_json().to_string();
        if let Some(unknown) =
            unknown::blanks(&json).find(|blank| matches!(blank, Blank::Unknown(_)))
        {
            return Err(unknown.first_unknown().into());
        }
        kept.extend(seen.insert(json).then_some(value));
    }
    Ok(kept)
}

pub(in crate::terraform) fn to_set(values: impl IntoIterator<Item = Value>) -> Value {
    distinct(unified(values)).map_or_else(
        |unknown| unknown,
        |mut values| {
            let number =
                |value: &Value| if let Data::Number(number) = value.data { number } else { 0.0 };
            values.sort_by(|one, other| {
                number(one).total_cmp(&number(other)).then_with(|| one.spelt().cmp(&other.spelt()))
            });
            Value::new(Data::Set(values.into()))
        },
    )
}

fn flatten(list: &Value, flat: &mut Vec<Value>) -> Result<(), Miss> {
    for item in items(list)? {
        match item.data {
            Data::List(_) | Data::Set(_) | Data::Unknown(_) => flatten(item, flat)?,
            _ => flat.push(item.clone()),
        }
    }
    Ok(())
}

/// Whether any of `truths` is `wanted`, if that is known.
fn any(truths: impl Iterator<Item = Value>, wanted: bool) -> Result<bool, Miss> {
    let truths: Vec<_> = truths.map(|value| truth(&value.or(false.into()))).collect();
    (truths.contains(&Some(wanted)) || !truths.contains(&None))
        .then(|| truths.contains(&Some(wanted)))
        .needed()
}

pub(super) fn call(name: &str, arguments: &[Value], budget: &Budget) -> Answer {
    let count = |value: &Value| {
        let number = value.number().filter(|number| *number >= 0.0 && number.fract() == 0.0);
        Ok(number.needed()? as usize)
    };
    let lists = || arguments.iter().map(items).collect::<Result<Vec<_>, _>>();
    let sorted = |map: &Value| pairs(map).filter(|_| map.as_map().is_some()).needed();
    let is_blank =
        |value: &Value| Ok(value.is_null() || truth(&equal(value, &"".into())).needed()?);
    Ok(match (name, arguments) {
        ("nonsensitive", [value]) => value.clone(),
        ("tolist" | "toset" | "tomap", [value]) if value.is_null() => value.clone(),
        ("tomap", [map]) => {
            let entries = map.as_map().needed()?;
            Value::map(entries.keys().zip(unified(entries.values().cloned())))
                .written_as(map)
                .of_family(Family::Typed)
        }
        ("tolist", [list]) => Value::list(unified(items(list)?.to_vec())),
        ("toset", [list]) => to_set(items(list)?.to_vec()),
        ("length", [text]) if matches!(text.data, Data::Text(_)) => {
            (text.text().needed()?.chars().count() as f64).into()
        }
        ("length", [collection]) => (pairs(collection).needed()?.len() as f64).into(),
        ("keys", [map]) => Value::list(sorted(map)?.into_iter().map(|(key, _)| key)),
        ("values", [map]) => Value::list(sorted(map)?.into_iter().map(|(_, value)| value)),
        ("lookup", [map, key, default @ ..]) => {
            map.as_map().and(key.text()).needed()?;
            index(map, key).ok().or(default.first().cloned()).needed()?
        }
        ("merge", maps) => {
            require(maps.iter().all(|map| map.is_null() || map.as_map().is_some()))?;
            Value::map(maps.iter().flat_map(Value::entries).map(|(key, it)| (key, it.clone())))
        }
        ("zipmap", [keys, values]) => {
            let (keys, values) = (texts(keys)?, items(values)?);
            require(keys.len() == values.len())?;
            Value::map(keys.into_iter().zip(values.to_vec()))
        }
        ("concat", _) if arguments.iter().all(|it| it.family == Family::Typed) => {
            Value::list(unified(lists()?.concat())).of_family(Family::Typed)
        }
        ("concat", _) => Value::list(lists()?.concat()),
        ("flatten", [list]) => {
            let mut flat = Vec::new();
            flatten(list, &mut flat)?;
            Value::list(flat)
        }
        ("element", [list, place]) => {
            let (list, place) = (items(list)?, place.number().needed()?);
            require(!list.is_empty() && place.fract() == 0.0)?;
            list[place.rem_euclid(list.len() as f64) as usize % list.len()].clone()
        }
        ("one", [list]) => {
            require(items(list)?.len() <= 1)?;
            list.items().first().cloned().unwrap_or_default()
        }
        ("slice", [list, start, end]) => {
            Value::list(items(list)?.get(count(start)?..count(end)?).needed()?.to_vec())
        }
        ("reverse", [list]) => Value::list(items(list)?.iter().rev().cloned()),
        ("distinct", [list]) => {
            distinct(unified(items(list)?.to_vec())).map_or_else(|unknown| unknown, Value::list)
        }
        ("sort", [list]) => {
            let mut texts = texts(list)?;
            texts.sort();
            Value::list(texts.into_iter().map(Value::from))
        }
        ("compact", [list]) => {
            let texts = unified(items(list)?.iter().cloned().chain(["".into()]));
            let kept = texts.iter().map(|item| Ok((!is_blank(item)?).then(|| item.clone())));
            Value::list(kept.collect::<Result<Vec<_>, _>>()?.into_iter().flatten())
        }
        ("coalesce", values) => {
            let first = unified(values.to_vec()).iter().find_map(|value| {
                is_blank(value).map(|is_blank| (!is_blank).then(|| value.clone())).transpose()
            });
            let first = first.needed()??;
            // An unknown argument may be text, which would make text of a number.
            require(matches!(first.data, Data::Text(_)) || !values.iter().any(Value::is_unknown))?;
            first
        }
        ("coalescelist", lists) => lists
            .iter()
            .find(|list| list.is_unknown() || !list.items().is_empty())
            .needed()?
            .clone(),
        ("contains", [list, value]) => {
            any(items(list)?.iter().map(|item| equal(item, value)), true)?.into()
        }
        ("anytrue", [list]) => any(items(list)?.iter().cloned(), true)?.into(),
        ("alltrue", [list]) => (!any(items(list)?.iter().cloned(), false)?).into(),
        ("index", [list, value]) => {
            let place = items(list)?.iter().position(|item| item == value);
            (place.filter(|_| list.first_unknown().is_none()).needed()? as f64).into()
        }
        ("setunion", _) => to_set(lists()?.concat()),
        ("setsubtract" | "setintersection", [first, others @ ..]) => {
            let size: usize = arguments.iter().map(Value::weight).sum();
            require(arguments.iter().all(|list| list.first_unknown().is_none()))?;
            require(budget.spend(size * size / 16))?;
            lists()?;
            let must_have = name == "setintersection";
            let is_kept =
                |item: &&Value| others.iter().all(|it| it.items().contains(item) == must_have);
            to_set(first.items().iter().filter(is_kept).cloned())
        }
        ("setproduct", _) => {
            let mut rows = vec![Vec::new()];
            for list in lists()? {
                let count = rows.len().saturating_mul(list.len());
                require(budget.spend(count.saturating_mul(10 * arguments.len())))?;
                let longer =
                    |row: Vec<_>| list.iter().map(move |it| [&row[..], from_ref(it)].concat());
                rows = rows.into_iter().flat_map(longer).collect();
            }
            Value::list(rows.into_iter().map(Value::list))
        }
        _ => return Err(Miss::NotOfThisFamily),
    })
}

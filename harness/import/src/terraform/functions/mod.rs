//! Terraform's functions that need no file. Any other is unknown, which is never a wrong value.

mod collections;
mod text;

pub(super) use collections::to_set;

use super::expressions::{Evaluated, exact, unknown_or_invalid};
use crate::budget::Budget;
use crate::value::{Family, Value};

/// The functions whose result is a list, and never a tuple.
const MAKE_LISTS: [&str; 8] =
    ["tolist", "split", "sort", "distinct", "compact", "formatlist", "range", "regexall"];

/// Why a family of functions gave no value.
enum Miss {
    NotOfThisFamily,
    /// The arguments are unknown, or of the wrong type.
    Arguments,
}

type Answer = Result<Value, Miss>;

/// Lets `?` give up on an argument that is unknown or of the wrong type.
trait Needed<T> {
    fn needed(self) -> Result<T, Miss>;
}

impl<T> Needed<T> for Option<T> {
    fn needed(self) -> Result<T, Miss> {
        self.ok_or(Miss::Arguments)
    }
}

/// Gives up on the arguments unless `condition` holds.
fn require(condition: bool) -> Result<(), Miss> {
    condition.then_some(()).needed()
}

pub(super) fn call(name: &str, arguments: &[Value], budget: &Budget) -> Evaluated {
    for family in [collections::call, text::call, numbers] {
        match family(name, arguments, budget) {
            Ok(value) if MAKE_LISTS.contains(&name) => return Ok(value.of_family(Family::Typed)),
            Ok(value) => return Ok(value),
            Err(Miss::Arguments) => {
                let what = format!("the arguments do not fit {name}()");
                return unknown_or_invalid(arguments, &what);
            }
            Err(Miss::NotOfThisFamily) => {}
        }
    }
    Ok(Value::unknown(format!("{name}() is not evaluated")))
}

fn numbers(name: &str, arguments: &[Value], _: &Budget) -> Answer {
    let all =
        |values: &[Value]| values.iter().map(Value::number).collect::<Option<Vec<_>>>().needed();
    let one = || all(arguments)?.first().copied().needed();
    let number = match (name, arguments) {
        ("tonumber", [value]) if value.is_null() => return Ok(Value::default()),
        ("tonumber", [value]) => return Ok(Value::from(one()?).written_as(value)),
        ("min", _) => all(arguments)?.into_iter().reduce(f64::min).needed()?,
        ("max", _) => all(arguments)?.into_iter().reduce(f64::max).needed()?,
        ("abs", [_]) => one()?.abs(),
        ("ceil", [_]) => one()?.ceil(),
        ("floor", [_]) => one()?.floor(),
        ("pow", [_, power]) => one()?.powf(power.number().needed()?),
        ("sum", [list]) => {
            all(list.items())?.into_iter().reduce(|sum, number| sum + number).needed()?
        }
        ("parseint", [text, base]) => {
            let base = base.number().filter(|base| (2.0..=36.0).contains(base)).needed()?;
            i64::from_str_radix(&text.text().needed()?, base as u32).ok().needed()? as f64
        }
        ("range", _) => {
            let (start, end, step) = match all(arguments)?[..] {
                [end] => (0.0, end, end.signum()),
                [start, end] => (start, end, (end - start).signum()),
                [start, end, step] if step != 0.0 && (end - start) * step >= 0.0 => {
                    (start, end, step)
                }
                _ => return Err(Miss::Arguments),
            };
            let count =
                Some(((end - start) / step).ceil()).filter(|count| *count <= 1024.0).needed()?;
            return Ok(Value::list(
                (0..count as u32).map(|index| exact(start + f64::from(index) * step)),
            ));
        }
        _ => return Err(Miss::NotOfThisFamily),
    };
    number.is_finite().then(|| exact(number)).needed()
}

//! Terraform's expressions. An unknown value passes through them, and makes unknown only what depends on it.

use std::rc::Rc;
use std::sync::Arc;

use hcl_edit::expr::{
    BinaryOp, BinaryOperator, Conditional, Expression, ForExpr, FuncCall, ObjectKey, UnaryOperator,
};
use hcl_edit::{Ident, Span};

use super::functions;
use super::module::{Module, Root};
use super::syntax::written_key;
use crate::budget::Budget;
use crate::files::File;
use crate::unknown::{self, Blank};
use crate::value::{Data, Family, Map, Secrecy, Value};

/// What Terraform would refuse, and `try` catches.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub(super) struct Invalid(pub String);

pub(super) type Evaluated = Result<Value, Invalid>;

/// Names that a loop or an instance gives, the innermost first.
#[derive(Clone, Default)]
pub(super) struct Bindings(Option<Rc<(String, Value, Bindings)>>);

impl Bindings {
    pub fn with(&self, name: &str, value: Value) -> Self {
        Self(Some(Rc::new((name.into(), value, self.clone()))))
    }

    pub fn get(&self, name: &str) -> Option<&Value> {
        std::iter::successors(self.0.as_deref(), |(_, _, outer)| outer.0.as_deref())
            .find(|(bound, ..)| bound == name)
            .map(|(_, value, _)| value)
    }
}

/// Where an expression stands: its module, its file, and the loops around it.
#[derive(Clone)]
pub(super) struct Scope<'a> {
    pub root: &'a Root<'a>,
    pub module: Rc<Module>,
    pub file: Arc<File>,
    pub bindings: Bindings,
}

/// The keys and values of a collection, in Terraform's order.
pub(super) fn pairs(collection: &Value) -> Option<Vec<(Value, Value)>> {
    Some(match &collection.data {
        Data::List(items) => items
            .iter()
            .enumerate()
            .map(|(index, item)| ((index as f64).into(), item.clone()))
            .collect(),
        Data::Set(items) => items.iter().map(|item| (item.clone(), item.clone())).collect(),
        Data::Map(map) => (**map)
            .clone()
            .sorted_by(|one, _, other, _| one.cmp(other))
            .map(|(key, value)| (key.into(), value))
            .collect(),
        _ => return None,
    })
}

/// A key of a map. An ARN will do whose account or region is unknown, since it is still no other's.
pub(super) fn key_text(key: &Value) -> Option<String> {
    let is_an_arn = |it: &String| {
        let is_whole = matches!(&unknown::pieces(it).collect::<Vec<_>>()[..], [("", Some(Blank::Attribute(_, name)))] if name == "arn");
        is_whole || it.starts_with("arn:") && unknown::is_same_everywhere(it)
    };
    key.text().or_else(|| key.spelt().filter(is_an_arn))
}

/// The result of an operation that cannot use `values`: unknown if any of them is, and otherwise
/// the error `what`.
pub(super) fn unknown_or_invalid<'v>(
    values: impl IntoIterator<Item = &'v Value>,
    what: &str,
) -> Evaluated {
    values
        .into_iter()
        .find_map(Value::first_unknown)
        .map(Value::from)
        .ok_or_else(|| Invalid(what.into()))
}

/// The result of an expression whose `condition` is neither true nor false.
pub(super) fn undecided(condition: &Value) -> Evaluated {
    unknown_or_invalid([condition], "a condition is neither true nor false")
}

/// Of two values with the same content. None if that cannot be told.
fn have_one_type(one: &Value, other: &Value) -> Option<bool> {
    let parts: Vec<_> = match &one.data {
        Data::List(items) => items.iter().zip(other.items()).collect(),
        Data::Map(map) => {
            map.iter().filter_map(|(key, it)| Some((it, other.entry(key)?))).collect()
        }
        Data::Set(items) => return (!items.is_empty()).then_some(true),
        _ => return Some(true),
    };
    match (one.family, other.family) {
        (Family::Either, _) | (_, Family::Either) => None,
        (own, theirs) if own != theirs => Some(false),
        // The type of its items does not show.
        (Family::Typed, _) if parts.is_empty() => None,
        _ => parts
            .into_iter()
            .try_fold(true, |all, (one, other)| Some(all && have_one_type(one, other)?)),
    }
}

/// `number` as Terraform's 512 bits would have it: a short decimal, if it misses one only by rounding.
pub(super) fn exact(number: f64) -> Value {
    if number.abs() >= 2_f64.powi(53) {
        return Value::unknown("a number is too large to be worked out exactly");
    }
    let short: f64 = format!("{number:.10e}").parse().unwrap_or(number);
    let is_near = number.fract() != 0.0 && (short - number).abs() <= number.abs() * 1e-13;
    if is_near { short } else { number }.into()
}

/// `values` with one type, as the items of a list or a map have: numbers and truths beside text become text.
pub(super) fn unified(values: impl IntoIterator<Item = Value>) -> Vec<Value> {
    let values: Vec<_> = values.into_iter().collect();
    let has_text = values.iter().any(|it| matches!(it.data, Data::Text(_)));
    values.into_iter().map(|it| if has_text { as_text(it) } else { it }).collect()
}

fn as_text(value: Value) -> Value {
    value.text().map_or(value.clone(), |text| value.with_data(Data::Text(text.into())))
}

/// True, false or unknown.
pub(super) fn equal(one: &Value, other: &Value) -> Value {
    // A value that is only partly unknown is not null, and may be known not to be "" either.
    let is_there = |value: &Value| match value.data {
        Data::Text(_) => value.is_never_empty(),
        _ => !value.is_unknown(),
    };
    let differs = |one: &Value, other: &Value| {
        (one.is_null() && !other.is_unknown()) || (one.is("") && is_there(other))
    };
    match one.first_unknown().or(other.first_unknown()) {
        None if one != other => false.into(),
        None => have_one_type(one, other).map_or_else(
            || Value::unknown("the types of two collections decide whether they are equal"),
            Value::from,
        ),
        Some(_) if differs(one, other) || differs(other, one) => false.into(),
        Some(reason) => reason.into(),
    }
}

/// As a boolean. Terraform takes only `true` and `false`, and not YAML's other words.
pub(super) fn truth(value: &Value) -> Option<bool> {
    value.text()?.parse().ok()
}

impl Scope<'_> {
    pub fn budget(&self) -> &Budget {
        &self.root.budget
    }

    pub fn with(&self, name: &str, value: Value) -> Self {
        Self { bindings: self.bindings.with(name, value), ..self.clone() }
    }

    /// The scope of each round of `for KEY, VALUE in …` over `pairs`, until the budget runs out.
    pub fn rounds(
        &self,
        pairs: Vec<(Value, Value)>,
        key: Option<&Ident>,
        value: &Ident,
    ) -> impl Iterator<Item = Self> {
        self.budget().spend(pairs.len());
        pairs.into_iter().take_while(|_| self.budget().spend(1)).map(move |pair| {
            let scope = self.with(value, pair.1);
            key.map_or_else(|| scope.clone(), |name| scope.with(name, pair.0))
        })
    }

    /// The value of a whole attribute. One that Terraform would refuse is unknown.
    pub fn value(&self, expression: &Expression) -> Value {
        self.evaluate(expression).unwrap_or_else(|invalid| {
            let origin = self.file.at(expression.span().unwrap_or_default());
            Value::unknown(format!("the expression at {origin} has no value: {invalid}"))
                .at(Some(origin))
        })
    }

    /// The value of an expression from `--var`. Text that is no expression stays text.
    pub fn of_var(&self, text: &str) -> Value {
        let file = File::of_var(text);
        hcl_edit::parser::parse_expr(text).map_or_else(
            |_| text.into(),
            |expression| Self { file, ..self.clone() }.value(&expression),
        )
    }

    /// A value that is only passed on keeps the place where it is written, so that a patch can
    /// change it there. One that is worked out here gets the place of `expression`.
    pub fn evaluate(&self, expression: &Expression) -> Evaluated {
        let value = self.budget().try_step(|| self.unplaced(expression))?;
        if matches!(expression, Expression::Traversal(_) | Expression::Variable(_)) {
            return Ok(value);
        }
        Ok(value.or_at(expression.span().map(|span| self.file.at(span))))
    }

    fn unplaced(&self, expression: &Expression) -> Evaluated {
        Ok(match expression {
            Expression::Null(_) => Value::default(),
            Expression::Bool(flag) => (**flag).into(),
            Expression::Number(number) => exact(number.as_f64().unwrap_or_default()),
            Expression::String(text) => text.as_str().into(),
            Expression::Array(items) => Value::list(
                items.iter().map(|item| self.evaluate(item)).collect::<Result<Vec<_>, _>>()?,
            )
            .of_family(Family::Literal),
            Expression::Object(object) => {
                let mut map = Map::new();
                for (key, value) in object {
                    let key = match key {
                        ObjectKey::Ident(name) => written_key(name, name.span(), &self.file).into(),
                        ObjectKey::Expression(Expression::String(name)) => {
                            written_key(name, name.span(), &self.file).into()
                        }
                        ObjectKey::Expression(key) => self.evaluate(key)?,
                    };
                    let Some(key) = key_text(&key) else {
                        return unknown_or_invalid([&key], "a key is not text");
                    };
                    map.insert(key, self.evaluate(value.expr())?);
                }
                Value::map(map).of_family(Family::Literal)
            }
            Expression::StringTemplate(template) => {
                match template.as_single_element().and_then(|only| only.as_interpolation()) {
                    Some(only) => self.evaluate(&only.expr)?,
                    None => self.render(template)?,
                }
            }
            Expression::HeredocTemplate(heredoc) => self.render(&heredoc.template)?,
            Expression::Parenthesis(inner) => self.evaluate(inner.inner())?,
            Expression::Variable(name) => self
                .bindings
                .get(name)
                .cloned()
                .ok_or_else(|| Invalid(format!("there is no {}", name.as_str())))?,
            Expression::Conditional(choice) => self.conditional(choice)?,
            Expression::FuncCall(call) => self.call(call)?,
            Expression::Traversal(traversal) => self.traverse(traversal)?,
            Expression::UnaryOp(operation) => {
                let operand = self.evaluate(&operation.expr)?;
                let value = match *operation.operator {
                    UnaryOperator::Neg => operand.number().map(|number| Value::from(-number)),
                    UnaryOperator::Not => truth(&operand).map(|flag| Value::from(!flag)),
                };
                value.map_or_else(
                    || unknown_or_invalid([&operand], "an operand has the wrong type"),
                    Ok,
                )?
            }
            Expression::BinaryOp(operation) => self.binary(operation)?,
            Expression::ForExpr(each) => self.comprehension(each)?.of_family(Family::Literal),
        })
    }

    fn conditional(&self, choice: &Conditional) -> Evaluated {
        let Conditional { cond_expr, true_expr: yes, false_expr: no, .. } = choice;
        let condition = self.evaluate(cond_expr)?;
        if let Some(flag) = truth(&condition) {
            return if flag { self.branch(yes, no) } else { self.branch(no, yes) };
        }
        // An unknown condition does not matter if both branches are the same.
        match (self.evaluate(yes), self.evaluate(no)) {
            (Ok(yes), Ok(no))
                if condition.first_unknown().is_some()
                    && self.budget().spend(yes.weight())
                    && yes == no =>
            {
                Ok(yes.at(None))
            }
            _ => undecided(&condition),
        }
    }

    /// Terraform gives both branches of `a ? b : c` one type, so a number beside text becomes text.
    fn branch(&self, taken: &Expression, other: &Expression) -> Evaluated {
        let value = self.evaluate(taken)?;
        let mut has_other_types = false;
        value.visit_leaves(&mut |leaf| {
            has_other_types |= matches!(leaf.data, Data::Number(_) | Data::Bool(_))
        });
        let other =
            has_other_types.then(|| self.evaluate(other).ok()).flatten().unwrap_or_default();
        let is_text = |it: &Value| matches!(it.data, Data::Text(_));
        let value = match &value.data {
            _ if is_text(&other) => as_text(value),
            Data::List(items) if !other.items().is_empty() && other.items().iter().all(is_text) => {
                value.with_data(Data::List(items.iter().cloned().map(as_text).collect()))
            }
            _ => value,
        };
        Ok(value.of_family(Family::Either))
    }

    fn binary(&self, operation: &BinaryOp) -> Evaluated {
        use BinaryOperator::*;
        let operator = *operation.operator;
        // The value that decides `&&` or `||` by itself. The other operand may then be unknown or invalid.
        let decisive = Some(operator == Or).filter(|_| matches!(operator, And | Or));
        let left = self.evaluate(&operation.lhs_expr).or_else(|invalid| {
            let right = decisive.and_then(|_| self.evaluate(&operation.rhs_expr).ok());
            right.filter(|right| right.is_unknown() || truth(right) == decisive).ok_or(invalid)
        })?;
        if let Some(decided) = decisive.filter(|_| truth(&left) == decisive) {
            return Ok(decided.into());
        }
        let right = self.evaluate(&operation.rhs_expr).or_else(|invalid| {
            decisive.and(left.first_unknown()).map(Value::from).ok_or(invalid)
        })?;
        self.budget().spend(left.weight().min(right.weight()));
        self.note_uses([&left, &right]);
        let numbers = left.number().zip(right.number());
        let sum = |work: fn(f64, f64) -> f64| {
            numbers.map(|(left, right)| work(left, right)).filter(|sum| sum.is_finite()).map(exact)
        };
        let test = |test: fn(&f64, &f64) -> bool| {
            numbers.map(|(left, right)| Value::from(test(&left, &right)))
        };
        let value = match operator {
            And | Or => truth(&right)
                .filter(|right| Some(*right) == decisive || truth(&left).is_some())
                .map(Value::from),
            Eq => Some(self.watch(&[&left, &right], equal(&left, &right))),
            NotEq => Some(self.watch(&[&left, &right], equal(&left, &right)))
                .map(|it| truth(&it).map_or(it, |is_equal| (!is_equal).into())),
            Less => test(f64::lt),
            LessEq => test(f64::le),
            Greater => test(f64::gt),
            GreaterEq => test(f64::ge),
            Plus => sum(|left, right| left + right),
            Minus => sum(|left, right| left - right),
            Mul => sum(|left, right| left * right),
            Div => sum(|left, right| left / right),
            Mod => sum(|left, right| if right == 0.0 { left } else { left % right }),
        };
        match value {
            Some(value) => Ok(self.root.around.secrets.derive(value, &[left, right])),
            None => unknown_or_invalid([&left, &right], "an operand has the wrong type"),
        }
    }

    /// Gives the `result` of a comparison or a lookup, from whose `operands` a first reading learns the environments.
    pub fn watch(&self, operands: &[&Value], result: Value) -> Value {
        self.root.stack.borrow_mut().choices.watch(operands, result)
    }

    /// Notes the numbers among `values`, from which something else is worked out. A patch leaves those alone.
    pub fn note_uses<'v>(&self, values: impl IntoIterator<Item = &'v Value>) {
        let numbers = values.into_iter().filter(|it| it.number().is_some());
        self.root.stack.borrow_mut().worked_from.extend(numbers.filter_map(|it| it.origin.clone()));
    }

    /// A `for` expression, which makes a list or a map.
    fn comprehension(&self, each: &ForExpr) -> Evaluated {
        let collection = self.evaluate(&each.intro.collection_expr)?;
        let Some(pairs) = pairs(&collection) else {
            return unknown_or_invalid([&collection], "`for` needs a collection");
        };
        // A condition is checked even if there is nothing to loop over.
        if let Some(condition) = each.cond.as_ref().filter(|_| pairs.is_empty()) {
            let names = each.intro.key_var.iter().chain([&each.intro.value_var]);
            names
                .fold(self.clone(), |scope, name| scope.with(name, Value::unknown("")))
                .evaluate(&condition.expr)?;
        }
        let mut items = Vec::new();
        let mut groups = indexmap::IndexMap::<String, Vec<Value>>::new();
        for scope in self.rounds(pairs, each.intro.key_var.as_deref(), &each.intro.value_var) {
            if let Some(condition) = &each.cond {
                let condition = scope.evaluate(&condition.expr)?;
                match truth(&condition) {
                    Some(true) => {}
                    Some(false) => continue,
                    None => return undecided(&condition),
                }
            }
            let value = scope.evaluate(&each.value_expr)?;
            let Some(key) = each.key_expr.as_ref().map(|key| scope.evaluate(key)).transpose()?
            else {
                items.push(value);
                continue;
            };
            let Some(key) = key_text(&key) else {
                return unknown_or_invalid([&key], "a key is not text");
            };
            groups.entry(key).or_default().push(value);
        }
        Ok(match each.key_expr {
            None => Value::list(items),
            Some(_) if each.grouping => {
                Value::map(groups.into_iter().map(|(key, values)| (key, Value::list(values))))
            }
            Some(_) if groups.values().any(|values| values.len() > 1) => {
                return Err(Invalid("two items have the same key".into()));
            }
            Some(_) => Value::map(
                groups.into_iter().flat_map(|(key, mut values)| Some((key, values.pop()?))),
            ),
        })
    }

    fn call(&self, call: &FuncCall) -> Evaluated {
        let name = call.name.name.as_str();
        let mut tries = call.args.iter().map(|argument| self.evaluate(argument));
        match name {
            _ if call.name.is_namespaced() => {
                return Ok(Value::unknown(format!("{name}() is a provider's function")));
            }
            "try" => {
                return tries
                    .find(Result::is_ok)
                    .unwrap_or_else(|| Err(Invalid("no argument of try() has a value".into())));
            }
            "can" => {
                return Ok(tries.next().and_then(Result::ok).map_or(false.into(), |value| {
                    if value.is_unknown() { value } else { true.into() }
                }));
            }
            _ => {}
        }
        let mut arguments = tries.collect::<Result<Vec<_>, _>>()?;
        if let Some(last) = arguments.pop_if(|_| call.args.expand_final()) {
            if last.is_unknown() {
                return Ok(last);
            }
            arguments.extend(last.items().iter().cloned());
        }
        self.budget().spend(arguments.iter().map(Value::weight).sum());
        let secrets = self.root.around.secrets;
        if let ("sensitive", [value]) = (name, &arguments[..]) {
            return Ok(secrets.mark(value, Secrecy::Declared));
        }
        if let (
            "file" | "templatefile" | "fileexists" | "read_terragrunt_config" | "read_tfvars_file",
            [path, ..],
        ) = (name, &arguments[..])
        {
            let choices = &mut self.root.stack.borrow_mut().choices;
            choices.watch_files(
                path,
                &self.root.folder,
                name == "fileexists",
                self.root.around.repository,
            );
        }
        let of_unit = self.root.unit.and_then(|unit| unit.call(name, &arguments, self));
        let mut value = of_unit
            .or_else(|| self.on_files(name, &arguments))
            .unwrap_or_else(|| functions::call(name, &arguments, self.budget()))?;
        if let (
            "contains" | "lookup" | "startswith" | "endswith" | "strcontains" | "regex"
            | "regexall",
            [first, second, rest @ ..],
        ) = (name, &arguments[..])
        {
            // A lookup with a default takes any key.
            let keys = Value::list(first.entries().map(|(key, _)| key.as_str().into()));
            value = self.watch(&[if rest.is_empty() { first } else { &keys }, second], value);
        }
        self.budget().spend(value.weight());
        // A map's keys are no secrets, and a template marks what it puts together.
        Ok(if ["keys", "templatefile", "read_terragrunt_config"].contains(&name) {
            value
        } else {
            secrets.derive(value, &arguments)
        })
    }
}

//! A limit on the work that one stack may cause, so that no template can hang or exhaust the scan.

use std::cell::{Cell, RefCell};
use std::collections::HashMap;

use dlq_drill_text::parse::MAX_PARTS;

use crate::value::Value;

/// Each step of evaluation costs one, and so does each part of a value that it makes.
const MAX_WORK: usize = 20_000_000;
/// The longest chain of expressions in which each needs the value of the next.
const MAX_RECURSION: usize = 1000;
/// How deeply stacks, or modules, may be nested.
pub const MAX_NESTING: usize = 16;
/// Resources and modules of one stack.
pub const MAX_INSTANCES: usize = 20_000;

/// What has been used so far.
#[derive(Default)]
pub struct Budget {
    work: Cell<usize>,
    recursion: Cell<usize>,
    instances: Cell<usize>,
}

impl Budget {
    /// Charges for `work`, and says whether the stack is still within its limits. A caller that is
    /// not in a loop may ignore the answer, since the next [`Budget::step`] stops.
    pub fn spend(&self, work: usize) -> bool {
        self.work.set(self.work.get().saturating_add(work));
        self.excess().is_none()
    }

    /// Counts a resource or a module, and says whether the stack is still within its limits.
    pub fn add_instance(&self) -> bool {
        self.instances.set(self.instances.get() + 1);
        self.excess().is_none()
    }

    /// Which limit has been passed. Nothing of such a stack can be trusted.
    pub fn excess(&self) -> Option<String> {
        if self.instances.get() > MAX_INSTANCES {
            Some(format!("has more than {MAX_INSTANCES} resources and modules"))
        } else {
            (self.work.get() > MAX_WORK)
                .then(|| format!("takes more than {MAX_WORK} steps to evaluate"))
        }
    }

    /// Runs one recursive step of evaluation. Past a limit the value is unknown, and `work` is not run.
    pub fn step(&self, work: impl FnOnce() -> Value) -> Value {
        let Ok(value) = self.try_step(|| Ok::<_, std::convert::Infallible>(work()));
        value
    }

    pub fn try_step<E>(&self, work: impl FnOnce() -> Result<Value, E>) -> Result<Value, E> {
        if !self.spend(1) || self.recursion.get() >= MAX_RECURSION {
            return Ok(Value::unknown(format!(
                "expressions depend on each other more than {MAX_RECURSION} deep"
            )));
        }
        self.recursion.set(self.recursion.get() + 1);
        let result = work();
        self.recursion.set(self.recursion.get() - 1);
        result
    }

    /// Joins `parts`, and stops once the text is too long to be a value.
    pub fn join(&self, parts: impl IntoIterator<Item = String>) -> Value {
        let mut text = String::new();
        for part in parts {
            text += &part;
            if !self.spend(1 + part.len() / 16) || text.len() / 16 > MAX_PARTS {
                return Value::unknown("a text is too long");
            }
        }
        text.into()
    }

    /// Joins the text of `values`, with `glue` between them.
    pub fn join_with<'a>(&self, glue: &str, values: impl IntoIterator<Item = &'a Value>) -> Value {
        let glued = |(index, value): (_, &Value)| [(index > 0).then(|| glue.into()), value.spelt()];
        self.join(values.into_iter().enumerate().flat_map(glued).flatten())
    }
}

/// Values that are worked out when they are first needed, and only once.
#[derive(Default)]
pub struct Memo(RefCell<HashMap<String, Value>>);

impl Memo {
    /// The value called `key`. If `work` asks for that same value, it is told that it is unknown.
    pub fn get(&self, key: String, work: impl FnOnce() -> Value) -> Value {
        self.get_or(key, |key| Value::unknown(format!("{key} depends on itself")), work)
    }

    /// The same, where `work` is given what `meanwhile` makes of the key.
    pub fn get_or(
        &self,
        key: String,
        meanwhile: impl FnOnce(&str) -> Value,
        work: impl FnOnce() -> Value,
    ) -> Value {
        if let Some(value) = self.0.borrow().get(&key) {
            return value.clone();
        }
        let placeholder = meanwhile(&key);
        self.0.borrow_mut().insert(key.clone(), placeholder);
        let value = work();
        self.0.borrow_mut().insert(key, value.clone());
        value
    }
}

//! A limit on the work that one stack may cause, so that no template can hang or exhaust the scan.

use std::cell::Cell;

use dlq_drill_text::parse::MAX_PARTS;

use crate::value::Value;

/// Steps of evaluation, and parts of the values that they make.
const MAX_WORK: usize = 20_000_000;
/// Expressions that wait for each other.
const MAX_RECURSION: usize = 1000;
/// Of nested stacks and of modules.
pub const MAX_NESTING: usize = 16;
/// Resources and modules of one stack.
pub const MAX_INSTANCES: usize = 20_000;

#[derive(Default)]
pub struct Budget {
    work: Cell<usize>,
    recursion: Cell<usize>,
    instances: Cell<usize>,
}

impl Budget {
    /// Whether there was that much left.
    pub fn spend(&self, work: usize) -> bool {
        self.work.set(self.work.get().saturating_add(work));
        self.excess().is_none()
    }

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

    /// Does one step, which may take others.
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
}

/// Values that are worked out when they are first needed, and only once.
pub struct Memo<K>(std::cell::RefCell<std::collections::HashMap<K, Value>>);

impl<K> Default for Memo<K> {
    fn default() -> Self {
        Self(Default::default())
    }
}

impl<K: Clone + Eq + std::hash::Hash + std::fmt::Display> Memo<K> {
    pub fn get(&self, key: K, work: impl FnOnce() -> Value) -> Value {
        if let Some(value) = self.0.borrow().get(&key) {
            return value.clone();
        }
        self.0.borrow_mut().insert(key.clone(), Value::unknown(format!("{key} depends on itself")));
        let value = work();
        self.0.borrow_mut().insert(key, value.clone());
        value
    }
}

//! What every reader gives: resources as CloudFormation would describe them, with their values evaluated.
//!
//! SAM, the Serverless Framework and Terraform are all brought to that one form, so that AWS's
//! defaults and the ways in which resources connect are written down once, in [`crate::graph`].

use std::collections::BTreeMap;
use std::path::PathBuf;

use crate::files::{Broken, Origin, ReadError, Repository};
use crate::secret::SecretLog;
use crate::unknown::{Key, Unknown};
use crate::value::Value;

/// A key of `Metadata` and its value, or with a colon a comment in a Terraform block.
pub const MARK: [&str; 2] = ["dlq-drill", "dead-letters"];

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, strum::Display)]
#[strum(serialize_all = "kebab-case")]
pub enum Format {
    Cloudformation,
    Sam,
    Cdk,
    Terraform,
    TerraformPlan,
    Serverless,
}

#[derive(Clone, Debug)]
pub struct Resource {
    pub key: Key,
    /// CloudFormation's type, without `AWS::`.
    pub kind: String,
    pub properties: Value,
    pub at: Origin,
    /// Why it may not exist, or may not be as it is written.
    pub doubt: Option<Unknown>,
    /// What its author calls it, if that is not its id: its path in a CDK app, or a function's name in `serverless.yml`.
    pub construct: Option<String>,
    /// The folder of a function's code.
    pub code: Option<PathBuf>,
    pub written: Written,
    /// The nearest call in the user's own files of a Terraform module that it is in.
    pub call: Option<Call>,
}

#[derive(Clone, Debug)]
pub struct Call {
    pub at: Origin,
    /// Whether other calls make resources of the same block, so that a change to it changes those too.
    pub is_one_of_several: bool,
}

/// How a resource is written, which decides how a patch changes it. The values are not evaluated.
#[derive(Clone, Debug)]
pub enum Written {
    /// In a file that a tool wrote, or that is not the user's. With what to do instead of patching.
    Generated(&'static str),
    /// As an entry of a template's `Resources`, which is the first value.
    Entry { resources: Value, name: String },
    /// As an event of a SAM function or state machine.
    Event { resources: Value, name: String, event: Value },
    /// As a function of `serverless.yml`, or as an event of one.
    Serverless { service: Value, entry: Value },
    /// As a Terraform block.
    Block(Origin),
}

impl Resource {
    pub fn get(&self, path: &str) -> Value {
        self.properties.get(path)
    }

    /// A resource that comes with this one, whose id is this one's and `suffix`.
    pub fn beside(&self, suffix: &str, kind: &str, properties: Value) -> Self {
        let key = Key { stack: self.key.stack.clone(), id: format!("{}{suffix}", self.key.id) };
        Self { key, kind: kind.into(), properties, code: None, construct: None, ..self.clone() }
    }

    /// The same, with an id of its own in the same template.
    pub fn sibling(&self, name: &str, kind: &str, properties: Value) -> Self {
        let parents = self.key.id.rfind('/').map_or("", |end| &self.key.id[..=end]);
        let key = Key { stack: self.key.stack.clone(), id: format!("{parents}{name}") };
        Self { key, ..self.beside("", kind, properties) }
    }

    /// The role that a function, a pipe or a state machine runs with.
    pub fn role(&self) -> Value {
        self.get("Role").or(self.get("RoleArn"))
    }

    /// The same resource, as one that a tool makes and that no patch can change.
    pub fn generated(self, instead: &'static str) -> Self {
        Self { written: Written::Generated(instead), ..self }
    }

    /// Whether its author says that it holds dead letters, though nothing in the files sends it any.
    pub fn is_marked_for_dead_letters(&self) -> bool {
        match &self.written {
            Written::Entry { resources, name } => resources
                .entry(name)
                .is_some_and(|entry| entry.get("Metadata").get(MARK[0]).is(MARK[1])),
            Written::Block(block) => block.text().contains(&format!("# {}", MARK.join(": "))),
            _ => false,
        }
    }

    pub fn arn(&self) -> Value {
        Value::attribute(&self.key, "Arn")
    }
}

/// Something that was seen and not drilled.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Skipped {
    pub file: String,
    pub line: usize,
    pub resource: String,
    pub why: String,
    /// Whether no event can be lost there that a scan could judge, as when it is turned off.
    pub is_harmless: bool,
}

impl Skipped {
    pub fn new(resource: &str, at: &Origin, why: impl Into<String>) -> Self {
        Self {
            file: at.file.name.clone(),
            line: at.line(),
            resource: resource.into(),
            why: why.into(),
            is_harmless: false,
        }
    }

    pub fn harmless(self) -> Self {
        Self { is_harmless: true, ..self }
    }

    /// A whole file or folder.
    pub fn file(name: String, why: impl Into<String>) -> Self {
        Self { file: name.clone(), line: 1, resource: name, why: why.into(), is_harmless: false }
    }
}

/// What is deployed as one: a template with those nested in it, or a root module with those that it calls.
#[derive(Debug)]
pub struct Stack {
    pub name: String,
    pub format: Format,
    pub resources: Vec<Resource>,
    pub skipped: Vec<Skipped>,
    pub broken: Vec<Broken>,
    /// The templates and the modules' folders that are part of it.
    pub parts: Vec<PathBuf>,
    pub exports: Vec<(String, Value)>,
    /// The resources that it exports, or hands to something that was not read. Others may add to their policies.
    pub shared: Vec<Key>,
    /// Where the numbers are written from which other values were worked out.
    pub worked_from: Vec<Origin>,
    /// The names of the exports that it asked for.
    pub imports: Vec<String>,
    /// The names that `--var` could give it.
    pub inputs: Vec<String>,
}

impl Stack {
    pub fn new(name: String, format: Format) -> Self {
        Self {
            name,
            format,
            resources: Vec::new(),
            skipped: Vec::new(),
            broken: Vec::new(),
            parts: Vec::new(),
            exports: Vec::new(),
            shared: Vec::new(),
            worked_from: Vec::new(),
            imports: Vec::new(),
            inputs: Vec::new(),
        }
    }

    /// The stack of a file that cannot be read.
    pub fn unread(name: &str, format: Format, broken: Broken) -> Self {
        Self { broken: vec![broken], ..Self::new(name.into(), format) }
    }

    pub fn key(&self, id: String) -> Key {
        Key { stack: self.name.clone(), id }
    }

    /// Records that `resource` needs a file that cannot be had.
    pub fn lacks(&mut self, resource: &str, at: &Origin, error: ReadError) {
        match error {
            ReadError::Broken(broken) => self.broken.push(broken),
            error => self.skipped.push(Skipped::new(resource, at, error.to_string())),
        }
    }

    /// Gives up all that was read, if a limit was passed. No resource is begun after that, so the last shows where.
    pub fn within(mut self, budget: &crate::budget::Budget) -> Self {
        if let Some(excess) = budget.excess() {
            let (file, line) = match self.resources.last() {
                Some(last) => (last.at.file.name.clone(), last.at.line()),
                None => (self.name.clone(), 1),
            };
            let cause = format!(
                "reading stopped here, since the stack {excess}; shorten its loops, or scan its parts one at a time"
            );
            self.resources.clear();
            self.exports.clear();
            self.skipped.clear();
            self.broken = vec![Broken { file, line, cause }];
        }
        self
    }
}

/// What a reader is given.
#[derive(Clone, Copy)]
pub struct Surroundings<'a> {
    pub repository: &'a Repository,
    pub secrets: &'a SecretLog,
    /// From `--var`.
    pub vars: &'a BTreeMap<String, String>,
    /// From `--var-file`.
    pub var_files: &'a [PathBuf],
    /// What the repository's stacks export, by name.
    pub exports: &'a BTreeMap<String, Vec<Value>>,
}

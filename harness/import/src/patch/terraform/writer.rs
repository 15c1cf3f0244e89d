//! Changes to one Terraform block.
//!
//! If several calls of a module make the block, each change is behind a new input, which only the one call sets.

use hcl_edit::Span;
use hcl_edit::structure::Block;

use crate::files::{Origin, is_fetched};
use crate::patch::blocks::{self, Addition};
use crate::patch::{ByHand, Step, by_hand};
use crate::path::Path;
use crate::stack::Resource;

pub(super) struct Writer<'a> {
    pub path: &'a Path,
    pub resource: &'a Resource,
    block: Block,
    /// The name of that input.
    switch: Option<String>,
    is_switched: bool,
    steps: Vec<Step>,
}

pub(super) fn indented(text: &str) -> String {
    text.lines()
        .map(|line| if line.is_empty() { "\n".into() } else { format!("  {line}\n") })
        .collect()
}

/// Attributes of one line each, as `terraform fmt` lays them out.
pub(super) fn aligned(attributes: &[(&str, String)]) -> String {
    let width = attributes.iter().map(|(name, _)| name.len()).max().unwrap_or(0);
    attributes
        .iter()
        .map(|(name, value)| format!("{name:width$} = {value}"))
        .collect::<Vec<_>>()
        .join("\n")
}

/// Where the expression of an attribute is, in the nested block with these `names` of the one at `origin`.
pub(super) fn expression(origin: &Origin, names: &[&str], attribute: &str) -> Option<Origin> {
    let span = blocks::nested(&blocks::parse(origin)?, names)?
        .body
        .get_attribute(attribute)?
        .value
        .span()?;
    Some(origin.file.at(origin.span.start + span.start..origin.span.start + span.end))
}

impl<'a> Writer<'a> {
    pub fn new(path: &'a Path, resource: &'a Resource) -> Result<Self, ByHand> {
        let Some(block) = blocks::parse(&resource.at) else {
            return by_hand("its block cannot be read by itself");
        };
        let [kind, label] =
            [0, 1].map(|index| block.labels.get(index).map_or("", |it| it.as_str()));
        let owner = if ["this", "main", "default"].contains(&label) {
            kind.rsplit('_').next().unwrap_or(kind).into()
        } else {
            format!("{label}_{}", kind.rsplit('_').next().unwrap_or(kind))
        };
        let switch = resource
            .call
            .as_ref()
            .filter(|it| it.is_one_of_several)
            .map(|_| format!("{owner}_keeps_failures"));
        Ok(Self { path, resource, block, switch, is_switched: false, steps: Vec::new() })
    }

    pub fn finish(mut self) -> Vec<Step> {
        if let Some((name, call)) =
            self.switch.clone().zip(self.resource.call.as_ref()).filter(|_| self.is_switched)
        {
            let description = "\"Keeps failed events through a long outage.\"".into();
            let body = aligned(&[
                ("description", description),
                ("type", "bool".into()),
                ("default", "false".into()),
            ]);
            self.push(Addition::After(format!("variable \"{name}\" {{\n{}}}", indented(&body))));
            self.steps.push(Step::Add(
                call.at.clone(),
                Addition::Inside(Vec::new(), format!("{name} = true")),
            ));
        }
        self.steps
    }

    pub fn push(&mut self, addition: Addition) {
        self.steps.push(Step::Add(self.resource.at.clone(), addition));
    }

    /// `new` where the call asks for it, and otherwise `old`.
    fn switched(&mut self, new: &str, old: &str) -> String {
        self.is_switched = true;
        self.switch.as_ref().map_or(new.into(), |name| format!("var.{name} ? {new} : {old}"))
    }

    /// The expression of an attribute, as it is written.
    pub fn written(&self, names: &[&str], attribute: &str) -> Result<String, ByHand> {
        let found = expression(&self.resource.at, names, attribute);
        found
            .map(|it| it.text().into())
            .ok_or_else(|| ByHand(format!("it has no {attribute} of its own")))
    }

    fn inside(&mut self, names: &[&'static str], name: &str, text: String) -> Result<(), ByHand> {
        let Some(block) = blocks::nested(&self.block, names) else {
            return by_hand("it is written by a dynamic block");
        };
        if block.body.has_attribute(name)
            || block.body.blocks().any(|inner| inner.has_ident(name) || inner.has_labels(&[name]))
        {
            return by_hand(&format!("it has a {name} that is turned off"));
        }
        self.push(Addition::Inside(names.into(), text));
        Ok(())
    }

    pub fn set(
        &mut self,
        names: &[&'static str],
        name: &str,
        value: impl std::fmt::Display,
    ) -> Result<(), ByHand> {
        let value = self.switched(&value.to_string(), "null");
        self.inside(names, name, format!("{name} = {value}"))
    }

    pub fn replace(&mut self, names: &[&str], name: &str, value: &str) -> Result<(), ByHand> {
        let old = expression(&self.resource.at, names, name)
            .ok_or_else(|| ByHand(format!("it has no {name} of its own")))?;
        let value = self.switched(value, old.text());
        self.steps.push(Step::Replace(old, value));
        Ok(())
    }

    /// Gives an attribute a number. One that a shared or fetched module takes from an input is given at the call.
    pub fn set_number(
        &mut self,
        names: &[&'static str],
        name: &str,
        number: u64,
    ) -> Result<(), ByHand> {
        let Ok(old) = self.written(names, name) else { return self.set(names, name, number) };
        let input = old
            .strip_prefix("var.")
            .filter(|it| it.chars().all(|it| it.is_alphanumeric() || "_-".contains(it)));
        let is_shared = self.switch.is_some() || is_fetched(&self.resource.at.file.path);
        let Some((input, call)) = input.zip(self.resource.call.as_ref()).filter(|_| is_shared)
        else {
            return self.replace(names, name, &number.to_string());
        };
        self.steps.push(match expression(&call.at, &[], input) {
            Some(given) => Step::Replace(given, number.to_string()),
            None => Step::Add(
                call.at.clone(),
                Addition::Inside(Vec::new(), format!("{input} = {number}")),
            ),
        });
        Ok(())
    }

    pub fn nest(&mut self, names: &[&'static str], name: &str, body: &str) -> Result<(), ByHand> {
        let repeats = self.switched("[1]", "[]");
        let text = match self.switch {
            None => format!("{name} {{\n{}}}", indented(body)),
            Some(_) => format!(
                "dynamic \"{name}\" {{\n{}}}",
                indented(&format!("for_each = {repeats}\n\ncontent {{\n{}}}", indented(body)))
            ),
        };
        self.inside(names, name, text)
    }

    /// A new resource with as many instances as this one has. Gives how an instance refers to its own.
    pub fn add(&mut self, kind: &str, suffix: &str, body: &str) -> Result<String, ByHand> {
        let name =
            format!("{}_{suffix}", self.block.labels.last().map_or("", |label| label.as_str()));
        let head = format!("resource \"{kind}\" \"{name}\" {{");
        if self.resource.at.file.text.contains(&head) {
            return by_hand(&format!("there is a {kind}.{name} already"));
        }
        let (repeats, index) = match ["count", "for_each"].map(|key| self.written(&[], key)) {
            [Ok(count), _] => {
                (Some(format!("count = {}", self.switched(&count, "0"))), "[count.index]")
            }
            [_, Ok(_)] if self.switch.is_some() => {
                return by_hand("its block has a for_each, in a module that several calls share");
            }
            [_, Ok(each)] => (Some(format!("for_each = {each}")), "[each.key]"),
            _ if self.switch.is_some() => {
                (Some(format!("count = {}", self.switched("1", "0"))), "[0]")
            }
            _ => (None, ""),
        };
        // IAM has no regions.
        let region = if kind.starts_with("aws_iam") { "" } else { "region" };
        let copied = ["provider", region]
            .map(|key| self.written(&[], key).ok().map(|value| format!("{key} = {value}")));
        let meta: String = repeats
            .into_iter()
            .chain(copied.into_iter().flatten())
            .map(|line| format!("  {line}\n\n"))
            .collect();
        // Tags may have several lines, which are indented already.
        let has_tags =
            ["aws_sqs_queue", "aws_s3_bucket", "aws_cloudwatch_metric_alarm"].contains(&kind);
        let tags = self
            .written(&[], "tags")
            .ok()
            .filter(|_| has_tags)
            .map(|tags| format!("\n  tags = {tags}\n"));
        self.push(Addition::After(format!(
            "{head}\n{meta}{}{}}}",
            indented(body),
            tags.unwrap_or_default()
        )));
        Ok(format!("{kind}.{name}{index}"))
    }
}

//! Additions to Terraform blocks, laid out as `terraform fmt` would leave them.
//!
//! Each new attribute follows a blank line, so that no neighbour's `=` has to move.

use std::ops::Range;

use hcl_edit::Span;
use hcl_edit::structure::Block;
use indexmap::IndexMap;

use super::{Edit, Step};
use crate::files::Origin;

#[derive(Clone, Debug, PartialEq)]
pub(super) enum Addition {
    /// An attribute or a block, at the end of the nested block with these names.
    Inside(Vec<&'static str>, String),
    /// The address of something to wait for.
    DependsOn(String),
    /// A block of its own, after this one.
    After(String),
}

/// The block at `origin`, with spans that count from its start.
pub(super) fn parse(origin: &Origin) -> Option<Block> {
    hcl_edit::parser::parse_body(origin.text()).ok()?.into_blocks().next()
}

/// The block that `names` lead to, one inside the other.
pub(super) fn nested<'a>(block: &'a Block, names: &[&str]) -> Option<&'a Block> {
    names
        .iter()
        .try_fold(block, |block, name| block.body.blocks().find(|inner| inner.has_ident(name)))
}

/// The edits for each [`Step::Add`] of one file. An addition that is asked for twice is made once.
pub(super) fn edits(steps: &[&Step]) -> Vec<Edit> {
    let mut blocks = IndexMap::<_, (&Origin, Vec<&Addition>)>::new();
    for step in steps {
        if let Step::Add(origin, addition) = step {
            let (_, additions) = blocks.entry(origin.span.start).or_insert((origin, Vec::new()));
            additions.extend((!additions.contains(&addition)).then_some(addition));
        }
    }
    blocks
        .into_values()
        .flat_map(|(origin, additions)| edits_of(origin, &additions).unwrap_or_default())
        .collect()
}

fn edits_of(origin: &Origin, additions: &[&Addition]) -> Option<Vec<Edit>> {
    let block = parse(origin)?;
    let text = origin.text();
    let mut edits = Vec::new();
    let mut edit = |span: Range<usize>, text: String| {
        edits.push(Edit::new(origin.span.start + span.start..origin.span.start + span.end, text))
    };
    let mut inside = IndexMap::<&[&str], Vec<String>>::new();
    let mut awaited = Vec::new();
    for addition in additions {
        match addition {
            Addition::Inside(names, new) => inside.entry(names).or_default().push(new.clone()),
            Addition::DependsOn(address) => awaited.push(&**address),
            Addition::After(new) => edit(text.len()..text.len(), format!("\n\n{new}")),
        }
    }
    match block.body.get_attribute("depends_on") {
        _ if awaited.is_empty() => {}
        Some(earlier) => {
            let at = earlier.value.span()?.start + 1;
            let new = if text.get(at..)?.starts_with(['\r', '\n']) {
                format!("\n    {},", awaited.join(",\n    "))
            } else {
                format!("{}, ", awaited.join(", "))
            };
            edit(at..at, new);
        }
        None => {
            inside.entry(&[]).or_default().push(format!("depends_on = [{}]", awaited.join(", ")))
        }
    }
    for (names, new) in inside {
        let span = nested(&block, names)?.span()?;
        let outer = "  ".repeat(names.len());
        let new = new
            .iter()
            .map(|new| {
                let line = |line: &str| {
                    if line.is_empty() { String::new() } else { format!("{outer}  {line}") }
                };
                new.lines().map(line).collect::<Vec<_>>().join("\n")
            })
            .collect::<Vec<_>>()
            .join("\n\n");
        let (head, body) = text.get(span.clone())?.strip_suffix('}')?.split_once('{')?;
        let start = span.start + head.len() + 1;
        // A block that is empty or on one line is opened up first.
        if body.contains('\n') && !body.trim().is_empty() {
            let end = start + body.trim_end().len();
            edit(end..end, format!("\n\n{new}"));
        } else {
            let old = if body.trim().is_empty() {
                String::new()
            } else {
                format!("{outer}  {}\n\n", body.trim())
            };
            edit(start..start + body.len(), format!("\n{old}{new}\n{outer}"));
        }
    }
    Some(edits)
}

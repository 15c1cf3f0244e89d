//! Text with `${…}` and `%{…}` in it, and the functions that read files.

use hcl_edit::template::{Directive, Element, Strip, Template};

use super::expressions::{
    Bindings, Evaluated, Invalid, Scope, pairs, truth, undecided, unknown_or_invalid,
};
use crate::dotenv::secrecy_of_file;
use crate::files::File;
use crate::value::Value;

/// The `~` markers of an element's first and last tag, which strip the white space around it.
fn strips(element: &Element) -> (Strip, Strip) {
    match element {
        Element::Literal(_) => (Strip::None, Strip::None),
        Element::Interpolation(inner) => (inner.strip, inner.strip),
        Element::Directive(directive) => match &**directive {
            Directive::If(choice) => (choice.if_expr.strip, choice.endif_expr.strip),
            Directive::For(each) => (each.for_expr.strip, each.endfor_expr.strip),
        },
    }
}

impl Scope<'_> {
    pub fn render(&self, template: &Template) -> Evaluated {
        self.render_between(template, Strip::None, Strip::None)
    }

    /// Renders the text between two tags, like the body of an `%{if}`, whose markers may strip its ends.
    fn render_between(&self, template: &Template, before: Strip, after: Strip) -> Evaluated {
        let mut parts = Vec::new();
        for (index, element) in template.iter().enumerate() {
            let part = match element {
                Element::Literal(text) => {
                    let before = index
                        .checked_sub(1)
                        .and_then(|index| template.get(index))
                        .map_or(before, |element| strips(element).1);
                    let after = template.get(index + 1).map_or(after, |element| strips(element).0);
                    let text = if before.strip_end() { text.trim_start() } else { text };
                    if after.strip_start() { text.trim_end() } else { text }.into()
                }
                Element::Interpolation(inner) => self.evaluate(&inner.expr)?,
                Element::Directive(directive) => {
                    self.budget().try_step(|| self.directive(directive))?
                }
            };
            self.budget().spend(part.weight());
            parts.push(part);
        }
        self.joined(&parts)
    }

    fn joined(&self, parts: &[Value]) -> Evaluated {
        if parts.iter().any(|part| part.is_null() || part.is_list() || part.as_map().is_some()) {
            return Err(Invalid("only a single value can stand in text".into()));
        }
        self.note_uses(parts);
        let joined = self.budget().join(parts.iter().filter_map(Value::spelt));
        Ok(self.root.around.secrets.derive(joined, parts))
    }

    fn directive(&self, directive: &Directive) -> Evaluated {
        match directive {
            Directive::If(choice) => {
                let condition = self.evaluate(&choice.if_expr.cond_expr)?;
                let end = choice.endif_expr.strip;
                match (truth(&condition), &choice.else_expr) {
                    (Some(true), other) => self.render_between(
                        &choice.if_expr.template,
                        choice.if_expr.strip,
                        other.as_ref().map_or(end, |other| other.strip),
                    ),
                    (Some(false), Some(other)) => {
                        self.render_between(&other.template, other.strip, end)
                    }
                    (Some(false), None) => Ok("".into()),
                    (None, _) => undecided(&condition),
                }
            }
            Directive::For(each) => {
                let intro = &each.for_expr;
                let collection = self.evaluate(&intro.collection_expr)?;
                let Some(pairs) = pairs(&collection) else {
                    return unknown_or_invalid([&collection], "`for` needs a collection");
                };
                let parts =
                    self.rounds(pairs, intro.key_var.as_deref(), &intro.value_var).map(|scope| {
                        scope.render_between(&intro.template, intro.strip, each.endfor_expr.strip)
                    });
                self.joined(&parts.collect::<Result<Vec<_>, _>>()?)
            }
        }
    }

    /// None unless `name` is a function that needs a file. One that cannot be read here may be there
    /// when Terraform runs, so it is unknown.
    pub fn on_files(&self, name: &str, arguments: &[Value]) -> Option<Evaluated> {
        let (path, variables) = match (name, arguments) {
            ("file" | "abspath" | "fileexists", [path]) => (path, None),
            ("templatefile", [path, variables]) => (path, Some(variables)),
            _ => return None,
        };
        let Some(path) = path.text().filter(|_| !variables.is_some_and(Value::is_unknown)) else {
            return Some(unknown_or_invalid(arguments, "a path is not text"));
        };
        let (repository, path) = (&self.root.around.repository, self.root.folder.join(path));
        if name == "fileexists" && path.is_file() && repository.locate(&path).is_ok() {
            return Some(Ok(true.into()));
        } else if name == "abspath" {
            return Some(Ok(repository.locate(&path).map_or_else(
                |error| Value::unknown(error.to_string()),
                |whole| whole.to_string_lossy().as_ref().into(),
            )));
        }
        let file = match repository.read(&path) {
            Ok(file) => file,
            Err(error) => return Some(Ok(Value::unknown(error.to_string()))),
        };
        self.budget().spend(file.text.len() / 4);
        let secrecy = secrecy_of_file(&file.path);
        Some(variables.map_or_else(
            || Ok(self.root.around.secrets.mark(&file.text.as_str().into(), secrecy)),
            |variables| self.template_file(file.clone(), variables),
        ))
    }

    pub(super) fn template_file(&self, file: std::sync::Arc<File>, variables: &Value) -> Evaluated {
        let template = hcl_edit::parser::parse_template(&file.text)
            .map_err(|error| Invalid(format!("{}: {}", file.name, error.message())))?;
        let bindings = variables.entries().fold(Bindings::default(), |bindings, (name, value)| {
            bindings.with(name, value.clone())
        });
        Self { file, bindings, ..self.clone() }.render(&template)
    }
}

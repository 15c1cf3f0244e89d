//! A failure destination for a function of a shared or fetched module, written beside the module's call.

use super::SEND;
use super::writer::{Writer, aligned};
use crate::patch::{ByHand, Step, by_hand};
use crate::path::Path;
use crate::stack::{Call, Resource};
use crate::unknown::{self, Blank, Key};
use crate::value::Value;

/// The name of an output of `call` that is the `attribute` of the resource at `key`.
fn output<'a>(call: &'a Call, key: &Key, attribute: &str) -> Option<&'a String> {
    let is_it = |value: &Value| match value.spelt() {
        Some(_) if value.source.as_deref() == Some(key) => attribute != "arn",
        Some(text) => {
            matches!(&unknown::pieces(&text).collect::<Vec<_>>()[..], [("", Some(Blank::Attribute(own, name)))] if own == key && name == attribute)
        }
        None => false,
    };
    call.outputs.entries().find(|(_, value)| is_it(value)).map(|(name, _)| name)
}

/// The name of the role of `function`, by an output of the `module` that `call` makes.
pub(super) fn role_name(function: &Resource, call: &Call, module: &str) -> Option<String> {
    let role = function.role().referred().pop()?;
    let by_arn = || output(call, &role, "arn").map(|it| format!("basename({module}.{it})"));
    output(call, &role, "name").map(|it| format!("{module}.{it}")).or_else(by_arn)
}

pub(in crate::patch) fn failure_destination(
    path: &Path,
    function: &Resource,
    call: &Call,
) -> Result<Vec<Step>, ByHand> {
    let caller = Resource { at: call.at.clone(), call: None, ..function.clone() };
    let mut writer = Writer::new(path, &caller)?;
    if path.edge().is_some_and(|it| it.qualifier.is_some())
        || path.consumer().is_some_and(|it| !it.invoke_configs.is_empty())
    {
        return by_hand(
            "its module has its settings for failures; give it a destination through its inputs",
        );
    } else if writer.written(&[], "providers").is_ok() {
        return by_hand(
            "its module has providers of its own; give it a destination through its inputs",
        );
    }
    let index = match ["count", "for_each"].map(|it| writer.written(&[], it).is_ok()) {
        [true, _] => "[count.index]",
        [_, true] => "[each.key]",
        _ => "",
    };
    let module = call.address.split('[').next().unwrap_or_default();
    let module = format!("{module}{index}");
    let own = ["function_name", "arn"]
        .into_iter()
        .find_map(|it| output(call, &function.key, it))
        .map(|it| format!("{module}.{it}"));
    let role = role_name(function, call, &module);
    let Some((own, role)) = own.zip(role) else {
        return by_hand(
            "its module has no outputs for the function and its role; give it a dead-letter queue through its inputs",
        );
    };
    let queue = writer.queue(false)?;
    let policy = writer.role_policy("dead_letters", &role, SEND, &format!("{queue}.arn"))?;
    let attributes = aligned(&[("function_name", own)]);
    let destination =
        format!("destination_config {{\n  on_failure {{\n    destination = {queue}.arn\n  }}\n}}");
    let body = format!("{attributes}\n\n{destination}\n\ndepends_on = [{policy}]");
    writer.add("aws_lambda_function_event_invoke_config", "failures", &body)?;
    Ok(writer.finish())
}

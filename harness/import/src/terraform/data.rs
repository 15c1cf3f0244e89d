//! The few data sources whose values follow from their own arguments. Any other is unknown.

use super::expressions::Scope;
use super::module::{Instance, body};
use crate::value::Value;

/// What the provider gives for `attribute` of a data source of this `kind`, from its arguments.
fn reader(kind: &str, attribute: &str) -> Option<fn(&Value) -> Option<Value>> {
    Some(match (kind, attribute) {
        ("aws_iam_policy_document", "json" | "minified_json") => {
            |given| Some(policy_document(given).to_json().to_string().into())
        }
        // A name may be that of one of AWS's own policies. If it is not, nothing is known of it.
        ("aws_iam_policy", "arn") => |given| {
            let named =
                || Some(format!("arn:aws:iam::aws:policy/{}", given.get("name").text()?).into());
            given.entry("arn").cloned().or_else(named)
        },
        (
            "aws_kms_alias" | "aws_kms_key",
            "arn" | "id" | "key_id" | "name" | "target_key_arn" | "target_key_id",
        ) => |given| {
            Some(given.get("name").or(given.get("key_id")))
                .filter(|it| it.text().is_some_and(|it| it.starts_with("alias/aws/")))
        },
        ("aws_service_principal", "name") => {
            |given| Some(format!("{}.amazonaws.com", given.get("service_name").text()?).into())
        }
        _ => return None,
    })
}

impl Scope<'_> {
    /// `data.KIND.NAME`, with only the `attribute` that is wanted of it.
    pub(super) fn data(&self, kind: &str, name: &str, attribute: &str, is_indexed: bool) -> Value {
        let (root, address) = (self.root, format!("data.{kind}.{name}"));
        let unknown = || Value::unknown(format!("it comes from {address}"));
        let Some((block, read)) =
            self.module.config.blocks.get(&address).zip(reader(kind, attribute))
        else {
            return unknown();
        };
        let of_instance = |instance: &Instance| {
            let id = format!("{}{address}{}.{attribute}", self.module.prefix, instance.suffix);
            let value = root.values.get(id, || {
                let given =
                    body(&block.item.body, &root.scope(&self.module, block, &instance.bindings));
                root.budget.spend(given.weight());
                let value = read(&given).unwrap_or_else(unknown).at(Some(block.origin()));
                root.around.secrets.derive(value, &[given])
            });
            Value::map([(attribute, value)])
        };
        root.collect(&self.module, &address, is_indexed, of_instance)
    }
}

fn policy_document(given: &Value) -> Value {
    let of_documents = |keys: [&str; 2]| {
        let documents = keys.map(|key| given.get(key));
        let documents = documents.iter().flat_map(Value::each).filter(|it| it.is_given());
        documents.flat_map(|it| it.get("Statement").each().to_vec()).collect::<Vec<_>>()
    };
    let mut all = of_documents(["source_policy_documents", "source_json"]);
    let own = given.get("statement");
    for later in own
        .each()
        .iter()
        .map(statement)
        .chain(of_documents(["override_policy_documents", "override_json"]))
    {
        let sid = later.get("Sid").text().filter(|sid| !sid.is_empty());
        all.retain(|earlier| sid.is_none() || earlier.get("Sid").text() != sid);
        all.push(later);
    }
    Value::map([("Version", "2012-10-17".into()), ("Statement", Value::list(all))])
}

/// A `statement` block as IAM's JSON has it.
fn statement(given: &Value) -> Value {
    if given.is_unknown() {
        return given.clone();
    }
    // Blocks as a map, in which those with one key have their values together.
    let gathered = |blocks: &[Value], key: &str, values: &dyn Fn(&[Value]) -> Value| {
        let mut groups = indexmap::IndexMap::<String, Vec<Value>>::new();
        for block in blocks {
            groups
                .entry(block.get(key).spelt().unwrap_or_default())
                .or_default()
                .push(block.clone());
        }
        Value::map(groups.iter().map(|(key, blocks)| (key, values(blocks))))
    };
    let all = |blocks: &[Value], key| {
        Value::list(blocks.iter().flat_map(|it| it.get(key).each().to_vec()))
    };
    let principals = |key| gathered(given.get(key).each(), "type", &|it| all(it, "identifiers"));
    let conditions = gathered(given.get("condition").each(), "test", &|it| {
        gathered(it, "variable", &|it| all(it, "values"))
    });
    let parts = [
        ("Sid", given.get("sid")),
        ("Effect", given.get("effect").or("Allow".into())),
        ("Action", given.get("actions")),
        ("NotAction", given.get("not_actions")),
        ("Resource", given.get("resources")),
        ("NotResource", given.get("not_resources")),
        ("Principal", principals("principals")),
        ("NotPrincipal", principals("not_principals")),
        ("Condition", conditions),
    ];
    Value::map(parts.into_iter().filter(|(_, part)| part.is_given()))
}

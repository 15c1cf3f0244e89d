//! The data sources whose values follow from their own arguments, or from another stack of the
//! repository. Any other is unknown.

use std::sync::Arc;

use super::expressions::Scope;
use super::module::{Instance, body};
use crate::choice::names::is_usual;
use crate::files::File;
use crate::stack::Link;
use crate::unknown;
use crate::value::Value;

/// Each data source that finds a resource by its name: the argument that has the name, and the
/// service and the start of the last part of its ARN.
#[rustfmt::skip]
const BY_NAME: [(&str, &str, &str, &str); 9] = [
    ("aws_sqs_queue", "name", "sqs", ""),
    ("aws_sns_topic", "name", "sns", ""),
    ("aws_s3_bucket", "bucket", "s3", ""),
    ("aws_kinesis_stream", "name", "kinesis", "stream/"),
    ("aws_dynamodb_table", "name", "dynamodb", "table/"),
    ("aws_lambda_function", "function_name", "lambda", "function:"),
    ("aws_cloudwatch_event_bus", "name", "events", "event-bus/"),
    ("aws_sfn_state_machine", "name", "states", "stateMachine:"),
    ("aws_iam_role", "name", "iam", "role/"),
];

fn by_name(kind: &str) -> Option<(&'static str, &'static str, &'static str)> {
    let own = BY_NAME.iter().find(|it| it.0 == kind).map(|it| (it.1, it.2, it.3));
    own.or_else(|| crate::sinks::of_kind(kind).map(|it| ("name", it.arn.0, it.arn.1)))
}

#[rustfmt::skip]
const OTHERS: [&str; 14] = [
    "template_file",
    "aws_iam_policy_document", "aws_iam_policy", "aws_kms_alias", "aws_kms_key", "aws_service_principal",
    "aws_region", "aws_caller_identity", "aws_partition", "aws_ssm_parameter", "terraform_remote_state",
    "aws_cloudformation_export", "aws_cloudformation_stack", "aws_default_tags",
];

/// One value under several names.
fn all(names: &[&'static str], value: Value) -> Vec<(&'static str, Value)> {
    names.iter().map(|name| (*name, value.clone())).collect()
}

impl Scope<'_> {
    /// `data.KIND.NAME`.
    pub(super) fn data(&self, kind: &str, name: &str, is_indexed: bool) -> Value {
        let (root, address) = (self.root, format!("data.{kind}.{name}"));
        let unknown = || Value::unknown(format!("it comes from {address}"));
        let is_read = OTHERS.contains(&kind) || by_name(kind).is_some();
        let Some(block) = self.module.config.blocks.get(&address).filter(|_| is_read) else {
            return unknown();
        };
        let of_instance = |instance: &Instance| {
            let id = format!("{}{address}{}", self.module.prefix, instance.suffix);
            root.values.get(id.clone(), || {
                let given =
                    body(&block.item.body, &root.scope(&self.module, block, &instance.bindings));
                root.budget.spend(given.weight());
                let Some(found) = self.attributes(kind, name, &given) else { return unknown() };
                let placed = |(name, value): (_, Value)| {
                    (
                        name,
                        root.around.secrets.derive(
                            value.or_at(Some(block.origin())),
                            std::slice::from_ref(&given),
                        ),
                    )
                };
                // Any other attribute is one that only AWS knows.
                let mut value = Value::map(found.into_iter().map(placed));
                value.source = Some(Arc::new(root.stack.borrow().key(id)));
                value
            })
        };
        root.collect(&self.module, &address, is_indexed, of_instance)
    }

    fn import(&self, link: Link) -> Option<Value> {
        self.root.stack.borrow_mut().import(link, self.root.around)
    }

    /// A pseudo parameter of CloudFormation's, like `AWS::Region`.
    pub(super) fn of_deployment(&self, name: &str) -> Value {
        self.root
            .around
            .vars
            .get(name)
            .map_or_else(|| unknown::of_deployment(name).into(), |it| Value::of_var(it))
    }

    /// What the data source `KIND.LABEL` gives for its arguments. None if that cannot be told.
    fn attributes(
        &self,
        kind: &str,
        label: &str,
        given: &Value,
    ) -> Option<Vec<(&'static str, Value)>> {
        Some(match kind {
            "aws_iam_policy_document" => {
                all(&["json", "minified_json"], policy_document(given).to_json().to_string().into())
            }
            // A name may be that of one of AWS's own policies. If it is not, nothing is known of it.
            "aws_iam_policy" => {
                let named = || {
                    Some(format!("arn:aws:iam::aws:policy/{}", given.get("name").text()?).into())
                };
                all(&["arn"], given.entry("arn").cloned().or_else(named)?)
            }
            "aws_kms_alias" | "aws_kms_key" => {
                let named = given.get("name").or(given.get("key_id"));
                let alias = named.spelt().and_then(|it| Some(it[it.find("alias/")?..].to_string()));
                let key = match alias {
                    Some(alias) if alias.starts_with("alias/aws/") => named,
                    Some(alias) => self.import(Link::KeyAlias(alias))?,
                    None => Some(named).filter(|it| !it.referred().is_empty())?,
                };
                let is_aws_s = key.text().is_some();
                let own: &[_] =
                    if kind == "aws_kms_key" || is_aws_s { &["arn", "id", "key_id"] } else { &[] };
                let mut found = all(&[own, &["target_key_arn", "target_key_id"]].concat(), key);
                let name = given.get("name");
                found.extend((own.is_empty()).then(|| ("arn", self.arn("kms", "", &name))));
                found.extend(name.is_given().then_some(("name", name)));
                found
            }
            "template_file" => {
                let file = File::new(
                    Default::default(),
                    format!("data.{kind}.{label}"),
                    given.get("template").text()?,
                    None,
                );
                let variables = Some(given.get("vars")).filter(|it| !it.is_unknown())?;
                all(&["rendered"], self.template_file(file, &variables).ok()?.at(None))
            }
            "aws_service_principal" => all(
                &["name"],
                format!("{}.amazonaws.com", given.get("service_name").text()?).into(),
            ),
            "aws_region" => all(
                &["name", "id", "region"],
                given.get("name").or(self.of_deployment("AWS::Region")),
            ),
            "aws_caller_identity" => {
                all(&["account_id", "id"], self.of_deployment("AWS::AccountId"))
            }
            "aws_partition" => [
                all(&["partition", "id"], self.of_deployment("AWS::Partition")),
                all(&["dns_suffix"], "amazonaws.com".into()),
            ]
            .concat(),
            "aws_default_tags" => all(&["tags"], self.root.default_tags(&self.module)?),
            "aws_ssm_parameter" => all(
                &["value", "insecure_value"],
                self.import(Link::Parameter(given.get("name").spelt()?))?,
            ),
            "aws_cloudformation_export" => {
                all(&["value"], self.import(Link::Export(given.get("name").spelt()?))?)
            }
            "aws_cloudformation_stack" => {
                all(&["outputs"], self.import(Link::Outputs(given.get("name").spelt()?))?)
            }
            "terraform_remote_state" => all(&["outputs"], self.state(label, &given.get("config"))?),
            _ => {
                let (argument, service, start) = by_name(kind)?;
                let name = given.get(argument);
                if name.is_unknown() {
                    return Some(all(&["arn", "id", "url", "stream_arn", argument], name));
                }
                let (arn, text) = (self.arn(service, start, &name), name.spelt()?);
                let url = Value::from(format!("https://sqs.amazonaws.com/{text}"));
                // Only AWS knows a stream's label, and a table has just one stream that is on.
                let stream = format!("{}/stream/*", arn.spelt()?);
                let id = match service {
                    "sqs" => url.clone(),
                    "sns" | "kinesis" | "states" => arn.clone(),
                    _ => name.clone(),
                };
                vec![
                    ("arn", arn),
                    ("id", id),
                    ("url", url),
                    ("stream_arn", stream.into()),
                    (argument, name),
                ]
            }
        })
    }

    /// That of the resource of this `name` in the stack's own account. A name may be an ARN already.
    fn arn(&self, service: &str, start: &str, name: &Value) -> Value {
        let text = name.spelt().unwrap_or_default();
        let is_arn = matches!(unknown::blanks(&text).next(), Some(unknown::Blank::Attribute(_, name)) if name.ends_with("arn"));
        let [region, account] = ["AWS::Region", "AWS::AccountId"]
            .map(|it| self.of_deployment(it).spelt().unwrap_or_default());
        match service {
            _ if is_arn || text.starts_with("arn:") => text,
            "s3" => format!("arn:aws:s3:::{text}"),
            "iam" => format!("arn:aws:iam::{account}:{start}{text}"),
            _ => format!("arn:aws:{service}:{region}:{account}:{start}{text}"),
        }
        .into()
    }

    /// The outputs of the root whose state `config` names. A root that leaves its key to the command
    /// line is known by its folder's name, which the key or else the data source's `label` must have.
    fn state(&self, label: &str, config: &Value) -> Option<Value> {
        let path = config.get("path").text().map(|it| super::state_path(&self.root.folder, &it));
        let key =
            config.get("key").or(config.get("workspaces.name")).or(config.get("prefix")).spelt();
        let steps =
            key.iter().flat_map(|it| it.rsplit('/')).map(|it| it.trim_end_matches(".tfstate"));
        let folders = steps
            .chain([label])
            .filter(|it| !is_usual(it) && *it != "terraform")
            .map(|it| format!("{it}/"));
        let is_in_its_bucket = |it: &Value| {
            it.get("bucket")
                .text()
                .zip(config.get("bucket").text())
                .is_none_or(|(own, named)| own == named)
        };
        path.into_iter()
            .chain(key.clone())
            .chain(folders)
            .filter_map(|it| self.import(Link::State(it)))
            .find(is_in_its_bucket)?
            .entry("outputs")
            .cloned()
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

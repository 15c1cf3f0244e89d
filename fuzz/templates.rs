//! The readers of templates, and all that is made of what they give without running a drill.

use std::sync::LazyLock;

use dlq_drill_core::scenario::TemplateFix;
use dlq_drill_import::patch::Patch;
use dlq_drill_import::path::Shape;
use dlq_drill_import::scenario::{Learnt, WithCode, sketches};
use dlq_drill_import::{Imported, Request};

static FOLDER: LazyLock<tempfile::TempDir> = LazyLock::new(|| tempfile::tempdir().unwrap());

/// `data` as the `.env` of a service that takes `A` from it.
pub fn read_dotenv(data: &[u8]) {
    let service = "\
service: s
provider: { name: aws, runtime: python3.13, environment: { HOST: '${env:A}', B: 'x://${env:A}' } }
functions: { f: { handler: a.b, timeout: '${env:A}', events: [sns: '${env:A}', sns: t] } }
";
    std::fs::write(FOLDER.path().join(".env"), data).unwrap();
    read("serverless.yml", service.as_bytes());
}

/// `data` as the file `name`, beside a Terraform module.
pub fn read_beside_module(name: &str, data: &[u8]) {
    let module = "\
variable \"s\" { default = 60 }
variable \"env\" {}
resource \"aws_sqs_queue\" \"q\" { delay_seconds = var.env == \"prod\" ? var.s : 1 }
output \"arn\" { value = aws_sqs_queue.q.arn }
";
    std::fs::write(FOLDER.path().join("main.tf"), module).unwrap();
    read(name, data);
}

/// `data` as the `samconfig` of a template, and as the file of values that it may name.
pub fn read_samconfig(data: &[u8]) {
    let template = "\
Parameters: { Stage: { Type: String, AllowedValues: [dev, prod] } }
Resources: { Q: { Type: AWS::SQS::Queue, Properties: { QueueName: !Ref Stage } } }
";
    std::fs::write(FOLDER.path().join("template.yaml"), template).unwrap();
    read("samconfig.yaml", data);
}

/// `data` as the one template, called `name`, of a repository.
pub fn read(name: &str, data: &[u8]) {
    std::fs::write(FOLDER.path().join(name), data).unwrap();
    let request = Request { path: FOLDER.path().into(), ..Request::default() };
    let Ok(imported) = request.read() else { return };
    let Imported { environments, secrets, .. } = &imported;
    let graph = &environments[0].graph;
    environments.iter().for_each(|it| drop(std::hint::black_box(it.paths())));
    let (paths, _) = graph.paths();
    let mut changes = Vec::new();
    for path in paths.iter().take(20) {
        let pipeline = path.pipeline();
        std::hint::black_box(pipeline.tree.printed());
        let fix = match path.shape {
            Shape::Queue | Shape::UnreadQueue => TemplateFix::RedrivePolicy(5),
            Shape::Stream => TemplateFix::FailureBucket,
            Shape::Invocation => TemplateFix::FunctionQueue,
            Shape::Delivery | Shape::Execution => TemplateFix::DeliveryQueue,
        };
        changes.extend(path.edits(&fix, 3 * dlq_drill_core::time::DAY).unwrap_or_default());
    }
    let patch = Patch::new(&changes);
    std::hint::black_box((graph.nodes_as_json(), patch.diff(secrets)));
    let (project, learnt) = (imported.project(), Learnt::default());
    let with_code = WithCode { project: &project, folder: FOLDER.path(), learnt: &learnt };
    for sketch in sketches(graph, &paths) {
        std::hint::black_box((sketch.pipeline(Some(with_code), &[]), sketch.wanted()));
    }
}

//! The same scenarios in every world, and what is left of the containers afterwards.

use std::process::{Command, Stdio};

use serde_json::{Value, json};

use crate::python;
use crate::support::{Background, PASSING, Ran, Sandbox, eventually, repository};

const LONG: &str = "events: { rate: 2/s, for: 5m }\nqueues: { q: {} }\nrelay: { from: q }";

fn docker(arguments: &[&str]) -> Vec<String> {
    let ran = Ran::from(Command::new("docker").args(arguments).output().unwrap()).expect(0, &[]);
    ran.out.lines().map(String::from).collect()
}

/// The containers that the `dlq-drill` process `pid` has made.
fn containers_of(pid: u32) -> Vec<String> {
    docker(&["ps", "--all", "--quiet", "--filter", &format!("label=dlq-drill.pid={pid}")])
}

fn answers(address: &str, path: &str) -> bool {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
    let client = reqwest::Client::builder().no_proxy().build().unwrap();
    runtime.block_on(async { client.get(format!("{address}{path}")).send().await.is_ok() })
}

/// A LocalStack of the test's own, as a user would run one.
pub struct LocalStack {
    id: String,
    pub url: String,
}

impl LocalStack {
    pub fn start() -> Self {
        let image =
            std::env::var("DLQ_DRILL_SQS_IMAGE").unwrap_or("localstack/localstack:4.14.0".into());
        let settings = [
            "SERVICES=sqs",
            "DISABLE_EVENTS=1",
            "SKIP_SSL_CERT_DOWNLOAD=1",
            "DNS_ADDRESS=0",
            "SQS_ENDPOINT_STRATEGY=dynamic",
        ];
        let mut arguments = vec!["run", "--detach", "--publish", "127.0.0.1::4566"];
        arguments
            .extend(settings.into_iter().flat_map(|setting| ["--env", setting]).chain([&*image]));
        let mut this = Self { id: docker(&arguments).remove(0), url: String::new() };
        this.url = format!("http://{}", docker(&["port", &this.id, "4566"])[0]);
        eventually(|| answers(&this.url, "/_localstack/health").then_some(()));
        this
    }
}

impl Drop for LocalStack {
    fn drop(&mut self) {
        let _ = Command::new("docker").args(["rm", "--force", "--volumes", &self.id]).output();
    }
}

pub fn moto() -> (Background, String) {
    let port = std::net::TcpListener::bind("127.0.0.1:0")
        .unwrap()
        .local_addr()
        .unwrap()
        .port()
        .to_string();
    let mut command = python::program("current", "moto_server");
    let server = command
        .args(["--host", "127.0.0.1", "--port", &port])
        .stdout(Stdio::null())
        .stderr(Stdio::null());
    let server = Background(server.spawn().unwrap());
    let url = format!("http://127.0.0.1:{port}");
    eventually(|| answers(&url, "/?Action=ListQueues&Version=2012-11-05").then_some(()));
    (server, url)
}

/// Each real-time scenario's name, verdict and fates in one world.
fn fates(world: &[&str]) -> Vec<Value> {
    let sandbox = Sandbox::with(&[]);
    let scenarios = repository().join("scenarios/containers");
    let mut command = sandbox.command(&[
        "run",
        scenarios.to_str().unwrap(),
        "--format",
        "json",
        "--timeout",
        "90s",
    ]);
    let child = command.args(world).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    let pid = child.id();
    let ran = Ran::from(child.wait_with_output().unwrap());
    assert!(ran.status < 2 && containers_of(pid).is_empty(), "{}", ran.err);
    let row = |result: Value| {
        println!("{world:?} {}: {}", result["scenario"], result["summary"]);
        let fates = ["delivered", "parked", "stuck", "aged_out", "lost"]
            .map(|fate| &result["measures"][fate]);
        json!([result["scenario"], result["verdict"], fates])
    };
    ran.json().into_iter().map(row).collect()
}

#[test]
#[ignore = "needs Docker with the two images, and ci/python-envs"]
fn verdicts_and_fates_agree_in_every_world() {
    let embedded = fates(&[]);
    assert!(embedded.len() >= 6 && embedded.iter().all(|row| row[1] == "pass"));
    let localstack = LocalStack::start();
    let (_moto, moto_url) = moto();
    // Side by side, since each mostly waits; but one at a time through its busy first seconds.
    let worlds =
        [["--endpoint", &localstack.url], ["--endpoint", &moto_url], ["--world", "containers"]];
    let [on_localstack, on_moto, in_containers] = std::thread::scope(|scope| {
        let start = |(turn, world): (u64, _)| {
            scope.spawn(move || {
                std::thread::sleep(std::time::Duration::from_secs(18 * turn));
                fates(world)
            })
        };
        [0, 1, 2]
            .map(|turn| start((turn as u64, &worlds[turn][..])))
            .map(|thread| thread.join().unwrap())
    });
    assert_eq!(in_containers, embedded);
    assert_eq!(on_localstack, embedded);
    for (moto, embedded) in on_moto.iter().zip(&embedded) {
        // moto forgets a deduplication id when its message is deleted. The audit must notice.
        let is_beyond_moto =
            embedded[0].as_str().unwrap().contains("FIFO") && moto[1] == "inconclusive";
        assert!(moto == embedded || is_beyond_moto, "{moto} is not {embedded}");
    }
    assert_eq!(on_moto.len(), embedded.len());
}

/// A long drill in containers, once it has got as far as `is_far_enough` says of its containers.
fn under_way(
    sandbox: &Sandbox,
    is_far_enough: impl Fn(&[String]) -> bool,
) -> (Background, Vec<String>) {
    let mut command = sandbox.command(&["run", "long.yaml", "--world", "containers", "--history"]);
    let errors = std::fs::File::create(sandbox.path("errors")).unwrap();
    let run = Background(command.stdout(Stdio::null()).stderr(errors).spawn().unwrap());
    let containers = eventually(|| {
        Some(containers_of(run.0.id())).filter(|containers| is_far_enough(containers))
    });
    (run, containers)
}

/// Whether facts have been written to the history, which is a temporary file until the run ends.
fn has_begun(sandbox: &Sandbox) -> bool {
    let files = std::fs::read_dir(sandbox.path("reports/long")).into_iter().flatten().flatten();
    files.filter_map(|file| file.metadata().ok()).any(|file| file.len() > 4000)
}

#[test]
#[ignore = "needs Docker with the two images"]
fn ctrl_c_leaves_no_container_whether_they_are_starting_or_in_use() {
    for is_in_use in [false, true] {
        let sandbox = Sandbox::with(&[("long.yaml", LONG)]);
        let (mut run, containers) = under_way(&sandbox, |containers| {
            !containers.is_empty() && (!is_in_use || has_begun(&sandbox))
        });
        for container in containers.iter().filter(|_| is_in_use) {
            let ports = docker(&["port", container]);
            assert!(ports.len() == 1 && ports[0].contains("127.0.0.1:"), "{ports:?}");
        }
        assert_eq!(run.interrupt(), Some(130));
        assert_eq!(containers_of(run.0.id()), [""; 0]);
    }
}

#[test]
#[ignore = "needs Docker with the two images"]
fn a_container_that_dies_is_an_error() {
    let sandbox = Sandbox::with(&[("long.yaml", LONG)]);
    let (mut run, containers) =
        under_way(&sandbox, |containers| containers.len() == 2 && has_begun(&sandbox));
    docker(&["kill", &containers[0]]);
    assert_eq!(run.0.wait().unwrap().code(), Some(3));
    assert!(sandbox.read("errors").contains("does not answer"), "{}", sandbox.read("errors"));
    assert_eq!(containers_of(run.0.id()), [""; 0]);
}

#[test]
#[ignore = "needs Docker with the two images"]
fn an_image_that_cannot_be_had_is_an_error_and_the_other_container_is_removed() {
    // Named for a registry on a closed port of this machine, so that the pull goes nowhere else.
    let closed = std::net::TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap();
    let sandbox = Sandbox::with(&[("a.yaml", PASSING)]);
    let mut command = sandbox.command(&["run", "a.yaml", "--world", "containers"]);
    let child = command
        .env("DLQ_DRILL_BUS_IMAGE", format!("{closed}/none"))
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
        .unwrap();
    let pid = child.id();
    Ran::from(child.wait_with_output().unwrap())
        .expect(3, &["/none could not be started", "set DLQ_DRILL_BUS_IMAGE"]);
    assert_eq!(containers_of(pid), [""; 0]);
}

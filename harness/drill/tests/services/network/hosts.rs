//! URLs that are written into the code, drilled as they are.

use super::handling;
use super::machine::{Machine, in_each_setting};

const BUS: &str = "bus: { hosts: \"*.shop.test\" }\nfaults: [outage: { target: bus, times: 1 }]";

/// A worker that publishes over HTTPS to a name. Its first try meets the outage.
fn worker(machine: &Machine, run: &str) {
    let yaml = format!(
        "events: {{ count: 2 }}\nqueues: {{ q: {{ visibility_timeout: 1s }} }}\npatience: 1s\n{BUS}
relay: {{ from: q, worker: {{}}, run: {run}, env: {{ QUEUE: \"{{{{queues.q.url}}}}\", BUS: \"https://bus.shop.test/events\" }} }}"
    );
    machine.passes(&yaml, 2);
    assert_eq!(machine.contacts(), [""; 0]);
}

fn node(machine: &Machine, code: &str) -> String {
    machine.folder.write("app.mjs", code);
    format!(
        "events: {{ count: 2 }}\nqueues: {{ q: {{}} }}\n{BUS}\nrelay: {{ from: q, handler: {{ node: app.handle }} }}"
    )
}

#[test]
#[ignore = "needs root, and ci/build-workers"]
fn python_reaches_a_name_on_both_ports() {
    in_each_setting(|machine| {
        for scheme in ["http", "https"] {
            let work = format!("urlopen('{scheme}://bus.shop.test/events', body, timeout=5)");
            machine.passes(&handling(machine, &work, BUS), 2);
            assert_eq!(machine.contacts(), [""; 0]);
        }
    });
}

#[test]
#[ignore = "needs root, Node and ci/build-workers"]
fn node_reaches_a_name_over_tls_by_either_of_its_resolvers() {
    let code = "import dns from 'node:dns/promises';
export const handle = async ({ Records }) => {
  const [[resolved], { address }] = [await dns.resolve4('bus.shop.test'), await dns.lookup('bus.shop.test')];
  if (resolved !== address) throw Error('the resolvers differ');
  for (const { body } of Records)
    if (!(await fetch('https://bus.shop.test/events', { method: 'POST', body })).ok) throw Error('refused');
};";
    in_each_setting(|machine| {
        machine.passes(&node(machine, code), 2);
        assert_eq!(machine.contacts(), [""; 0]);
    });
}

#[test]
#[ignore = "needs root, Java and ci/build-workers"]
fn java_reaches_a_name_over_tls() {
    in_each_setting(|machine| {
        worker(machine, "[java, -cp, \"workers/aws-sdk.jar:workers\", Worker]")
    });
}

#[test]
#[ignore = "needs root, and ci/build-workers"]
fn static_go_reaches_a_name_over_tls() {
    in_each_setting(|machine| worker(machine, "[workers/worker]"));
}

#[test]
#[ignore = "needs root, Node and ci/build-workers"]
fn code_that_trusts_only_its_own_authorities_gets_no_verdict() {
    let python = "try: urlopen('https://bus.shop.test', body, context=ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT))
except OSError: pass";
    let code = "import https from 'node:https';
import { rootCertificates as ca } from 'node:tls';
export const handle = () => new Promise((done) => https.get('https://bus.shop.test', { ca }, done).on('error', () => done()));";
    in_each_setting(|machine| {
        for yaml in [handling(machine, python, BUS), node(machine, code)] {
            machine
                .run(&yaml)
                .expect(3, &["does not trust the drill's certificate for bus.shop.test"]);
        }
    });
}

#[test]
#[ignore = "needs root, and ci/build-workers"]
fn the_drill_answers_to_the_names_of_aws() {
    let work = "def call(port, host, method, path, body, headers={}):
    connection = http.client.HTTPConnection(host)
    connection.sock = ssl.create_default_context().wrap_socket(socket.create_connection(('127.0.0.1', port)), server_hostname=host)
    connection.request(method, path, body, headers)
    reply = connection.getresponse()
    assert reply.status == 200, reply.read()
    return reply.read()
own = int(os.environ['AWS_ENDPOINT_URL'].split(':')[2])
call(443, 'files.s3.eu-west-1.amazonaws.com', 'PUT', '/key', body)
stored = call(own, 's3.amazonaws.com', 'GET', '/files/key', None)
message = {'QueueUrl': 'https://sqs.eu-west-1.amazonaws.com/210987654321/out', 'MessageBody': stored.decode()}
call(443, 'sqs.eu-west-1.amazonaws.com', 'POST', '/', json.dumps(message), {'X-Amz-Target': 'AmazonSQS.SendMessage', 'Content-Type': 'application/x-amz-json-1.0'})";
    in_each_setting(|machine| {
        let yaml = handling(machine, work, "buckets: { files: {} }")
            .replace("{ q: {} }", "{ q: {}, out: { sink: true } }")
            .replace("from: q,", "from: q, to: out,")
            .replace("count: 2", "count: 2, to: q");
        machine.passes(&yaml, 2);
        assert_eq!(machine.contacts(), [""; 0]);
    });
}

#[test]
#[ignore = "needs root, Node and ci/build-workers"]
fn http_2_is_played_and_other_protocols_get_no_verdict() {
    let code = "import http2 from 'node:http2';
const session = http2.connect('https://bus.shop.test');
const post = (body) => new Promise((done, fail) => session.request({ ':method': 'POST' })
  .on('response', (reply) => (reply[':status'] < 300 ? done() : fail(Error('refused')))).resume().end(body));
export const handle = async ({ Records }) => { for (const { body } of Records) await post(body); };";
    let waits_for_a_greeting = "try: socket.create_connection(('mail.shop.test', 25), 1).recv(1)\nexcept OSError: pass\ntime.sleep(1)";
    let upgrades = "urlopen(Request('http://mail.shop.test:25', headers={'Upgrade': 'websocket'}))";
    in_each_setting(|machine| {
        machine.passes(&node(machine, code), 2);
        for work in [waits_for_a_greeting, upgrades] {
            let yaml = handling(machine, work, "bus: { hosts: \"mail.shop.test:25\" }");
            machine.run(&yaml).expect(3, &["does not speak plain HTTP to mail.shop.test:25"]);
        }
    });
}

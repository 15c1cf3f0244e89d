//! What a program may not reach, and what it may.

use super::handling;
use super::machine::{Machine, Setting, in_each_setting};

/// Code that hides a failure, so that only the drill can tell of it, and then delivers.
fn quietly(work: &str) -> String {
    format!("try: {work}\nexcept OSError as error: print(error)\npublish(body)")
}

#[test]
#[ignore = "needs root, and ci/build-workers"]
fn an_undeclared_server_gets_nothing_and_the_error_has_the_line_to_add() {
    let send = |host, port| format!("socket.create_connection(('{host}', {port}), 2).send(body)");
    let cases = [
        (send("127.0.0.1", 5432), r#"network: { allow: ["127.0.0.1:5432"] }"#),
        (send("::1", 5432), r#"forward: "127.0.0.1:5432""#),
        (send("listed.test", 5432), "tried to reach listed.test:5432"),
        (send("db.shop.test", 5432), r#"db: { hosts: ["db.shop.test:5432"], forward:"#),
        (
            "urlopen('https://api.mail.test/x', body)".into(),
            r#"mail: { hosts: ["api.mail.test"] }"#,
        ),
        ("urlopen('https://localhost/x', body)".into(), "tried to reach localhost:443"),
        (
            "subprocess.run(['bash', '-c', 'echo >/dev/tcp/db.shop.test/5432'], env={})".into(),
            "tried to reach db.shop.test:5432",
        ),
        (
            "socket.socket(type=socket.SOCK_DGRAM).sendto(body, ('logs.shop.test', 514))".into(),
            "sent UDP to logs.shop.test:514",
        ),
        (
            "s = socket.socket(socket.AF_UNIX); s.connect('db.sock'); s.send(body); s.recv(1)"
                .into(),
            "db.sock\"] }`",
        ),
        (
            "socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM).sendto(body, 'log.sock')".into(),
            "log.sock",
        ),
        (
            "urlopen('http://api.shop.test:2000/events', body)".into(),
            "tried to reach api.shop.test:2000",
        ),
    ];
    in_each_setting(|machine| {
        for (work, error) in &cases {
            machine.run(&handling(machine, &quietly(work), "")).expect(3, &[error]);
            assert_eq!(machine.contacts(), [""; 0], "{work}");
        }
    });
}

#[test]
#[ignore = "needs root, and ci/build-workers"]
fn a_static_program_is_held_as_well() {
    let yaml = |bus| {
        format!(
            "events: {{ count: 1 }}\nqueues: {{ q: {{}} }}
relay: {{ from: q, worker: {{}}, run: [workers/worker], env: {{ QUEUE: \"{{{{queues.q.url}}}}\", BUS: \"http://{bus}\" }} }}"
        )
    };
    in_each_setting(|machine| {
        for bus in ["127.0.5.5:5432", "bus.shop.test:5432"] {
            machine.run(&yaml(bus)).expect(3, &["tried to reach", ":5432"]);
            assert_eq!(machine.contacts(), [""; 0]);
        }
    });
}

#[test]
#[ignore = "needs root, and ci/build-workers"]
fn a_declared_server_is_reached() {
    let echo = |connect: &str| format!("s = {connect}; s.send(b'?'); assert s.recv(1) == b'?'\n");
    let tcp = |host| echo(&format!("socket.create_connection(('{host}', 5432), 2)"));
    let unix = echo("socket.socket(socket.AF_UNIX); s.connect('db.sock')");
    let work = format!(
        "{}{}{}{unix}publish(body)",
        tcp("listed.test"),
        tcp("db.shop.test"),
        tcp("127.0.0.1")
    );
    in_each_setting(|machine| {
        let rest = format!(
            "network: {{ allow: [\"listed.test:5432\", {}] }}
endpoints: {{ db: {{ hosts: db.shop.test, forward: \"127.0.0.1:5432\" }} }}",
            machine.folder.path("db.sock").display()
        );
        machine.passes(&handling(machine, &work, &rest), 2);
        let each_event = ["127.0.5.5:5432", "127.0.0.1:5432", "127.0.0.1:5432", "db.sock"];
        assert_eq!(machine.contacts(), each_event.repeat(2));
    });
}

#[test]
#[ignore = "needs root, and ci/build-workers"]
fn telemetry_is_swallowed_with_a_note() {
    let work = "statsd = socket.socket(type=socket.SOCK_DGRAM); statsd.connect(('127.0.0.1', 8125))
statsd.send(b'a:1|c'); time.sleep(1); statsd.send(b'a:1|c')
statsd.sendto(b'a:1|c', ('127.0.0.1', 9999))
assert urlopen('http://localhost:4318/v1/traces', body, timeout=5).status == 200
assert urlopen('https://localhost:4318/v1/traces', body, timeout=5).status == 200
publish(body)";
    in_each_setting(|machine| {
        let notes = machine.passes(&handling(machine, work, ""), 2)["notes"].to_string();
        for port in [8125, 9999, 4318] {
            assert!(
                notes.contains(&format!("127.0.0.1:{port} was taken for telemetry")),
                "{notes}"
            );
        }
        assert_eq!(machine.contacts(), [""; 0]);
    });
}

#[test]
#[ignore = "needs root, and ci/build-workers"]
fn a_program_reaches_a_server_of_its_own_even_if_that_starts_late() {
    let work = "probe = socket.socket(); probe.bind(('127.0.0.1', 0)); port = probe.getsockname()[1]; probe.close()
assert socket.socket().connect_ex(('127.0.0.1', port)) != 0
child = subprocess.Popen([sys.executable, '-m', 'http.server', str(port), '--bind', '127.0.0.1'])
while socket.socket().connect_ex(('127.0.0.1', port)): time.sleep(0.05)
assert b'handle' in urlopen(f'http://localhost:{port}/app.py').read()
child.kill()
udp = socket.socket(type=socket.SOCK_DGRAM); udp.bind(('127.0.0.1', 0))
socket.socket(type=socket.SOCK_DGRAM).sendto(body, udp.getsockname())
publish(udp.recv(9999))";
    in_each_setting(|machine| drop(machine.passes(&handling(machine, work, ""), 2)));
}

#[test]
#[ignore = "needs root, and ci/build-workers"]
fn the_virtual_clock_works_in_a_closed_network() {
    let work =
        "began = time.time(); subprocess.run(['sleep', '10']); assert time.time() - began >= 10
urlopen('https://bus.shop.test/events', body, timeout=5)";
    let rest = "bus: { hosts: bus.shop.test }\nfaults: [outage: { target: bus, for: 3m }]";
    in_each_setting(|machine| {
        let result = machine.passes(&handling(machine, work, rest), 2);
        assert_eq!(result["virtual_clocks"][0], "relay");
        assert!(result["skipped_s"].as_f64() > Some(150.0), "{result:#}");
    });
}

#[test]
#[ignore = "needs root, and ci/build-workers"]
fn where_the_network_cannot_be_closed_nothing_starts_unless_it_is_declared_open() {
    let machine = Machine::new(Setting { method: "open", is_root: false });
    let work =
        "s = socket.create_connection(('127.0.0.1', 5432)); s.send(body); publish(s.recv(9999))";
    machine.run(&handling(&machine, work, "")).expect(3, &["cannot be closed", "`network: open`"]);
    assert_eq!(machine.contacts(), [""; 0]);
    machine.passes(&handling(&machine, work, "network: open"), 2);
    assert_eq!(machine.contacts(), ["127.0.0.1:5432"; 2]);
}

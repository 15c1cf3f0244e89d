//! A program's variables: none of the shell's unless asked for, and no secret in any output.

use std::process::Command;

use crate::processes::assert_counts;
use crate::support::{Ran, Sandbox};

/// One event for a handler that does `work` with its `body`. `env` is added to the relay's.
fn folder(work: &str, env: &str, rest: &str) -> Sandbox {
    let work = work.replace('\n', "\n    ");
    let code = format!(
        "import base64, datetime, json, locale, os, urllib.parse, urllib.request
def publish(body): urllib.request.urlopen(os.environ['BUS'], body.encode(), timeout=2).close()
def handle(event, _):
    record = event['Records'][0]
    body = record['body']
    {work}\n"
    );
    let yaml = format!(
        "events: {{ count: 1 }}\nqueues: {{ q: {{}} }}\n{rest}
relay: {{ from: q, handler: {{ python: app.handle }}, env: {{ BUS: \"{{{{bus.url}}}}\", {env} }} }}"
    );
    Sandbox::with(&[("s.yaml", &yaml), ("app.py", &code)])
}

fn run(folder: &Sandbox, options: &[&str], shell: &[(&str, &str)]) -> Ran {
    let mut command = folder.command(&["run", "s.yaml"]);
    command.args(options).envs(shell.iter().copied()).output().unwrap().into()
}

/// Dates with no zone are exact on Lambda. The event is 8 hours old, so it is dropped, but a clock that
/// is 8 hours behind would take it for new.
#[test]
#[ignore = "needs Python"]
fn a_verdict_does_not_depend_on_the_shells_zone_or_language() {
    let work = "assert locale.getpreferredencoding().lower() == 'utf-8'
sent = datetime.datetime(1970, 1, 1) + datetime.timedelta(milliseconds=int(record['attributes']['SentTimestamp']))
if datetime.datetime.now() - sent < datetime.timedelta(hours=6): publish(body)";
    let folder = folder(work, "", "faults: [outage: { target: bus, for: 8h }]");
    for shell in [&[("TZ", "UTC0")][..], &[("TZ", "PST8"), ("LC_ALL", "C"), ("PYTHONUTF8", "0")]] {
        let result = run(&folder, &["--format", "json"], shell).expect(1, &[]).json().remove(0);
        assert_counts(&result, [0, 0, 0, 0, 1, 0]);
    }
}

#[test]
#[ignore = "needs Python"]
fn a_variable_of_the_shell_is_passed_on_only_when_asked_for() {
    let work = "assert os.environ['SHOP_DB'] == 'orders' and 'SHOP_TOKEN' not in os.environ\npublish(body)";
    let shell = [("SHOP_DB", "orders"), ("SHOP_TOKEN", "t")];
    let line = r#"SHOP_DB: "{{env.SHOP_DB}}""#;
    run(&folder(work, "", ""), &[], &shell).expect(3, &[&format!("add `env: {{ {line} }}`")]);
    run(&folder(work, line, ""), &[], &shell).expect(0, &[]);
    run(&folder(work, line, ""), &[], &[]).expect(3, &["set SHOP_DB in your shell"]);
}

/// Each case puts the secret where one kind of output would show it.
#[test]
#[ignore = "needs Python"]
fn a_secret_is_in_no_output() {
    const AWS: &str =
        "urllib.request.urlopen(urllib.request.Request(os.environ['AWS_ENDPOINT_URL'] + ";
    let cases = [
        (
            1,
            "print(secret, urllib.parse.urlparse(secret).password, urllib.parse.quote(secret))"
                .into(),
            "",
        ),
        (
            1,
            "print(json.dumps({'header': 'Basic ' + base64.b64encode(secret.encode()).decode()}))"
                .into(),
            "",
        ),
        (1, "raise ValueError(secret)".into(), ""),
        (1, "print(open('.env').read())".into(), ""),
        (
            1,
            "try: publish(json.dumps({**json.loads(body), 'key': secret}))\nexcept OSError: pass"
                .into(),
            "",
        ),
        (1, "publish(json.dumps({secret: json.loads(body)}))".into(), ""),
        (3, format!("{AWS}'/' + urllib.parse.urlparse(secret).password + '/key', b''))"), ""),
        (3, "publish(body)".to_string(), "setup: [sh, -c, 'echo $SHOP_DB; exit 1']"),
    ];
    let mut random = fastrand::Rng::with_seed(1);
    for (status, work, rest) in cases {
        let password: String = (0..random.usize(8..24)).map(|_| random.alphanumeric()).collect();
        let secret = format!("postgres://app:{password}@db.test/orders");
        let work = format!("secret = os.environ['DB']\n{work}");
        let folder = folder(&work, r#"DB: "{{env.SHOP_DB}}""#, rest);
        let key: String = (0..12).map(|_| random.alphanumeric()).collect();
        folder.write(".env", format!("export KEY='{key}' # for the shop\r\n"));
        let ran = run(&folder, &["--history"], &[("SHOP_DB", &secret)]).expect(status, &[]);
        folder.write(".env", "");
        folder.write("terminal", ran.out + &ran.err);
        let grep = |text: &str| {
            let mut grep = Command::new("grep");
            Ran::from(grep.args(["-rFl", text]).arg(folder.0.path()).output().unwrap()).out
        };
        assert_eq!(grep(&password[..8]) + &grep(&key[..8]), "", "{work}");
        let stand_ins = ["***", "$KEY", "$SHOP_DB\n", "{{env.SHOP_DB}}"].map(grep).concat();
        assert!(stand_ins.contains("terminal"), "the secret was never shown by: {work}");
    }
}

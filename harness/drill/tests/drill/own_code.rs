//! The user's Rust worker, and commands that cannot work. Real programs are drilled in `services`.

use std::time::Duration;

use dlq_drill::Measure::*;
use dlq_drill::{BoxError, Context, RunError};

use crate::support::{
    Background, Sandbox, assert_measures, eventually, prepare, publish, with_own_events,
};

const WORKER: &str = "events: { count: 1 }\nqueues: { q: {} }\nrelay: { from: q, worker: {} }";

/// Deletes each message, and publishes it four seconds later while it goes on polling.
async fn deletes_first(context: Context) -> Result<(), BoxError> {
    let sqs = context.sqs();
    let url = context.queue_url("q");
    loop {
        let reply = sqs.receive_message().queue_url(&url).wait_time_seconds(20).send().await?;
        for message in reply.messages.unwrap_or_default() {
            sqs.delete_message()
                .queue_url(&url)
                .set_receipt_handle(message.receipt_handle)
                .send()
                .await?;
            let bus = context.bus();
            tokio::spawn(async move {
                tokio::time::sleep(Duration::from_secs(4)).await;
                bus.send(http::Request::post("/").body(message.body.unwrap_or_default())?).await
            });
        }
    }
}

#[test]
fn a_worker_that_deletes_first_is_waited_for_whatever_its_patience() {
    let run = |more: &str| {
        prepare(&format!("{WORKER}\n{more}")).worker("relay", deletes_first).run().unwrap()
    };
    run("").assert_passed();
    assert_eq!(run("").digest, run("").digest);
    run("patience: 1s").assert_passed();
    // Its task outlives the crash, and must publish nothing.
    assert_measures(&run("faults: [crash: { target: relay, at: 2s }]"), &[(Lost, 1.0)]);
}

#[test]
fn a_worker_s_panic_is_an_exit_and_shows_in_the_story() {
    let panics = |context: Context| async move {
        let poll =
            context.sqs().receive_message().queue_url(context.queue_url("q")).wait_time_seconds(20);
        while poll.clone().send().await?.messages().is_empty() {}
        panic!("on purpose")
    };
    let outcome = prepare(&with_own_events(&format!("{WORKER}\nmax_time: 45s")))
        .worker("relay", panics)
        .run()
        .unwrap();
    // It gets the message at once, and again when that is visible after 30s.
    assert_measures(&outcome, &[(Stuck, 1.0), (Exits, 2.0)]);
    assert!(
        outcome.findings[0].story.iter().any(|moment| moment.what.starts_with("relay panicked"))
    );
}

#[test]
fn a_worker_for_a_relay_that_is_none_is_refused() {
    let drill = prepare(&WORKER.replace(", worker: {}", "")).worker("relay", deletes_first);
    assert!(matches!(drill.run(), Err(RunError::Refused(_))));
}

/// A scenario for each role, with `run` as its command.
fn roles(run: &str) -> [Sandbox; 4] {
    let roles = [
        "relay: { from: q, RUN }",
        "relay: { from: q, worker: {}, RUN }",
        "redrive: { from: q, cron: { every: 1h }, RUN }",
        "producer: { RUN }",
    ];
    roles.map(|role| {
        let role = role.replace("RUN", &format!("run: {run}"));
        Sandbox::with(&[(
            "s.yaml",
            &format!("events: {{ count: 1, to: q }}\nqueues: {{ q: {{}} }}\n{role}"),
        )])
    })
}

#[test]
fn a_program_that_never_calls_is_an_error() {
    let yaml = "events: { count: 1 }\nqueues: { q: {} }\nrelay: { from: q, run: [sh, -c, 'echo waiting; sleep 600'] }";
    Sandbox::with(&[("s.yaml", yaml)]).run(&["run", "s.yaml"]).expect(3, &["30s", "| waiting"]);
}

#[test]
fn a_command_that_is_missing_dies_or_floods_is_an_error_with_its_last_lines() {
    let cases = [
        ("[no-such-program]", ["no such program was found on the PATH", "./"]),
        (
            "[sh, -c, 'echo no module >&2; exit 7']",
            ["(exit status: 7) without one call", "\n  | no module"],
        ),
        ("[sh, -c, 'exit 0']", ["(exit status: 0) without one call", "It printed nothing"]),
        // Spaces count towards the limit like any byte, and are trimmed before the search for
        // colour codes, which is slow in an unoptimised build.
        (
            r#"[sh, -c, 'head -c 70000000 /dev/zero | tr "\0" " "']"#,
            ["flooded its output", "64 MiB"],
        ),
    ];
    for (run, texts) in cases {
        for sandbox in roles(run) {
            sandbox.run(&["run", "s.yaml"]).expect(3, &texts);
        }
    }
}

#[test]
fn a_process_gets_nothing_that_leads_to_the_user_s_account() {
    let [_, sandbox, ..] = roles("[sh, -c, 'env > seen']");
    let own = [
        "AWS_PROFILE",
        "AWS_SECRET_ACCESS_KEY",
        "AWS_ENDPOINT_URL_SQS",
        "AWS_CONFIG_FILE",
        "https_proxy",
    ];
    sandbox
        .command(&["run", "s.yaml"])
        .envs(own.map(|name| (name, "the-users-own")))
        .env("OTHER", "the-users-own")
        .output()
        .unwrap();
    let seen = sandbox.read("seen");
    assert!(!seen.contains("the-users-own"));
    for line in [
        "TZ=UTC",
        "AWS_EC2_METADATA_DISABLED=true",
        "AWS_SHARED_CREDENTIALS_FILE=/dev/null",
        "AWS_ENDPOINT_URL=http://127.0.0.1:",
    ] {
        assert!(seen.contains(line), "{line}");
    }
}

#[test]
#[cfg(target_os = "linux")]
fn no_descendant_outlives_the_drill_however_that_ends() {
    let script = "sleep 600 & a=$!; env -i sleep 600 & b=$!; setsid sleep 600 & c=$!; sleep 0.5; (env -i setsid sleep 600 & echo $$ $a $b $c $! > part); mv part pids; wait";
    for ending in ["timeout", "ctrl-c", "kill"] {
        let [_, sandbox, ..] = roles(&format!("[sh, -c, '{script}']"));
        let mut command = sandbox.command(&[
            "run",
            "s.yaml",
            // On the virtual clock, the program's 30 seconds to make a call would be over at once.
            "--set=clock=real",
            "--timeout",
            if ending == "timeout" { "2s" } else { "5m" },
        ]);
        let mut run = Background(
            command
                .stdout(std::process::Stdio::null())
                .stderr(std::process::Stdio::null())
                .spawn()
                .unwrap(),
        );
        let pids = eventually(|| std::fs::read_to_string(sandbox.path("pids")).ok());
        match ending {
            "timeout" => assert_eq!(run.0.wait().unwrap().code(), Some(1)),
            "ctrl-c" => assert_eq!(run.interrupt(), Some(130)),
            _ => run.0.kill().unwrap(),
        }
        let is_alive = |pid: &str| {
            std::fs::read_to_string(format!("/proc/{pid}/stat"))
                .is_ok_and(|stat| !stat.contains(") Z"))
        };
        eventually(|| (!pids.split_whitespace().any(is_alive)).then_some(()));
    }
}

#[test]
fn a_drill_that_cannot_skip_says_who_holds_the_clock_and_check_says_what_takes_time() {
    let [_, sandbox, job, _] = roles("[sh, -c, 'echo busy; while :; do :; done']");
    sandbox.run(&["run", "s.yaml", "--timeout", "1s"]).expect(
        1,
        &["`relay` keeping time from skipping", "is computing", "last printed \"busy\""],
    );
    // A tick for each of the 72 hours and one after them.
    let outage = ["--set", "faults=[outage: { target: bus, for: 3d }]"];
    job.run(&[&["check", "s.yaml"][..], &outage].concat())
        .expect(0, &["wall time: cannot tell", "73 starts of `redrive`"]);
    job.run(&[&["run", "s.yaml", "--no-skip"][..], &outage].concat())
        .expect(2, &["needs at least 3d"]);
}

#[test]
fn a_worker_that_dies_of_each_failed_poll_is_restarted_ever_more_slowly() {
    let yaml = "events: { count: 1 }
queues: { q: {} }
relay: { from: q, worker: { replicas: 1 } }
faults: [outage: { target: q, as: denied, calls: receive, for: 1h }]";
    let fragile = |context: Context| async move {
        let receive = context.sqs().receive_message().queue_url(context.queue_url("q"));
        loop {
            for message in receive.clone().wait_time_seconds(20).send().await?.messages() {
                publish(&context, message.body().unwrap()).await?;
                let delete = context.sqs().delete_message().queue_url(context.queue_url("q"));
                delete.receipt_handle(message.receipt_handle().unwrap()).send().await?;
            }
        }
    };
    // Five waits of 1s and then 2s to 256s make 515s. Eleven of 5m take it past the hour.
    let outcome = prepare(yaml).worker("relay", fragile).run().unwrap();
    assert_measures(&outcome, &[(Delivered, 1.0), (Exits, 5.0 + 8.0 + 11.0)]);
}

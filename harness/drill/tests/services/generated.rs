//! Verdicts on generated programs under generated faults, against each program's own true record.
//!
//! `DLQ_DRILL_PROGRAMS` sets how many there are. The first ones are the same whatever it is.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicU64, Ordering};

use fastrand::Rng;
use serde_json::{Value, json};

use crate::support::Sandbox;

const USUAL_COUNT: u64 = 30;
const BODY: &str = r#"{"id": "{{id}}", "seq": {{seq}}, "item": "teapot"}"#;

fn pick<'a>(random: &mut Rng, choices: &'a str) -> &'a str {
    random.choice(choices.split(", ").collect::<Vec<_>>()).unwrap()
}

/// The scenario of the program with this `number`, and how many events it has.
fn scenario(number: u64) -> (String, usize) {
    let random = &mut Rng::with_seed(number);
    let is_worker = random.bool();
    let sink = pick(random, "tables, buckets, endpoints");
    let choices = json!({
        "sink": sink,
        "write": pick(random, "plain, varying, slim, branching, chained, parts, claim"),
        "claimed": pick(random, "skip, go_on"),
        "retry": pick(random, "once, thrice"),
        "failure": pick(random, "raise, raise, raise, log_and_raise, swallow, log, mark, keep, count, exact, age"),
        "login": pick(random, "none, none, none, renews, lapses"),
        "ack": pick(random, if is_worker { "after, after, after, before, soon, late" } else { "batch, item" }),
    });
    let count = random.usize(1..=6);
    let (target, at) = (pick(random, "out, prices"), pick(random, "0s, 0s, 10s"));
    // A fault must still be on when the program gets round to its events.
    let length = if choices["ack"] == "late" { "90m" } else { pick(random, "3m, 10m, 90m") };
    let fault = match random.u8(..8) {
        0 => format!("pause: {{ target: relay, for: {length} }}"),
        1 => format!("outage: {{ target: {target}, times: {} }}", random.u8(1..4)),
        2 => "lost_ack: { target: out, times: 1 }".into(),
        3 => "crash: { target: relay, times: 1 }".into(),
        _ => format!(
            "outage: {{ target: {target}, at: {}, for: {length} }}",
            if count > 1 { at } else { "0s" }
        ),
    };
    let mut yaml = json!({
        "events": {"count": count, "body": BODY, "for": pick(random, "1m, 2m, 2h").replace("2h", if at == "0s" { "2h" } else { "1m" })},
        "queues": {"q": {}},
        "endpoints": {"prices": {}},
        "relay": {"from": "q", "to": "out", "env": {
            "CHOICES": choices.to_string(), "QUEUE": "{{queues.q.url}}", "PRICES": "{{endpoints.prices.url}}",
        }},
        "expect": {"duplicates": "any", "undeleted": "any"},
    });
    yaml[sink]["out"] = if sink == "tables" { json!({"key": ["pk"]}) } else { json!({}) };
    let relay = &mut yaml["relay"];
    if sink == "endpoints" {
        relay["env"]["OUT"] = "{{endpoints.out.url}}".into();
    }
    if is_worker {
        (relay["worker"], relay["run"]) = (json!({}), json!(["python3", "family.py"]));
    } else {
        relay["handler"] = json!({"python": "family.handle"});
        relay["lambda"] = json!({"timeout": "20s", "report_item_failures": true});
    }
    let entries = yaml.as_object().unwrap().iter().map(|(key, value)| format!("{key}: {value}\n"));
    (format!("{}faults: [{fault}]\n", entries.collect::<String>()), count)
}

/// The result, and the fewest and the most events that the program's record allows to be delivered.
fn run(yaml: &str, options: &[&str]) -> (Value, usize, usize) {
    let folder = Sandbox::with(&[
        ("s.yaml", yaml),
        ("family.py", include_str!("family.py")),
        ("record", ""),
    ]);
    let result = crate::processes::result(&folder, "current", &[&["s.yaml"], options].concat());
    let record = folder.read("record");
    let lines: Vec<Vec<&str>> = record.lines().map(|line| line.split(' ').collect()).collect();
    // Each run starts by writing a line, and the drill's own is the first.
    let mut events = BTreeMap::<&str, (bool, i32)>::new();
    for line in lines.iter().filter(|line| line[0] == lines[0][0] && line[1] != "started") {
        let (is_delivered, unanswered) = events.entry(line[2]).or_default();
        *is_delivered |= line[1] == "delivered";
        *unanswered += if line[1] == "sending" { 1 } else { -1 };
    }
    let count =
        |is_counted: fn(&(bool, i32)) -> bool| events.values().filter(|it| is_counted(it)).count();
    (result, count(|it| it.0), count(|it| it.0 || it.1 > 0))
}

/// What is wrong with the verdict on the program with this `number`, or else the verdict.
fn judge(number: u64) -> Result<String, String> {
    let (yaml, count) = scenario(number);
    let (result, mut fewest, mut most) = run(&yaml, &[]);
    let delivered = result["measures"]["delivered"].as_u64().unwrap() as usize;
    let is_miscounted = !(fewest..=most).contains(&delivered);
    if result["measures"]["assumed_retries"] != 0 {
        (_, fewest, most) = run(&yaml, &["--every-retry"]);
    }
    let wrong = match result["verdict"].as_str().unwrap() {
        "inconclusive" => {
            return Ok(format!("program {number} is inconclusive: {}", result["summary"]));
        }
        "pass" if most < count => "a false pass",
        "fail" if fewest == count => "a false fail",
        _ if is_miscounted => "a wrong count",
        verdict => return Ok(verdict.into()),
    };
    Err(format!("program {number} has {wrong}: {}\n{yaml}", result["summary"]))
}

#[test]
#[ignore = "needs ci/python-envs"]
fn verdicts_agree_with_what_the_programs_really_delivered() {
    let count = std::env::var("DLQ_DRILL_PROGRAMS").map_or(USUAL_COUNT, |it| it.parse().unwrap());
    let next = AtomicU64::new(0);
    let work = || {
        let numbers = std::iter::repeat_with(|| next.fetch_add(1, Ordering::Relaxed));
        numbers.take_while(|number| *number < count).map(judge).collect::<Vec<_>>()
    };
    let all = std::thread::scope(|scope| {
        [scope.spawn(work), scope.spawn(work)].map(|it| it.join().unwrap()).concat()
    });
    let mut tally = BTreeMap::<&str, u64>::new();
    all.iter().flatten().for_each(|verdict| *tally.entry(verdict).or_default() += 1);
    println!("{tally:#?}");
    let wrong: Vec<&str> =
        all.iter().filter_map(|it| it.as_ref().err().map(String::as_str)).collect();
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
    assert!(tally["pass"] * 5 > count && tally["fail"] * 5 > count, "both must be common");
    assert!((count - tally["pass"] - tally["fail"]) * 20 <= count, "over 5% are inconclusive");
}

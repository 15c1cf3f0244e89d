//! Each piece of advice comes for its risk, on its line, and not for a sound design.

use dlq_drill::Scenario;

const SOUND: &str = "\
events: { count: 1 }
streams: { stream: {} }
queues:
  orders: { visibility_timeout: 18s, dead_letter: { queue: dlq, max_receives: 5 } }
  dlq: { retention: 14d }
  lot: { retention: 14d }
relay:
  - { from: orders }
  - { name: reader, from: stream, rejects_to: lot }
redrive: { from: dlq, cron: { every: 1h }, rejects_to: lot }
alarms: [{ queue: dlq, depth: 1 }, { queue: lot, depth: 1 }]
";

#[test]
fn each_risk_gets_one_piece_of_advice() {
    let cases = [
        ("dlq: { retention: 14d }", "dlq: { retention: 4d }", "short_dead_letter_retention", 5),
        (
            "{ from: orders }",
            "{ from: orders, lambda: { dead_letter_queue: dlq } }",
            "never_fires",
            8,
        ),
        ("{ from: orders }", "{ from: orders, lambda: { on_failure: dlq } }", "never_fires", 8),
        ("stream, rej", "stream, lambda: { dead_letter_queue: dlq }, rej", "never_fires", 9),
        ("stream, rej", "stream, lambda: { on_failure: dlq }, rej", "never_fires", 9),
        (
            "stream, rej",
            "stream, lambda: { on_failure: dlq, max_retries: 2 }, rej",
            "pointer_outlives_stream",
            9,
        ),
        ("stream, rej", "stream, to: orders, rej", "queue_after_stream", 9),
        ("18s", "17s", "short_visibility", 4),
        (
            "{ from: orders }",
            "{ from: orders, worker: {}, retry: { timeout: 6s } }",
            "short_visibility",
            4,
        ),
        (
            "{ from: orders }",
            "{ from: orders, retry: { attempts: 5 } }",
            "ladder_outlasts_timeout",
            8,
        ),
        ("max_receives: 5", "max_receives: 4", "low_max_receives", 4),
        ("1h }, rejects_to: lot", "1h }", "no_discard_path", 10),
        ("stream, rejects_to: lot", "stream", "no_discard_path", 9),
        ("every: 1h", "schedule: '0 0 * * 0'", "cron_near_retention", 10),
        (", { queue: lot, depth: 1 }", "", "no_alarm", 6),
    ];
    assert_eq!(Scenario::from_yaml(SOUND).unwrap().advice(), []);
    for (sound, risky, rule, line) in cases {
        let advice = Scenario::from_yaml(&SOUND.replace(sound, risky)).unwrap().advice();
        assert_eq!(
            advice.iter().map(|advice| (&*advice.rule, advice.line)).collect::<Vec<_>>(),
            [(rule, line)],
            "{risky}"
        );
    }
}

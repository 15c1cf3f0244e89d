//! Footprints on facts that are written out, with no simulator. Each expectation follows from `docs/deliveries.md`.
//!
//! A *script* is what the code does with one event, as steps with `; ` between them. See [`mark`] for a write, and
//! [`facts`] for the other steps.

use std::sync::Arc;

use smallvec::smallvec;

use super::*;
use crate::facts::{Aspect, Contact, CopyId, Ending, EventId, Fact, Mark, Refusal, Who, Write};
use crate::pipeline::{ActorId, PlaceId, Target};
use crate::scenario::Scenario;
use crate::time::Millis;
use crate::workload::Workload;
use Fate::*;

const SCENARIO: &str = "events: { count: 20 }
queues: { q: {} }
endpoints: { out: {}, prices: {} }
relay: { from: q, to: out }";
const QUEUE: PlaceId = PlaceId(1);
const SINK: Target = Target::Place(PlaceId(2));
const OTHER: Target = Target::Place(PlaceId(3));
const RELAY: ActorId = ActorId(1);
/// It runs the user's code, and writes nothing in any control.
const REDRIVE: ActorId = ActorId(2);
const BUILT_IN: ActorId = ActorId(3);

/// `/a/b` is the form of the key. `@f` is a field with the event's id, and `~f` one with another's. `$v` is a value of
/// the event's. `f=x` is a field that the code adds, which holds a word, a number, nothing, or with `*` anything else.
fn mark(step: &str) -> Arc<Mark> {
    let mut mark = Mark::default();
    for word in step.split(' ') {
        match (word.split_at(1), word.split_once('=')) {
            (("/", form), _) => mark.form = form.split('/').map(String::from).collect(),
            (("@", field), _) => _ = mark.id_at.insert(field.into()),
            (("~", field), _) => _ = mark.others_at.insert(field.into()),
            (("$", value), _) => _ = mark.values.insert(value.into()),
            (_, Some((field, value))) => {
                let exact = if value.parse::<u8>().is_ok() { Aspect::Number } else { Aspect::Word };
                let aspects = [Aspect::Exists, Aspect::IsFilled, exact(value.into())];
                let count = ["", "*"].iter().position(|it| *it == value).map_or(3, |it| it + 1);
                mark.traits.extend(aspects.into_iter().take(count).map(|it| (field.into(), it)));
            }
            _ => {}
        }
    }
    let has = |flag| step.split(' ').any(|word| word == flag);
    Arc::new(Mark {
        is_empty: has("empty"),
        has_error_key: has("error-key"),
        has_error_body: has("error-body"),
        is_stored: has("stored"),
        has_own_key: true,
        ..mark
    })
}

/// Each event has its own key of each form, unless the step names one like `#2`.
fn key(step: &str, event: EventId) -> u64 {
    let word = |sign| step.split(' ').find(|word| word.starts_with(sign));
    let name = word('#').map_or_else(|| format!("{:?} {event}", word('/')), String::from);
    crate::random::derive(0, name)
}

/// The event with each script's index is given to an invocation of its own.
fn facts(scripts: &[&str]) -> Vec<(Millis, Fact)> {
    let (mut facts, mut instance) = (Vec::new(), 0);
    for (event, script) in (0..).zip(scripts) {
        let copy = CopyId::of(event, QUEUE);
        facts.push(Fact::placed(event, QUEUE));
        // A copy of another event has the same serial, in another place.
        facts.push(Fact::placed(event + 10, PlaceId::PRODUCER));
        if let Some(Fact::Stored { copy: other, .. }) = facts.last_mut() {
            other.serial = copy.serial;
        }
        for attempt in script.split("; again; ") {
            instance += 1;
            let by = Who { actor: RELAY, instance };
            if !attempt.starts_with("receive") {
                facts.push(Fact::Invoked { who: by, copies: vec![copy], iterator_age: None });
            }
            let call =
                |to, contact| Fact::Called { events: smallvec![], by, to, contact, error: None };
            let refused = |to, why| Fact::Called {
                events: smallvec![event],
                by,
                to,
                contact: Contact::Refused(why),
                error: None,
            };
            for step in attempt.split("; ") {
                let (to, key) = (SINK, key(step, event));
                let wrote = |actor, how| Fact::Wrote {
                    event,
                    by: Who { actor, ..by },
                    to,
                    key,
                    how,
                    mark: Some(mark(step)),
                };
                facts.push(match step.split(' ').next().unwrap() {
                    "receive" => Fact::Received { copy, by, hidden_until: 0 },
                    "fail" => refused(OTHER, Refusal::Unavailable),
                    "fail-here" => refused(SINK, Refusal::Unavailable),
                    "invalid" => refused(OTHER, Refusal::InvalidRequest),
                    "unmet" => refused(OTHER, Refusal::ConditionFailed),
                    "count" => call(SINK, Contact::Unrecognised),
                    "count-fails" => call(SINK, Contact::Refused(Refusal::Unavailable)),
                    "count-unmet" => call(SINK, Contact::Refused(Refusal::ConditionFailed)),
                    "erase" => Fact::Unwrote { event, by, to, key, is_replaced: false },
                    "replaced" => Fact::Unwrote { event, by, to, key, is_replaced: true },
                    "absorbed" => wrote(RELAY, Write::Absorbed),
                    "redrive" => wrote(REDRIVE, Write::Adds),
                    "built-in" => wrote(BUILT_IN, Write::Adds),
                    "rows" => {
                        let marks: Vec<_> =
                            step[5..].split(", ").map(|it| (event, mark(it))).collect();
                        Fact::Listed { to, rows: vec![(event, marks.len() as u32)], marks }
                    }
                    _ => wrote(RELAY, Write::Adds),
                });
            }
            facts.push(Fact::Ended { who: by, how: Ending::Succeeded, said: None });
        }
    }
    (0..).zip(facts).collect()
}

#[derive(Debug, PartialEq)]
enum Fate {
    Delivered,
    Unsure,
    Lost,
}

/// A drill of one event, once revised.
struct Revised(Vec<(Millis, Fact)>, Revision);

impl Revised {
    /// A control's event is sent alone, unless its script says `burst`.
    fn by(controls: &[&[&str]], drill: &str, checks_fields: bool) -> Self {
        let spec = Scenario::from_yaml(SCENARIO).unwrap().spec;
        let (mut pipeline, workload) = (spec.pipeline(), Workload::new(spec.clone()));
        assert_eq!(pipeline.target("out"), SINK);
        pipeline.own_code = vec![REDRIVE];
        let learn = |scripts: &&[&str]| {
            let describe = |event: EventId| {
                let is_in_burst = scripts[event as usize].contains("burst");
                (workload.kind(event), if is_in_burst { Pace::InBurst } else { Pace::Alone })
            };
            let run = Sampled { facts: &facts(scripts), describe: &describe };
            Footprints::learn(&[run], |_| checks_fields)
        };
        let learnt: Vec<_> = controls.iter().map(learn).collect();
        let (mut facts, learnt) = (facts(&[drill]), Vec::from_iter(&learnt));
        let revision = revise(&mut facts, &learnt, (&pipeline, &workload), |_| checks_fields);
        Self(facts, revision)
    }

    fn of(control: &[&str], drill: &str) -> Self {
        Self::by(&[control], drill, false)
    }

    /// The key of each write that still counts, and a 0 for each delivery among a server's rows.
    fn keys(&self) -> Vec<u64> {
        let mut keys = Vec::new();
        for (_, fact) in &self.0 {
            match fact {
                Fact::Wrote { key, .. } => keys.push(*key),
                Fact::Unwrote { key, is_replaced: false, .. } => keys.retain(|it| it != key),
                Fact::Listed { rows, .. } => {
                    keys.extend(rows.iter().flat_map(|it| vec![0; it.1 as usize]))
                }
                _ => {}
            }
        }
        keys
    }

    fn fate(&self) -> Fate {
        if !self.1.doubts.is_empty() || !self.1.unseen.is_empty() {
            Unsure
        } else if self.keys().is_empty() {
            Lost
        } else {
            Delivered
        }
    }
}

#[track_caller]
fn assert_fates<const N: usize>(control: &[&str], drills: [(&str, Fate); N]) {
    for (drill, fate) in drills {
        assert_eq!(Revised::of(control, drill).fate(), fate, "`{drill}` against {control:?}");
    }
}

const ORDER: &str = "/o @id $total";

#[test]
fn a_write_must_have_the_form_the_id_and_the_values() {
    assert_fates(
        &[ORDER],
        [
            (ORDER, Delivered),
            ("/o @id ~id $total $more added=x", Delivered),
            ("/o @ref $total", Delivered),
            ("/o @id", Lost),
            ("/o $total", Lost),
            ("/o @previous ~id $total", Lost),
            ("/o @id $total error-key", Lost),
            ("/other @id $total", Unsure),
            ("/other @id", Lost),
            ("/other $total", Lost),
        ],
    );
    assert_fates(&["/o"], [("/o", Delivered), ("/o empty", Lost)]);
    assert_fates(&["/o empty"], [("/o empty", Delivered)]);
}

#[test]
fn a_write_that_differs_after_a_failure_or_tells_of_an_error_is_no_sure_delivery() {
    assert_fates(
        &["/o @id $total status=PAID price=* tries=1"],
        [
            ("/o @id $total status=LATER price=* tries=1", Delivered),
            ("fail; /o @id $total status=LATER price=* tries=1", Unsure),
            ("fail-here; fail; /o @id $total status=LATER price=* tries=1", Unsure),
            ("fail; /o @id $total status=PAID price= tries=1", Unsure),
            // A number may count the tries, and a field may be optional.
            ("fail; /o @id $total status=PAID tries=2", Delivered),
            // None of these is a failure that the write could be an answer to.
            ("fail-here; /o @id $total status=LATER", Delivered),
            ("unmet; /o @id $total status=LATER", Delivered),
            ("fail; again; /o @id $total status=LATER", Delivered),
            ("receive; fail; receive; /o @id $total status=LATER", Delivered),
            ("/o @id $total status=PAID price=* tries=1 error-body", Delivered),
            ("fail-here; /o @id $total status=PAID price=* tries=1 error-body", Unsure),
            ("/o @id $total status=LATER price=* tries=1 error-body", Lost),
            ("/o @id $total status=PAID tries=1 error-body", Lost),
        ],
    );
    assert_fates(&["/o @id $total note="], [("/o @id $total error-body", Lost)]);
    assert_fates(
        &["/o @id price=*"],
        [("fail; /o @id", Unsure), ("/o @id price=* error-body", Unsure)],
    );
}

#[test]
fn a_claim_that_the_finished_item_replaces_is_no_delivery() {
    for (claim, done) in
        [("status=BUSY", "status=DONE"), ("lock=*", "stored"), ("stored", "done=*")]
    {
        let [claim, done] = [claim, done].map(|it| format!("/o @id stored {it}"));
        let both = &*format!("{claim}; {done}");
        assert_fates(
            &[both, both],
            [
                (both, Delivered),
                (&done, Delivered),
                (&claim, Lost),
                (&format!("{both}; again; {claim}"), Lost),
                (&format!("{both}; again; absorbed {done}"), Delivered),
                (&format!("{claim}; again; absorbed {claim}"), Lost),
            ],
        );
    }
}

#[test]
fn each_part_is_needed_and_one_with_only_the_id_leaves_a_doubt() {
    let both = "/o @id $total stored; /lines @id $items stored";
    assert_fates(
        &[both, both],
        [
            (both, Delivered),
            (ORDER, Lost),
            (&format!("{both}; erase /lines"), Lost),
            ("/o @id $total; /other @id $items", Unsure),
            ("/o @id $total; /other @id $total", Lost),
            ("/o @id $total; /other @id $items; erase /other", Lost),
            ("/o @id $total; /lines @id", Lost),
        ],
    );
    assert_fates(
        &["/o @id $total; /audit @id"],
        [(ORDER, Unsure), ("/audit @id", Lost), ("/other @id", Lost)],
    );
    // A write of another form is no claim, so a field that it lacks too may still be optional.
    assert_fates(&["/o @id $total note=*; /audit @id"], [("/o @id $total; /audit @id", Delivered)]);
    assert_fates(&["/o @id; /audit @id"], [("/o @id", Lost)]);
    // The part with values is not always written, so the other is the delivery.
    assert_fates(
        &["/o @id $total; /audit @id", "/audit @id"],
        [("/audit @id", Delivered), (ORDER, Lost)],
    );
}

#[test]
fn items_of_one_form_are_counted() {
    let lines = |count| {
        Vec::from_iter((0..count).map(|it| format!("/lines @id $items stored #{it}"))).join("; ")
    };
    assert_fates(&[&lines(3)], [(&lines(3), Delivered), (&lines(2), Lost)]);
    // One that says less than another is still an item, where a request would only announce the other.
    assert_fates(
        &["/o @id $total $items stored #1; /o @id $total stored #2"],
        [("/o @id $total $items stored #1", Lost)],
    );
    assert_fates(
        &["/o @id $total; /o @id $total $items"],
        [("/o @id $total $items", Delivered), (ORDER, Lost)],
    );
    assert_fates(&["/o @id $total; /o @id $items"], [(ORDER, Lost), ("/o @id $items", Lost)]);
    assert_fates(&["/o @id $total; /o @id $total"], [(ORDER, Delivered)]);
}

#[test]
fn a_mention_in_another_events_write_is_no_part() {
    // Neither of these can be told for the mention, so both are needed.
    assert_fates(
        &["/o @a ~b step=a; /o @b ~a step=b"],
        [("/o @a ~b step=a", Lost), ("/o @b ~a step=b", Lost)],
    );
    assert_fates(
        &["/o @id; /o @previous ~id"],
        [("/o @id", Delivered), ("/o @previous ~id", Lost)],
    );
    assert_fates(
        &["/o @id step=a; /o @ref step=b"],
        [("/o @id step=a", Lost), ("/o @ref step=b", Lost)],
    );
}

#[test]
fn a_later_event_of_the_control_makes_a_footprint_more_lenient_unless_it_came_in_a_burst() {
    let (both, lines) = ("/o @id $total; /lines @id $items", "/lines @id $items");
    assert_fates(&[ORDER, "/o @id"], [("/o @id", Delivered)]);
    assert_fates(&["/o @id burst", ORDER], [("/o @id", Lost)]);
    assert_fates(&[both, ORDER], [(ORDER, Delivered), (lines, Lost)]);
    assert_fates(&[both, "/o @id $total burst"], [(ORDER, Lost)]);
    assert_fates(&[ORDER, both], [(ORDER, Delivered), (lines, Lost)]);
    assert_fates(&[ORDER, "/bulk @id $total burst"], [("/bulk @id $total", Delivered)]);
    // Another way to write a part does not make that part needless.
    assert_fates(
        &[both, "/o @id $total; /bulk @id $items"],
        [(ORDER, Lost), ("/o @id $total; /bulk @id $items", Delivered)],
    );
    assert_fates(&[both, "/o @id $total; /lines @ref $items"], [(ORDER, Lost)]);
    // A known write that has gone wrong teaches nothing.
    for wrong in ["/o @previous ~id", "/o", "/o @id empty"] {
        assert_fates(&[ORDER, wrong], [(wrong, Lost), ("/o @id", Lost), (ORDER, Delivered)]);
    }
    // A write with the id in another field is another way, and takes nothing from the first.
    assert_fates(&[ORDER, "/o @ref $items"], [("/o @id", Lost)]);
}

#[test]
fn an_error_in_the_control_is_never_learnt() {
    for error in ["/x @id error-key", "/x @id error-body", "invalid; /x @id"] {
        assert_fates(&[ORDER, error], [(error, Lost), (ORDER, Delivered)]);
        assert_fates(&[error], [(error, Unsure)]);
    }
}

#[test]
fn a_word_of_a_key_is_ignored_only_if_most_of_many_keys_have_one_of_their_own() {
    let fate = |own: usize, shared: usize| {
        let own = (0..own).map(|it| format!("/o/word{it} @id $total"));
        let scripts = Vec::from_iter(own.chain(vec!["/o/shared @id $total".into(); shared]));
        Revised::of(&Vec::from_iter(scripts.iter().map(String::as_str)), "/o/new @id $total").fate()
    };
    assert_eq!([fate(6, 0), fate(3, 3), fate(4, 4)], [Delivered, Delivered, Delivered]);
    assert_eq!([fate(5, 0), fate(2, 4), fate(3, 4), fate(0, 6)], [Unsure, Unsure, Unsure, Unsure]);
    // Other keys have such words, but those of this part do not.
    let scripts = Vec::from_iter((0..6).map(|it| format!("{ORDER}; /log/word{it} @id")));
    assert_fates(
        &Vec::from_iter(scripts.iter().map(String::as_str)),
        [("/o/new @id $total; /log/new @id", Unsure)],
    );
}

#[test]
fn a_refused_write_with_no_id_leaves_a_doubt_until_it_is_made_good() {
    let control = ["/o @id $total; count"];
    assert_fates(
        &control,
        [
            ("/o @id $total; count-fails", Unsure),
            ("receive; /o @id $total; count-fails", Unsure),
            ("/o @id $total; count-fails; count", Delivered),
            ("/o @id $total; count-fails; again; /o @id $total; count", Delivered),
            ("/o @id $total; count; again; count-fails", Delivered),
            ("receive; /o @id $total; count; receive; count-fails", Delivered),
            ("/o @id $total; count-unmet", Delivered),
            ("fail-here; /o @id $total", Delivered),
            // The code went on, so the later one is another write.
            ("count-fails; /o @id $total; count", Unsure),
            // No earlier try was whole.
            ("/o @id $total; again; count-fails", Unsure),
            ("count; again; /o @id $total; count-fails", Unsure),
            ("count; /o @id $total; count-fails; again; count; again; count-fails", Unsure),
        ],
    );
    assert_fates(&[ORDER], [("/o @id $total; count-fails", Delivered), ("count", Lost)]);
    assert_fates(&["count"], [("count", Unsure)]);
    assert_fates(&control, [("count", Lost)]);
}

#[test]
fn only_a_repeat_of_a_part_with_values_is_left_as_a_duplicate() {
    let keys = |control: &str, drill: &str| Revised::of(&[control], drill).keys();
    let steps = "/o @id step=a; /o @id step=b";
    let [a, b, again_a, again_b] = keys(steps, &format!("{steps}; again; {steps}"))[..] else {
        panic!()
    };
    assert!(a != b && [a, b] == [again_a, again_b]);

    // So is a repeat of a part that only some events have.
    let both = "/o @id $total; /lines @id $items";
    assert_eq!(Revised::of(&[ORDER, both], &format!("{both}; /lines @id $items")).keys().len(), 3);

    let (order, audit) = ("/o @id $total stored", "/audit @id stored");
    let control = format!("{order}; {audit}");
    assert_eq!(
        keys(&control, &format!("{audit} #1; {audit} #2; {order}")),
        [key("#2", 0), key(order, 0)]
    );
    assert_eq!(keys(&control, &format!("{order} #1; {order} #2; {audit}")).len(), 3);
    assert_eq!(keys(audit, &format!("{audit} #1; {audit} #2")).len(), 2);
    assert_eq!(
        keys("/o @id $total; /notice @id", "/o @id $total; /notice @id #1; /notice @id #2").len(),
        3
    );
}

#[test]
fn the_rows_of_a_server_come_to_as_many_deliveries_as_they_repeat() {
    let rows = |count| format!("rows {}", vec!["@id $items stored"; count].join(", "));
    let deliveries = |drill: &str| Revised::of(&[&rows(2)], drill).keys().len();
    assert_eq!([1, 2, 4, 6].map(|count| deliveries(&rows(count))), [0, 1, 2, 3]);
    assert_eq!(deliveries("rows @id stored, @id stored"), 0);
}

#[test]
fn an_event_that_is_replaced_where_the_control_collects_them_is_no_upsert() {
    let is_upsert = |control: &[&str]| {
        let revised = Revised::of(control, "/o @id stored #1; replaced #1");
        let has_own_key =
            |fact: &Fact| matches!(fact, Fact::Wrote { mark: Some(it), .. } if it.has_own_key);
        revised.0.iter().any(|(_, fact)| has_own_key(fact))
    };
    assert!(!is_upsert(&["/o @id stored #1", "/o @id stored #1"]));
    assert!(!is_upsert(&["/o @id stored #1; /o @id stored #2; replaced #2", "/o @id stored #1"]));
    assert!(is_upsert(&["/o @id stored #1; replaced #1", "/o @id stored #1"]));
    assert!(is_upsert(&["/o @id stored #1", "/o @id stored #2"]));
    assert!(is_upsert(&["/o @id #1", "/o @id #1"]));
}

#[test]
fn only_built_in_code_is_trusted_and_the_best_control_decides() {
    assert_fates(
        &[ORDER],
        [
            ("built-in /x", Delivered),
            ("redrive /x", Lost),
            ("/x @id $total; built-in /x", Delivered),
        ],
    );
    let fate = |drill| Revised::by(&[&[ORDER], &["/replayed @id $items"]], drill, false).fate();
    assert_eq!(
        [ORDER, "/replayed @id $items", "/x @id $items", "/x @id"].map(fate),
        [Delivered, Delivered, Unsure, Lost]
    );
}

#[test]
fn a_sink_that_checks_fields_settles_a_doubt_and_excuses_no_loss() {
    let fate = |drill| Revised::by(&[&["/o @id $total; /audit @id; count"]], drill, true).fate();
    assert_eq!(
        [ORDER, "/x @id $total", "/o @id $total; /audit @id; count-fails"].map(fate),
        [Delivered, Delivered, Delivered]
    );
    assert_eq!(["/audit @id", "/o @id; /audit @id"].map(fate), [Lost, Lost]);
}

//! All that is made up around a consumer, whatever its event: places, variables, parameters, secrets and replies.

use std::path::PathBuf;
use std::sync::Arc;

use dlq_drill_core::scenario::tree::{Tree, map, text, word};
use dlq_drill_core::scenario::{Lack, Scenario, plausible};
use dlq_drill_import::scenario::{Calm, Learnt, Project, Sketch, Survey, WithCode};

use serde_json::Value;

use super::guess::{Guess, Sample, plain_event};
use super::probe::{Probed, Sight};
use super::shape::{Form, Ids, Mend, Shape, Style, step};

/// Ports on which a host that the code names is taken to speak HTTP, beside those from 8000 to 8999.
const WEB_PORTS: [u16; 7] = [80, 443, 2772, 2773, 3000, 5000, 9200];
/// Services whose calls take no fault, since nothing depends on them.
const ONLY_WATCHING: [&str; 1] = ["monitoring"];
/// Code that makes up names as it goes would have no end of them.
const MOST_LACKS: usize = 24;

/// What a subscription of CloudWatch Logs sends, before it is compressed.
const LOG_LINE: &str = r#"{"messageType":"DATA_MESSAGE","owner":"000000000000","logGroup":"/made-up/group","logStream":"made-up-stream","subscriptionFilters":["made-up"],"logEvents":[{"id":"{{seq}}","timestamp":1767571200000,"message":"made-up line {{id}}"}]}"#;

/// The first step of a way to a reply, an item or an object, a parameter or a secret, and a variable.
const REPLY: &str = "reply";
pub(super) const STORED: &str = "stored";
const VALUE: &str = "value";
const VARIABLE: &str = "variable";

fn is_a_name(name: &str) -> bool {
    (3..=80).contains(&name.len())
        && name.chars().all(|it| it.is_ascii_alphanumeric() || "-_.".contains(it))
}

pub(crate) struct World<'a> {
    pub sketch: &'a Sketch,
    pub project: &'a Project,
    /// Where its scenarios lie.
    pub folder: PathBuf,
    lacks: Vec<Lack>,
    folders: Vec<PathBuf>,
    is_fed_by_bucket: bool,
    mends: Vec<Mend>,
}

impl<'a> World<'a> {
    pub fn new(sketch: &'a Sketch, project: &'a Project, folder: PathBuf) -> Self {
        let wanted = sketch.wanted().into_iter().map(|(at, mut values)| match values.remove(0) {
            Value::Null => Mend::Form { at, form: Form::Text },
            value => Mend::Value { at, value },
        });
        let mends: Vec<_> = plain_event().into_iter().chain(wanted).collect();
        let is_fed_by_bucket = mends
            .contains(&Mend::Value { at: "labels/source".into(), value: "aws.s3".into() })
            && mends
                .iter()
                .any(|it| matches!(it, Mend::Value { value, .. } if value == "Object Created"));
        let mends = if is_fed_by_bucket { plain_event() } else { mends };
        Self {
            sketch,
            project,
            folder,
            lacks: Vec::new(),
            folders: Vec::new(),
            is_fed_by_bucket,
            mends,
        }
    }

    /// The other values that the filters let through, each of which makes another kind of event.
    pub(super) fn alternatives(&self) -> Vec<Mend> {
        let of_field = |(at, values): (String, Vec<Value>)| {
            let others = values.into_iter().skip(1).filter(|it| !it.is_null());
            others.map(move |value| Mend::Value { at: at.clone(), value })
        };
        self.sketch.wanted().into_iter().flat_map(of_field).collect()
    }

    /// Whether the filters let an event with `mend` through. What they want may be only the start of a value.
    pub(super) fn lets_through(&self, mend: &Mend) -> bool {
        let Mend::Value { at, value } = mend else { return true };
        let fits = |it: &Value| {
            it.is_null()
                || it == value
                || it
                    .as_str()
                    .zip(value.as_str())
                    .is_some_and(|(start, all)| all.starts_with(start))
        };
        self.sketch.wanted().iter().all(|(own, values)| own != at || values.iter().any(fits))
    }

    pub(super) fn shape(&self, guess: &Guess) -> Shape {
        Shape::of(self.mends.iter().chain(&guess.mends))
    }

    pub fn with_code<'b>(&'b self, learnt: &'b Learnt) -> WithCode<'b> {
        WithCode { project: self.project, folder: &self.folder, learnt }
    }

    pub fn calm(&self, learnt: &Learnt) -> Calm {
        self.sketch.calm(self.with_code(learnt))
    }

    /// The error is in words.
    pub(super) fn scenario(&self, tree: &Tree) -> Result<Scenario, String> {
        let read = Scenario::from_yaml_at(&tree.printed(), self.folder.join("code.yaml"));
        read.map_err(|error| format!("no scenario can be made of it: {}", error.first_message()))
    }

    /// The scenario with no event of any particular shape.
    pub(super) fn bare(&self) -> Calm {
        self.calm(&self.surroundings())
    }

    /// The places and the modules that the code was seen to need.
    pub fn surroundings(&self) -> Learnt {
        let Self { lacks, folders, is_fed_by_bucket, .. } = self;
        Learnt {
            lacks: lacks.clone(),
            folders: folders.clone(),
            is_fed_by_bucket: *is_fed_by_bucket,
            ..Learnt::default()
        }
    }

    /// All that a scenario needs to try `guess`. With no `survey` yet, it is for a probe.
    pub(super) fn learnt(&self, guess: &Guess, survey: Option<&Survey>, is_marked: bool) -> Learnt {
        let mut learnt = Learnt { survey: survey.cloned(), ..self.surroundings() };
        let (shape, style) = (self.shape(guess), Style { is_marked, ids: Ids::None });
        let parts = |at: &str| shape.get(at).into_iter().flat_map(Shape::fields);
        let spec = self.scenario(&self.calm(&learnt).tree).map(|it| it.spec).ok();
        let endpoints = spec.iter().flat_map(|it| it.endpoints.iter().skip(1));
        for name in endpoints.filter(|(_, it)| it.dialect.is_none()).map(|(name, _)| name) {
            let (at, empty) = (format!("{REPLY}/{name}"), Shape::Object(Default::default()));
            let reply = shape.get(&at).or(is_marked.then_some(&empty));
            learnt.replies.extend(reply.map(|it| (name.to_string(), it.text(&at, name, style))));
        }
        learnt.stored = parts(STORED)
            .map(|(name, it)| (name.clone(), it.text(&format!("{STORED}/{name}"), name, style)))
            .collect();
        for (service, values) in parts(VALUE) {
            for (name, it) in values.fields() {
                let at = format!("{VALUE}/{service}/{}", step(name));
                learnt.values.insert((service.clone(), name.clone()), it.text(&at, name, style));
            }
        }
        let variable = |(name, it): (&String, &Shape)| {
            (name.clone(), it.text(&format!("{VARIABLE}/{name}"), name, style))
        };
        learnt.variables = parts(VARIABLE).map(variable).collect();
        let entrance = spec.as_ref().and_then(|spec| Some(spec.kind(spec.origins().next()?)?.key));
        self.add_events(&mut learnt, guess, &shape, (entrance.unwrap_or_default(), is_marked));
        learnt
    }

    /// `entrance` is the scenario's key for the kind of place that they are made in.
    fn add_events(
        &self,
        learnt: &mut Learnt,
        guess: &Guess,
        shape: &Shape,
        (entrance, is_marked): (&str, bool),
    ) {
        let plain = Style { is_marked: false, ids: Ids::None };
        let label =
            |name: &str| shape.get(&format!("labels/{name}")).map(|it| it.text("", name, plain));
        match &guess.sample {
            Sample::MadeUp(_) if shape.get("event/awslogs").is_some() => {
                learnt.events.extend([("body", text(LOG_LINE)), ("encode", word("awslogs"))]);
            }
            Sample::MadeUp(ids) => {
                let event = shape.get("event").expect("every event has an id");
                learnt.events.push((
                    "body",
                    text(&event.text("event", "event", Style { is_marked, ids: *ids })),
                ));
                learnt.events.extend(event.has_numeric_id("").then(|| ("id", word("integer"))));
                let labels =
                    ["source", "detail_type"].into_iter().filter(|_| entrance == "event_buses");
                learnt.events.extend(labels.filter_map(|key| Some((key, text(&label(key)?)))));
            }
            Sample::Saved { file, number, ids } => {
                learnt.samples = Some(file.clone());
                learnt.events.extend([("sample", word(number)), ("id_at", text(&ids[0]))]);
            }
            Sample::Object(file) => learnt.samples = Some(file.clone()),
            Sample::Given => {}
        }
        if entrance == "tables" && label("updates").is_some_and(|it| it == "true") {
            learnt.events.push(("updates", word(true)));
        }
        if entrance == "buckets" {
            let ending =
                if let Sample::Object(file) = &guess.sample { file.extension() } else { None };
            let usual = label("object_key").unwrap_or("{{id}}.json".into());
            let own = ending
                .zip(usual.strip_suffix("json"))
                .map(|(ending, start)| format!("{start}{}", ending.to_string_lossy()));
            learnt.events.push(("object_key", text(&own.unwrap_or(usual))));
        }
        let attributes = shape.get("attributes").into_iter().flat_map(Shape::fields);
        let value = |name: &str, it: &Shape| {
            if let Shape::Fixed(_) = it { it.text("", name, plain) } else { plausible::text(name) }
        };
        let attributes = map(attributes.map(|(name, it)| (&**name, text(&value(name, it)))));
        if ["queues", "topics"].contains(&entrance) && !attributes.is_empty() {
            learnt.events.push(("attributes", attributes));
        }
    }

    /// Takes in the places that the code has named. Whether any is new.
    ///
    /// A parameter or a secret is taken in only if a `probe` can mend it, or its name shows its form. Otherwise it
    /// stays a guess of the run's own, for which the code is not blamed.
    pub(super) fn supply(&mut self, lacks: Vec<Lack>, has_probe: bool) -> bool {
        let known = (self.lacks.len(), self.mends.len());
        for lack in lacks {
            let is_wanted = match &lack {
                Lack::Host { port, .. } => WEB_PORTS.contains(port) || (8000..9000).contains(port),
                Lack::Service(service) => !ONLY_WATCHING.contains(&&**service),
                Lack::Place { name, .. } => {
                    is_a_name(name)
                        && !self.lacks.iter().any(
                            |it| matches!(it, Lack::Place { name: known, .. } if known == name),
                        )
                }
                Lack::Value { name, .. } => has_probe || plausible::formed(name).is_some(),
            };
            if is_wanted && !self.lacks.contains(&lack) && self.lacks.len() < MOST_LACKS {
                if let Lack::Value { service, name } = &lack {
                    self.mends.push(Mend::Form {
                        at: format!("{VALUE}/{service}/{}", step(name)),
                        form: Form::Text,
                    });
                }
                self.lacks.push(lack);
            }
        }
        known != (self.lacks.len(), self.mends.len())
    }

    /// Gives one value to each field of `guess` that the code has taken for the name of a place, and takes those
    /// places out of `lacks`. Whether there was any.
    pub(super) fn fix_names(&mut self, lacks: &mut Vec<Lack>, guess: &Guess) -> bool {
        let known = self.mends.len();
        let fields = self
            .shape(guess)
            .get("event")
            .map(|it| it.open_leaves("event", ""))
            .unwrap_or_default();
        lacks.retain(|lack| {
            let (Lack::Place { name, .. } | Lack::Host { name, .. }) = lack else { return true };
            let varies = |own: &str| {
                name.contains(&format!("{}-", plausible::label(own)))
                    || plausible::formed(own).is_some_and(|it| name.ends_with(&format!(".{it}")))
            };
            let Some((at, own)) =
                fields.iter().filter(|(_, own)| varies(own)).max_by_key(|(_, own)| own.len())
            else {
                return true;
            };
            self.mends.push(Mend::Value { at: at.clone(), value: plausible::text(own).into() });
            false
        });
        self.mends.len() > known
    }

    /// Takes in what a run of `guess` has shown the code to need, beside its event. Whether any of it is new.
    pub(super) fn mend(&mut self, probed: &Probed, calm: &Calm, guess: &Guess) -> bool {
        let before = self.shape(guess);
        let unknown = calm
            .made_up
            .iter()
            .map(|(name, _)| Mend::Form { at: format!("{VARIABLE}/{name}"), form: Form::Text });
        self.mends.extend(unknown.filter(|it| before.get(it.at()).is_none()));
        let before = self.shape(guess);
        let seen = probed.sights.iter().filter_map(|it| match it {
            Sight::Needs { at, form } => Some(Mend::Form { at: at.clone(), form: *form }),
            // Code may try for one that it can do without.
            Sight::Variable { name }
                if probed.errors().iter().any(|it| it.contains(&format!("KeyError: '{name}'")))
                    && !name.starts_with("AWS_") =>
            {
                Some(Mend::Form { at: format!("{VARIABLE}/{name}"), form: Form::Text })
            }
            _ => None,
        });
        // An error may have been meant, unless the code did not get past it.
        let fatal = probed
            .breakdown()
            .filter(|_| probed.run.abort.is_none())
            .map(|_| probed.mends_from_errors(&before));
        let seen: Vec<_> = seen
            .chain(fatal.into_iter().flatten())
            .filter(|it| !it.at().starts_with("event"))
            .collect();
        self.mends.extend(seen);
        let has_found_module = calm.code.iter().any(|code| {
            let missing = code
                .language
                .and_then(|language| probed.errors().into_iter().find_map(language.missing));
            let home = missing
                .and_then(|it| self.project.home_of(it, code))
                .filter(|it| !self.folders.contains(it));
            home.map(|it| self.folders.push(it)).is_some()
        });
        has_found_module || self.shape(guess) != before
    }

    /// Has a bucket send the events from now on, if the code has read `guess` as a notification. Whether that is new.
    pub(super) fn feed_by_bucket(&mut self, guess: &Guess, scenario: &Scenario) -> bool {
        let spec: &Arc<_> = &scenario.spec;
        let can_be_told = spec.origins().all(|it| {
            !spec.is_fifo(it)
                && !spec.buckets.contains_key(it)
                && !spec.streams.contains_key(it)
                && !spec.tables.contains_key(it)
        });
        let is_new = can_be_told && self.shape(guess).get("event/Records/0/s3").is_some();
        self.is_fed_by_bucket |= is_new;
        is_new
    }
}

//! One setting of a node or an edge: its value, or why that is unknown, and where it is written.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use regex::Regex;

use super::End;
use crate::files::Origin;
use crate::secret::HIDDEN;
use crate::sinks::SINKS;
use crate::unknown::Unknown;
use crate::value::Value;

/// Each is named as `import --format json` prints it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, strum::Display)]
#[strum(serialize_all = "snake_case")]
pub enum Field {
    Fifo,
    ContentDedup,
    RetentionS,
    VisibilityS,
    DelayS,
    Shards,
    StreamView,
    Runtime,
    TimeoutS,
    ReservedConcurrency,
    AsyncMaxRetries,
    AsyncMaxAgeS,
    Schedule,
    Protocol,
    Raw,
    Batch,
    WindowS,
    ReportItemFailures,
    Enabled,
    Filtered,
    MaxConcurrency,
    StartingPosition,
    MaxReceives,
    MaxRetries,
    MaxAgeS,
    Bisect,
    Parallelization,
    OnFailure,
    DeadLetter,
    Transformed,
}

impl Field {
    /// Whether its number is of seconds.
    pub fn is_length(self) -> bool {
        use Field::*;
        matches!(
            self,
            RetentionS | VisibilityS | DelayS | TimeoutS | AsyncMaxAgeS | WindowS | MaxAgeS
        )
    }

    /// Its name in a sentence, like "max age".
    pub fn words(self) -> String {
        self.to_string().trim_end_matches("_s").replace('_', " ")
    }
}

#[derive(Clone, Debug, Default, PartialEq)]
pub enum State {
    /// None, or no limit.
    #[default]
    Absent,
    Flag(bool),
    Number(u64),
    Text(String),
    Link(End),
    /// The files do not settle it.
    Unknown(Unknown),
    /// It is left to a default that AWS does not publish.
    Uncertain,
}

#[derive(Clone, Debug, Default)]
pub struct Setting {
    pub state: State,
    /// A default has one only where a null asks for it.
    pub origin: Option<Origin>,
    pub is_default: bool,
    /// Whether the value at `origin` sets another kind of property too.
    pub is_shared: bool,
}

#[derive(Clone, Debug, Default)]
pub struct Settings(pub BTreeMap<Field, Setting>);

impl From<State> for Setting {
    fn from(state: State) -> Self {
        Self { state, origin: None, is_default: true, is_shared: false }
    }
}

impl Setting {
    /// `default` if nothing is written, and otherwise what `read` makes of it.
    pub fn read(
        value: &Value,
        default: State,
        what: &str,
        read: impl FnOnce() -> Option<State>,
    ) -> Self {
        if value.is_null() || value.is("") {
            return Self { origin: value.origin.clone(), ..default.into() };
        }
        let unknown = || {
            State::Unknown(
                value
                    .first_unknown()
                    .unwrap_or_else(|| Unknown::new(format!("{} is not {what}", value.to_json()))),
            )
        };
        Self {
            state: read().unwrap_or_else(unknown),
            origin: value.origin.clone(),
            is_default: false,
            is_shared: false,
        }
    }

    /// A count, for which -1 means no limit.
    pub fn count(value: &Value, default: Option<u64>) -> Self {
        Self::read(value, default.map_or(State::Absent, State::Number), "a whole number", || {
            match value.number()? {
                -1.0 => Some(State::Absent),
                number => ((0.0..1e12).contains(&number) && number.fract() == 0.0)
                    .then_some(State::Number(number as u64)),
            }
        })
    }

    /// A count for which 0 is how a state file says that none was given.
    pub fn positive(value: &Value, default: Option<u64>) -> Self {
        if value.number() == Some(0.0) {
            Self::count(&Value::default(), default)
        } else {
            Self::count(value, default)
        }
    }

    pub fn flag(value: &Value, default: bool) -> Self {
        Self::read(value, State::Flag(default), "true or false", || value.flag().map(State::Flag))
    }

    /// Text from a secret is kept only if it is one of AWS's own words, which a drill may turn on.
    pub fn text(value: &Value) -> Self {
        static WORDS: LazyLock<Regex> = LazyLock::new(|| {
            let words = r"^((python|nodejs)[\d.x]{1,5}|https?|sqs|lambda|LATEST|TRIM_HORIZON|KEYS_ONLY|(NEW|OLD|NEW_AND_OLD)_IMAGES?)$";
            Regex::new(words).expect("the pattern is valid")
        });
        let shown = |text: String| {
            let is_word =
                WORDS.is_match(&text) || SINKS.iter().any(|sink| sink.protocol == Some(&text));
            State::Text(if value.is_secret() && !is_word { HIDDEN.into() } else { text })
        };
        Self::read(value, State::Absent, "text", || value.text().map(shown))
    }

    /// Whether anything is written.
    pub fn presence(value: &Value) -> Self {
        Self::read(value, State::Flag(false), "", || {
            (!value.is_unknown()).then(|| State::Flag(value.is_given()))
        })
    }
}

impl Settings {
    pub fn of(entries: impl IntoIterator<Item = (Field, Setting)>) -> Self {
        Self(entries.into_iter().collect())
    }

    pub fn state(&self, field: Field) -> &State {
        self.0.get(&field).map_or(&State::Absent, |setting| &setting.state)
    }

    pub fn number(&self, field: Field) -> Option<u64> {
        if let State::Number(number) = self.state(field) { Some(*number) } else { None }
    }

    pub fn is_on(&self, field: Field) -> bool {
        *self.state(field) == State::Flag(true)
    }

    pub fn is_off(&self, field: Field) -> bool {
        *self.state(field) == State::Flag(false)
    }

    pub fn link(&self, field: Field) -> Option<&End> {
        if let State::Link(end) = self.state(field) { Some(end) } else { None }
    }

    pub fn links(&self) -> impl Iterator<Item = &End> {
        self.0.keys().filter_map(|field| self.link(*field))
    }

    pub fn origin(&self, field: Field) -> Option<&Origin> {
        self.0.get(&field).filter(|setting| !setting.is_default)?.origin.as_ref()
    }

    /// Puts in a value that is written nowhere.
    pub fn set(&mut self, field: Field, state: State) {
        self.0.insert(field, Setting { state, origin: None, is_default: false, is_shared: false });
    }
}

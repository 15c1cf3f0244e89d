//! The way to run a scenario.
//!
//! A [`Drill`] adds to a scenario what a file cannot say: the user's own code, an emulator's
//! address and a limit on wall time. Running it has three steps. It is checked, so that a mistake
//! is refused before anything starts; the simulator plays it; and the finished run is judged, which
//! gives an [`Outcome`].
//!
//! A broken pipeline is an outcome with a failing verdict. [`RunError`] is only for a drill that
//! could not be carried out.

mod control;

use std::sync::Arc;
use std::time::Duration;

use dlq_drill_core::scenario::spec::Spec;
use dlq_drill_core::scenario::{Lack, Scenario, Trigger};
use dlq_drill_core::time::{Millis, spell};
use dlq_drill_sim::{
    Abort, Bundles, Finished, OwnCode, Progress, Retrying, Run, SharedContainers, Site, Tap, locate,
};
use futures_util::FutureExt;
use parking_lot::Mutex;

use self::control::Controls;
use crate::{BoxError, Context, Invocation, Outcome, World};

/// Why a drill gave no verdict at all.
#[derive(Clone, Debug, thiserror::Error)]
#[non_exhaustive]
pub enum RunError {
    /// It was refused before anything started, because it cannot work as it is set up.
    #[error("{0}")]
    Refused(String),
    /// Its world could not be started, or stopped working.
    #[error("{0}")]
    Broken(String),
    /// Ctrl-C or SIGTERM came.
    #[error("interrupted")]
    Interrupted,
}

/// Why a drill cannot work as it is set up. Callers see its words, in [`RunError::Refused`].
#[derive(Debug, thiserror::Error)]
enum Refusal {
    #[error("a handler was given for `{0}`, and the scenario has no Lambda relay of that name")]
    NoSuchFunction(String),
    #[error("code was given for `{0}`, and the scenario has no redrive of that name")]
    NoSuchRedrive(String),
    #[error(
        "a worker was given for `{0}`, and the scenario has no relay of that name with `worker`"
    )]
    NoSuchWorker(String),
    #[error("code was given for `{0}`, which has a `run` too; remove one of the two")]
    CodeAndCommand(String),
    #[error("the endpoint world needs an address: add `--endpoint http://localhost:4566`")]
    NoEndpoint,
    #[error("`{url}` is not the address of an emulator; write it like http://localhost:4566")]
    NotAnEmulator { url: String },
    #[error(
        "the {world} world runs in real time, and this scenario needs at least {}, past the limit of {}; use \
         `--world embedded`, shorten it with `--set`, or raise `--timeout`",
        spell(*.length),
        spell(*.limit)
    )]
    TooLongForRealTime { world: World, length: Millis, limit: Millis },
    #[error(
        "with no skipping this scenario needs at least {}; shorten it with `--set`, or raise `--timeout`",
        spell(*.length)
    )]
    TooLongWithoutSkipping { length: Millis },
}

/// A scenario, and how to run it.
#[derive(Clone)]
pub struct Drill {
    scenario: Scenario,
    /// The user's Rust code, by the name of the relay or redrive that it stands in for.
    code: OwnCode,
    endpoint: Option<String>,
    timeout: Duration,
    /// Whether the clock may jump while the scenario's processes are idle.
    may_skip: bool,
    retrying: Retrying,
    /// Whether a run lists the kinds of call that it makes.
    pub(crate) lists_calls: Option<usize>,
    /// Started by the first drill that needs them, and shared with its clones.
    containers: Arc<SharedContainers>,
    pub(crate) controls: Arc<Controls>,
    /// What the processes printed in the last run that broke, of this drill or of one made from it.
    last_words: Arc<Mutex<String>>,
    /// What they have named in any such run that the scenario does not declare.
    lacks: Arc<Mutex<Vec<Lack>>>,
    bundles: Arc<Bundles>,
}

impl Drill {
    /// A drill of the scenario as it is written, with its own seed and world.
    pub fn new(scenario: crate::Scenario) -> Self {
        Self::of(scenario.0)
    }

    pub(crate) fn of(scenario: Scenario) -> Self {
        Self {
            scenario,
            code: OwnCode::default(),
            endpoint: None,
            timeout: Duration::from_secs(600),
            may_skip: true,
            retrying: Retrying::Witnessed,
            lists_calls: None,
            containers: Arc::default(),
            controls: Arc::default(),
            last_words: Arc::default(),
            lacks: Arc::default(),
            bundles: Arc::default(),
        }
    }

    /// Replaces the scenario's seed.
    pub fn seed(mut self, seed: u64) -> Self {
        Arc::make_mut(&mut self.scenario.spec).seed = seed;
        self
    }

    /// Replaces the scenario's world.
    ///
    /// While containers exist, Ctrl-C and SIGTERM are caught so that they can be removed, and end
    /// this and every later drill of the process with [`RunError::Interrupted`].
    pub fn world(mut self, world: World) -> Self {
        Arc::make_mut(&mut self.scenario.spec).world = world;
        self
    }

    /// Runs in [`World::Endpoint`], on the SQS emulator at `url`.
    pub fn endpoint(self, url: impl Into<String>) -> Self {
        Self { endpoint: Some(url.into()), ..self }.world(World::Endpoint)
    }

    /// Sets the wall-clock limit, at which the run ends as inconclusive. The default is 10 minutes.
    pub fn timeout(self, timeout: Duration) -> Self {
        Self { timeout, ..self }
    }

    /// Keeps the clock at wall speed even while the scenario's processes are idle. A scenario with
    /// no `run` is not changed by this: its virtual clock is exact.
    pub fn no_skip(self) -> Self {
        Self { may_skip: false, ..self }
    }

    /// Really runs every retry, however often it has failed in the same way.
    pub fn every_retry(self) -> Self {
        Self { retrying: Retrying::Every, ..self }
    }

    /// Assumes the repeated failures of every event, with no witness whose tries are all run. A long
    /// outage is then quick, and a pass says nothing of code that counts its own attempts.
    pub fn quick(self) -> Self {
        Self { retrying: Retrying::Quick, ..self }
    }

    /// This drill without its witnesses, to choose among many runs.
    pub(crate) fn hurried(self) -> Self {
        if self.retrying == Retrying::Witnessed { self.quick() } else { self }
    }

    /// Puts your Lambda function in place of the built-in code of the relay called `relay`.
    ///
    /// It answers with the ids of the records that failed, or with an error to fail the batch. It
    /// runs on the drill's clock, so it must wait with `tokio::time` and reach the outside through
    /// [`Invocation::context`] alone. A panic is a crash of that invocation.
    pub fn handler<F>(
        mut self,
        relay: &str,
        handler: impl Fn(Invocation) -> F + Send + Sync + 'static,
    ) -> Self
    where
        F: Future<Output = Result<Vec<String>, BoxError>> + Send + 'static,
    {
        self.controls = Arc::default();
        self.code
            .handlers
            .insert(relay.into(), Arc::new(move |invocation| handler(invocation).boxed()));
        self
    }

    /// Puts your code in place of the built-in code of the relay called `relay`, which must have
    /// `worker`. It is run for each replica, under the same rules as a [`Drill::handler`], and should
    /// poll until [`Context::stopping`]. If it returns sooner it is started again, and that is an exit.
    pub fn worker<F>(
        mut self,
        relay: &str,
        work: impl Fn(Context) -> F + Send + Sync + 'static,
    ) -> Self
    where
        F: Future<Output = Result<(), BoxError>> + Send + 'static,
    {
        self.controls = Arc::default();
        self.code.workers.insert(relay.into(), Arc::new(move |context| work(context).boxed()));
        self
    }

    /// Puts your code in place of the built-in code of the redrive called `redrive`. It is run once
    /// for each pod of each tick, under the same rules as a [`Drill::handler`].
    pub fn redrive<F>(
        mut self,
        redrive: &str,
        pass: impl Fn(Context) -> F + Send + Sync + 'static,
    ) -> Self
    where
        F: Future<Output = Result<(), BoxError>> + Send + 'static,
    {
        self.controls = Arc::default();
        self.code.redrives.insert(redrive.into(), Arc::new(move |context| pass(context).boxed()));
        self
    }

    /// Runs the drill on a thread of its own, and waits for it.
    pub fn run(&self) -> Result<Outcome, RunError> {
        self.watch(None, |_| {}).map(|(outcome, _)| outcome)
    }

    /// Uses `containers`, so that a folder of scenarios pays for starting them once.
    pub(crate) fn sharing(self, containers: &Arc<SharedContainers>) -> Self {
        Self { containers: containers.clone(), ..self }
    }

    /// Whether any of the code is the user's, as a program or in Rust.
    pub(crate) fn has_own_code(&self) -> bool {
        self.scenario.spec.has_processes() || self.code.names().next().is_some()
    }

    pub(crate) fn time_limit(&self) -> Duration {
        self.timeout
    }

    pub(crate) fn scenario(&self) -> &Scenario {
        &self.scenario
    }

    /// The same code and options, on another scenario.
    pub(crate) fn with(&self, scenario: Scenario) -> Self {
        Self {
            scenario,
            code: self.code.clone(),
            endpoint: self.endpoint.clone(),
            containers: self.containers.clone(),
            controls: self.controls.clone(),
            last_words: self.last_words.clone(),
            lacks: self.lacks.clone(),
            bundles: self.bundles.clone(),
            ..*self
        }
    }

    /// [`Drill::run`], showing each fact to `tap` and now and then the progress to `show`.
    pub(crate) fn watch(
        &self,
        tap: Option<Tap>,
        show: impl FnMut(Progress),
    ) -> Result<(Outcome, Finished), RunError> {
        let finished = self.play(tap, show)?;
        Ok((guarded(|| self.outcome(&finished))?, finished))
    }

    /// What the processes printed, if a run has ended with [`RunError::Broken`].
    pub(crate) fn last_words(&self) -> String {
        self.last_words.lock().clone()
    }

    /// What its programs have lacked since this was last asked.
    pub(crate) fn take_lacks(&self) -> Vec<Lack> {
        std::mem::take(&mut self.lacks.lock())
    }

    /// Judges a run that [`Drill::play`] gave.
    pub(crate) fn outcome(&self, finished: &Finished) -> Outcome {
        Outcome::new(&self.scenario, finished, self.replay())
    }

    /// The run alone, with no [`Outcome`], which may cost more to make than the run did.
    pub(crate) fn play(
        &self,
        tap: Option<Tap>,
        show: impl FnMut(Progress),
    ) -> Result<Finished, RunError> {
        let mut finished = self.play_alone(tap, show)?;
        guarded(|| self.review(&mut finished))??;
        Ok(finished)
    }

    /// The same code on `spec`, as fast as it will go.
    pub(crate) fn play_as_control(&self, spec: Spec) -> Result<Finished, RunError> {
        let mut scenario = self.scenario.clone();
        scenario.spec = Arc::new(spec);
        let drill = Self {
            may_skip: true,
            lists_calls: None,
            last_words: Arc::default(),
            ..self.with(scenario)
        };
        drill.quick().play_alone(None, |_| {})
    }

    /// The run, with no control.
    fn play_alone(
        &self,
        tap: Option<Tap>,
        show: impl FnMut(Progress),
    ) -> Result<Finished, RunError> {
        let finished = self.play_to_any_end(tap, show)?;
        match &finished.abort {
            Some(reason @ (Abort::Broken(_) | Abort::Interrupted)) => {
                *self.last_words.lock() = crate::outcome::log(&finished);
                Err(reason.clone().into())
            }
            _ => Ok(finished),
        }
    }

    /// The same, even if it breaks off.
    pub(crate) fn play_to_any_end(
        &self,
        tap: Option<Tap>,
        show: impl FnMut(Progress),
    ) -> Result<Finished, RunError> {
        self.check().map_err(|refusal| RunError::Refused(refusal.to_string()))?;
        let spec = self.scenario.spec.clone();
        let workdir = if spec.has_processes() || spec.uses_own_server() {
            self.scenario.workdir()
        } else {
            Default::default()
        };
        for (name, command) in spec.commands() {
            locate(name, command, &workdir).map_err(|error| RunError::Broken(error.to_string()))?;
        }
        let site = match spec.world {
            World::Embedded => Site::Embedded,
            World::Containers => Site::Containers(self.containers.addresses()?),
            World::Endpoint => Site::Endpoint(self.endpoint.clone().unwrap_or_default()),
            world => unreachable!("the {world} world has no site"),
        };
        let run = Run {
            spec,
            site,
            code: self.code.clone(),
            workdir,
            bundles: self.bundles.clone(),
            secrets: crate::secrets::of(&self.scenario),
            may_skip: self.may_skip,
            retrying: self.retrying,
            lists_calls: self.lists_calls,
        };
        let finished = guarded(|| run.watch(self.timeout, tap, show))?;
        self.lacks.lock().extend(finished.lacks.iter().cloned());
        Ok(finished)
    }

    /// Refuses a drill that could only waste time, or pass for the wrong reason.
    fn check(&self) -> Result<(), Refusal> {
        let spec = &self.scenario.spec;
        // Code under a wrong name would leave the built-in code to pass in its place.
        let is_lambda = |name: &str| {
            spec.relay
                .iter()
                .any(|relay| *relay.name == *name && spec.trigger(relay) != Trigger::Worker)
        };
        if let Some(name) = self.code.handlers.keys().find(|name| !is_lambda(name)) {
            return Err(Refusal::NoSuchFunction(name.to_string()));
        }
        if let Some(name) = self
            .code
            .redrives
            .keys()
            .find(|name| spec.redrive.iter().all(|redrive| *redrive.name != ***name))
        {
            return Err(Refusal::NoSuchRedrive(name.to_string()));
        }
        let is_worker = |name: &str| {
            spec.relay.iter().any(|relay| *relay.name == *name && relay.worker.is_some())
        };
        if let Some(name) = self.code.workers.keys().find(|name| !is_worker(name)) {
            return Err(Refusal::NoSuchWorker(name.to_string()));
        }
        if let Some((name, _)) =
            spec.commands().find(|(name, _)| self.code.names().any(|given| given == *name))
        {
            return Err(Refusal::CodeAndCommand(name.to_string()));
        }
        if spec.world == World::Endpoint {
            let url = self.endpoint.as_ref().ok_or(Refusal::NoEndpoint)?;
            // A drill makes and deletes queues, so it must never be aimed at a real account.
            let uri = url.parse::<http::Uri>().ok().filter(|uri| uri.scheme_str() == Some("http"));
            if uri
                .as_ref()
                .and_then(http::Uri::host)
                .is_none_or(|host| host.to_lowercase().contains(".amazonaws."))
            {
                return Err(Refusal::NotAnEmulator { url: url.clone() });
            }
        }
        let length = spec.scripted_length();
        if spec.world != World::Embedded && Duration::from_millis(length) >= self.timeout {
            return Err(Refusal::TooLongForRealTime {
                world: spec.world,
                length,
                limit: self.timeout.as_millis() as u64,
            });
        }
        if !self.may_skip && spec.has_processes() && Duration::from_millis(length) >= self.timeout {
            return Err(Refusal::TooLongWithoutSkipping { length });
        }
        Ok(())
    }

    /// The command that runs this again. The command line cannot run code from a test.
    fn replay(&self) -> Option<String> {
        let spec = &self.scenario.spec;
        let path = self.scenario.path().filter(|_| self.code.names().next().is_none())?;
        let path = path.to_string_lossy();
        let path = if path.starts_with('-') { format!("./{path}") } else { path.into() };
        let mut words =
            vec!["dlq-drill".into(), "run".into(), path, "--seed".into(), spec.seed.to_string()];
        match &self.endpoint {
            Some(url) if spec.world == World::Endpoint => {
                words.extend(["--endpoint".into(), url.clone()])
            }
            _ if spec.world == World::Embedded && !self.scenario.names_a_world() => {}
            _ => words.extend(["--world".into(), spec.world.to_string()]),
        }
        words.extend((!self.may_skip).then(|| "--no-skip".into()));
        words.extend(match self.retrying {
            Retrying::Every => Some("--every-retry".into()),
            Retrying::Witnessed => None,
            Retrying::Quick => Some("--quick".into()),
        });
        words.extend(self.scenario.settings().flat_map(|setting| ["--set".into(), setting.into()]));
        shlex::try_join(words.iter().map(String::as_str)).ok()
    }
}

/// Does `work`, and makes an error of any panic of the harness in it.
fn guarded<T>(work: impl FnOnce() -> T) -> Result<T, RunError> {
    std::panic::catch_unwind(std::panic::AssertUnwindSafe(work))
        .map_err(|panic| Abort::panicked(&*panic).into())
}

impl From<Abort> for RunError {
    fn from(reason: Abort) -> Self {
        match reason {
            Abort::Broken(what) | Abort::Audit(what) => Self::Broken(what),
            Abort::Interrupted | Abort::WallClock => Self::Interrupted,
        }
    }
}

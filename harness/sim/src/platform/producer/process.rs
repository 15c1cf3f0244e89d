//! The user's own producer: a process that reads event bodies, one a line, and enqueues them.

use std::sync::Arc;

use dlq_drill_core::facts::{Ending, EventId, Fact, Removal};
use dlq_drill_core::pipeline::ActorId;
use tokio::io::{AsyncWrite, AsyncWriteExt};

use super::Producer;
use crate::code::process::Launcher;
use crate::control::Reason;
use crate::kernel::Instance;
use crate::platform::sleepers;
use crate::platform::worker::{GRACE, RESTART_DELAY};

impl Producer {
    /// A producer that ends early is started again, without what it had read and not sent. So is one
    /// that dies after its last event, since it may have written that down.
    pub(super) async fn keep_feeding(self: Arc<Self>, launcher: Arc<Launcher>) {
        let kernel = &self.kernel;
        let _busy = self.kernel.busy();
        let mut fed = 0;
        let mut is_wanted = kernel.workload().count() > 0;
        while is_wanted {
            let me = self.stage.new_instance(ActorId::PRODUCER);
            kernel.record(Fact::Started { who: me.who });
            let life = async {
                let mut process = launcher.launch(&me).await;
                let input = process.input.take().expect("a producer's input is piped");
                let idle = process.idle();
                let expect_call = process.expect_call();
                let started = process.started();
                let feeding = async {
                    self.feed(&me, input, &mut fed, expect_call, started).await;
                    if kernel.skips_sleep_of(ActorId::PRODUCER) {
                        sleepers::outlast(kernel, || launcher.host().waits()).await;
                    }
                };
                tokio::select! {
                    biased;
                    result = process.exit() => result,
                    // One that has never called is left to the monitor, which ends the drill with
                    // its last lines.
                    _ = async { tokio::join!(feeding, launcher.heard()) } => Ok(()),
                    never = idle => match never {},
                }
            };
            let how =
                self.stage.live(&me, None, GRACE, life).await.err().unwrap_or(Ending::Succeeded);
            kernel.record(Fact::Ended { who: me.who, how, said: None });
            let is_early = how == Ending::Failed
                || (how == Ending::Succeeded && fed < kernel.workload().count());
            if is_early && !me.stopping.is_cancelled() {
                kernel.record(Fact::Exited { who: me.who });
            }
            let had_unsent =
                kernel.write_off(if how.is_error() { Removal::Crashed } else { Removal::Dropped });
            is_wanted = fed < kernel.workload().count()
                || how == Ending::Killed
                || me.stopping.is_cancelled()
                || (how.is_error() && had_unsent);
            if is_wanted {
                kernel.clock().sleep(RESTART_DELAY).await;
            }
        }
    }

    /// Writes each event as it is made, and closes `input` after the last. Returns if the process
    /// then neither ends nor calls.
    async fn feed(
        &self,
        me: &Instance,
        mut input: impl AsyncWrite + Unpin,
        fed: &mut EventId,
        expect_call: impl Fn(),
        started: impl Future<Output = ()>,
    ) {
        let kernel = &self.kernel;
        let running =
            || kernel.control().skipping().keep_real_time(ActorId::PRODUCER, Reason::Running);
        while *fed < kernel.workload().count() {
            me.while_alive().await;
            if me.stopping.is_cancelled() {
                return std::future::pending().await;
            }
            let next = self.waiting.lock().pop_front();
            let Some(event) = next else {
                self.arrived.notified().await;
                continue;
            };
            *fed += 1;
            kernel.entrust(me, event);
            expect_call();
            let _writing = running();
            if input.write_all((kernel.workload().body(event) + "\n").as_bytes()).await.is_err() {
                // It has closed its input, and may still be sending what it has read.
                break;
            }
        }
        drop(input);
        let _finishing = running();
        started.await;
        kernel.clock().sleep(kernel.spec().patience.0).await;
        while let Some(deadline) =
            kernel.done_by(me.who).filter(|deadline| *deadline > kernel.now())
        {
            kernel.clock().sleep_until(deadline).await;
        }
    }
}

//! LocalStack and WireMock in Docker: started on first use, shared, and removed on drop.

use std::collections::HashMap;
use std::sync::{OnceLock, mpsc};
use std::thread::JoinHandle;
use std::time::Duration;

use testcontainers::bollard::models::PortBinding;
use testcontainers::core::IntoContainerPort;
use testcontainers::runners::AsyncRunner;
use testcontainers::{ContainerAsync, GenericImage, ImageExt};
use tokio::sync::oneshot;
use tokio::time::{Instant, sleep, timeout};

use super::Emulators;
use crate::control::{Abort, interrupt};

const READY_WITHIN: Duration = Duration::from_secs(120);
/// Long enough to pull an image on a slow line.
const STARTED_WITHIN: Duration = Duration::from_secs(900);

struct Service {
    variable: &'static str,
    image: &'static str,
    port: u16,
    environment: &'static [(&'static str, &'static str)],
}

/// 4.14.0 is the last LocalStack that starts without an account's token.
const SQS: Service = Service {
    variable: "DLQ_DRILL_SQS_IMAGE",
    image: "localstack/localstack:4.14.0",
    port: 4566,
    environment: &[
        ("SERVICES", "sqs"),
        ("SQS_ENDPOINT_STRATEGY", "dynamic"),
        // Without this, nothing ever expires.
        ("SQS_ENABLE_MESSAGE_RETENTION_PERIOD", "1"),
        // These three keep it from reaching for the network.
        ("DISABLE_EVENTS", "1"),
        ("SKIP_SSL_CERT_DOWNLOAD", "1"),
        ("DNS_ADDRESS", "0"),
    ],
};

const BUS: Service = Service {
    variable: "DLQ_DRILL_BUS_IMAGE",
    image: "wiremock/wiremock:2.35.1-1",
    port: 8080,
    environment: &[],
};

/// One pair of containers for any number of drills.
#[derive(Default)]
pub struct SharedContainers(OnceLock<Pair>);

/// The containers belong to a thread of their own, which removes them when `stop` is dropped.
struct Pair {
    addresses: Result<[String; 2], Abort>,
    stop: Option<oneshot::Sender<()>>,
    keeper: Option<JoinHandle<()>>,
}

impl SharedContainers {
    /// The addresses of SQS and the bus. The first call waits until both answer.
    pub fn addresses(&self) -> Result<[String; 2], Abort> {
        self.0.get_or_init(Pair::start).addresses.clone()
    }
}

impl Pair {
    fn start() -> Self {
        interrupt::watch();
        let (stop, stopped) = oneshot::channel();
        let (tell, told) = mpsc::channel();
        let keeper =
            std::thread::spawn(move || {
                match tokio::runtime::Builder::new_current_thread().enable_all().build() {
                    Ok(runtime) => runtime.block_on(keep(tell, stopped)),
                    Err(error) => drop(tell.send(Err(Abort::Broken(format!(
                        "no runtime for the containers: {error}"
                    ))))),
                }
            });
        let addresses = told
            .recv()
            .unwrap_or_else(|_| Err(Abort::Broken("the containers could not be started".into())));
        Self { addresses, stop: Some(stop), keeper: Some(keeper) }
    }
}

impl Drop for Pair {
    fn drop(&mut self) {
        self.stop.take();
        // A panic on that thread has been printed already.
        let _ = self.keeper.take().map(JoinHandle::join);
    }
}

async fn keep(tell: mpsc::Sender<Result<[String; 2], Abort>>, stopped: oneshot::Receiver<()>) {
    let (sqs, bus) = tokio::join!(SQS.start(), BUS.start());
    let addresses = match (&sqs, &bus) {
        (Ok(sqs), Ok(bus)) => tokio::select! {
            addresses = wait_for(sqs, bus) => addresses,
            () = interrupt::raised() => Err(Abort::Interrupted),
        },
        (Err(reason), _) | (_, Err(reason)) => Err(reason.clone()),
    };
    if tell.send(addresses).is_ok() {
        let _ = stopped.await;
    }
    for container in [sqs, bus].into_iter().flatten() {
        let id = container.id().to_string();
        if let Err(error) = container.rm().await {
            tracing::warn!(id, %error, "container not removed");
        }
    }
}

async fn wait_for(
    sqs: &ContainerAsync<GenericImage>,
    bus: &ContainerAsync<GenericImage>,
) -> Result<[String; 2], Abort> {
    let addresses = [SQS.address(sqs).await?, BUS.address(bus).await?];
    let emulators = Emulators::at(&addresses[0], &addresses[1])?;
    SQS.wait(sqs, async || emulators.check_sqs().await).await?;
    BUS.wait(bus, async || emulators.prepare_bus().await).await?;
    Ok(addresses)
}

impl Service {
    fn image(&self) -> String {
        std::env::var(self.variable)
            .ok()
            .filter(|image| !image.is_empty())
            .unwrap_or(self.image.into())
    }

    fn failure(&self, what: impl std::fmt::Display) -> Abort {
        Abort::Broken(format!(
            "the image {} {what}; set {} to one that works, or use `--world embedded`",
            self.image(),
            self.variable
        ))
    }

    async fn start(&self) -> Result<ContainerAsync<GenericImage>, Abort> {
        let no_docker = |error: String| {
            Abort::Broken(format!(
                "Docker does not answer ({error}); start it or set DOCKER_HOST, or use `--world embedded`"
            ))
        };
        let ping = async {
            let docker = testcontainers::core::client::docker_client_instance()
                .await
                .map_err(|error| error.to_string())?;
            docker.ping().await.map_err(|error| error.to_string())
        };
        timeout(Duration::from_secs(15), ping)
            .await
            .unwrap_or(Err("no reply".into()))
            .map_err(no_docker)?;

        let image = self.image();
        // A colon before the last slash belongs to a registry's port.
        let (name, tag) = image
            .rsplit_once(':')
            .filter(|(_, tag)| !tag.contains('/'))
            .unwrap_or((&image, "latest"));
        let port = self.port;
        let mut request = GenericImage::new(name, tag)
            .with_exposed_port(port.tcp())
            .with_label("dlq-drill.pid", std::process::id().to_string())
            .with_host_config_modifier(move |host| {
                let loopback = PortBinding { host_ip: Some("127.0.0.1".into()), host_port: None };
                host.publish_all_ports = Some(false);
                host.port_bindings =
                    Some(HashMap::from([(format!("{port}/tcp"), Some(vec![loopback]))]));
            });
        for (name, value) in self.environment {
            request = request.with_env_var(*name, *value);
        }

        let mut start = Box::pin(request.start());
        let started = tokio::select! {
            started = timeout(STARTED_WITHIN, &mut start) => started.map_err(|_| self.failure("did not start in time"))?,
            // A container that is being made must be waited for, to be removed. A pull need not be.
            () = interrupt::raised() => timeout(Duration::from_secs(10), start).await.map_err(|_| Abort::Interrupted)?,
        };
        started.map_err(|error| self.failure(format_args!("could not be started ({error})")))
    }

    async fn address(&self, container: &ContainerAsync<GenericImage>) -> Result<String, Abort> {
        let port = container.get_host_port_ipv4(self.port).await;
        let port =
            port.map_err(|_| self.failure(format_args!("stopped, or has no port {}", self.port)))?;
        Ok(format!("http://127.0.0.1:{port}"))
    }

    async fn wait(
        &self,
        container: &ContainerAsync<GenericImage>,
        probe: impl AsyncFn() -> Result<(), Abort>,
    ) -> Result<(), Abort> {
        let deadline = Instant::now() + READY_WITHIN;
        while probe().await.is_err() {
            if !container.is_running().await.unwrap_or(false) {
                let log = container.stderr_to_vec().await.unwrap_or_default();
                let last = String::from_utf8_lossy(&log)
                    .lines()
                    .last()
                    .unwrap_or("it printed no error")
                    .to_string();
                return Err(self.failure(format_args!("stopped before it answered ({last})")));
            }
            if Instant::now() > deadline {
                return Err(self
                    .failure(format_args!("did not answer on port {} in two minutes", self.port)));
            }
            sleep(Duration::from_millis(200)).await;
        }
        Ok(())
    }
}

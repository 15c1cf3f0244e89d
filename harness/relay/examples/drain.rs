//! One pass over a dead-letter queue, as a Kubernetes CronJob would run it.
//!
//! ```text
//! cargo run -p dlq-relay --features example --example drain -- QUEUE_URL BUS_URL [PARKING_LOT_URL]
//! ```
//!
//! Credentials, the region and `AWS_ENDPOINT_URL` come from the environment as for any AWS tool.

use std::time::Duration;

use dlq_relay::{CancellationToken, HttpPublisher, QueuePublisher, Redrive};

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    let mut arguments = std::env::args().skip(1);
    let (Some(queue), Some(bus)) = (arguments.next(), arguments.next()) else {
        return Err("usage: drain QUEUE_URL BUS_URL [PARKING_LOT_URL]".into());
    };
    let sqs = aws_sdk_sqs::Client::new(
        &aws_config::load_defaults(aws_config::BehaviorVersion::latest()).await,
    );

    let bus = HttpPublisher::plain(reqwest::Client::new(), bus.parse()?);
    let mut redrive = Redrive::new(sqs.clone(), queue, bus)
        .pace(Duration::from_millis(10))
        .heartbeat(Duration::from_secs(60));
    if let Some(parking_lot) = arguments.next() {
        redrive = redrive.rejects_to(QueuePublisher::new(sqs, parking_lot));
    }

    let stop = CancellationToken::new();
    tokio::spawn(cancel_on_signal(stop.clone()));
    println!("{:?}", redrive.pass(&stop).await?);
    Ok(())
}

/// Kubernetes asks a pod to stop with SIGTERM.
async fn cancel_on_signal(stop: CancellationToken) -> std::io::Result<()> {
    #[cfg(unix)]
    tokio::signal::unix::signal(tokio::signal::unix::SignalKind::terminate())?.recv().await;
    #[cfg(not(unix))]
    tokio::signal::ctrl_c().await?;
    stop.cancel();
    Ok(())
}

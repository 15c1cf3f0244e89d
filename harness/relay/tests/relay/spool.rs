use std::io::{BufRead, BufReader, Write};
use std::process::{Command, Stdio};

use dlq_relay::FailureKind::*;
use dlq_relay::{Event, FileStore, Spool, SpoolStore};
use tokio::time::{Duration, sleep};

use crate::doubles::{Bus, events, fail, steady};

fn ids(store: &FileStore) -> Vec<String> {
    store.read(0, usize::MAX).unwrap().into_iter().map(|(_, event)| event.id).collect()
}

#[tokio::test(start_paused = true)]
async fn events_wait_out_an_outage_in_order_and_a_rejected_one_blocks_nothing() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("spool");
    let bus = Bus::new(|now, body| match body {
        _ if now < 1000 => fail(Denied),
        "a2" => fail(Rejected),
        _ => Ok(()),
    });
    let spool = Spool::new(FileStore::open(&path).unwrap(), bus.clone()).retry(steady());
    for event in &events(&["a1", "a2", "a3"]) {
        spool.push(event).unwrap();
    }
    assert!(spool.flush().await.unwrap().blocked);
    sleep(Duration::from_secs(1)).await;
    let flush = spool.flush().await.unwrap();
    assert_eq!((flush.published, flush.rejected, flush.blocked), (2, 1, false));
    spool.flush().await.unwrap();
    assert_eq!(bus.log(), ["0 a1", "1000 a1", "1000 a2", "1000 a3"]);
    drop(spool);
    assert_eq!(ids(&FileStore::open(&path).unwrap()), ["a2"]);
}

/// The test runs itself as the process to kill, and tells that one by this variable.
const CHILD: &str = "DLQ_RELAY_TEST_SPOOL";

#[test]
fn what_was_acknowledged_survives_a_kill() {
    if let Some(path) = std::env::var_os(CHILD) {
        let store = FileStore::open(path).unwrap();
        for number in 0..10_000 {
            let id = format!("{}-{number}", std::process::id());
            store.append(&Event::new(&id, "x".repeat(5000))).unwrap();
            writeln!(std::io::stdout(), "\nacknowledged {id}").unwrap();
        }
        return;
    }

    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("spool");
    let mut acknowledged = Vec::new();
    for round in 0..8 {
        let mut child = Command::new(std::env::current_exe().unwrap())
            .args(["--exact", "spool::what_was_acknowledged_survives_a_kill"])
            .env(CHILD, &path)
            .stdout(Stdio::piped())
            .spawn()
            .unwrap();
        let lines = BufReader::new(child.stdout.take().unwrap()).lines().map_while(Result::ok);
        let mut said =
            lines.filter_map(|line| Some(line.strip_prefix("acknowledged ")?.to_string()));
        acknowledged.extend(said.by_ref().take(1 + round));
        // The child is somewhere in a later write by now.
        std::thread::sleep(Duration::from_micros(150 * round as u64));
        child.kill().unwrap();
        child.wait().unwrap();
        acknowledged.extend(said);
    }
    assert!(acknowledged.len() >= (1..=8).sum());
    let mut kept = ids(&FileStore::open(&path).unwrap());
    kept.retain(|id| acknowledged.contains(id));
    assert_eq!(kept, acknowledged);
}

//! The spool's store on disk.
//!
//! It is a redb database with two tables, so durability and recovery after a crash are redb's.

use std::io;
use std::path::Path;

use redb::{Database, ReadableDatabase, ReadableTable, TableDefinition, WriteTransaction};

use crate::{Event, SpoolStore};

/// Each event as JSON, by number.
const EVENTS: TableDefinition<u64, &[u8]> = TableDefinition::new("events");
/// The next number, kept apart so that it still grows after the spool has been emptied.
const NEXT: TableDefinition<(), u64> = TableDefinition::new("next");

/// A [`SpoolStore`] in one file. Each change is a transaction that is synced to disk before it
/// returns, so a kill at any moment leaves every acknowledged event in place.
///
/// One process at a time can have the file open.
#[derive(Debug)]
pub struct FileStore(Database);

impl FileStore {
    /// Opens the file at `path`, or creates it.
    pub fn open(path: impl AsRef<Path>) -> io::Result<Self> {
        let store = Self(Database::create(path).map_err(io::Error::other)?);
        store.write(|transaction| Ok(transaction.open_table(EVENTS).map(drop)?))?;
        Ok(store)
    }

    /// Commits `change` as one transaction, or none of it.
    fn write(
        &self,
        change: impl FnOnce(&WriteTransaction) -> Result<(), redb::Error>,
    ) -> io::Result<()> {
        let transaction = self.0.begin_write().map_err(io::Error::other)?;
        change(&transaction).map_err(io::Error::other)?;
        transaction.commit().map_err(io::Error::other)
    }
}

impl SpoolStore for FileStore {
    fn append(&self, event: &Event) -> io::Result<()> {
        let json = serde_json::to_vec(event)?;
        self.write(|transaction| {
            let mut next = transaction.open_table(NEXT)?;
            let number = next.get(())?.map_or(0, |number| number.value());
            next.insert((), number + 1)?;
            transaction.open_table(EVENTS)?.insert(number, &json[..])?;
            Ok(())
        })
    }

    fn read(&self, from: u64, count: usize) -> io::Result<Vec<(u64, Event)>> {
        let transaction = self.0.begin_read().map_err(io::Error::other)?;
        let events = transaction.open_table(EVENTS).map_err(io::Error::other)?;
        let entries = events.range(from..).map_err(io::Error::other)?.take(count);
        entries
            .map(|entry| {
                let (number, json) = entry.map_err(io::Error::other)?;
                Ok((number.value(), serde_json::from_slice(json.value())?))
            })
            .collect()
    }

    fn remove(&self, numbers: &[u64]) -> io::Result<()> {
        self.write(|transaction| {
            let mut events = transaction.open_table(EVENTS)?;
            numbers.iter().try_for_each(|number| Ok(events.remove(number).map(drop)?))
        })
    }
}

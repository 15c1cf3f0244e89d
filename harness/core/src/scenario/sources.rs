//! What the sources of a pipeline can send beside its events, for the fault `awkward`.

use super::spec::Spec;
use crate::faults::{Awkward, AwkwardKind};
use crate::units::Name;

impl Spec {
    /// Each `awkward` fault, with its index.
    pub fn awkward(&self) -> impl Iterator<Item = (usize, &Awkward)> {
        let faults = self.faults.iter().enumerate();
        faults.filter_map(|(index, fault)| Some((index, fault.try_as_awkward_ref()?)))
    }

    /// The streams of a table's changes that a relay reads.
    pub fn change_streams(&self) -> impl Iterator<Item = &Name> {
        let of_tables = self
            .streams
            .iter()
            .filter(|(name, stream)| stream.has_changes() && !self.is_resting(name));
        of_tables.map(|(name, _)| name)
    }

    /// Whether a bucket's test event would go to `place`.
    pub fn gets_test_event(&self, place: &Name) -> bool {
        self.queues.contains_key(place) || self.topics.contains_key(place)
    }

    /// See [`AwkwardKind::needs`].
    pub fn can_send(&self, kind: AwkwardKind) -> bool {
        let mut origins = self.origins();
        let is_built_in = self.producer.run.is_none();
        match kind {
            AwkwardKind::EncodedKey => {
                is_built_in && origins.any(|to| self.buckets.contains_key(to))
            }
            AwkwardKind::Remove | AwkwardKind::Expiry => self.change_streams().next().is_some(),
            AwkwardKind::TestEvent => {
                let mut notifications = self.buckets.values().flat_map(|bucket| &bucket.notify);
                notifications.any(|notification| self.gets_test_event(&notification.to))
            }
            AwkwardKind::Repeat => {
                let is_store =
                    |to: &Name| self.tables.contains_key(to) || self.buckets.contains_key(to);
                is_built_in && !self.producer.spool && !origins.all(is_store)
            }
        }
    }
}

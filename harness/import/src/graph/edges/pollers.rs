//! The mappings and pipes that read queues and streams.

use super::Declaring;
use crate::graph::Field::{self, *};
use crate::graph::{End, Kind, Relation, Setting, State, nodes};
use crate::value::Value;

impl Declaring<'_> {
    /// Whether `source` is a stream. Of one outside the files, its settings tell.
    fn is_stream(&self, source: &End, settings: &Value) -> bool {
        self.graph.kind(source).map_or_else(
            || settings.get("StartingPosition").is_given(),
            |kind| matches!(kind, Kind::Stream | Kind::Table),
        )
    }

    pub(super) fn mapping(&mut self) {
        let all = &self.resource.properties;
        let source = self.end(&all.get("EventSourceArn"));
        let is_stream = self.is_stream(&source, all);
        let responses = all.get("FunctionResponseTypes");
        let reports = || {
            responses.first_unknown().is_none().then(|| {
                State::Flag(responses.each().iter().any(|kind| kind.is("ReportBatchItemFailures")))
            })
        };
        let mut settings = vec![
            (
                Batch,
                Setting::positive(&all.get("BatchSize"), Some(if is_stream { 100 } else { 10 })),
            ),
            (WindowS, Setting::count(&all.get("MaximumBatchingWindowInSeconds"), Some(0))),
            (ReportItemFailures, Setting::read(&responses, State::Flag(false), "a list", reports)),
            (Enabled, Setting::flag(&all.get("Enabled"), true)),
            (Filtered, Setting::presence(&all.get("FilterCriteria"))),
        ];
        if is_stream {
            let bisect = Setting::flag(&all.get("BisectBatchOnFunctionError"), false);
            settings.extend(self.stream_settings(
                all,
                bisect,
                &all.get("DestinationConfig.OnFailure.Destination"),
            ));
        } else {
            settings.push((
                MaxConcurrency,
                Setting::positive(&all.get("ScalingConfig.MaximumConcurrency"), None),
            ));
        }
        self.edge(
            source,
            self.named(&all.get("FunctionName"), Kind::Function),
            Relation::Poll,
            all,
            settings,
        );
    }

    fn stream_settings(
        &self,
        given: &Value,
        bisect: Setting,
        on_failure: &Value,
    ) -> [(Field, Setting); 6] {
        [
            (StartingPosition, Setting::text(&given.get("StartingPosition"))),
            (MaxRetries, Setting::count(&given.get("MaximumRetryAttempts"), None)),
            (MaxAgeS, Setting::positive(&given.get("MaximumRecordAgeInSeconds"), None)),
            (Bisect, bisect),
            (Parallelization, Setting::positive(&given.get("ParallelizationFactor"), Some(1))),
            (OnFailure, self.link(on_failure)),
        ]
    }

    pub(super) fn pipe(&mut self) {
        let all = &self.resource.properties;
        let own = End::Node(self.resource.key.clone());
        let source = self.end(&all.get("Source"));
        let parameters = all.get("SourceParameters");
        let kinds = ["DynamoDBStreamParameters", "KinesisStreamParameters", "SqsQueueParameters"];
        let given =
            kinds.iter().map(|key| parameters.get(key)).find(Value::is_given).unwrap_or_default();
        let is_stream = self.is_stream(&source, &given);
        let mut batch = Setting::positive(&given.get("BatchSize"), Some(10));
        if batch.is_default && is_stream {
            batch.state = State::Uncertain;
        }
        let mut settings = vec![
            (Batch, batch),
            (WindowS, Setting::count(&given.get("MaximumBatchingWindowInSeconds"), Some(0))),
            (Enabled, nodes::enabled(&all.get("DesiredState"))),
            (Filtered, Setting::presence(&parameters.get("FilterCriteria"))),
        ];
        if is_stream {
            let bisect = Setting::presence(&given.get("OnPartialBatchItemFailure"));
            settings.extend(self.stream_settings(
                &given,
                bisect,
                &given.get("DeadLetterConfig.Arn"),
            ));
        }
        self.edge(source, (own.clone(), None), Relation::Poll, all, settings);
        let settings =
            vec![(Transformed, Setting::presence(&all.get("TargetParameters.InputTemplate")))];
        self.edge(
            own,
            self.named(&all.get("Target"), Kind::Function),
            Relation::PipeTarget,
            all,
            settings,
        );
    }
}

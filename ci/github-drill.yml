# Runs scenarios/ on each change, with the verdicts in the job's summary.
#
# Copy this to .github/workflows/, and set the repository variables DLQ_DRILL_URL and
# DLQ_DRILL_COMMIT to the git repository and the commit of dlq-drill that you use.
name: Drills
on: [push, pull_request]
permissions:
  contents: read

jobs:
  drill:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
      - name: Find an earlier build of dlq-drill
        id: cache
        uses: actions/cache@v4
        with:
          path: ~/.cargo/bin/dlq-drill
          key: dlq-drill-${{ runner.os }}-${{ vars.DLQ_DRILL_COMMIT }}
      - name: Build dlq-drill
        if: steps.cache.outputs.cache-hit != 'true'
        env:
          URL: ${{ vars.DLQ_DRILL_URL }}
          COMMIT: ${{ vars.DLQ_DRILL_COMMIT }}
        run: cargo install --locked --profile dist --git "$URL" --rev "$COMMIT" dlq-drill
      - run: dlq-drill run
      - uses: actions/upload-artifact@v4
        if: ${{ !cancelled() }}
        with:
          name: reports
          path: reports

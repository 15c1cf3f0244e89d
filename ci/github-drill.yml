# Runs scenarios/ on each change, with the verdicts in the job's summary.
#
# Copy this to .github/workflows/, and fill in `env`.
name: Drills
on:
  push:
    # Your default branch. Others run as pull requests, so that no change runs twice.
    branches: [main, master]
  pull_request:
concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: ${{ github.event_name == 'pull_request' }}
permissions:
  contents: read
env:
  # The git repository and the full commit hash of the dlq-drill that you use.
  # Write them here: a pull request from a fork gets no repository variables.
  DLQ_DRILL_URL: "<url>"
  DLQ_DRILL_COMMIT: "<commit>"

jobs:
  drill:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v7
        with:
          persist-credentials: false
      - name: Find an earlier build of dlq-drill
        id: cache
        uses: actions/cache/restore@v6
        with:
          path: ~/.cargo/bin/dlq-drill
          key: dlq-drill-${{ runner.os }}-${{ runner.arch }}-${{ env.DLQ_DRILL_COMMIT }}
      - name: Build dlq-drill
        if: steps.cache.outputs.cache-hit != 'true'
        run: cargo install --locked --profile dist --git "$DLQ_DRILL_URL" --rev "$DLQ_DRILL_COMMIT" dlq-drill
      - name: Keep the build, even if a later step fails
        if: steps.cache.outputs.cache-hit != 'true'
        uses: actions/cache/save@v6
        with:
          path: ~/.cargo/bin/dlq-drill
          key: ${{ steps.cache.outputs.cache-primary-key }}
      - run: dlq-drill run
      - uses: actions/upload-artifact@v7
        if: ${{ !cancelled() }}
        with:
          name: reports
          path: reports

# Searches scenarios/pipeline.yaml each night on four machines, with a new seed each time.
#
# Copy this to .github/workflows/, and set the repository variables DLQ_DRILL_URL and
# DLQ_DRILL_COMMIT to the git repository and the commit of dlq-drill that you use.
name: Search
on:
  schedule:
    - cron: "17 3 * * *"
  workflow_dispatch:
permissions:
  contents: read

jobs:
  search:
    runs-on: ubuntu-latest
    strategy:
      fail-fast: false
      matrix:
        shard: [1, 2, 3, 4]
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
      - run: >-
          dlq-drill search scenarios/pipeline.yaml --runs 100000 --seed ${{ github.run_number }}
          --shard ${{ matrix.shard }}/${{ strategy.job-total }}
      - uses: actions/upload-artifact@v4
        if: ${{ !cancelled() }}
        with:
          name: shard-${{ matrix.shard }}
          path: reports

  report:
    needs: search
    if: ${{ !cancelled() }}
    runs-on: ubuntu-latest
    steps:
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
      - uses: actions/download-artifact@v4
        with:
          pattern: shard-*
          path: shards
      - run: dlq-drill report shards --out reports
      - uses: actions/upload-artifact@v4
        if: ${{ !cancelled() }}
        with:
          name: reports
          path: reports

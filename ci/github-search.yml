# Searches scenarios/pipeline.yaml each night on four machines, with a new seed each time.
#
# Copy this to .github/workflows/, and fill in `env`.
name: Search
on:
  schedule:
    - cron: "17 3 * * *"
  workflow_dispatch:
permissions:
  contents: read
env:
  # The git repository and the full commit hash of the dlq-drill that you use.
  DLQ_DRILL_URL: "<url>"
  DLQ_DRILL_COMMIT: "<commit>"

jobs:
  search:
    runs-on: ubuntu-latest
    strategy:
      fail-fast: false
      matrix:
        shard: [1, 2, 3, 4]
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
      - run: >-
          dlq-drill search scenarios/pipeline.yaml --runs 100000 --seed ${{ github.run_number }}
          --shard ${{ matrix.shard }}/${{ strategy.job-total }}
      - uses: actions/upload-artifact@v7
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
      - uses: actions/download-artifact@v8
        with:
          pattern: shard-*
          path: shards
      - run: dlq-drill report shards --out reports
      - uses: actions/upload-artifact@v7
        if: ${{ !cancelled() }}
        with:
          name: reports
          path: reports

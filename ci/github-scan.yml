# Scans the repository's templates on each change, and shows each loss on the line that causes it.
#
# Copy this to .github/workflows/, and set the repository variables DLQ_DRILL_URL and
# DLQ_DRILL_COMMIT to the git repository and the commit of dlq-drill that you use. Run `cdk synth`
# or `terraform init -backend=false` before the scan if your stacks need it.
name: Scan
on: [push, pull_request]
permissions:
  contents: read
  security-events: write

jobs:
  scan:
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
      # Add `--baseline accepted.json` to accept what you know of. Keep that file outside reports/.
      - run: dlq-drill scan
      - uses: github/codeql-action/upload-sarif@v3
        if: ${{ !cancelled() && hashFiles('reports/scan.sarif') != '' }}
        with:
          sarif_file: reports/scan.sarif
      - uses: actions/upload-artifact@v4
        if: ${{ !cancelled() }}
        with:
          name: reports
          path: reports

# Scans the repository's templates on each change, and shows each loss on the line that causes it
# and in one comment on the pull request.
#
# Copy this to .github/workflows/, and fill in `env`. Run `cdk synth` before the scan if your stacks
# need it. For remote Terraform modules, install terraform or tofu and add `--get-modules` to the scan.
#
# To accept what you know of, run `dlq-drill scan --accept-all` and commit dlq-drill.baseline.json.
# Later scans read it, and leave its findings out of code scanning.
name: Scan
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
  pull-requests: write # for the comment
  security-events: write # for code scanning
  actions: read # for code scanning in a private repository
env:
  # The git repository and the full commit hash of the dlq-drill that you use.
  # Write them here: a pull request from a fork gets no repository variables.
  DLQ_DRILL_URL: "<url>"
  DLQ_DRILL_COMMIT: "<commit>"

jobs:
  scan:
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
      - run: dlq-drill scan
      # A fork's token cannot comment. Its findings are in the job's summary.
      - name: Comment on the pull request
        if: ${{ !cancelled() && github.event.pull_request.head.repo.full_name == github.repository }}
        continue-on-error: true
        env:
          GH_TOKEN: ${{ github.token }}
          NUMBER: ${{ github.event.pull_request.number }}
        shell: bash
        run: |
          [[ -f reports/scan.md ]] || exit 0
          issues=repos/$GITHUB_REPOSITORY/issues
          ids=$(gh api "$issues/$NUMBER/comments" --paginate --jq '.[]
            | select(.user.login == "github-actions[bot]")
            | select(.body | startswith("<!-- \"dlq-drill\" scan -->"))
            | .id')
          if [[ -n $ids ]]; then
            gh api "$issues/comments/${ids%%$'\n'*}" --method PATCH --field body=@reports/scan.md --silent
          else
            gh api "$issues/$NUMBER/comments" --method POST --field body=@reports/scan.md --silent
          fi
      # GitHub refuses this in a private repository without code scanning. There, you can delete it.
      - name: Upload to code scanning
        if: ${{ !cancelled() && hashFiles('reports/scan.sarif') != '' }}
        continue-on-error: true
        uses: github/codeql-action/upload-sarif@v4
        with:
          sarif_file: reports/scan.sarif
      - uses: actions/upload-artifact@v7
        if: ${{ !cancelled() }}
        with:
          name: reports
          path: reports

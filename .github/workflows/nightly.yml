# For your own project, copy this and change how hil is installed. See docs/nightly.md.
name: nightly
on:
  schedule: [{cron: "17 2 * * *"}]
  workflow_dispatch:
permissions: {contents: read}
concurrency: nightly
jobs:
  fly:
    runs-on: ubuntu-latest
    timeout-minutes: 120
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with: {python-version: "3.11"}
      - run: pip install .
      # A cache can be evicted, so the references are kept in the repository and each night is also an artifact.
      - uses: actions/cache/restore@v4
        with: {path: reports, key: "reports-${{ github.run_id }}", restore-keys: reports-}
      - run: hil nightly
      - if: always()
        run: |
          hil report reports/latest --format=markdown --out=summary || true
          cat summary/report.md >> "$GITHUB_STEP_SUMMARY"
      - if: always()
        uses: actions/cache/save@v4
        with: {path: reports, key: "reports-${{ github.run_id }}"}
      - if: always()
        uses: actions/upload-artifact@v4
        with:
          name: night
          path: |
            reports/index.html
            reports/latest/

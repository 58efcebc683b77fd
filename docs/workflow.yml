# Copy this to .github/workflows/hallmark.yml. The server and the baseline are named in hallmark.toml.
name: Hallmark

on:
  pull_request:
  push:
    branches: [main]

permissions:
  contents: read
  security-events: write

jobs:
  certify:
    runs-on: ubuntu-latest
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v4

      # Install your server's own dependencies here.

      - name: Install Hallmark
        env:
          # Set these two repository variables to Hallmark's git URL, and to the commit that you use.
          REPOSITORY: ${{ vars.HALLMARK_REPOSITORY }}
          COMMIT: ${{ vars.HALLMARK_COMMIT }}
        run: cargo install --locked --git "$REPOSITORY" --rev "$COMMIT" hallmark-mcp

      - name: Certify
        run: >-
          hallmark certify --out hallmark-results/card.json
          --report markdown="$GITHUB_STEP_SUMMARY"
          --report html=hallmark-results/report.html
          --report sarif=hallmark-results/report.sarif

      - if: ${{ !cancelled() }}
        uses: actions/upload-artifact@v4
        with:
          name: hallmark
          path: hallmark-results

      # Leave this out if the repository has no code scanning.
      - if: ${{ !cancelled() }}
        uses: github/codeql-action/upload-sarif@v4
        with:
          sarif_file: hallmark-results/report.sarif

# Tests the MCP server that hallmark.toml names, on each pull request and each push to the main branch.
name: Hallmark

on:
  pull_request:
  push:
    branches: [main, master]

permissions:
  actions: read
  contents: read
  security-events: write

jobs:
  certify:
    runs-on: ubuntu-latest
    timeout-minutes: 30
    defaults:
      run:
        working-directory: {DIRECTORY}
    steps:
      - uses: actions/checkout@v4
{STEPS}
      - uses: {ACTION}
        with:
          working-directory: {DIRECTORY}
          # Set this to false if the repository has no code scanning.
          upload-sarif: true

name: Hallmark
description: Tests an MCP server, and shows what it finds in the job's summary and in code scanning
branding:
  icon: check-circle
  color: green

inputs:
  args:
    description: More arguments of `hallmark certify`, such as `--strict -- node dist/index.js`. With none, hallmark.toml names the server.
    default: ""
  working-directory:
    description: The directory of the server and its hallmark.toml
    default: "."
  package:
    description: The path or URL of Hallmark's npm tarball. With none, Hallmark is built from this action's source, which takes some minutes the first time.
    default: ""
  upload-sarif:
    description: Whether to send the findings to code scanning. That needs the permissions `actions` (read) and `security-events` (write).
    default: "true"
  artifact-name:
    description: The name of the artifact that has the scorecard and the reports
    default: hallmark

outputs:
  results:
    description: The directory that has card.json, report.html and report.sarif
    value: ${{ steps.certify.outputs.results }}

runs:
  using: composite
  steps:
    - id: source
      if: inputs.package == ''
      shell: bash
      run: '"$GITHUB_ACTION_PATH/packaging/action/digest"'

    - if: inputs.package == ''
      uses: actions/cache@v4
      with:
        path: ${{ runner.temp }}/hallmark-program
        key: hallmark-${{ runner.os }}-${{ runner.arch }}-${{ steps.source.outputs.digest }}

    - shell: bash
      env:
        HALLMARK_PACKAGE: ${{ inputs.package }}
      run: '"$GITHUB_ACTION_PATH/packaging/action/install"'

    - id: certify
      shell: bash
      working-directory: ${{ inputs.working-directory }}
      env:
        HALLMARK_ARGS: ${{ inputs.args }}
      run: '"$GITHUB_ACTION_PATH/packaging/action/certify"'

    - if: ${{ !cancelled() && steps.certify.outputs.results != '' }}
      uses: actions/upload-artifact@v4
      with:
        name: ${{ inputs.artifact-name }}
        path: ${{ steps.certify.outputs.results }}

    - if: ${{ !cancelled() && steps.certify.outputs.results != '' && inputs.upload-sarif == 'true' }}
      uses: github/codeql-action/upload-sarif@v4
      with:
        sarif_file: ${{ steps.certify.outputs.results }}/report.sarif
        category: ${{ inputs.artifact-name }}

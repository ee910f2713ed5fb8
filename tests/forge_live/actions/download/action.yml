name: Download
description: Stands in for actions/download-artifact.
inputs:
  name:
    description: The artifact.
  path:
    description: The directory to fill.
  run-id:
    description: Another run, whose artifact it is.
    default: ""
  github-token:
    description: Ignored.
runs:
  using: composite
  steps:
    - shell: bash
      env:
        NAME: ${{ inputs.name }}
        TO: ${{ inputs.path }}
        FROM_RUN: ${{ inputs.run-id }}
      run: |
        [ -z "$FROM_RUN" ] || ARTIFACTS="$RUNS/run-$FROM_RUN-1/artifacts"
        mkdir -p "$TO"
        cp -R "$ARTIFACTS/$NAME/." "$TO"

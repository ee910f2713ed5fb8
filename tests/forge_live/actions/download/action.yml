name: Download
description: Stands in for actions/download-artifact.
inputs:
  name:
    description: The artifact.
  path:
    description: The directory to fill.
runs:
  using: composite
  steps:
    - shell: bash
      env:
        NAME: ${{ inputs.name }}
        TO: ${{ inputs.path }}
      run: |
        mkdir -p "$TO"
        cp -R "$ARTIFACTS/$NAME/." "$TO"

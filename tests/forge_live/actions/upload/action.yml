name: Upload
description: Stands in for actions/upload-artifact, with a directory for each artifact.
inputs:
  name:
    description: The artifact.
  path:
    description: A file, or a directory whose contents are kept.
  retention-days:
    description: Ignored.
runs:
  using: composite
  steps:
    - shell: bash
      env:
        NAME: ${{ inputs.name }}
        FROM: ${{ inputs.path }}
      run: |
        mkdir -p "$ARTIFACTS/$NAME"
        if [ -d "$FROM" ]; then FROM="$FROM/."; fi
        cp -R "$FROM" "$ARTIFACTS/$NAME"

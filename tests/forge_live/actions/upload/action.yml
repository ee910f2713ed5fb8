name: Upload
description: Stands in for actions/upload-artifact, with a directory for each artifact.
inputs:
  name:
    description: The artifact.
  path:
    description: A file, or a directory whose contents are kept.
  if-no-files-found:
    description: With `ignore`, a path that is not there makes no artifact.
  retention-days:
    description: Ignored.
runs:
  using: composite
  steps:
    - shell: bash
      env:
        NAME: ${{ inputs.name }}
        FROM: ${{ inputs.path }}
        IF_NONE: ${{ inputs.if-no-files-found }}
      run: |
        if [ "$IF_NONE" = ignore ] && [ ! -e "$FROM" ]; then exit 0; fi
        mkdir -p "$ARTIFACTS/$NAME"
        if [ -d "$FROM" ]; then FROM="$FROM/."; fi
        cp -R "$FROM" "$ARTIFACTS/$NAME"

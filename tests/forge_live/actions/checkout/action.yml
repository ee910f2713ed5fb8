name: Check out
description: Stands in for actions/checkout, which act cannot download here.
inputs:
  persist-credentials:
    description: Must be false.
  sparse-checkout:
    description: The only directory to check out.
    default: ""
runs:
  using: composite
  steps:
    - shell: bash
      env:
        PERSIST: ${{ inputs.persist-credentials }}
        SPARSE: ${{ inputs.sparse-checkout }}
        TOKEN: ${{ github.token }}
      run: |
        [ "$PERSIST" = false ]
        git init --quiet
        git remote add origin "$GITHUB_SERVER_URL/$GITHUB_REPOSITORY.git"
        [ -z "$SPARSE" ] || git sparse-checkout set "$SPARSE"
        header="Authorization: Basic $(printf 'x:%s' "$TOKEN" | base64)"
        git -c http.extraHeader="$header" fetch --quiet --depth 1 origin main
        git checkout --quiet --detach FETCH_HEAD

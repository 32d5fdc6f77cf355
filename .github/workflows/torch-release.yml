name: Follow the newest torch

on:
  schedule:
    - cron: "17 4 * * 1"
  workflow_dispatch:
    inputs:
      release:
        description: A release of torch. The default is the newest on PyPI.
        required: false

permissions:
  contents: read

jobs:
  report:
    runs-on: ubuntu-latest
    timeout-minutes: 90
    steps:
      - uses: actions/checkout@v7
        with:
          persist-credentials: false
      - uses: actions/setup-python@v7
        with:
          python-version: "3.13"
      - name: Choose the release
        env:
          WANTED: ${{ inputs.release }}
        run: |
          release=${WANTED:-$(python -m pip index versions torch | sed -n '1s/^torch (\(.*\))$/\1/p')}
          [[ $release =~ ^[0-9]+\.[0-9]+\.[0-9]+$ ]] || { echo "'$release' is not a release of torch"; exit 1; }
          echo "RELEASE=$release" >> "$GITHUB_ENV"
      # The runner has conda. PyPI's build takes 6 GB, so pip keeps no second copy.
      - run: PATH="$PATH:$CONDA/condabin" PIP_NO_CACHE_DIR=1 make torch-release V="$RELEASE"
      - name: Keep the report and the diff
        if: ${{ !cancelled() }}
        run: |
          git add --all
          git diff --cached > "build/torch-$RELEASE.diff"
          cat "build/torch-$RELEASE.md" >> "$GITHUB_STEP_SUMMARY"
      - if: ${{ !cancelled() }}
        uses: actions/upload-artifact@v4
        with:
          name: torch-${{ env.RELEASE }}
          path: build/torch-*
      - name: Fail if the project has yet to follow it
        run: git diff --cached --stat --exit-code

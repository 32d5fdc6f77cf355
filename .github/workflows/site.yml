name: Publish the site

on:
  push:
    tags: ["v[0-9]*"]

permissions:
  contents: read

concurrency:
  group: pages
  cancel-in-progress: false

jobs:
  test-and-build:
    runs-on: ubuntu-latest
    timeout-minutes: 45
    env:
      PTFORMAT_REPOSITORY: ${{ github.server_url }}/${{ github.repository }}
      CHROMIUM: /usr/bin/google-chrome
    steps:
      - uses: actions/checkout@v7
        with:
          persist-credentials: false
      - uses: actions/setup-python@v7
        with:
          python-version: "3.11"
      - run: make test
      # This builds the site and tests it, which fails if it shows a withheld outcome.
      - run: make browser-test
      - uses: actions/upload-pages-artifact@v5
        with:
          path: build/site

  publish:
    needs: test-and-build
    runs-on: ubuntu-latest
    permissions:
      pages: write
      id-token: write
    environment:
      name: github-pages
      url: ${{ steps.deployment.outputs.page_url }}
    steps:
      - id: deployment
        uses: actions/deploy-pages@v5

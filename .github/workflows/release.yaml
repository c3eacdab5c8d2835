name: release
on:
  push:
    tags: ["v[0-9]*"]
permissions:
  contents: read
jobs:
  # The lab needs root. In a job of its own, it leaves no files of root's in the tree that is released.
  test:
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v4
        with:
          fetch-depth: 0 # the upgrade tests build earlier releases
          persist-credentials: false
      - uses: actions/setup-go@v5
        with:
          go-version: "1.26"
      - run: sudo env "PATH=$PATH" CI=true make test-all
  release:
    needs: test
    permissions:
      contents: write
      id-token: write # cosign signs with the workflow's own identity
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v4
        with:
          fetch-depth: 0 # the version counts the commits
          persist-credentials: false
      - uses: actions/setup-go@v5
        with:
          go-version: "1.26"
      - run: test "v$(scripts/version.sh)" = "$GITHUB_REF_NAME" # the tag has to be the changelog's latest heading
      - run: make lint vulnerabilities release
      - uses: sigstore/cosign-installer@v3
      - run: cosign sign-blob --yes --bundle dist/SHA256SUMS.sigstore.json dist/SHA256SUMS
      - run: gh release create "$GITHUB_REF_NAME" --verify-tag --notes-file CHANGELOG.md dist/*
        env:
          GH_TOKEN: ${{ github.token }}

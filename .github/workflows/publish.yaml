name: Publish

# The tag is `v` and the version in Cargo.toml and Chart.yaml.
on:
  push: {tags: ["v*"]}

permissions:
  contents: read

env:
  RUSTUP_TOOLCHAIN: "1.95"

jobs:
  version:
    runs-on: ubuntu-24.04
    outputs:
      version: ${{ steps.names.outputs.version }}
      image: ${{ steps.names.outputs.image }}
    steps:
      - uses: actions/checkout@v4
      - id: names
        run: |
          version=${GITHUB_REF_NAME#v}
          grep -Fx "version = \"$version\"" Cargo.toml
          grep -Fx "version: $version" charts/sakuin/Chart.yaml
          grep -Fx "appVersion: $version" charts/sakuin/Chart.yaml
          printf 'version=%s\nimage=%s\n' "$version" "ghcr.io/${GITHUB_REPOSITORY,,}" >>"$GITHUB_OUTPUT"

  test:
    needs: version
    uses: ./.github/workflows/test.yaml

  build:
    needs: [version, test]
    strategy:
      matrix:
        # The older Ubuntu, so that the archive's program runs on Debian 12's libc too.
        include:
          - {architecture: amd64, runner: ubuntu-22.04}
          - {architecture: arm64, runner: ubuntu-22.04-arm}
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 90
    permissions: {contents: read, packages: write}
    env:
      IMAGE: ${{ needs.version.outputs.image }}:${{ needs.version.outputs.version }}-${{ matrix.architecture }}
    steps:
      - uses: actions/checkout@v4
      - run: docker build --tag "$IMAGE" --label "org.opencontainers.image.source=$GITHUB_SERVER_URL/$GITHUB_REPOSITORY" .
      - run: rustup toolchain install "$RUSTUP_TOOLCHAIN" --profile minimal && scripts/release
      - uses: actions/upload-artifact@v4
        with:
          name: archive-${{ matrix.architecture }}
          path: target/dist/*.tar.gz
      - run: docker login ghcr.io --username "$GITHUB_ACTOR" --password-stdin <<<"$TOKEN" && docker push "$IMAGE"
        env:
          TOKEN: ${{ github.token }}

  publish:
    needs: [version, build]
    runs-on: ubuntu-24.04
    timeout-minutes: 15
    permissions: {contents: write, packages: write}
    env:
      VERSION: ${{ needs.version.outputs.version }}
      IMAGE: ${{ needs.version.outputs.image }}
      GH_TOKEN: ${{ github.token }}
    steps:
      - uses: actions/checkout@v4
      - uses: azure/setup-helm@v4
      - uses: actions/download-artifact@v4
        with: {pattern: archive-*, path: dist, merge-multiple: true}
      - name: The image
        run: |
          docker login ghcr.io --username "$GITHUB_ACTOR" --password-stdin <<<"$GH_TOKEN"
          docker buildx imagetools create --tag "$IMAGE:$VERSION" "$IMAGE:$VERSION"-{amd64,arm64}
      - name: The chart, with that image as its default
        run: |
          yq --inplace '.image.repository = strenv(IMAGE)' charts/sakuin/values.yaml
          helm package charts/sakuin --destination dist
          helm registry login ghcr.io --username "$GITHUB_ACTOR" --password-stdin <<<"$GH_TOKEN"
          helm push "dist/sakuin-$VERSION.tgz" "oci://${IMAGE%/*}/charts"
      - name: The archives
        working-directory: dist
        run: |
          sha256sum sakuin-* >SHA256SUMS
          gh release create "$GITHUB_REF_NAME" --verify-tag --generate-notes sakuin-* SHA256SUMS

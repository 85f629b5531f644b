# One image with both programs. A container names the one that it runs.
ARG BUILD_IMAGE=rust:1.95-bookworm
ARG RUNTIME_IMAGE=debian:12-slim

# Each step is skipped if BUILD_IMAGE already has what it makes.
FROM ${BUILD_IMAGE} AS build
WORKDIR /src
COPY . .
RUN --mount=type=cache,target=/usr/local/cargo/registry --mount=type=cache,target=/src/target \
    test -x /usr/local/bin/sakuin || { \
        cargo build --release --locked --bin sakuin --bin sakuin-operator \
        && install --strip target/release/sakuin target/release/sakuin-operator /usr/local/bin/ \
        && mkdir -p /usr/local/share/doc/sakuin \
        && python3 scripts/licenses.py >/usr/local/share/doc/sakuin/THIRD-PARTY-LICENSES; }
COPY LICENSE NOTICE /usr/local/share/doc/sakuin/

WORKDIR /ipadic
RUN test -d /usr/local/share/sakuin || { \
        apt-get update && apt-get download mecab-ipadic && dpkg-deb --extract mecab-ipadic_*.deb deb \
        && for file in deb/usr/share/mecab/dic/ipadic/*; do \
            iconv -f EUC-JP -t UTF-8 -o "${file##*/}" "$file" || exit; done \
        && sakuin build-dictionary . /usr/local/share/sakuin \
        && cp deb/usr/share/doc/mecab-ipadic/copyright /usr/local/share/sakuin/ipadic.copyright; }

FROM ${RUNTIME_IMAGE}
COPY --from=build /usr/local/share/sakuin /usr/local/share/sakuin
COPY --from=build /usr/local/share/doc/sakuin /usr/local/share/doc/sakuin
ENV SAKUIN_DICTIONARIES=/usr/local/share/sakuin
COPY --from=build /usr/local/bin/sakuin /usr/local/bin/sakuin-operator /usr/local/bin/
USER 65532:65532
EXPOSE 9200 9300
CMD ["/usr/local/bin/sakuin", "--help"]

# One image with both programs. A container names the one that it runs.
ARG BUILD_IMAGE=docker.io/library/rust:1.95-bookworm
ARG RUNTIME_IMAGE=gcr.io/distroless/cc-debian12:nonroot
# A stage or image with the programs in /usr/local/bin, to use in place of compiling them.
ARG PROGRAMS=build

FROM ${BUILD_IMAGE} AS build
WORKDIR /src
COPY . .
RUN --mount=type=cache,target=/usr/local/cargo/registry --mount=type=cache,target=/src/target \
    cargo build --release --locked --bin sakuin --bin sakuin-operator \
    && install --strip target/release/sakuin target/release/sakuin-operator /usr/local/bin/

FROM ${PROGRAMS} AS programs

FROM ${RUNTIME_IMAGE}
COPY --from=programs /usr/local/bin/sakuin /usr/local/bin/sakuin-operator /usr/local/bin/
USER 65532:65532
EXPOSE 9200 9300
CMD ["/usr/local/bin/sakuin", "--help"]

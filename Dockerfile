FROM rust:1.95-bookworm AS build
WORKDIR /src
COPY Cargo.toml Cargo.lock ./
COPY src src
# The flag goes to the last crate only: procedural macros cannot be linked statically.
ARG TARGETARCH
RUN --mount=type=cache,target=/usr/local/cargo/registry,sharing=locked \
    --mount=type=cache,target=/src/target,id=zoocrat-$TARGETARCH \
    cargo rustc --locked --release --bin zoocrat -- -C target-feature=+crt-static && \
    cp target/release/zoocrat /zoocrat

# The lab assembles the same layout without Docker, in tests/lab/lib/image.sh.
FROM scratch
LABEL org.opencontainers.image.title=zoocrat org.opencontainers.image.licenses=Apache-2.0
COPY --from=build /zoocrat /zoocrat
# Numeric, so that the kubelet can verify runAsNonRoot.
USER 65532:65532
# Fails the build if the binary needs anything that this image lacks.
RUN ["/zoocrat", "--help"]
ENTRYPOINT ["/zoocrat"]

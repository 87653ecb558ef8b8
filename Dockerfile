FROM rust:1.95-bookworm AS build
WORKDIR /source
COPY . .
RUN --mount=type=cache,target=/usr/local/cargo/registry \
    --mount=type=cache,target=/source/target \
    cargo install --locked --path crates/workflow-server --target-dir target --root /built

FROM debian:bookworm-slim
# The certificates are for a database or a collector behind TLS, curl is for the health check, and git is how a run
# sees what has changed in the workspace. Git refuses a checkout that another user owns unless it is named safe.
RUN apt-get update \
    && apt-get install --yes --no-install-recommends ca-certificates curl git \
    && git config --system --add safe.directory /workspace \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --uid 1000 --create-home workflow \
    && install --directory --owner workflow --group workflow /state /workspace
COPY --from=build /built/bin/workflow-server /usr/local/bin/
USER 1000
WORKDIR /workspace
# It refuses to start on this address until it is given a token.
ENV TRANSPORT=http HOST=0.0.0.0 PORT=3000 WORKFLOW_SERVER_STATE_DIR=/state
VOLUME /state
EXPOSE 3000
HEALTHCHECK --interval=10s --timeout=5s CMD curl --fail --silent "http://localhost:$PORT/ready" || exit 1
ENTRYPOINT ["workflow-server"]

# A worker for an existing cluster. It has no Java, and so no local broker.
# From the repository's root: docker build -f docker/Dockerfile -t crawlpipe .
# With `--target render`, it also has a browser.

FROM python:3.11-slim AS build
WORKDIR /source
COPY pyproject.toml constraints.txt topics.yaml README.md ./
COPY pipeline pipeline
RUN python -m venv /opt/crawlpipe \
 && /opt/crawlpipe/bin/pip install --no-cache-dir --constraint constraints.txt '.[text]'

FROM build AS build-worker
RUN /opt/crawlpipe/bin/pip uninstall --yes pip

FROM build AS build-render
RUN /opt/crawlpipe/bin/pip install --no-cache-dir --constraint constraints.txt '.[render]' \
 && /opt/crawlpipe/bin/pip uninstall --yes pip

FROM python:3.11-slim AS base
RUN useradd --uid 10001 --user-group --home-dir /data --no-create-home crawlpipe \
 && install --directory --owner crawlpipe --group crawlpipe /data
ENV PATH=/opt/crawlpipe/bin:$PATH CRAWLPIPE_DATA=/data
USER 10001:10001
WORKDIR /data
ENTRYPOINT ["crawlpipe"]
CMD ["worker"]

FROM base AS render
USER root
RUN apt-get update \
 && apt-get install --yes --no-install-recommends chromium-headless-shell \
 && rm -rf /var/lib/apt/lists/*
COPY --from=build-render /opt/crawlpipe /opt/crawlpipe
USER 10001:10001

FROM base AS worker
COPY --from=build-worker /opt/crawlpipe /opt/crawlpipe

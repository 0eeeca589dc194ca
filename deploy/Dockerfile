# One image for the Prefect server, the scheduler and the workers. Build from the repository's root.
FROM python:3.11-slim-trixie

# pg_dump and pg_restore, for backups. They must be at least as new as the server.
RUN apt-get update \
    && apt-get install --yes --no-install-recommends postgresql-client-17 libexpat1 \
    && rm -rf /var/lib/apt/lists/*

COPY . /source
RUN pip install --no-cache-dir --constraint /source/deploy/constraints.txt "/source[dask]" \
    && useradd --create-home --uid 1000 pricegrove \
    && install --directory --owner pricegrove /workspace

ENV DO_NOT_TRACK=1 \
    GX_ANALYTICS_ENABLED=false \
    PREFECT_SERVER_ANALYTICS_ENABLED=false \
    PREFECT_CLOUD_ENABLE_ORCHESTRATION_TELEMETRY=false \
    PYTHONUNBUFFERED=1

USER pricegrove
WORKDIR /workspace
CMD ["pricegrove", "--help"]

# One image for the Prefect server, the scheduler and the workers. Build from the repository's root.
FROM python:3.11-slim-trixie

RUN apt-get update \
    && apt-get install --yes --no-install-recommends libexpat1 libgomp1 \
    && rm -rf /var/lib/apt/lists/*

COPY . /source
RUN pip install --no-cache-dir --constraint /source/deploy/constraints.txt "/source[dask]" \
    && useradd --create-home --uid 1000 pricegrove \
    && install --directory --owner pricegrove /workspace

# A backup is written by the pg_dump of the server's own major version, and Debian has only one.
RUN python -P -m db.backups.programs 15 16 17 18 && rm -rf /var/cache/pricegrove/packages

ENV DO_NOT_TRACK=1 \
    GX_ANALYTICS_ENABLED=false \
    PREFECT_SERVER_ANALYTICS_ENABLED=false \
    PREFECT_CLOUD_ENABLE_ORCHESTRATION_TELEMETRY=false \
    PYTHONUNBUFFERED=1

USER pricegrove
WORKDIR /workspace
CMD ["pricegrove", "--help"]

# Build from the repository's root: docker build -f deploy/Dockerfile -t dcc .
FROM python:3.14-slim

COPY pyproject.toml README.md /src/
COPY dcc /src/dcc
RUN pip install --no-cache-dir "/src[all]" jupyterlab && useradd --create-home --uid 1000 dcc

USER 1000
WORKDIR /home/dcc
ENV NUMBA_CACHE_DIR=/home/dcc/.cache/numba
CMD ["dcc", "--help"]

name: dcc

x-dask: &dask
  image: dcc
  # The scheduler builds it. A registry's image of that name is someone else's.
  pull_policy: never
  # The owner of the key, which nobody else may read.
  user: "${DCC_UID:?set DCC_UID to the output of id -u}"
  working_dir: /tmp
  volumes: ["./certificates:/certificates:ro"]
  environment: &environment
    HOME: /tmp
    NUMBA_CACHE_DIR: /tmp/numba
    DASK_SCHEDULER_ADDRESS: tls://scheduler:8786
    DASK_DISTRIBUTED__COMM__REQUIRE_ENCRYPTION: "True"
    DASK_DISTRIBUTED__COMM__TLS__CA_FILE: /certificates/ca.pem
    DASK_DISTRIBUTED__COMM__TLS__SCHEDULER__CERT: /certificates/cert.pem
    DASK_DISTRIBUTED__COMM__TLS__SCHEDULER__KEY: /certificates/key.pem
    DASK_DISTRIBUTED__COMM__TLS__WORKER__CERT: /certificates/cert.pem
    DASK_DISTRIBUTED__COMM__TLS__WORKER__KEY: /certificates/key.pem
    DASK_DISTRIBUTED__COMM__TLS__CLIENT__CERT: /certificates/cert.pem
    DASK_DISTRIBUTED__COMM__TLS__CLIENT__KEY: /certificates/key.pem
    FSSPEC_S3_ENDPOINT_URL: http://s3:8333
    AWS_ACCESS_KEY_ID: dcc
    AWS_SECRET_ACCESS_KEY: "${S3_SECRET:?set S3_SECRET to a random string}"

services:
  scheduler:
    <<: *dask
    build: {context: .., dockerfile: deploy/Dockerfile}
    pull_policy: build
    command: dask scheduler --protocol tls --port 8786 --no-dashboard --dashboard-address 127.0.0.1:0
    ports: ["127.0.0.1:8786:8786"]

  worker:
    <<: *dask
    command: dask worker --preload dcc.engine.allocator --nthreads 1 --memory-limit 4GB --no-dashboard --dashboard-address 127.0.0.1:0
    depends_on: [scheduler]
    restart: unless-stopped
    deploy: {replicas: 2}

  jupyter:
    <<: *dask
    command: jupyter lab --ip 0.0.0.0 --port 8888 --no-browser
    working_dir: /examples
    environment:
      <<: *environment
      JUPYTER_TOKEN: "${JUPYTER_TOKEN:?set JUPYTER_TOKEN to a random string}"
      DCC_STORAGE: s3://dcc
    volumes: ["./certificates:/certificates:ro", "../examples:/examples"]
    ports: ["127.0.0.1:8888:8888"]
    depends_on: [scheduler, s3]

  s3:
    image: chrislusf/seaweedfs:4.18
    command: server -dir=/data -ip=127.0.0.1 -s3 -s3.ip.bind=0.0.0.0 -volume.max=0 -master.volumeSizeLimitMB=1024
    environment:
      AWS_ACCESS_KEY_ID: dcc
      AWS_SECRET_ACCESS_KEY: "${S3_SECRET:?set S3_SECRET to a random string}"
    volumes: ["objects:/data"]
    ports: ["127.0.0.1:8333:8333"]

volumes:
  objects:

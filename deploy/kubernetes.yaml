# A cluster for the Dask Kubernetes operator. README.md says which secrets it needs.
apiVersion: kubernetes.dask.org/v1
kind: DaskCluster
metadata:
  name: dcc
spec:
  scheduler:
    spec:
      securityContext: &unprivileged {runAsNonRoot: true, runAsUser: 1000, fsGroup: 1000}
      volumes: &volumes
        - name: certificates
          secret: {secretName: dcc-certificates, defaultMode: 288}
      containers:
        - name: scheduler
          image: dcc
          args: [dask, scheduler, --protocol, tls, --port, "8786", --no-dashboard]
          # The operator fails to scale down unless this port answers. It has no authentication, so it serves /health alone.
          env:
            - {name: DASK_DISTRIBUTED__SCHEDULER__HTTP__ROUTES, value: "['distributed.http.health']"}
          ports:
            - {name: tcp-comm, containerPort: 8786}
            - {name: http-dashboard, containerPort: 8787}
          readinessProbe:
            httpGet: {port: http-dashboard, path: /health}
          volumeMounts: &mounts
            - {name: certificates, mountPath: /certificates, readOnly: true}
          envFrom: &settings
            - configMapRef: {name: dcc-tls}
            - secretRef: {name: dcc-storage, optional: true}
    service:
      type: ClusterIP
      selector: {dask.org/cluster-name: dcc, dask.org/component: scheduler}
      ports:
        - {name: tcp-comm, port: 8786, targetPort: tcp-comm}
        - {name: http-dashboard, port: 8787, targetPort: http-dashboard}
  worker:
    replicas: 4
    spec:
      securityContext: *unprivileged
      volumes: *volumes
      containers:
        - name: worker
          image: dcc
          # The address that the operator passes is a tcp:// one.
          args: [dask, worker, "tls://dcc-scheduler:8786", --name, $(DASK_WORKER_NAME), --nthreads, "2", --memory-limit, 4GiB,
                 --preload, dcc.engine.allocator, --no-dashboard, --dashboard-address, "127.0.0.1:0"]
          resources:
            requests: {cpu: "2", memory: 4Gi}
            limits: {memory: 4Gi}
          volumeMounts: *mounts
          envFrom: *settings
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: dcc-tls
data:
  DASK_DISTRIBUTED__COMM__REQUIRE_ENCRYPTION: "True"
  DASK_DISTRIBUTED__COMM__TLS__CA_FILE: /certificates/ca.pem
  DASK_DISTRIBUTED__COMM__TLS__SCHEDULER__CERT: /certificates/cert.pem
  DASK_DISTRIBUTED__COMM__TLS__SCHEDULER__KEY: /certificates/key.pem
  DASK_DISTRIBUTED__COMM__TLS__WORKER__CERT: /certificates/cert.pem
  DASK_DISTRIBUTED__COMM__TLS__WORKER__KEY: /certificates/key.pem
  DASK_DISTRIBUTED__COMM__TLS__CLIENT__CERT: /certificates/cert.pem
  DASK_DISTRIBUTED__COMM__TLS__CLIENT__KEY: /certificates/key.pem

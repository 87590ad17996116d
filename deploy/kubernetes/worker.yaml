# Workers for scripts' agent() calls. For a file's roles, copy this, and name the file and your own image.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: worker
spec:
  selector: {matchLabels: {app: worker}}
  template:
    metadata:
      labels: {app: worker}
      annotations: {prometheus.io/scrape: "true", prometheus.io/port: "8080"}
    spec:
      automountServiceAccountToken: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        fsGroup: 65532
        seccompProfile: {type: RuntimeDefault}
      # Longer than your longest step, which is otherwise killed and paid for again.
      terminationGracePeriodSeconds: 3600
      # So that the pod's first process reaps what a role's programs leave behind.
      shareProcessNamespace: true
      containers:
        - name: worker
          image: rondo
          args: [worker, --concurrency=8, "--http=:8080", --log-format=json]
          env:
            - name: WORKER_PASSWORD
              valueFrom: {secretKeyRef: {name: rondo, key: WORKER_PASSWORD}}
            - name: RONDO_AGENT
              valueFrom: {secretKeyRef: {name: rondo, key: RONDO_AGENT}}
            - name: ANTHROPIC_API_KEY
              valueFrom: {secretKeyRef: {name: rondo, key: ANTHROPIC_API_KEY}}
            - name: OPENAI_API_KEY
              valueFrom: {secretKeyRef: {name: rondo, key: OPENAI_API_KEY}}
            - name: RONDO_NATS
              value: nats://worker:$(WORKER_PASSWORD)@nats:4222
          ports:
            - {name: http, containerPort: 8080}
          # A service listens once it has reached the bus, and stays alive when it loses it.
          startupProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 2
            failureThreshold: 30
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            timeoutSeconds: 5
            failureThreshold: 6
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            timeoutSeconds: 5
          resources:
            requests: {cpu: 100m, memory: 256Mi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: work, mountPath: /work}
            - {name: tmp, mountPath: /tmp}
      volumes:
        - {name: work, emptyDir: {}}
        - {name: tmp, emptyDir: {}}
---
# One worker for every 8 steps that wait or run. Counting only those that wait would remove
# busy workers as soon as the queue was empty. Give the Prometheus Adapter this external rule:
#
#   - seriesQuery: rondo_queue_depth
#     name: {as: rondo_open_steps}
#     resources: {namespaced: false}
#     metricsQuery: sum(max by (workflow, role) (rondo_queue_depth{<<.LabelMatchers>>} + rondo_queue_running{<<.LabelMatchers>>}))
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata:
  name: worker
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: worker}
  minReplicas: 1
  maxReplicas: 20
  metrics:
    - type: External
      external:
        metric:
          name: rondo_open_steps
          selector: {matchLabels: {role: agent}}
        target: {type: AverageValue, averageValue: "8"}
  behavior:
    scaleDown: {stabilizationWindowSeconds: 600}

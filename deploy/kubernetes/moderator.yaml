# Each pod is a moderator, and serves the web page.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: moderator
spec:
  replicas: 2
  selector: {matchLabels: {app: moderator}}
  template:
    metadata:
      labels: {app: moderator}
      annotations: {prometheus.io/scrape: "true", prometheus.io/port: "7420"}
    spec:
      automountServiceAccountToken: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        fsGroup: 65532
        seccompProfile: {type: RuntimeDefault}
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector: {matchLabels: {app: moderator}}
      terminationGracePeriodSeconds: 30
      containers:
        - name: moderator
          image: rondo
          args: [serve, --replicas=3, "--http=0.0.0.0:7420", --http-host=moderator, --retain=30d, --log-format=json]
          env:
            - name: MODERATOR_PASSWORD
              valueFrom: {secretKeyRef: {name: rondo, key: MODERATOR_PASSWORD}}
            - name: RONDO_WEB_TOKEN
              valueFrom: {secretKeyRef: {name: rondo, key: RONDO_WEB_TOKEN}}
            - name: RONDO_NATS
              value: nats://moderator:$(MODERATOR_PASSWORD)@nats:4222
          # The variables that registered workflows name for their webhooks and notices, if any.
          envFrom:
            - secretRef: {name: rondo-hooks, optional: true}
          ports:
            - {name: http, containerPort: 7420}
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
            requests: {cpu: 250m, memory: 512Mi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: data, mountPath: /data}
      volumes:
        - {name: data, emptyDir: {}}
---
apiVersion: v1
kind: Service
metadata:
  name: moderator
spec:
  selector: {app: moderator}
  ports:
    - {name: http, port: 7420}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: moderator
spec:
  maxUnavailable: 1
  selector: {matchLabels: {app: moderator}}

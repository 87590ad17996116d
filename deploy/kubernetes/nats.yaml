apiVersion: v1
kind: Service
metadata:
  name: nats
spec:
  clusterIP: None
  # The servers must find each other before any of them is ready.
  publishNotReadyAddresses: true
  selector: {app: nats}
  ports:
    - {name: client, port: 4222}
    - {name: route, port: 6222}
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: nats
spec:
  serviceName: nats
  replicas: 3
  podManagementPolicy: Parallel
  selector: {matchLabels: {app: nats}}
  template:
    metadata:
      labels: {app: nats}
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
          labelSelector: {matchLabels: {app: nats}}
      terminationGracePeriodSeconds: 60
      containers:
        - name: nats
          image: nats:2.15-alpine
          command: [nats-server, --config, /etc/rondo/cluster.conf, --name, $(POD)]
          workingDir: /data
          env:
            - name: POD
              valueFrom: {fieldRef: {fieldPath: metadata.name}}
            - name: MODERATOR_PASSWORD
              valueFrom: {secretKeyRef: {name: rondo, key: MODERATOR_PASSWORD}}
            - name: CLIENT_PASSWORD
              valueFrom: {secretKeyRef: {name: rondo, key: CLIENT_PASSWORD}}
            - name: WORKER_PASSWORD
              valueFrom: {secretKeyRef: {name: rondo, key: WORKER_PASSWORD}}
            - name: ADMIN_PASSWORD
              valueFrom: {secretKeyRef: {name: rondo, key: ADMIN_PASSWORD}}
            - name: ROUTE_PASSWORD
              valueFrom: {secretKeyRef: {name: rondo, key: ROUTE_PASSWORD}}
            - name: ROUTES
              value: >-
                ["nats://route:$(ROUTE_PASSWORD)@nats-0.nats:6222",
                "nats://route:$(ROUTE_PASSWORD)@nats-1.nats:6222",
                "nats://route:$(ROUTE_PASSWORD)@nats-2.nats:6222"]
          ports:
            - {name: client, containerPort: 4222}
            - {name: route, containerPort: 6222}
            - {name: monitor, containerPort: 8222}
          # A rollout goes on to the next server only when this one has caught up.
          startupProbe:
            httpGet: {path: /healthz, port: monitor}
            periodSeconds: 5
            failureThreshold: 180
          livenessProbe:
            httpGet: {path: "/healthz?js-enabled-only=true", port: monitor}
            timeoutSeconds: 5
          readinessProbe:
            httpGet: {path: "/healthz?js-server-only=true", port: monitor}
            timeoutSeconds: 5
          resources:
            requests: {cpu: 500m, memory: 1Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: config, mountPath: /etc/rondo}
            - {name: data, mountPath: /data}
      volumes:
        - {name: config, configMap: {name: nats}}
  volumeClaimTemplates:
    - metadata: {name: data}
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: {storage: 20Gi}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: nats
spec:
  maxUnavailable: 1
  selector: {matchLabels: {app: nats}}

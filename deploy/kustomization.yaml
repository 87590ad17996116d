# ./make-env && kubectl apply -k .
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: rondo
resources:
  - kubernetes/namespace.yaml
  - kubernetes/nats.yaml
  - kubernetes/moderator.yaml
  - kubernetes/worker.yaml
images:
  # Name the image that you built from the Dockerfile and pushed.
  - {name: rondo, newName: rondo, newTag: local}
configMapGenerator:
  - name: nats
    files: [nats/cluster.conf, nats/server.conf, nats/users.conf]
secretGenerator:
  - name: rondo
    envs: [.env]

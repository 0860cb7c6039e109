# `hutch serve` in the cluster, after sandboxes.yaml. Put in your two images, and first run:
#   kubectl -n hutch create secret generic hutch --from-literal=key="$(openssl rand -hex 32)"
apiVersion: apps/v1
kind: StatefulSet
metadata: { name: hutch, namespace: hutch }
spec:
  # A sandbox belongs to the server that made it, whose volume has its record.
  replicas: 1
  serviceName: hutch
  selector:
    matchLabels: { app.kubernetes.io/name: hutch }
  template:
    metadata:
      labels: { app.kubernetes.io/name: hutch }
    spec:
      serviceAccountName: hutch
      enableServiceLinks: false
      # The pod's own first process then reaps the keepers that end.
      shareProcessNamespace: true
      securityContext:
        runAsNonRoot: true
        runAsUser: 1000
        runAsGroup: 1000
        fsGroup: 1000
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile: { type: RuntimeDefault }
      containers:
        - name: server
          image: SERVER_IMAGE
          command: [hutch, serve, "--listen=0.0.0.0:7800", --on=k8s:///hutch-sandboxes, --template=SANDBOX_IMAGE]
          env:
            - { name: HUTCH_HOME, value: /state/hutch }
            - name: HUTCH_API_KEY
              valueFrom:
                secretKeyRef: { name: hutch, key: key }
          ports:
            - { name: http, containerPort: 7800 }
          readinessProbe:
            tcpSocket: { port: http }
          securityContext:
            allowPrivilegeEscalation: false
            capabilities: { drop: [ALL] }
          volumeMounts:
            - { name: state, mountPath: /state }
  volumeClaimTemplates:
    - metadata: { name: state }
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: { storage: 10Gi }
---
apiVersion: v1
kind: Service
metadata: { name: hutch, namespace: hutch }
spec:
  selector: { app.kubernetes.io/name: hutch }
  ports:
    - { name: http, port: 7800 }

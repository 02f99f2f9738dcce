# A workload with its workspace in a native sidecar (Kubernetes 1.29 or later).
# Change the two images, the namespace and the uid. See docs/deploying.md.
#
#   kubectl create secret generic fsmount-db --from-file=url=db-url
apiVersion: v1
kind: Pod
metadata:
  name: thread-42
spec:
  # The workload's own exit (30 s), then the drain (20 s) and the last save (60 s).
  terminationGracePeriodSeconds: 120
  # Either would give the workload a way to the Secret.
  automountServiceAccountToken: false
  shareProcessNamespace: false

  initContainers:
    # Anyone may write in an emptyDir. The workload must not be able to replace the
    # directory that a privileged container mounts on.
    - name: prepare
      image: &workload-image debian:stable-slim
      command: [chmod, "755", /mnt/fsmount]
      securityContext: {runAsUser: 0}
      volumeMounts:
        - {name: shared, mountPath: /mnt/fsmount}

    - name: fsmount
      image: registry.example.com/fsmount:VERSION
      # This makes it a sidecar: it starts before the workload, and stops after it.
      restartPolicy: Always
      args:
        - mount
        - thread/42
        # Below the volume's root, so that a new mount reaches a running workload.
        - /mnt/fsmount/workspace
        - --mkdir
        - --require-db
        - --db-file=/run/secrets/fsmount/url
        - --state-dir=/var/lib/fsmount
        - --owner=1000:1000
        # Outlasts the old pod's grace period. With --takeover, an old pod that
        # restarted would take the namespace back.
        - --wait=3m
        - --drain-timeout=20s
        - --db-timeout=60s
        - --listen=:9090
      securityContext:
        privileged: true # Bidirectional needs it
        runAsUser: 0
        readOnlyRootFilesystem: true
      ports:
        - {name: fsmount, containerPort: 9090}
      startupProbe:
        exec:
          command: [fsmount, status, /mnt/fsmount/workspace]
        periodSeconds: 1
        timeoutSeconds: 5
        failureThreshold: 200 # outlasts --wait
      # Not /readyz, which fails during a database outage.
      livenessProbe:
        httpGet: {path: /healthz, port: fsmount}
        periodSeconds: 10
        timeoutSeconds: 5
      resources:
        requests: {cpu: 50m, memory: 64Mi}
      terminationMessagePolicy: FallbackToLogsOnError
      volumeMounts:
        - {name: shared, mountPath: /mnt/fsmount, mountPropagation: Bidirectional}
        - {name: state, mountPath: /var/lib/fsmount}
        - {name: database, mountPath: /run/secrets/fsmount, readOnly: true}

  containers:
    - name: workload
      image: *workload-image
      command: [sh, -c, 'trap exit TERM; sleep infinity & wait']
      workingDir: /mnt/fsmount/workspace
      env:
        - {name: FSMOUNT_ROOT, value: /mnt/fsmount/workspace}
      securityContext:
        runAsUser: 1000
        runAsGroup: 1000
        allowPrivilegeEscalation: false
        capabilities: {drop: [ALL]}
      # After the sidecar restarts, paths work again, but an old current directory
      # stays dead. So ask about the main process's own. 65735546 is FUSE.
      livenessProbe:
        exec:
          command: [sh, -c, 'test "$(stat -f -c %t /proc/1/cwd/)" = 65735546']
        periodSeconds: 5
        timeoutSeconds: 5
        failureThreshold: 2
      volumeMounts:
        - {name: shared, mountPath: /mnt/fsmount, mountPropagation: HostToContainer}

  volumes:
    - name: shared
      emptyDir: {}
    # The journal, which must outlive the sidecar's container.
    - name: state
      emptyDir: {}
    - name: database
      secret: {secretName: fsmount-db, defaultMode: 0400}

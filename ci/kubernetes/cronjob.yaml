# A monthly drill in four shards. One more pod merges and gates them, so the job succeeds only if the gate passes.
#
#   kubectl create configmap sandrill --from-file=pod.sh --from-file=sandrill.yaml --from-file=sandrill-baseline.json
#   kubectl apply -f cronjob.yaml
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: sandrill-runs
spec:
  accessModes: [ReadWriteMany]
  resources:
    requests:
      storage: 5Gi
---
apiVersion: batch/v1
kind: CronJob
metadata:
  name: sandrill
spec:
  schedule: "17 4 1 * *"
  timeZone: Etc/UTC
  concurrencyPolicy: Forbid
  startingDeadlineSeconds: 86400
  jobTemplate:
    spec:
      completionMode: Indexed
      # SHARDS + 1, or the job fails.
      completions: 5
      # At least 2, since the first pod waits for the others.
      parallelism: 5
      backoffLimitPerIndex: 1
      maxFailedIndexes: 0
      activeDeadlineSeconds: 14400
      template:
        spec:
          restartPolicy: Never
          automountServiceAccountToken: false
          enableServiceLinks: false
          containers:
            - name: sandrill
              # Your own image, with sandrill, your sandbox and the programs that `sandrill doctor` asks for.
              image: sandrill:0.1.0
              command: [sh, pod.sh]
              workingDir: /etc/sandrill
              env:
                - name: SHARDS
                  value: "4"
                - name: RUNS
                  value: /runs
                - name: JOB
                  valueFrom:
                    fieldRef:
                      fieldPath: metadata.labels['batch.kubernetes.io/job-name']
              # An arena needs user namespaces, a /proc with nothing masked, and a cgroup that it can write to.
              securityContext:
                privileged: true
              resources:
                requests: { cpu: "2", memory: 4Gi }
                limits: { cpu: "2", memory: 8Gi }
              volumeMounts:
                - { name: files, mountPath: /etc/sandrill, readOnly: true }
                - { name: runs, mountPath: /runs }
          volumes:
            - name: files
              configMap: { name: sandrill }
            - name: runs
              persistentVolumeClaim: { claimName: sandrill-runs }

# One search in four pods. Put dlq-drill in an image, and your scenario in a ConfigMap:
#
#   kubectl create configmap dlq-drill-scenarios --from-file=scenarios/pipeline.yaml
#   kubectl create --filename ci/kubernetes-search.yaml
#
# The claim `dlq-drill-reports` must be ReadWriteMany. When the Job is over, mount it and run
# `dlq-drill report /reports/JOB-UID`, which merges the shards and fails if one is missing.
apiVersion: batch/v1
kind: Job
metadata:
  generateName: dlq-drill-search-
spec:
  completionMode: Indexed
  completions: 4
  parallelism: 4
  # A pod that was evicted is run again, and gives the same answer.
  backoffLimitPerIndex: 2
  podFailurePolicy:
    rules:
      # A counterexample or a bad scenario would only come again.
      - action: FailIndex
        onExitCodes: { operator: In, values: [1, 2] }
  template:
    spec:
      restartPolicy: Never
      automountServiceAccountToken: false
      containers:
        - name: search
          image: dlq-drill:latest
          command: [dlq-drill, search, /scenarios/pipeline.yaml]
          args: ["--runs=100000", "--shard=$(INDEX)/4", "--out=/reports/$(JOB_UID)"]
          env:
            - name: INDEX
              valueFrom:
                fieldRef: { fieldPath: "metadata.annotations['batch.kubernetes.io/job-completion-index']" }
            - name: JOB_UID
              valueFrom:
                fieldRef: { fieldPath: "metadata.labels['batch.kubernetes.io/controller-uid']" }
          resources:
            requests: { cpu: "2", memory: 256Mi }
            limits: { cpu: "2", memory: 1Gi }
          volumeMounts:
            - { name: scenarios, mountPath: /scenarios, readOnly: true }
            - { name: reports, mountPath: /reports }
      volumes:
        - name: scenarios
          configMap: { name: dlq-drill-scenarios }
        - name: reports
          persistentVolumeClaim: { claimName: dlq-drill-reports }

{{- define "limner.name" -}}
{{- ternary .Release.Name (printf "%s-limner" .Release.Name) (contains "limner" .Release.Name) | trunc 34 | trimSuffix "-" -}}
{{- end }}

{{- define "limner.selector" -}}
app.kubernetes.io/name: limner
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{- define "limner.labels" -}}
{{ include "limner.selector" . }}
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
{{- end }}

{{- /* Takes root, component, role (its values) and args; and `extra`, more of the container. */}}
{{- define "limner.pod" -}}
{{- $values := .root.Values }}
{{- $_ := required "Set image.name to an image built from Limner's Dockerfile." $values.image.name }}
{{- $_ = required "Set existingSecret to a Secret with the token and the servers' URLs." $values.existingSecret }}
{{- $_ = required "Set publicUrl to where the world reaches Limner." $values.publicUrl }}
{{- $_ = required "Set imageCache.url or imageCache.existingClaim: all workers must share the images." (or $values.imageCache.url $values.imageCache.existingClaim) }}
{{- $hook := eq .component "migrate" }}
metadata:
  labels:
    {{- include "limner.labels" .root | nindent 4 }}
    app.kubernetes.io/component: {{ .component }}
  annotations:
    checksum/config: {{ $values.config | sha256sum | quote }}
spec:
  {{- if $hook }}
  restartPolicy: Never
  {{- end }}
  {{- with $values.serviceAccountName }}
  serviceAccountName: {{ . | quote }}
  {{- end }}
  automountServiceAccountToken: false
  enableServiceLinks: false
  # A worker finishes its batch on SIGTERM.
  terminationGracePeriodSeconds: 150
  securityContext:
    runAsNonRoot: true
    runAsUser: 10001
    runAsGroup: 10001
    fsGroup: 10001
    fsGroupChangePolicy: OnRootMismatch
    seccompProfile: {type: RuntimeDefault}
  {{- with $values.image.pullSecrets }}
  imagePullSecrets:
    {{- range . }}
    - name: {{ . | quote }}
    {{- end }}
  {{- end }}
  {{- with pick .role "nodeSelector" "tolerations" "affinity" }}
  {{- toYaml . | nindent 2 }}
  {{- end }}
  containers:
    - name: limner
      image: {{ .role.image | default $values.image.name | quote }}
      imagePullPolicy: {{ $values.image.pullPolicy }}
      command: [limner]
      args: {{ toJson .args }}
      workingDir: /config
      envFrom:
        - secretRef: {name: {{ $values.existingSecret | quote }}}
      env:
        {{- range list "LIMNER_API_TOKEN" "LIMNER_DATABASE_URL" "LIMNER_REDIS_URL" }}
        - name: {{ . }}
          valueFrom:
            secretKeyRef: {name: {{ $values.existingSecret | quote }}, key: {{ . }}}
        {{- end }}
        {{- $own := dict
          "LIMNER_PUBLIC_URL" $values.publicUrl
          "LIMNER_CACHE_URL" ($values.imageCache.url | default "/images")
          "LIMNER_CACHE_SIZE" $values.imageCache.size
          "LIMNER_DATA_DIR" "/tmp/data"
          "XDG_CACHE_HOME" "/models" }}
        {{- if .role.gpus }}
        {{- /* Or a pod without its driver would fall back to the CPU unnoticed. */}}
        {{- $_ := set $own "LIMNER_DEVICE" "cuda" }}
        {{- end }}
        {{- range $name, $value := merge (dict) (.role.env | default dict) $values.env $own }}
        {{- /* Helm reads every number as a float, and would print a million as 1e+06. */}}
        - {name: {{ $name | quote }}, value: {{ ternary $value (toJson $value) (kindIs "string" $value) | quote }}}
        {{- end }}
      {{- $resources := deepCopy (.role.resources | default dict) }}
      {{- if .role.gpus }}
      {{- $resources = merge $resources (dict "limits" (dict "nvidia.com/gpu" .role.gpus)) }}
      {{- end }}
      resources: {{ toJson $resources }}
      securityContext:
        allowPrivilegeEscalation: false
        readOnlyRootFilesystem: true
        capabilities: {drop: [ALL]}
      volumeMounts:
        - {name: scratch, mountPath: /tmp}
        {{- if not $hook }}
        - {name: config, mountPath: /config, readOnly: true}
        - {name: models, mountPath: /models}
        {{- if $values.imageCache.existingClaim }}
        - {name: images, mountPath: /images}
        {{- end }}
        {{- end }}
      {{- with .extra }}
      {{- toYaml . | nindent 6 }}
      {{- end }}
  volumes:
    - {name: scratch, emptyDir: {}}
    {{- if not $hook }}
    - name: config
      configMap: {name: {{ include "limner.name" .root }}}
    - name: models
      {{- with $values.modelCache.existingClaim }}
      persistentVolumeClaim: {claimName: {{ . | quote }}}
      {{- else }}
      emptyDir: {}
      {{- end }}
    {{- with $values.imageCache.existingClaim }}
    - name: images
      persistentVolumeClaim: {claimName: {{ . | quote }}}
    {{- end }}
    {{- end }}
{{- end }}

{{- /* Takes what limner.pod takes. */}}
{{- define "limner.deployment" -}}
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ include "limner.name" .root }}-{{ .component }}
  labels:
    {{- include "limner.labels" .root | nindent 4 }}
spec:
  {{- if not (dig "autoscaling" "enabled" false .role) }}
  replicas: {{ dig "replicas" 1 .role }}
  {{- end }}
  {{- if .role.gpus }}
  # There may be no spare GPU for a new pod to start beside the old.
  strategy:
    rollingUpdate: {maxSurge: 0, maxUnavailable: 1}
  {{- end }}
  selector:
    matchLabels:
      {{- include "limner.selector" .root | nindent 6 }}
      app.kubernetes.io/component: {{ .component }}
  template:
    {{- include "limner.pod" . | trim | nindent 4 }}
{{- end }}

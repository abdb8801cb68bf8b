{{- /*
The CRDs are templates, because Helm never upgrades those in a crds folder. They are kept when their group or the release goes,
since Kubernetes would delete their objects with them. So are the policies that guard those objects.
Argo CD prunes what Helm keeps, unless it is told too.
*/}}
{{- $filesOf := .Files.Get "files/groups.yaml" | fromYaml }}
{{- $files := list }}
{{- range include "pawl.groups" . | splitList "," }}
  {{- $files = concat $files (get $filesOf .) }}
{{- end }}
{{- range $file := uniq $files }}
  {{- range $.Files.Get (print "files/" $file) | splitList "\n---\n" }}
    {{- $object := fromYaml . }}
    {{- $added := dict "labels" (include "pawl.labels" $ | fromYaml) }}
    {{- if ne $object.kind "ClusterRole" }}{{ $_ := set $added "annotations" (dict "helm.sh/resource-policy" "keep" "argocd.argoproj.io/sync-options" "Prune=false,Delete=false") }}{{ end }}
    {{- $_ := merge $object.metadata $added }}
---
{{ toYaml $object }}
  {{- end }}
{{- end }}

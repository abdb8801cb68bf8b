apiVersion: v1
kind: ConfigMap
{% if big %}
data: {}
{% endif %}

package convert

import (
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"pawl.dev/pawl/test/converttest"
	"pawl.dev/pawl/test/upstream"
)

func subscriptionWith(config string) string {
	return old("operators.coreos.com/v1alpha1", "Subscription", "operators", "etcd",
		"name: etcd, source: operatorhubio-catalog, sourceNamespace: olm, config: "+config)
}

func lostFields(result Result) (lost []string) {
	for _, finding := range result.Findings {
		if finding.Weight == Lost {
			lost = append(lost, finding.Field)
		}
	}
	return lost
}

func TestConfigOfASubscriptionIsCarriedOver(t *testing.T) {
	const config = `{
		"env": [{"name": "HTTPS_PROXY", "value": "http://proxy:3128"}, {"name": "TOKEN_FILE", "value": "/a"},
			{"name": "TOKEN", "valueFrom": {"secretKeyRef": {"name": "a", "key": "b"}}}, {"name": "EMPTY", "value": ""}],
		"envFrom": [{"configMapRef": {"name": "a"}}], "resources": {"limits": {"cpu": "500m"}}, "nodeSelector": {},
		"tolerations": [{"operator": "Exists"}], "affinity": {"podAffinity": {}},
		"volumes": [{"name": "a", "emptyDir": {}}], "volumeMounts": [{"name": "a", "mountPath": "/a"}]}`
	result := convertAll(t, subscriptionWith(config))
	assert.JSONEq(t, config, encoded(t, result.Objects[0].Object["spec"].(fields)["config"]))
	assert.Empty(t, lostFields(result))

	result = convertAll(t, subscriptionWith(`{annotations: {a: b}, env: [{name: DB_PASSWORD_2, value: hush-password},
		{name: HTTPS_PROXY, value: "http://user:hush-url@proxy"}]}`))
	assert.Equal(t, []string{"spec.config.annotations", "spec.config.env[0].value", "spec.config.env[1].value"},
		lostFields(result))
	assert.NotContains(t, encoded(t, result), converttest.Secret)
}

func TestStockOLMLosesNothing(t *testing.T) {
	stock, err := os.ReadFile(upstream.Path(t, "olm/samples/quickstart-groups-and-catalog.yaml"))
	require.NoError(t, err)
	result := convertAll(t, append(strings.Split(string(stock), "---\n"), subscriptionWith("null"))...)
	assert.Len(t, result.Objects, 2)
	assert.Empty(t, lostFields(result))
}

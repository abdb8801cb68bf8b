package automations

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestTheValueBeforeIsASecretOutput(t *testing.T) {
	const previous = `{x: "${steps.password.secrets['key.previous']}"}`
	p, err := compile(t, password+applying("Secret", `type: "${steps.password.rotatedAt}", stringData: `+previous))
	require.NoError(t, err)
	assert.Equal(t, []string{"key", "key.previous"}, p.Step("password").SecretNames())
	_, err = compile(t, password+applying("ConfigMap", "data: "+previous))
	assert.ErrorContains(t, err, "would be exposed there")
}

func TestRotateEveryIsChecked(t *testing.T) {
	_, err := compile(t, "\n- {name: v, vaultSecret: {path: p, generate: [a], rotateEvery: 5s}}")
	assert.ErrorContains(t, err, `spec.steps[v].vaultSecret.rotateEvery: "5s" is not a time of at least 1m`)
	_, err = compile(t, "\n- {name: v, vaultSecret: {path: p, generate: [a], data: {a.previous: x}, rotateEvery: 1d}}")
	assert.ErrorContains(t, err, `needs the key "a.previous"`)
	_, err = compile(t, "\n- {name: v, vaultSecret: {path: p, generate: [a], data: {a.previous: x}}}")
	assert.NoError(t, err)
	_, err = compile(t, "\n- {name: v, once: '1', vaultSecret: {path: p, generate: [a], rotateEvery: 1d}}")
	assert.ErrorContains(t, err, "would keep rotateEvery from rotating")
}

package workload

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestOnlyANewerDefaultIsAnUpgrade(t *testing.T) {
	const byDefault = "example.test/signal:v26.08"
	for running, reason := range map[string]string{
		"example.test/signal:v26.07": "NewerDefault", "mirror.test:5000/signal:v25.12@sha256:00": "NewerDefault",
		byDefault: "NoNewerDefault", "example.test/signal:v26.10": "NoNewerDefault", "signal:latest": "NoNewerDefault",
	} {
		assert.Equal(t, reason, UpgradeAvailable("", running, byDefault).Reason, running)
		assert.Equal(t, "ImageInSpec", UpgradeAvailable(running, running, byDefault).Reason)
	}
}

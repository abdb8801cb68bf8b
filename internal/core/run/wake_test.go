package run

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestWorkersNudgeKeepsWhatTheTriggerSaid(t *testing.T) {
	said := Wake{Reason: "it has vanished", Fingerprint: "f", ListVersion: "7", Vanished: true}
	assert.Equal(t, said, said.Merge(Wake{Reason: "its host is back", RetryOnly: true}))
}

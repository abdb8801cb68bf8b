package main

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestExamplesPassTheirCases(t *testing.T) {
	code, output := pawl(t, "test", "-f", "../../examples")
	assert.Zero(t, code, output)
	for _, automation := range []string{"announce", "buckets", "fleet-entry", "rotating-password"} {
		assert.Contains(t, output, "ok   "+automation+": ")
	}
}

func TestCasesNameWhatDiffersAtItsLine(t *testing.T) {
	code, output := pawl(t, "test", "-f", "testdata/cases")
	assert.Equal(t, exitNo, code)
	assertGolden(t, "testdata/cases.golden", output)

	code, output = pawl(t, "test", "-f", "testdata/cases/automations.yaml")
	assert.Equal(t, exitUsage, code)
	assert.Contains(t, output, "no document of the kind AutomationTest")

	code, output = pawl(t, "validate", "-f", "testdata/cases")
	assert.Equal(t, exitNo, code)
	assert.Contains(t, output, "failing.yaml:51: passes[0].maed: unknown field")
}

package preview

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"pawl.dev/pawl/internal/core/object"
	"pawl.dev/pawl/internal/core/plan"
	"pawl.dev/pawl/internal/core/step"
)

func TestOnlyCreatorsOfTheVerySameThingAreRivals(t *testing.T) {
	for what, problems := range map[string]int{
		"repo catalogs/c":                  1,
		"file a.yml in repo catalogs/c":    1,
		"Vault secret kv/t/c":              1,
		"ConfigMap a/b":                    1,
		"Kafka.kafka.strimzi.io a/b":       1,
		"activity Reserve on task queue q": 0,
		"what step client (http) keeps":    0,
		"opsgenie /v2/heartbeats":          0,
		"ConfigMap a/" + plan.Unknown:      0,
	} {
		var sections []plan.Section
		for _, run := range []string{"first", "second"} {
			sections = append(sections, plan.Section{
				Object: object.AutomationRun.Ref("", run),
				Steps:  []plan.Step{plan.StepOf("Keep it", step.Changed(step.Create, what, ""), nil)},
			})
		}
		markConflicts(sections)
		assert.Equal(t, plan.Totals{Create: 2, Problems: problems}, plan.Count(sections...), what)
	}
}

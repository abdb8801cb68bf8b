package workflows

import (
	"pawl.dev/pawl/activities/operators/catalog"
	. "pawl.dev/pawl/workflows/engine"
)

func catalogFlow(a *catalog.Activities) Definition {
	return Definition{
		Steps:    OrElse(Bulk("Load the catalog", a.LoadCatalog), Local("Keep the last good content", a.KeepCatalog)),
		Teardown: Local("Delete the stored content", a.RemoveCatalog),
	}
}

package plan

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"pgregory.net/rapid"

	"pawl.dev/pawl/test/seeded"
)

func TestOnlyWhatPawlWroteInALiveObjectIsShown(t *testing.T) {
	const managed = `metadata: {managedFields: [{manager: kubectl, fieldsV1: {"f:spec": {"f:theirs": {}}}},
		{manager: pawl-automation, fieldsV1: {"f:spec": {"f:ours": {}, "f:map": {},
			"f:list": {'k:{"name":"own"}': {".": {}, "f:name": {}, "f:image": {}}}}}}]}`
	const rest = `theirs: hush, map: {a: hush-a}, list: [{name: own, image: app}, {name: hush-b, image: hush-c}]}}`
	with := func(ours string) map[string]any { return parsed(t, "{"+managed+", spec: {ours: "+ours+", "+rest) }
	before, after := Objects(with("one"), with("two"))
	const list = "spec:\n  list:\n  - image: app\n    name: own\n" +
		"  - image: (hidden)\n    name: (hidden)\n  map:\n    a: (hidden)\n"
	assert.Equal(t, list+"  ours: one\n  theirs: (hidden)\n", before)
	assert.Equal(t, list+"  ours: two\n  theirs: (hidden)\n", after)
}

func TestNoValueOfACopiedObjectIsShownAndEachChangeIs(t *testing.T) {
	seeded.Check(t, func(t *rapid.T) {
		for _, form := range []string{
			`{kind: ConfigMap, data: {a: SECRET}}`, `{kind: Alert, spec: {notify: [SECRET]}}`,
		} {
			requireMasked(t, form, func(a, b string) (string, string) { return Copies(parsed(t, a), parsed(t, b)) })
		}
	})
}

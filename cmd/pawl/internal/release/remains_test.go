package release

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestADamagedEntryIsNotTakenForNothing(t *testing.T) {
	assert.Empty(t, listedInRecord(nil))
	assert.Equal(t,
		[]string{"whatever the damaged key repo of its record stood for", "whatever Vault still holds under kv/t/c"},
		listedInRecord(map[string]string{"repo": `{"endpoint": `, "vault": `{"mount": "kv", "folder": "t/c"}`}))
	assert.ElementsMatch(t, []string{"repo org/a", "whatever the damaged key made.b of its record stood for"},
		listedInState(
			map[string][]byte{"run": []byte(`{}`), "made.a": []byte(`{"what": "repo org/a"}`), "made.b": []byte(`{`)}))
}

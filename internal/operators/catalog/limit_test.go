package catalog

import (
	"bytes"
	"compress/gzip"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestLimitCountsWhatIsUnpacked(t *testing.T) {
	var small bytes.Buffer
	w := gzip.NewWriter(&small)
	_, err := w.Write([]byte(strings.Repeat(`{"schema": "x"}`+strings.Repeat(" ", 1000), 2000)))
	require.NoError(t, err)
	require.NoError(t, w.Close())
	l := newLoader()
	l.room = 1 << 20
	require.Less(t, small.Len(), l.room)
	assert.Equal(t, tooLarge("f.gz"), l.read(t.Context(), "f.gz", &small))
}

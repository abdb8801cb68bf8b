package bench

import (
	"io"
	"net/http"
	"regexp"
	"strconv"
	"testing"

	"github.com/stretchr/testify/require"
)

// metricOf returns a metric that has no labels, from the server at url.
func metricOf(b *testing.B, url, name string) float64 {
	metrics := metricsAt(b, url)
	require.Contains(b, metrics, "\n"+name+" ")
	return sumOf(b, metrics, name)
}

func metricsAt(b *testing.B, url string) string {
	request, err := http.NewRequestWithContext(b.Context(), http.MethodGet, url+"/metrics", nil)
	require.NoError(b, err)
	response, err := http.DefaultClient.Do(request)
	require.NoError(b, err)
	defer response.Body.Close()
	all, err := io.ReadAll(response.Body)
	require.NoError(b, err)
	return string(all)
}

// sumOf adds up the series whose name and labels match a regular expression.
func sumOf(b *testing.B, metrics, series string) (sum float64) {
	for _, line := range regexp.MustCompile(`(?m)^`+series+` (\S+)$`).FindAllStringSubmatch(metrics, -1) {
		value, err := strconv.ParseFloat(line[1], 64)
		require.NoError(b, err)
		sum += value
	}
	return sum
}

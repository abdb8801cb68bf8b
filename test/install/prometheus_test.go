package install

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"math"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"testing"
	"time"

	"github.com/klauspost/compress/snappy"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/encoding/protowire"

	"pawl.dev/pawl/test/stack"
)

// prometheus is the real server, with the chart's rules. An alert takes up to hours to fire, so the server does not
// scrape. It is sent each timeline as a stretch of the past, and evaluates the rules over that.
type prometheus struct {
	url   string
	rules []rule
	// clock is where the next timeline begins.
	clock time.Time
}

// rule is an alert as Prometheus has parsed it.
type rule struct {
	Name, Query string
	// Duration is the field "for", in seconds.
	Duration    float64
	Annotations map[string]string
}

func startPrometheus(t *testing.T, rules []byte) *prometheus {
	folder, address := t.TempDir(), "127.0.0.1:"+freePort(t)
	require.NoError(t, os.WriteFile(filepath.Join(folder, "rules.yaml"), rules, 0o600))
	require.NoError(t, os.WriteFile(filepath.Join(folder, "prometheus.yml"), []byte("rule_files: [rules.yaml]"), 0o600))
	// It takes samples that are up to half a block old.
	server := env.Command(t.Context(), stack.Prometheus, "--web.listen-address="+address, "--log.level=error",
		"--web.enable-remote-write-receiver", "--storage.tsdb.retention.time=1y",
		"--storage.tsdb.min-block-duration=30d", "--storage.tsdb.max-block-duration=30d")
	server.Dir, server.Stderr = folder, t.Output()
	keepRunning(t, server)
	p := &prometheus{url: "http://" + address + "/api/v1/", clock: time.Now().AddDate(0, 0, -10).Truncate(time.Hour)}
	require.EventuallyWithT(t, func(c *assert.CollectT) {
		var loaded struct{ Groups []struct{ Rules []rule } }
		p.get(c, "rules", &loaded)
		require.NotEmpty(c, loaded.Groups)
		for _, group := range loaded.Groups {
			p.rules = append(p.rules, group.Rules...)
		}
	}, patience, glance/10)
	return p
}

func (p *prometheus) get(t require.TestingT, path string, data any) {
	answer := struct{ Data any }{data}
	require.NoError(t, json.Unmarshal(fetch(t, http.MethodGet, p.url+path, nil), &answer))
}

func fetch(t require.TestingT, method, address string, body []byte) []byte {
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, method, address, bytes.NewReader(body))
	require.NoError(t, err)
	response, err := http.DefaultClient.Do(request)
	require.NoError(t, err)
	defer response.Body.Close()
	content, err := io.ReadAll(response.Body)
	require.NoError(t, err)
	require.Less(t, response.StatusCode, http.StatusMultipleChoices, "%s", content)
	return content
}

var labelInText = regexp.MustCompile(`\$labels\.(\w+)`)

// firing returns the alerts that fire at any time of a timeline.
func (p *prometheus) firing(t *testing.T, scrapes timeline) (alerts []string) {
	start := p.clock
	end := start.Add(time.Duration(len(scrapes)-1) * scrapeInterval)
	p.clock = end.Add(time.Hour)
	fetch(t, http.MethodPost, p.url+"write", snappy.Encode(nil, writeRequest(scrapes, start)))
	for _, r := range p.rules {
		var evaluated struct {
			Result []struct {
				Metric map[string]string
				Values [][2]json.Number
			}
		}
		p.get(t, fmt.Sprintf("query_range?start=%d&end=%d&step=%.0f&query=%s",
			start.Unix(), end.Unix(), scrapeInterval.Seconds(), url.QueryEscape(r.Query)), &evaluated)
		for _, series := range evaluated.Result {
			if !holdsFor(t, series.Values, r.Duration) {
				continue
			}
			alerts = append(alerts, r.Name)
			for _, label := range labelInText.FindAllStringSubmatch(fmt.Sprint(r.Annotations), -1) {
				assert.NotEmpty(t, series.Metric[label[1]], "the text of %s has %s", r.Name, label[0])
			}
		}
	}
	return slices.Compact(alerts)
}

// holdsFor applies a rule's "for" to the times and values of a series.
func holdsFor(t *testing.T, samples [][2]json.Number, seconds float64) bool {
	var since, last float64
	for _, sample := range samples {
		at, err := sample[0].Float64()
		require.NoError(t, err)
		if at-last > scrapeInterval.Seconds() {
			since = at
		}
		if at-since >= seconds {
			return true
		}
		last = at
	}
	return false
}

// staleMarker is the value with which Prometheus ends a series that a scrape no longer has.
const staleMarker = 0x7ff0000000000002

// writeRequest encodes the message of Prometheus's remote write protocol.
func writeRequest(scrapes timeline, start time.Time) (request []byte) {
	const timeSeries, labels, samples, name, value, sampleValue, sampleTime = 1, 1, 2, 1, 2, 1, 2
	field := func(message []byte, number protowire.Number, content []byte) []byte {
		return protowire.AppendBytes(protowire.AppendTag(message, number, protowire.BytesType), content)
	}
	encoded := map[string][]byte{}
	add := func(series string, bits uint64, at time.Time) {
		sample := protowire.AppendFixed64(protowire.AppendTag(nil, sampleValue, protowire.Fixed64Type), bits)
		sample = protowire.AppendTag(sample, sampleTime, protowire.VarintType)
		encoded[series] = field(encoded[series], samples, protowire.AppendVarint(sample, uint64(at.UnixMilli())))
	}
	var last scrape
	for i, current := range slices.Concat(scrapes, timeline{nil}) {
		at := start.Add(time.Duration(i) * scrapeInterval)
		for series, number := range current {
			if isTimestamp(series) {
				number += float64(at.Unix())
			}
			add(series, math.Float64bits(number), at)
		}
		for series := range last {
			if _, lasts := current[series]; !lasts {
				add(series, staleMarker, at)
			}
		}
		last = current
	}
	for series, message := range encoded {
		all := labelsOf(series)
		for _, label := range slices.Sorted(maps.Keys(all)) {
			message = field(message, labels, field(field(nil, name, []byte(label)), value, []byte(all[label])))
		}
		request = field(request, timeSeries, message)
	}
	return request
}

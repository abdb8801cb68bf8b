package install

import (
	"fmt"
	"maps"
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/stretchr/testify/require"
)

const scrapeInterval = time.Minute

// scrape is what the running pods served at one moment: values by metric and labels, as /metrics writes those.
// A timestamp is kept as seconds from that moment.
type scrape map[string]float64

var labelPair = regexp.MustCompile(`(\w+)="((?:[^"\\]|\\.)*)"`)

// add reads a process's metrics, and gives them the labels of its target.
func (s scrape) add(t require.TestingT, address string, target map[string]string) {
	for line := range strings.Lines(string(fetch(t, http.MethodGet, address+"/metrics", nil))) {
		if !strings.HasPrefix(line, "pawl_") {
			continue
		}
		at := strings.LastIndex(line, " ")
		series, own := line[:at], labelsOf(line[:at])
		value, err := strconv.ParseFloat(strings.TrimSpace(line[at:]), 64)
		require.NoError(t, err)
		if isTimestamp(series) {
			value -= float64(time.Now().Unix())
		}
		series += "{"
		for _, label := range slices.Sorted(maps.Keys(target)) {
			require.NotContains(t, own, label, "Prometheus would rename this label of %s", line)
			series += fmt.Sprintf("%s=%q,", label, target[label])
		}
		s[series+"}"] = value
	}
}

func labelsOf(series string) map[string]string {
	name, _, _ := strings.Cut(series, "{")
	labels := map[string]string{"__name__": name}
	for _, pair := range labelPair.FindAllStringSubmatch(series, -1) {
		labels[pair[1]] = pair[2]
	}
	return labels
}

func isTimestamp(series string) bool { return strings.Contains(series, "_timestamp_seconds{") }

// sum adds up the series that have all the parts, such as a name and a label with its value.
func (s scrape) sum(parts ...string) (total float64) {
	for series, value := range s {
		if !slices.ContainsFunc(parts, func(part string) bool { return !strings.Contains(series, part) }) {
			total += value
		}
	}
	return total
}

// timeline has a scrape for each interval. It is made of real scrapes, which it only draws out or repeats.
type timeline []scrape

// lasting returns a timeline in which nothing happens but that time passes.
func (s scrape) lasting(duration time.Duration) (scrapes timeline) {
	for passed := time.Duration(0); passed < duration; passed += scrapeInterval {
		later := maps.Clone(s)
		for series := range later {
			if isTimestamp(series) {
				later[series] -= passed.Seconds()
			}
		}
		scrapes = append(scrapes, later)
	}
	return scrapes
}

// growing makes a metric rise in each period by as much as it has risen since an earlier scrape.
func (l timeline) growing(metric string, earlier scrape, period time.Duration) timeline {
	for series, value := range maps.Clone(l[0]) {
		if strings.HasPrefix(series, metric) {
			for i, later := range l {
				later[series] += (value - earlier[series]) * float64(time.Duration(i)*scrapeInterval/period)
			}
		}
	}
	return l
}

package resolve_test

import (
	"context"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"pawl.dev/pawl/internal/operators/catalog"
	"pawl.dev/pawl/internal/operators/resolve"
)

type object = map[string]any

// source makes a catalog from lines such as "app 1.1.0; in beta; replaces 1.0.0; needs lib >=2.0.0; gives Widget".
// A bundle is in the channel stable unless its line says otherwise. A line in braces is taken as it is.
func source(t require.TestingT, name string, priority int32, lines ...string) resolve.Source {
	var stream strings.Builder
	write := func(o object) { require.NoError(t, json.NewEncoder(&stream).Encode(o)) }
	channels := map[[2]string][]object{}
	for _, line := range lines {
		if strings.HasPrefix(line, "{") {
			stream.WriteString(line)
			continue
		}
		clauses := strings.Split(line, "; ")
		pkg, version, _ := strings.Cut(clauses[0], " ")
		entry, in := object{"name": pkg + ".v" + version}, "stable"
		properties := []object{{"type": "olm.package", "value": object{"packageName": pkg, "version": version}}}
		add := func(kind string, value any) { properties = append(properties, object{"type": kind, "value": value}) }
		for _, clause := range clauses[1:] {
			switch verb, rest, _ := strings.Cut(clause, " "); verb {
			case "in":
				in = rest
			case "replaces":
				entry[verb] = pkg + ".v" + rest
			case "skips":
				entry[verb] = []string{pkg + ".v" + rest}
			case "skipRange":
				entry[verb] = rest
			case "gives":
				add("olm.gvk", gvk(rest))
			case "uses":
				add("olm.gvk.required", gvk(rest))
			case "needs":
				other, versions, _ := strings.Cut(rest, " ")
				add("olm.package.required", object{"packageName": other, "versionRange": versions})
			case "rule":
				add("olm.constraint", object{"cel": object{"rule": rest}})
			case "deprecated":
				write(object{"schema": "olm.deprecations", "package": pkg, "entries": []object{
					{"reference": object{"schema": "olm.bundle", "name": entry["name"]}, "message": "It leaks."},
				}})
			default:
				add(verb, json.RawMessage(rest))
			}
		}
		write(object{
			"schema":     "olm.bundle",
			"package":    pkg,
			"name":       entry["name"],
			"image":      name + ".invalid/" + pkg + ":" + version,
			"properties": properties,
		})
		for channel := range strings.FieldsSeq(in) {
			channels[[2]string{pkg, channel}] = append(channels[[2]string{pkg, channel}], entry)
		}
	}
	for key, entries := range channels {
		write(object{"schema": "olm.channel", "package": key[0], "name": key[1], "entries": entries})
	}
	write(object{"schema": "olm.package", "name": "bystander"})
	content, err := catalog.Load(context.Background(), name, strings.NewReader(stream.String()))
	require.NoError(t, err)
	require.Empty(t, content.Warnings())
	return resolve.Source{Name: name, Priority: priority, Content: content}
}

func gvk(kind string) catalog.GVK {
	return catalog.GVK{Group: "example.com", Version: "v1", Kind: kind}
}

// requests reads "[NAME=]PACKAGE[@RANGE][:CHANNEL][!]", from the oldest. A ! ignores upgrade edges. The default name is my-PACKAGE.
func requests(specs ...string) (all []resolve.Request) {
	for i, spec := range specs {
		r := resolve.Request{Created: time.Unix(int64(i), 0).UTC()}
		spec, r.IgnoreUpgradeEdges = strings.CutSuffix(spec, "!")
		spec, r.Channel, _ = strings.Cut(spec, ":")
		spec, r.Version, _ = strings.Cut(spec, "@")
		var named bool
		r.Name, r.Package, named = strings.Cut(spec, "=")
		if !named {
			r.Name, r.Package = "my-"+spec, spec
		}
		all = append(all, r)
	}
	return all
}

// cluster installs what each result says, as the workflows do.
type cluster struct {
	t *testing.T
	resolve.Problem
	met map[string]bool
}

func newCluster(t *testing.T, lines ...string) *cluster {
	return clusterOf(t, source(t, "main", 0, lines...))
}

func clusterOf(t *testing.T, sources ...resolve.Source) *cluster {
	return &cluster{t: t, Problem: resolve.Problem{Catalogs: sources}, met: map[string]bool{}}
}

func (c *cluster) publish(lines ...string) {
	c.Catalogs[0] = source(c.t, c.Catalogs[0].Name, c.Catalogs[0].Priority, lines...)
}

func (c *cluster) ask(specs ...string) resolve.Result {
	c.t.Helper()
	c.Requests = requests(specs...)
	for i, r := range c.Requests {
		c.Requests[i].NeverMet = !c.met[r.Name]
	}
	result := solve(c.t, c.Problem)
	c.Installed = installed(result)
	for _, outcome := range result.Outcomes {
		c.met[outcome.Request] = len(outcome.Bundles) > 0
	}
	return result
}

func installed(result resolve.Result) (bundles []resolve.Bundle) {
	for _, selection := range result.Bundles {
		bundles = append(bundles, selection.Bundle)
	}
	return bundles
}

// solve also checks that the order of the input means nothing.
func solve(t require.TestingT, problem resolve.Problem) resolve.Result {
	result, err := resolve.Solver{}.Resolve(context.Background(), problem)
	require.NoError(t, err)
	random := rand.New(rand.NewPCG(1, 2))
	again, err := resolve.Solver{}.Resolve(context.Background(), resolve.Problem{
		Catalogs:  shuffled(random, problem.Catalogs),
		Requests:  shuffled(random, problem.Requests),
		Installed: shuffled(random, problem.Installed),
	})
	require.NoError(t, err)
	require.Equal(t, result, again)
	return result
}

func shuffled[T any](random *rand.Rand, list []T) []T {
	list = slices.Clone(list)
	random.Shuffle(len(list), func(i, j int) { list[i], list[j] = list[j], list[i] })
	return list
}

// summary gives the bundles in install order, and then the requests that failed.
func summary(result resolve.Result) string {
	parts := []string{names(result.Bundles)}
	for _, outcome := range result.Outcomes {
		if outcome.Failure != "" {
			parts = append(parts, fmt.Sprintf("%s %s", outcome.Request, outcome.Failure))
		}
	}
	return strings.TrimPrefix(strings.Join(parts, "; "), "; ")
}

func names(selections []resolve.Selection) string {
	var names []string
	for _, s := range selections {
		names = append(names, s.Package+" "+s.Version)
	}
	return strings.Join(names, ", ")
}

func selected(result resolve.Result, pkg string) resolve.Selection {
	return result.Bundles[slices.IndexFunc(result.Bundles, func(s resolve.Selection) bool { return s.Package == pkg })]
}

// versions gives a line for each version from 1.0.0 to 1.N-1.0, with # standing for the minor number.
func versions(pkg string, count int, clauses string) (lines []string) {
	for minor := range count {
		lines = append(lines, strings.ReplaceAll(pkg+" 1.#.0"+clauses, "#", fmt.Sprint(minor)))
	}
	return lines
}

// byDefault is the line that gives a package its default channel.
func byDefault(pkg, channel string) string {
	return fmt.Sprintf(`{"schema": "olm.package", "name": %q, "defaultChannel": %q}`, pkg, channel)
}

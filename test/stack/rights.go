package stack

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/util/yaml"

	"pawl.dev/pawl/internal/core/group"
)

// Chart returns the folder of the Helm chart.
func (s *Stack) Chart() string { return filepath.Join(s.root, "deploy", "chart") }

// GroupValues returns Helm's arguments for having only some groups on.
func GroupValues(on group.Set) (args []string) {
	for _, name := range group.All() {
		args = append(args, fmt.Sprintf("--set=groups.%s=%t", name, on.Has(name)))
	}
	return args
}

// grantRights applies the chart's own RBAC. PawlUser joins the bindings of the trigger and the worker, since
// `pawl run` is both in one.
func (s *Stack) grantRights(ctx context.Context) error {
	args := []string{
		"template",
		"pawl",
		s.Chart(),
		"--namespace=pawl-system",
		"--show-only=templates/rbac.yaml",
		"--values=" + filepath.Join(s.root, "test", "stack", "values.yaml"),
	}
	if s.Groups.Has(group.Onboarding) {
		args = append(args, "--set=api.enabled=true", "--show-only=templates/api-policy.yaml")
	}
	rendered, err := output(s.Command(ctx, Helm, append(args, GroupValues(s.Groups)...)...))
	if err != nil {
		return err
	}
	var manifests strings.Builder
	for documents := yaml.NewYAMLToJSONDecoder(strings.NewReader(rendered)); ; {
		var obj map[string]any
		if err := documents.Decode(&obj); errors.Is(err, io.EOF) {
			return s.Apply(ctx, manifests.String())
		} else if err != nil {
			return err
		}
		if subjects, isBinding := obj["subjects"].([]any); isBinding &&
			!strings.Contains(fmt.Sprint(subjects), "pawl-api") {
			obj["subjects"] = append(subjects,
				rbacv1.Subject{Kind: rbacv1.UserKind, APIGroup: rbacv1.GroupName, Name: PawlUser})
		}
		if err := json.NewEncoder(&manifests).Encode(obj); err != nil {
			return err
		}
	}
}

// denial matches what the API server's RBAC logs under logDenials.
var denial = regexp.MustCompile(`RBAC: no rules authorize user "([^"]+)" with groups \[.*?\] to "([^"]+)" (.*)`)

func (s *Stack) logDenials() string {
	if s.Timed {
		return "--v=0"
	}
	return "--vmodule=rbac=5"
}

// An API server refuses everything until it has listed the roles. These lines enclose that time in its log.
const denialsIgnored, denialsCount = "stack: the API server is starting", "stack: the API server is ready"

var whileStarting = regexp.MustCompile(`(?s)` + denialsIgnored + `.*?` + denialsCount)

func (s *Stack) markDenials(mark string) error {
	log, err := os.OpenFile(s.LogFile(APIServer), os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o600)
	if err != nil {
		return err
	}
	_, err = fmt.Fprintln(log, mark)
	return errors.Join(err, log.Close())
}

// MissingRights returns an error that lists what RBAC has refused to Pawl's own users. Pawl puts up with some of that
// in silence, such as an event or a watch, so no test would notice.
func (s *Stack) MissingRights() error {
	log, err := os.ReadFile(s.LogFile(APIServer))
	if err != nil {
		return err
	}
	var refused []string
	for _, found := range denial.FindAllStringSubmatch(whileStarting.ReplaceAllString(string(log), ""), -1) {
		user, verb := found[1], found[2]
		// The API server tries these two verbs first, and then whether the user holds the rights that it grants.
		isProbe := verb == "escalate" || verb == "bind"
		// The policy cluster-status.pawl.dev asks this of whoever writes a Cluster's status.
		isProbe = isProbe ||
			user == APIUser && verb == "patch" && strings.HasPrefix(found[3], `resource "clusters.pawl.dev" `)
		if slices.Contains(pawlUsers, user) && !isProbe {
			refused = append(refused, fmt.Sprintf("%s may not %s %s", user, verb, found[3]))
		}
	}
	if len(refused) == 0 {
		return nil
	}
	slices.Sort(refused)
	return fmt.Errorf(
		"rights are missing from deploy/chart/files/rights.yaml, or a test's own kind from test/stack/values.yaml:\n%s",
		strings.Join(slices.Compact(refused), "\n"))
}

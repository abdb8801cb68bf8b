package automations

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"

	"pawl.dev/pawl/activities/clients/kube"
	"pawl.dev/pawl/activities/clients/web"
	"pawl.dev/pawl/internal/automations"
	"pawl.dev/pawl/internal/core/keyring"
	"pawl.dev/pawl/internal/core/kubeconfig"
	"pawl.dev/pawl/internal/core/object"
	"pawl.dev/pawl/internal/core/step"
	"pawl.dev/pawl/internal/core/text"
)

// rehearse is act for a Rehearsal.
func (t *task) rehearse(ctx context.Context) (step.Result, error) {
	switch s := t.step; {
	case s.Type == automations.Apply:
		return t.rehearseApply(ctx)
	case s.Lists():
		return step.Result{}, t.rehearseList()
	case !s.Kind.Empty():
		return t.rehearseRead()
	case s.Type == automations.Wait:
		return step.Result{}, nil
	case s.Type == automations.HTTP:
		return t.rehearseHTTP(ctx)
	}
	return t.rehearseOther(ctx)
}

// place returns the step's cluster, and the namespace of its object.
func (t *task) place(namespace string) (d destination, _ string, _ error) {
	if t.step.KubeConfig != nil {
		name, err := t.secretNamedBy(t.step, "kubeConfig.secretRef.name", t.variables)
		if err != nil {
			return d, "", err
		}
		d.cluster = &workloadCluster{KubeConfig: kubeconfig.RefTo(name, ""), UID: types.UID(name)}
	}
	if t.rehearsal.kinds.IsClusterScoped(t.step.Kind) {
		return d, "", nil
	}
	return d, cmp.Or(namespace, t.object.GetNamespace()), nil
}

func (t *task) rehearseApply(ctx context.Context) (step.Result, error) {
	desired, err := t.manifest()
	if err != nil {
		return step.Result{}, err
	}
	d, namespace, err := t.place(desired.GetNamespace())
	if err != nil {
		return step.Result{}, err
	}
	desired.SetNamespace(namespace)
	if err := cmp.Or(t.checkName(desired.GetName()), t.checkManifest(desired)); err != nil {
		return step.Result{}, err
	}
	made, _ := t.entryFor(d, kube.Resource{Kind: t.step.Kind}, desired)
	written, _ := t.step.Fill("apply", t.variables) // With stringData as it is written.
	(&unstructured.Unstructured{Object: written.(map[string]any)}).SetNamespace(namespace)
	result, err := t.pretend(ctx, made, desired.Object, written)
	if err != nil {
		return result, err
	}
	t.rehearsal.applied[made.key] = desired
	added, isGiven := t.fixture()
	if !isGiven && (t.step.ReadyWhen != "" || t.step.FailWhen != "" || isJob(desired)) {
		return result, t.noFixture("what the cluster adds to " + made.What + ", such as its status")
	}
	live, fields := desired.DeepCopy(), asMap(added)
	object.Overlay(live.Object, fields)
	return t.awaitReady(result, d, kube.Resource{Kind: t.step.Kind}, live, live)
}

func (t *task) checkManifest(desired *unstructured.Unstructured) error {
	if err := t.rehearsal.kinds.Check(desired.DeepCopy()); err != nil {
		return step.Permanent(kube.ReasonRefused, "the API server would refuse %s: %v", object.RefOf(desired), err)
	}
	return nil
}

// rehearseRead is a wait or a lookup. Either finds what a step has applied.
func (t *task) rehearseRead() (step.Result, error) {
	names, err := t.names(string(t.step.Type)+".namespace", string(t.step.Type)+".name")
	if err != nil {
		return step.Result{}, err
	}
	d, namespace, err := t.place(names[0])
	if err != nil {
		return step.Result{}, err
	}
	live := t.objectOf(map[string]any{"metadata": map[string]any{"name": names[1]}}, namespace)
	what, own := d.describe(object.RefOf(live)), t.rehearsal.applied[d.entryKey(automations.Matched(live))]
	found, isGiven := t.fixture()
	switch {
	case own != nil:
		live = own.DeepCopy()
	case !isGiven:
		return step.Result{}, t.noFixture(what + ", or null if that does not exist")
	case found == nil && t.step.Type == automations.Wait:
		return waiting(automations.ReasonNotReady, "%s does not exist", what), nil
	case found == nil:
		return step.Result{}, nil
	}
	object.Overlay(live.Object, asMap(found))
	live = t.objectOf(live.Object, namespace)
	if d.describe(object.RefOf(live)) != what {
		return step.Result{}, t.noFixture(what + ", which the step reads, and not " + object.RefOf(live).String())
	}
	if t.step.Type == automations.Lookup {
		t.setOutput(live)
		return step.Result{}, nil
	}
	return t.awaitReady(step.Result{}, d, kube.Resource{Kind: t.step.Kind}, live, live)
}

func (t *task) rehearseList() error {
	names, err := t.names("lookup.namespace")
	if err != nil {
		return err
	}
	d, namespace, placeErr := t.place(names[0])
	selector, err := t.selector()
	found, _ := t.fixture()
	given, isList := found.([]any)
	if err = cmp.Or(placeErr, err); err != nil || !isList {
		return cmp.Or(err, t.noFixture("a list of "+t.step.Kind.Kind+" objects"))
	}
	namespace = strings.TrimPrefix(namespace, allNamespaces)
	all := map[string]*unstructured.Unstructured{}
	for key, own := range t.rehearsal.applied {
		if own.GroupVersionKind() == t.step.Kind && key == d.entryKey(automations.Matched(own)) {
			all[object.RefOf(own).String()] = own
		}
	}
	for _, fields := range given {
		live := t.objectOf(asMap(fields), namespace)
		all[object.RefOf(live).String()] = live
	}
	objects := []any{}
	for _, name := range slices.Sorted(maps.Keys(all)) {
		live := all[name]
		if selector.Matches(labels.Set(live.GetLabels())) && (namespace == "" || live.GetNamespace() == namespace) {
			objects = append(objects, t.listedFields().Pick(automations.Visible(live)))
		}
	}
	t.outputs[automations.OutObjects] = objects
	return nil
}

// objectOf completes a fixture as the API server would.
func (t *task) objectOf(fields map[string]any, namespace string) *unstructured.Unstructured {
	live := &unstructured.Unstructured{Object: fields}
	live.SetGroupVersionKind(t.step.Kind)
	live.SetNamespace(cmp.Or(live.GetNamespace(), namespace))
	_ = t.encodeStringData(live) // A value that is no text is left out, and so is missed.
	return live
}

func asMap(value any) map[string]any {
	if fields, isMap := value.(map[string]any); isMap {
		return fields
	}
	return map[string]any{}
}

// rehearseHTTP takes the fixture for what the API shows after each write, and for its reply to a create or a send.
func (t *task) rehearseHTTP(ctx context.Context) (step.Result, error) {
	connection, err := t.secretNamedBy(t.step, "http.connectionRef.name", t.variables)
	if err != nil {
		return step.Result{}, err
	}
	h := &httpTask{task: t, x: exchange{job: t.job, step: t.step, variables: maps.Clone(t.variables)}}
	found, isGiven := t.fixture()
	for _, name := range []string{automations.VarFound, automations.VarCreated, automations.VarReply} {
		h.x.variables[name] = found
		if !isGiven && (t.step.OnlyReads() || t.readsBeyondSelect(name)) {
			return step.Result{}, t.noFixture("what the API shows, as the step's variable `" + name + "`")
		}
	}
	requests := map[string]web.Request{}
	for _, name := range []string{"look", "create", "update", "delete", "send"} {
		if requests[name], err = h.x.request(name); err != nil {
			return step.Result{}, err
		}
	}
	if t.step.OnlyReads() && found == nil {
		return waiting(automations.ReasonNotReady, "%s finds nothing yet", requests["look"]), nil
	}
	var result step.Result
	if !t.step.OnlyReads() {
		result, err = h.pretendRequest(ctx, connection, requests)
	}
	return result, cmp.Or(err, h.fillOutputs())
}

func (t *task) readsBeyondSelect(variable string) bool {
	return len(t.step.Reads().Below(variable)) >
		len(append(t.step.ReadsIn("http.look.select"), t.step.ReadsIn("http.look.notFoundWhen")...).Below(variable))
}

func (h *httpTask) pretendRequest(
	ctx context.Context, connection string, requests map[string]web.Request,
) (step.Result, error) {
	key, what := text.Hash(connection, requests["look"].String()), connection+" "+requests["look"].Target()
	if h.step.Sends() || h.step.LooksByCreated() {
		key = text.Hash(h.step.Name, h.itemID())
	}
	made, exists := h.state.entry(key)
	request, state := requests["create"], requests["update"].Body
	if exists {
		request = requests["update"]
	}
	if h.step.Sends() {
		request, what = requests["send"], "request "+requests["send"].String()+" to "+connection
		if !exists {
			made, _ = h.state.retained(key)
		}
		state = cmp.Or(h.once, h.digest(request))
	}
	made.What = what
	return h.pretend(ctx, made, state, automations.Decoded(map[string]any{
		"connection": connection, "method": request.Method, "path": request.Path,
		"query": request.Query, "headers": request.Headers, "body": request.Body,
	}))
}

// rehearseOther takes the fixture for the outputs that only a server or a person can give.
func (t *task) rehearseOther(ctx context.Context) (result step.Result, _ error) {
	written, err := t.step.FillAction(t.variables)
	if err := cmp.Or(err, t.checkGitNames()); err != nil {
		return result, err
	}
	found, isGiven := t.fixture()
	switch {
	case t.step.Type == automations.Approval && !isGiven:
		return result, t.noFixture("{by: NAME} for an approval, or null if nobody answers")
	case t.step.Type == automations.Approval && found == nil:
		return waiting(automations.ReasonAwaitsApproval, "it needs an approval"), nil
	case t.step.Type != automations.Approval:
		what, state := t.knownOutputs(written), []any{written}
		key := text.HashJSON([]any{what, asMap(written["entry"])["at"]})
		if t.step.Type == automations.Activity {
			key, state = text.Hash(t.step.Name, t.itemID()), append(state, t.once)
		}
		made, _ := t.state.entry(key)
		made.What = what
		if result, err = t.pretend(ctx, made, state, written); err != nil {
			return result, err
		}
	}
	object.Overlay(t.outputs, asMap(found))
	for _, read := range t.program.OutputReads(t.step.Name) {
		if len(read) > 0 && t.outputs[read[0]] == nil {
			return result, t.noFixture("the output " + read[0] + ", which a later step reads")
		}
	}
	return result, nil
}

// knownOutputs sets the outputs that follow from what a step writes, and returns the name of that.
func (t *task) knownOutputs(written map[string]any) string {
	switch t.step.Type {
	case automations.GitRepo:
		t.outputs["repo"] = fmt.Sprint(written["path"], "/", written["repoName"])
		return fmt.Sprint("repo ", t.outputs["repo"])
	case automations.GitFile:
		t.outputs["path"] = written["path"]
		return describeFile(written)
	case automations.VaultSecret:
		secrets := asMap(automations.Decoded(written["data"]))
		for _, key := range t.step.SecretNames() {
			secrets[key] = cmp.Or[any](secrets[key], "generated-"+strings.TrimSuffix(key, keyring.PreviousSuffix))
		}
		t.outputs[automations.OutRotatedAt] = ""
		t.outputs["mount"], t.outputs["path"] = t.Settings.VaultMount, written["path"]
		t.outputs[automations.OutSecrets] = secrets
		return "Vault secret " + path.Join(t.Settings.VaultMount, written["path"].(string))
	default:
		return "activity " + t.step.Activity.Name + " on task queue " + t.step.Activity.TaskQueue
	}
}

func describeFile(written map[string]any) string {
	what := fmt.Sprint("file ", written["path"], " in repo ", written["repo"])
	if at, isEntry := asMap(written["entry"])["at"].([]any); isEntry {
		keys := make([]string, len(at))
		for i, key := range at {
			keys[i] = fmt.Sprint(key)
		}
		return "entry " + strings.Join(keys, ".") + " of " + what
	}
	return what
}

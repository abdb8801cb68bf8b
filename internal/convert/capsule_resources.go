package convert

import (
	"cmp"
	"fmt"
	"reflect"
	"regexp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime"

	"pawl.dev/pawl/api/v1alpha1"
	"pawl.dev/pawl/internal/core/object"
)

const resources = "additionalResources"

// convertTenantResource gives one object for each namespaceSelector, because a Pawl object has only one.
func convertTenantResource(s *source) {
	if scope := s.spec.get("scope"); !scope.empty() && !scope.takeIf("Namespace") {
		s.root.lose("Pawl copies into namespaces only. For any other scope, write an Automation")
		return
	}
	drafts := []*draft{s.newResourceDraft()}
	var groups [][]*field
	for _, entry := range s.spec.get("resources").list() {
		if i := slices.IndexFunc(groups, func(group []*field) bool { return selectAlike(group[0], entry) }); i >= 0 {
			groups[i] = append(groups[i], entry)
			continue
		}
		groups = append(groups, []*field{entry})
		if len(groups) > 1 {
			drafts = append(drafts, drafts[0].sibling(fmt.Sprintf("%s-%d", s.name, len(groups))))
		}
	}
	if len(groups) > 1 {
		s.advise("it becomes %d objects, one for each namespaceSelector", len(groups))
	}
	for i, group := range groups {
		for _, entry := range group {
			drafts[i].carryResources(entry)
		}
	}
}

func selectAlike(a, b *field) bool {
	a, b = a.get("namespaceSelector"), b.get("namespaceSelector")
	return a.empty() && b.empty() || a != nil && b != nil && reflect.DeepEqual(a.raw, b.raw)
}

func (s *source) newResourceDraft() (d *draft) {
	account := s.spec.get("serviceAccount")
	if s.obj.GetKind() == object.TenantResource.Name {
		d = s.newLocalDraft()
		fallback := s.capsuleConfiguration().specField("impersonation", "tenantDefaultServiceAccount").peek()
		if account.empty() && fallback != "" {
			d.out["serviceAccount"] = fields{"name": fallback}
		} else if account.empty() {
			s.advise("Pawl will act as the ServiceAccount default of its namespace: " +
				"give that the rights, or name another in spec.serviceAccount")
		}
		d.carry(s.spec, "serviceAccount")
	} else {
		d = s.newDraft()
		d.carry(s.spec, "tenantSelector")
		if !account.empty() {
			s.advise("Pawl writes these copies with its own rights, not as spec.serviceAccount")
		}
		account.drop("Pawl needs no account for it")
	}
	d.out["creationPolicy"] = adopt
	if period := s.spec.get("resyncPeriod"); period.is("60s") || period.is("1m0s") {
		period.drop("it is Capsule's default, and Pawl watches instead")
	}
	d.carry(s.spec, "resyncPeriod")
	if s.spec.get("pruningOnDelete").takeIf(false) {
		d.out["deletionPolicy"] = string(v1alpha1.DeletionPolicyRetain)
		s.advise("its copies outlast it, but unlike Capsule, Pawl prunes one whose item or namespace leaves")
	}
	if s.spec.get("cordoned").takeIf(true) {
		d.suspend()
	}
	s.spec.get("pruningOnDelete").dropIf(true)
	s.spec.get("cordoned").dropIf(false)
	s.spec.get("settings", "adopt").drop("creationPolicy becomes Adopt")
	s.spec.get("settings", "force").drop("Pawl always takes over the fields that it sets")
	s.spec.get("dependsOn").lose("Pawl waits for no other object, and retries a copy until it can be written")
	return d
}

func (d *draft) carryResources(entry *field) {
	d.put(entry.get("namespaceSelector"), resources, "namespaceSelector")
	extra := entry.get("additionalMetadata")
	var added fields
	var copiesLive bool
	for _, item := range entry.get("rawItems").list() {
		switch {
		case item.keys == nil:
			item.lose("it is no object")
		case strings.HasPrefix(item.get("apiVersion").peek(), object.GroupCapsule+"/"):
			item.lose("its kind goes with Capsule. What it has made so far is imported like any other object")
		case item.get("kind").is("Secret") && item.get("apiVersion").is("v1") &&
			(!item.get("data").empty() || !item.get("stringData").empty()):
			copiesLive = d.copySecret(item) || copiesLive
		default:
			if added == nil {
				added = fields{"labels": extra.get("labels").take(), "annotations": extra.get("annotations").take()}
			}
			d.carryRawItem(item, added)
		}
	}
	for _, item := range entry.get("namespacedItems").list() {
		copiesLive = d.carryLiveItem(item) || copiesLive
	}
	if copiesLive {
		extra.lose("it is not added to copies of live objects: put it on their sources")
	} else if added == nil {
		extra.drop("it is for no item that is carried over")
	}
	entry.get("generators").lose("Pawl runs no Go templates for copies: rewrite them as additionalResources.templates")
	entry.get("context").lose("only generators read it")
}

func (d *draft) carryRawItem(item *field, added fields) {
	if !d.ShowValues {
		item.concealVariables()
	}
	annotations := item.get("metadata", "annotations")
	for _, key := range annotations.names() {
		if repeatsObject(key) {
			annotations.get(key).drop("it repeats the object that the item was taken from")
		}
	}
	role := item.get("roleRef")
	isBinding := item.get("kind").is("RoleBinding") && role.get("kind").is("ClusterRole")
	successor := d.successorOf(role.get("name").peek())
	if isBinding && successor == "" {
		item.lose(noProvisioner)
		return
	}
	obj := item.take().(fields)
	if isBinding && !role.get("name").is(successor) {
		set(obj, successor, "roleRef", "name")
	}
	for name, entries := range added {
		entries, _ := entries.(fields)
		for key, value := range entries {
			set(obj, value, "metadata", name, key)
		}
	}
	var filled, kept bool
	template := mapTexts(runtime.DeepCopyJSON(obj), func(text string) string {
		rest := placeholder.ReplaceAllString(text, "")
		filled, kept = filled || rest != text, kept || strings.Contains(rest, "{{")
		return toExpressions(text)
	})
	if kept {
		d.advise("%s has a {{…}} that Capsule empties, and that Pawl copies as it is", item.path)
	}
	if filled {
		appendTo(d.out, template, resources, "templates")
	} else {
		appendTo(d.out, obj, resources, "items")
	}
}

// copySecret replaces an inline Secret, whose values must not be printed, with a copyFrom. It reports whether it could.
func (d *draft) copySecret(item *field) bool {
	name := item.get("metadata", "name").peek()
	if name == "" || item.mentions("{{") {
		item.lose("it is a Secret, which is not printed: add it to additionalResources.templates yourself")
		return false
	}
	item.lose("it is a Secret, which is not printed: Pawl will copy Secret %s/%s in its place, so see that that exists",
		d.home(), name)
	appendTo(d.out, fields{"kind": "Secret", "name": name}, resources, "copyFrom")
	return true
}

func (d *draft) carryLiveItem(item *field) bool {
	switch {
	case item.mentions("{{"):
		item.lose("Pawl fills in no placeholder in the name of a source")
	case item.get("name").empty() == (item.get("selector") == nil):
		item.lose("Pawl needs either a name or a selector")
	case cmp.Or(item.get("namespace").peek(), d.namespace) == "" && d.kind == object.GlobalTenantResource.Name:
		item.lose("Pawl needs the namespace of a source")
	default:
		item.get("optional").drop("if a source goes missing, Pawl keeps its copies and says so")
		d.appendEntry(item, resources, "copyFrom")
		return true
	}
	return false
}

var (
	placeholder = regexp.MustCompile(`(\$*)\{\{\s*(tenant\.name|namespace)\s*\}\}`)
	expressions = map[string]string{"tenant.name": "${tenant.metadata.name}", "namespace": "${ns.metadata.name}"}
)

// toExpressions returns the template that gives what Capsule makes of a text.
func toExpressions(text string) string {
	var out strings.Builder
	var done int
	for _, match := range placeholder.FindAllStringSubmatchIndex(text, -1) {
		out.WriteString(strings.ReplaceAll(text[done:match[0]], "${", "$${"))
		// A $ in front of an expression would escape it.
		if dollars := text[match[2]:match[3]]; dollars != "" {
			out.WriteString("${'" + dollars + "'}")
		}
		out.WriteString(expressions[text[match[4]:match[5]]])
		done = match[1]
	}
	return out.String() + strings.ReplaceAll(text[done:], "${", "$${")
}

// mapTexts applies change to each string and key. It modifies value.
func mapTexts(value any, change func(string) string) any {
	switch value := value.(type) {
	case string:
		return change(value)
	case []any:
		for i, item := range value {
			value[i] = mapTexts(item, change)
		}
	case map[string]any:
		changed := fields{}
		for key, entry := range value {
			changed[change(key)] = mapTexts(entry, change)
		}
		return changed
	}
	return value
}

package e2e

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/watch"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"pawl.dev/pawl/api/v1alpha1"
	"pawl.dev/pawl/internal/operators"
	"pawl.dev/pawl/test/registry"
)

// It runs alone because an APIService with no server fails everyone's discovery.
func TestMoveFromOLM(t *testing.T) {
	s := withRegistry(alone(t), registry.Options{})
	home, subscribed, extension := s.Uniq("moved"), s.Uniq("subscribed"), s.Uniq("extension")
	early := s.Uniq("early") // This one moves first, as it would while OLM runs.
	var offers []offer
	for _, pkg := range []string{subscribed, extension, early} {
		offers = append(offers, offer{pkg: pkg, version: "1.0.0", extra: pkg},
			offer{pkg: pkg, version: "1.1.0", replaces: "1.0.0", extra: pkg})
	}
	// To kubectl, an operator would be OLM's if it knew that kind.
	s.serveOld("olm/*_subscriptions.yaml", "olm/*_operatorgroups.yaml", "olm/*_cluster*.yaml")
	s.setUpOld("olm", "HOME", home, "SCENE", s.Tenant, "SUBSCRIBED", subscribed, "EXTENSION", extension,
		"EARLY", early, "IMAGE",
		s.pushCatalog("catalog:latest", s.publish(offers...)))
	settingsOf := func(pkg string) *corev1.ConfigMap {
		return &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: home, Name: pkg}}
	}
	var made []client.Object
	for pkg, owner := range map[string]string{
		subscribed: "clusterserviceversions.operators.coreos.com/" + subscribed + ".v1.0.0 -n " + home,
		early:      "clusterserviceversions.operators.coreos.com/" + early + ".v1.0.0 -n " + home,
		extension:  "clusterextensions.olm.operatorframework.io/" + extension,
	} {
		marks := "olm.owner.kind: ClusterServiceVersion, olm.owner: " + pkg + ".v1.0.0, olm.owner.namespace: " + home
		crdOwner := "labels: {olm.managed: 'true'}"
		if pkg == extension {
			marks, crdOwner = "olm.operatorframework.io/owner-kind: ClusterExtension", "OWNER("+owner+")"
		}
		s.setUpOld("olm-installed", "HOME", home, "PACKAGE", pkg, "INSTALLER", owner, "MARKS", marks, "OF_CRD",
			crdOwner)
		s.must("kubectl", "wait", "--for=condition=Established", "crd/"+crdOf(pkg).GetName())
		s.createAll(fmt.Sprintf(
			"apiVersion: %s.example.com/v1\nkind: Thing\nmetadata: {name: precious, namespace: %s}\nsize: big\n",
			pkg, home))
		thing := operators.Entry{
			APIVersion: pkg + ".example.com/v1",
			Kind:       "Thing",
			Namespace:  home,
			Name:       "precious",
		}.Object()
		made = append(made, crdOf(pkg), deploymentOf(pkg, home), thing, settingsOf(pkg),
			operators.Entry{APIVersion: "v1", Kind: "ServiceAccount", Namespace: home, Name: pkg}.Object())
	}
	uids := s.uidsOf(made...)

	manifests := s.imported(0, "olm", "-n", home)

	t.Log("OLM turns off the conversion of each CRD that a deleted ClusterServiceVersion names")
	names := []string{"namespace=" + home, "subscription=" + early, "csv=" + early + ".v1.0.0"}
	deleted := s.nextDeletedServiceVersion(home, func() { s.followManual("OLM", 1, names...) })
	assert.Equal(t, early+".v1.0.0", deleted.GetName())
	assert.NotContains(t, fmt.Sprint(deleted.Object["spec"]), "ConversionWebhook")
	assert.Equal(t, uids, s.uidsOf(made...))

	s.createAll(manifests)
	operators := []*v1alpha1.Operator{
		{ObjectMeta: byName(subscribed)}, {ObjectMeta: byName(extension)}, {ObjectMeta: byName(early)},
	}
	for _, o := range operators {
		s.awaitVersion(o, "1.0.0")
	}
	s.uidsOf(made...)
	for _, obj := range made {
		assert.Empty(t, obj.GetOwnerReferences(), obj.GetName())
		assert.NotRegexp(t, `olm\.`, fmt.Sprint(obj.GetLabels()))
	}
	hasOldRole := func(pkg string) bool { return s.Exists(&rbacv1.ClusterRole{ObjectMeta: byName(pkg + "-old")}) }
	s.followManual("OLM", 2, names...)
	assert.Equal(t, []bool{false, true}, []bool{hasOldRole(early), hasOldRole(subscribed)})

	s.setUpOld("olm-packageserver", "HOME", home)
	s.followManual("OLM", 0)
	assert.False(t, hasOldRole(subscribed) || hasOldRole(extension))
	assert.NotContains(t, s.must("kubectl", "get", "apiservices", "-o=name"), "packages.operators.coreos.com")
	assert.False(t, s.Exists(deploymentOf("packageserver", home)))

	t.Log("upgrades go on from the installed version")
	for _, o := range operators {
		s.Patch(o, `{"spec": {"version": null, "creationPolicy": null}}`)
		s.awaitVersion(o, "1.1.0")
	}
	assert.Equal(t, uids, s.uidsOf(made...))
	for _, o := range operators {
		settings := settingsOf(o.Name)
		require.True(t, s.Exists(settings))
		assert.Equal(t, map[string]string{"a": "b", "added": "by a user"}, settings.Data)
	}
}

// nextDeletedServiceVersion returns the object that OLM would get in the event of the deletion.
func (s *scene) nextDeletedServiceVersion(namespace string, act func()) *unstructured.Unstructured {
	s.Helper()
	list := &unstructured.UnstructuredList{}
	list.SetAPIVersion("operators.coreos.com/v1alpha1")
	list.SetKind("ClusterServiceVersionList")
	fromCache := &metav1.ListOptions{ResourceVersion: "0", TimeoutSeconds: new(int64(patience.Seconds()))}
	events, err := env.kube.Watch(s.Ctx, list, &client.ListOptions{Namespace: namespace, Raw: fromCache})
	require.NoError(s, err)
	defer events.Stop()
	act()
	for event := range events.ResultChan() {
		require.NotEqual(s, watch.Error, event.Type, event.Object)
		if event.Type == watch.Deleted {
			return event.Object.(*unstructured.Unstructured)
		}
	}
	require.FailNow(s, "no ClusterServiceVersion was deleted")
	return nil
}

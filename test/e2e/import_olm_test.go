package e2e

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	rbacv1 "k8s.io/api/rbac/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"pawl.dev/pawl/api/v1alpha1"
	"pawl.dev/pawl/internal/operators"
	"pawl.dev/pawl/test/registry"
)

func TestMoveFromOLM(t *testing.T) {
	s := withRegistry(parallel(t), registry.Options{})
	home, subscribed, extension := s.Uniq("moved"), s.Uniq("subscribed"), s.Uniq("extension")
	var offers []offer
	for _, pkg := range []string{subscribed, extension} {
		offers = append(offers, offer{pkg: pkg, version: "1.0.0"}, offer{pkg: pkg, version: "1.1.0", replaces: "1.0.0"})
	}
	s.serveOld("operators.coreos.com/v1alpha1", "Namespaced", "Subscription", "ClusterServiceVersion")
	s.serveOld("operators.coreos.com/v1", "Namespaced", "OperatorGroup")
	s.serveOld("olm.operatorframework.io/v1", "Cluster", "ClusterExtension", "ClusterCatalog")
	s.setUpOld("olm", "HOME", home, "SCENE", s.Tenant, "SUBSCRIBED", subscribed, "EXTENSION", extension, "IMAGE",
		s.pushCatalog("catalog:latest", s.publish(offers...)))
	var made []client.Object
	for pkg, owner := range map[string]string{
		subscribed: "clusterserviceversions.operators.coreos.com/" + subscribed + ".v1.0.0 -n " + home, extension: "clusterextensions.olm.operatorframework.io/" + extension,
	} {
		marks, crdOwner := "olm.owner.kind: ClusterServiceVersion", "labels: {olm.managed: 'true'}"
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
		made = append(made, crdOf(pkg), deploymentOf(pkg, home), thing,
			operators.Entry{APIVersion: "v1", Kind: "ServiceAccount", Namespace: home, Name: pkg}.Object())
	}
	uids := s.uidsOf(made...)

	s.createAll(s.imported(0, "olm", "-n", home))
	operators := []*v1alpha1.Operator{{ObjectMeta: byName(subscribed)}, {ObjectMeta: byName(extension)}}
	for _, o := range operators {
		s.awaitVersion(o, "1.0.0")
	}
	s.uidsOf(made...)
	for _, obj := range made {
		assert.Empty(t, obj.GetOwnerReferences(), obj.GetName())
		assert.NotRegexp(t, `olm\.`, fmt.Sprint(obj.GetLabels()))
	}
	s.followManual("OLM", 0)
	assert.False(t,
		s.Exists(&rbacv1.ClusterRole{ObjectMeta: byName(subscribed + "-old")}) ||
			s.Exists(&rbacv1.ClusterRole{ObjectMeta: byName(extension + "-old")}))

	t.Log("upgrades go on from the installed version")
	for _, o := range operators {
		s.Patch(o, `{"spec": {"version": null, "creationPolicy": null}}`)
		s.awaitVersion(o, "1.1.0")
	}
	assert.Equal(t, uids, s.uidsOf(made...))
}

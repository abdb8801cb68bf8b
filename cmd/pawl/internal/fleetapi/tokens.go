package fleetapi

import (
	"crypto/sha256"
	"encoding/hex"
	"net/http"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/cache"

	"pawl.dev/pawl/api/v1alpha1"
	"pawl.dev/pawl/internal/core/object"
	"pawl.dev/pawl/internal/onboarding"
)

const byDigest = "digest"

var errNotSynced = refuse(http.StatusServiceUnavailable, "this server has not listed the bootstrap tokens yet")

// tokenIndex finds the Cluster of a bootstrap token, or of a join that is done, without a call to Kubernetes.
// It keeps only hashes.
type tokenIndex struct{ cache.SharedIndexInformer }

// indexed is what is kept of a Secret.
type indexed struct {
	metav1.ObjectMeta
	cluster, digest string
}

func digestOf(parts ...string) string {
	sum := sha256.Sum256([]byte(strings.Join(parts, "\x00")))
	return hex.EncodeToString(sum[:])
}

func tokenDigest(token string) string { return digestOf("bootstrap token", token) }

func joinDigest(token, clusterUID string) string { return digestOf("join", token, clusterUID) }

func newTokenIndex(config *rest.Config, namespace string) (*tokenIndex, error) {
	core, err := corev1client.NewForConfig(config)
	if err != nil {
		return nil, err
	}
	secrets := cache.NewFilteredListWatchFromClient(
		core.RESTClient(),
		"secrets",
		namespace,
		func(o *metav1.ListOptions) {
			o.LabelSelector = v1alpha1.LabelManaged + "=" + object.ManagedAsObject
			o.FieldSelector = "type=" + string(corev1.SecretTypeOpaque)
		},
	)
	informer := cache.NewSharedIndexInformer(secrets, &corev1.Secret{}, 0, cache.Indexers{
		byDigest: func(obj any) ([]string, error) { return []string{obj.(*indexed).digest}, nil },
	})
	return &tokenIndex{informer}, informer.SetTransform(reduce)
}

func reduce(obj any) (any, error) {
	secret, isSecret := obj.(*corev1.Secret)
	if !isSecret {
		return obj, nil
	}
	kept := &indexed{ObjectMeta: metav1.ObjectMeta{
		Namespace: secret.Namespace, Name: secret.Name, ResourceVersion: secret.ResourceVersion,
	}}
	owner, _ := object.ParseID(object.OwnerOf(secret)) // A Secret with no proper owner gets no digest.
	if owner.Kind == object.Cluster.Name {
		kept.cluster, kept.digest = owner.Name, secret.Annotations[onboarding.AnnotationJoin]
		if secret.Name == owner.Name+onboarding.BootstrapSuffix {
			kept.digest = tokenDigest(string(secret.Data[onboarding.TokenKey]))
		}
	}
	return kept, nil
}

// clusterOf returns "" for a digest that no Secret has.
func (t *tokenIndex) clusterOf(digest string) (string, error) {
	if !t.HasSynced() {
		return "", errNotSynced
	}
	found, err := t.GetIndexer().ByIndex(byDigest, digest)
	if len(found) == 0 {
		return "", err
	}
	return found[0].(*indexed).cluster, nil
}

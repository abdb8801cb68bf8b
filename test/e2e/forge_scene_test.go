package e2e

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"pawl.dev/pawl/api/v1alpha1"
	"pawl.dev/pawl/test/fakes/github"
	"pawl.dev/pawl/test/fakes/gitlab"
)

// onGitLab starts the fake. The Clusters go while it still runs, so that none is left retrying.
func (e estate) onGitLab() *gitlab.Server {
	host := e.GitLab()
	e.Cleanup(e.removeClusters)
	return host
}

// onGitHub starts a fake with the organisation acme. Its API Secret is TENANT-github.
func (e estate) onGitHub() *github.Server {
	host := github.New(e)
	host.AddOwner("acme")
	credentials := secret(e.NS("github"))
	credentials.StringData = map[string]string{
		"type": "github", "endpoint": host.URL, "appID": github.AppID, "privateKey": host.AddApp("acme"),
	}
	e.Create(credentials)
	e.Cleanup(e.removeClusters)
	return host
}

func (e estate) gitRepo(stem, spec string) *v1alpha1.GitRepo {
	e.Helper()
	r := &v1alpha1.GitRepo{ObjectMeta: metav1.ObjectMeta{Name: e.Uniq(stem)}}
	e.createWith(r, spec)
	return r
}

package main

import (
	"context"
	"errors"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"pawl.dev/pawl/api/v1alpha1"
	"pawl.dev/pawl/test/chat"
	"pawl.dev/pawl/test/kubelet"
	"pawl.dev/pawl/test/stack"
)

// The names in examples/.
const (
	demoSynapse = "chat"
	demoBridge  = "irc"
	demoUser    = "alice"
)

// talkToBridge has the demo's user ask the IRC bridge's bot something, and returns where a Matrix client finds the homeserver.
func talkToBridge(ctx context.Context, local *stack.Stack) (string, error) {
	api, err := local.KubeClient()
	if err != nil {
		return "", err
	}
	get := func(name string, obj client.Object) error {
		return api.Get(ctx, client.ObjectKey{Namespace: metav1.NamespaceDefault, Name: name}, obj)
	}
	var (
		synapse v1alpha1.Synapse
		bridge  v1alpha1.Heisenbridge
		service corev1.Service
		secret  corev1.Secret
	)
	if err := errors.Join(get(demoSynapse, &synapse), get(demoBridge, &bridge), get(demoSynapse, &service),
		get(demoSynapse+"-user-"+demoUser, &secret)); err != nil {
		return "", err
	}
	homeserver := chat.Client{Proxy: local.ServiceProxy(), URL: synapse.Status.URL}
	user, err := homeserver.SignIn(ctx, demoUser, string(secret.Data["password"]))
	if err != nil {
		return "", err
	}
	fmt.Printf("\nThe user %s signs in, and invites %s to a room\n<%[1]s> version\n", demoUser, bridge.Status.BotUserID)
	reply, err := user.AskVersion(ctx, bridge.Status.BotUserID)
	if err != nil {
		return "", err
	}
	fmt.Printf("<%s> %s\n", bridge.Status.BotUserID, reply)
	return fmt.Sprintf("http://%s:%d", service.Annotations[kubelet.Address], service.Spec.Ports[0].Port), nil
}

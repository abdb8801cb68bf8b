package notify

import (
	"context"
	"errors"
	"net/http"
	"net/url"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"pawl.dev/pawl/activities/clients/web"
	"pawl.dev/pawl/api/v1alpha1"
	"pawl.dev/pawl/internal/automations/notify"
	"pawl.dev/pawl/internal/core/object"
	"pawl.dev/pawl/internal/core/step"
	"pawl.dev/pawl/internal/core/text"
)

const (
	requestTimeout = 20 * time.Second
	// retryPause rules out a step's quick retries, each of which could repeat a message.
	retryPause = 6 * time.Second

	reasonNotDelivered = "CannotDeliver"
	matrixAPI          = "/_matrix/client/v3"
)

// destination is the chat or the webhook of a Notifier.
type destination struct {
	notifier *v1alpha1.Notifier
	secret   object.Ref
	web      *web.Client
	hook     web.Webhook
	// id changes with the Secret, and tells nothing of its content.
	id string
}

func (a *Activities) destinationOf(ctx context.Context, n *v1alpha1.Notifier) (destination, error) {
	d := destination{notifier: n, secret: notify.ConnectionOf(n, a.Settings.SystemNamespace), web: &a.web}
	var secret corev1.Secret
	found, err := a.Kube.Get(ctx, d.secret, &secret)
	if err != nil {
		return d, err
	}
	if !found {
		return d, step.Permanent("SecretNotFound", "%s does not exist: create it with the key url, and for Matrix "+
			"the key token", d.secret)
	}
	d.id = text.Hash(string(n.Spec.Type), n.Spec.Room, string(secret.UID), secret.ResourceVersion)
	d.hook, err = web.ParseWebhook(d.secret, secret.Data)
	return d, err
}

func (d destination) send(ctx context.Context, m notify.Message) error {
	ctx, cancel := step.Uninterruptible(ctx, requestTimeout)
	defer cancel()
	request := web.Request{Method: http.MethodPost}
	switch d.notifier.Spec.Type {
	case v1alpha1.NotifierSlack:
		request.Body = m.ForSlack()
	case v1alpha1.NotifierWebhook:
		request.Body, request.Headers = m.ForWebhook(), map[string]string{"Idempotency-Key": m.ID()}
	case v1alpha1.NotifierMatrix:
		path := "/rooms/" + url.PathEscape(d.notifier.Spec.Room) + "/send/m.room.message/" + m.ID()
		_, err := d.callMatrix(ctx, web.Request{Method: http.MethodPut, Path: path, Body: m.ForMatrix()}, "event_id")
		return err
	}
	reply, err := d.web.Call(ctx, d.hook, request)
	return d.classify(reply, err)
}

// check finds out what it can without sending a message. Proven is the id of where the last message went.
func (d destination) check(ctx context.Context, proven string) (result step.Result, _ error) {
	if proven != d.id {
		result.Notes = []string{"Nothing has been sent with this connection yet, so delivery is untested"}
	}
	if d.notifier.Spec.Type != v1alpha1.NotifierMatrix {
		return result, nil
	}
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	joined, err := d.callMatrix(ctx, web.Request{Method: http.MethodGet, Path: "/joined_rooms"}, "joined_rooms")
	if rooms, _ := joined.([]any); err == nil && !slices.Contains(rooms, any(d.notifier.Spec.Room)) {
		return result, step.Transient(reasonNotDelivered, "the user of the token in %s is not in the room %s: "+
			"invite that user, and have it join", d.secret, d.notifier.Spec.Room)
	}
	return result, err
}

// callMatrix returns one field of the reply. Only a homeserver's reply has that field.
func (d destination) callMatrix(ctx context.Context, request web.Request, field string) (any, error) {
	request.Path = matrixAPI + request.Path
	reply, err := d.web.Call(ctx, d.hook, request)
	body, _ := reply.Body.(map[string]any)
	if err == nil && body[field] == nil {
		err = step.Transient(reasonNotDelivered, "what answers at the url in %s is not a Matrix homeserver", d.secret)
	}
	return body[field], d.classify(reply, err)
}

// classify makes every failure transient. Most are fixed in the chat, and nothing there would wake a stalled Notifier.
func (d destination) classify(reply web.Reply, err error) error {
	failure, ok := errors.AsType[*step.Failure](err)
	if !ok {
		return err
	}
	failure.Class, failure.Reason = step.ClassTransient, reasonNotDelivered
	failure.RetryAfter = max(failure.RetryAfter, retryPause)
	if failure.Refused && reply.Code != 0 && reply.Code != http.StatusTooManyRequests {
		advice := ": check that the webhook and its channel still exist, and the credentials"
		if d.notifier.Spec.Type == v1alpha1.NotifierMatrix {
			advice = ": check the url and the token, and that the token's user may post in spec.room"
		}
		failure.Message += advice
	}
	return failure
}

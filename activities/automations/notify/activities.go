// Package notify holds the steps of a Notifier.
package notify

import (
	"context"

	"pawl.dev/pawl/activities/clients/kube"
	"pawl.dev/pawl/activities/clients/web"
	"pawl.dev/pawl/internal/automations/notify"
	"pawl.dev/pawl/internal/core/settings"
	"pawl.dev/pawl/internal/core/step"
)

// entryBook is the entry of the record that holds the notify.Book.
const entryBook = "incidents"

// Activities are registered under their method names, which histories record.
type Activities struct {
	Kube     *kube.Client
	Reader   kube.Reader
	Settings settings.Settings

	web web.Client
}

func (a *Activities) record(in step.Input) kube.Record {
	return kube.Record{Client: a.Kube, Namespace: a.Settings.SystemNamespace, Step: in}
}

// RetireNotifier sends nothing, so that a chat which is down holds up no deletion. The record goes to the archive, and
// a restored Notifier goes on where this one stopped.
func (a *Activities) RetireNotifier(ctx context.Context, in step.Input) (result step.Result, _ error) {
	if _, err := a.Reader.Read(ctx, in.Target); err != nil {
		return result, err
	}
	var book notify.Book
	if err := a.record(in).Entry(entryBook).Load(ctx, &book); err != nil && !step.IsPermanent(err) {
		return result, err
	}
	if unsent := len(book.Outbox.Notices); unsent > 0 {
		result.Warn("NotDelivered", "Notices that were never delivered: %d. `pawl restore %s` sends them",
			unsent, in.Target.Arguments())
	}
	return result, nil
}

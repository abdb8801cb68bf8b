package notify

import (
	"context"
	"fmt"
	"time"

	"pawl.dev/pawl/activities/clients/kube"
	"pawl.dev/pawl/api/v1alpha1"
	"pawl.dev/pawl/internal/automations/notify"
	"pawl.dev/pawl/internal/core/step"
)

// SendNotices delivers what the record says is owed, in order. With nothing to send it checks what it can.
func (a *Activities) SendNotices(ctx context.Context, in step.Input) (result step.Result, _ error) {
	n, err := kube.ReadAs[*v1alpha1.Notifier](ctx, a.Reader, in.Target)
	if err != nil {
		return result, err
	}
	to, err := a.destinationOf(ctx, n)
	if err != nil {
		return result, err
	}
	d := delivery{to: to, ledger: a.record(in).Entry(entryBook)}
	if err := d.ledger.Load(ctx, &d.book); err != nil {
		return result, err
	}
	if len(d.book.Outbox.Notices) == 0 || in.DryRun {
		return to.check(ctx, d.book.Outbox.Destination)
	}
	for len(d.book.Outbox.Notices) > 0 && result.Waiting == nil && err == nil {
		var sent step.Result
		sent, err = d.sendNext(ctx)
		result.Add(sent)
		result.Waiting = sent.Waiting
	}
	s := v1alpha1.NotifierStatus{Unsent: int32(len(d.book.Outbox.Notices))}
	result.Status, result.NewInput = step.StatusOf(&s, &s.Unsent).WithoutZeros(), true
	return result, err
}

// delivery empties one outbox.
type delivery struct {
	to     destination
	ledger step.Ledger
	book   notify.Book
}

// sendNext notes a message before it goes out. If its reply is lost, the same message goes out again under the same
// ID, because a repeated alarm does less harm than a missing alarm.
func (d *delivery) sendNext(ctx context.Context) (step.Result, error) {
	if ctx.Err() != nil {
		return step.Result{}, ctx.Err()
	}
	message, notBefore := d.book.Outbox.Next(d.to.notifier.Name, time.Now())
	if !notBefore.IsZero() {
		wait := &step.Wait{Reason: "TooManyMessages", Message: fmt.Sprintf(
			"it has sent %d messages within %.0f minutes, so the next waits until %s",
			notify.MaxMessages, notify.RateWindow.Minutes(), notBefore.Format(time.RFC3339))}
		wait.EndAt(notBefore)
		return step.Result{Waiting: wait}, nil
	}
	next := d.book
	next.Outbox.InFlight = len(message.Notices)
	if err := step.WithIntent(
		ctx,
		d.ledger,
		d.book,
		next,
		func() error { return d.to.send(ctx, message) },
	); err != nil {
		return step.Result{}, err
	}
	next.Outbox.Delivered(message, d.to.id, time.Now())
	result := step.Changed(step.Create, "message "+message.ID(), "sent")
	if err := d.ledger.Save(context.WithoutCancel(ctx), next); err != nil {
		return result, err
	}
	d.book = next
	return result, nil
}

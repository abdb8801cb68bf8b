package notify

import (
	"context"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/sets"

	"pawl.dev/pawl/activities/clients/kube"
	"pawl.dev/pawl/api/v1alpha1"
	"pawl.dev/pawl/internal/automations/notify"
	"pawl.dev/pawl/internal/core/object"
	"pawl.dev/pawl/internal/core/step"
	"pawl.dev/pawl/internal/core/text"
)

// FollowIncidents lists the selected objects, and notes in the record which causes have come, lasted and gone.
func (a *Activities) FollowIncidents(ctx context.Context, in step.Input) (step.Result, error) {
	n, err := kube.ReadAs[*v1alpha1.Notifier](ctx, a.Reader, in.Target)
	if err != nil {
		return step.Result{}, err
	}
	policy, err := notify.PolicyOf(n)
	if err != nil || in.DryRun { // What is in trouble, and for how long, is nothing that a plan changes.
		return step.Result{}, err
	}
	var book notify.Book
	ledger := a.record(in).Entry(entryBook)
	if err := ledger.Load(ctx, &book); err != nil {
		return step.Result{}, err
	}
	survey, err := a.survey(ctx, policy)
	if err != nil {
		return step.Result{}, err
	}
	before := text.HashJSON(book)
	next := book.Update(policy, survey, time.Now())
	if text.HashJSON(book) != before {
		if err := ledger.Save(ctx, book); err != nil {
			return step.Result{}, err
		}
	}
	s := v1alpha1.NotifierStatus{Incidents: book.Report(), Unsent: int32(len(book.Outbox.Notices))}
	return step.Result{Status: step.StatusOf(&s, &s.Incidents, &s.Unsent).WithoutZeros(), RenewAt: next}, nil
}

// survey fails if any list does, since a cause would otherwise seem to be gone.
func (a *Activities) survey(ctx context.Context, policy notify.Policy) (notify.Survey, error) {
	actor, err := a.Kube.As("")
	if err != nil {
		return notify.Survey{}, err
	}
	var troubles []notify.Trouble
	traits, undecided := map[object.Ref]notify.Traits{}, sets.New[object.Ref]()
	for _, kind := range slices.Concat(object.Kinds, []object.Kind{object.Namespace}) {
		if !policy.NeedsKind(kind.Name) || kind.New != nil && !a.Settings.Serves(kind.Name) {
			continue
		}
		_, err := actor.Visit(ctx, queryOf(kind), func(listed metav1.Object) {
			ref := kind.RefTo(listed)
			if obj := decode(kind, listed); obj != nil {
				listed, troubles = obj, append(troubles, notify.TroublesOf(obj, ref)...)
				if notify.IsUndecided(obj, ref) {
					undecided.Insert(ref)
				}
			}
			traits[ref] = notify.TraitsOf(ref, listed, a.Settings)
		})
		if err != nil {
			return notify.Survey{}, err
		}
	}
	lookUp := func(ref object.Ref) notify.Traits { return traits[ref] }
	return notify.Survey{Troubles: policy.Select(troubles, lookUp), Undecided: undecided}, nil
}

func queryOf(kind object.Kind) kube.Query {
	if kind.Name == object.Namespace.Name {
		return kube.Query{Resource: kube.Namespaces}
	}
	resourceOf := kube.ClusterScoped
	if kind.Namespaced {
		resourceOf = kube.Namespaced
	}
	return kube.Query{Resource: resourceOf(v1alpha1.GroupVersion.WithKind(kind.Name), kind.Plural), Whole: true}
}

// decode returns nil for a namespace, and for an object that does not fit its type. The trigger skips those too.
func decode(kind object.Kind, listed metav1.Object) v1alpha1.Object {
	raw, isWhole := listed.(*unstructured.Unstructured)
	if !isWhole {
		return nil
	}
	raw.SetManagedFields(nil)
	obj := kind.New()
	if object.Decode(raw.Object, obj) != nil {
		return nil
	}
	return obj
}

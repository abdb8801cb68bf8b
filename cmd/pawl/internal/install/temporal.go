package install

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"go.temporal.io/api/enums/v1"
	namespacepb "go.temporal.io/api/namespace/v1"
	"go.temporal.io/api/operatorservice/v1"
	"go.temporal.io/api/serviceerror"
	"go.temporal.io/api/workflowservice/v1"
	"go.temporal.io/sdk/client"
	"google.golang.org/protobuf/types/known/durationpb"
	"k8s.io/apimachinery/pkg/util/wait"

	"pawl.dev/pawl/internal/core/run"
)

// Retention is how long a namespace that Pawl creates keeps closed runs.
const Retention = 30 * 24 * time.Hour

// Temporal creates the namespace and the search attributes that are missing, and waits until they can be used.
// With a retention of zero, an existing namespace keeps its own.
func Temporal(
	ctx context.Context, temporal client.Client, namespace string, retention time.Duration, report Report,
) error {
	ctx, cancel := context.WithTimeout(ctx, readyTimeout)
	defer cancel()
	outcome, err := ensureNamespace(ctx, temporal, namespace, retention)
	if err != nil {
		return err
	}
	report("temporal namespace "+namespace, outcome)
	for _, attribute := range run.Attributes {
		if outcome, err = ensureAttribute(ctx, temporal, namespace, attribute.GetName()); err != nil {
			return err
		}
		report("temporal search attribute "+attribute.GetName(), outcome)
	}
	// Temporal's caches take a moment to learn of the namespace and the attributes.
	var last error
	err = wait.PollUntilContextCancel(ctx, 3*pollInterval, true, func(ctx context.Context) (bool, error) {
		last = UseAttribute(ctx, temporal, namespace, run.Attributes[len(run.Attributes)-1].GetName())
		return last == nil, nil
	})
	return errors.Join(err, last)
}

func ensureNamespace(
	ctx context.Context, temporal client.Client, namespace string, retention time.Duration,
) (string, error) {
	service := temporal.WorkflowService()
	found, err := service.DescribeNamespace(ctx, &workflowservice.DescribeNamespaceRequest{Namespace: namespace})
	if err == nil && retention != 0 && retention != found.GetConfig().GetWorkflowExecutionRetentionTtl().AsDuration() {
		config := &namespacepb.NamespaceConfig{WorkflowExecutionRetentionTtl: durationpb.New(retention)}
		update := &workflowservice.UpdateNamespaceRequest{Namespace: namespace, Config: config}
		_, err = service.UpdateNamespace(ctx, update)
		return "configured", err
	}
	if _, missing := errors.AsType[*serviceerror.NamespaceNotFound](err); !missing {
		return "unchanged", err
	}
	_, err = service.RegisterNamespace(ctx, &workflowservice.RegisterNamespaceRequest{
		Namespace: namespace, WorkflowExecutionRetentionPeriod: durationpb.New(cmp.Or(retention, Retention)),
	})
	if _, raced := errors.AsType[*serviceerror.NamespaceAlreadyExists](err); raced {
		return "unchanged", nil // Every worker's pod prepares Temporal as it starts.
	}
	return "created", err
}

// ensureAttribute tries a query first. Adding needs an operator's rights, which a hosted Temporal may deny.
func ensureAttribute(ctx context.Context, temporal client.Client, namespace, name string) (string, error) {
	if UseAttribute(ctx, temporal, namespace, name) == nil {
		return "unchanged", nil
	}
	err := wait.PollUntilContextCancel(ctx, 3*pollInterval, true, func(ctx context.Context) (bool, error) {
		_, err := temporal.OperatorService().AddSearchAttributes(ctx, &operatorservice.AddSearchAttributesRequest{
			Namespace:        namespace,
			SearchAttributes: map[string]enums.IndexedValueType{name: enums.INDEXED_VALUE_TYPE_KEYWORD},
		})
		if _, tooNew := errors.AsType[*serviceerror.NamespaceNotFound](err); tooNew {
			return false, nil
		}
		if _, exists := errors.AsType[*serviceerror.AlreadyExists](err); exists {
			return true, nil
		}
		return true, err
	})
	if err != nil {
		return "", fmt.Errorf("cannot add the Keyword attribute %s, "+
			"which an operator of Temporal may have to do: %w", name, err)
	}
	return "created", nil
}

// UseAttribute lists workflows by a search attribute. That fails if Temporal does not know the attribute.
func UseAttribute(ctx context.Context, temporal client.Client, namespace, name string) error {
	_, err := temporal.ListWorkflow(ctx, &workflowservice.ListWorkflowExecutionsRequest{
		Namespace: namespace, PageSize: 1, Query: name + " = 'none'",
	})
	return err
}

package synapse

import (
	"context"
	"strings"

	"pawl.dev/pawl/api/v1alpha1"
	"pawl.dev/pawl/internal/core/object"
	"pawl.dev/pawl/internal/core/plan"
	"pawl.dev/pawl/internal/core/readiness"
	"pawl.dev/pawl/internal/core/step"
	"pawl.dev/pawl/internal/matrix/postgres"
	"pawl.dev/pawl/internal/matrix/synapse"
)

// EnsureSynapseDatabase asks an operator for a PostgreSQL cluster, once. After that its spec is the user's to tune.
func (a *Activities) EnsureSynapseDatabase(ctx context.Context, in step.Input) (step.Result, error) {
	return a.with(ctx, in, func(s server) (step.Result, error) {
		operator, err := s.operator(ctx)
		if err != nil {
			return step.Result{}, err
		}
		volume, err := s.volume(ctx)
		if err != nil {
			return step.Result{}, err
		}
		host := "://" + postgres.ClusterName(s.names) + "-"
		holdsData := volume != nil && strings.Contains(volume.Annotations[v1alpha1.AnnotationDatabase], host)
		cluster := operator.Cluster(s.names, s.Spec.Storage)
		return step.Sequence(
			func() (step.Result, error) {
				if operator.Kind != postgres.Crunchy.Kind {
					return step.Result{}, nil
				}
				return s.workload.Kept.Keep(ctx, postgres.InitScript(s.names), false)
			},
			func() (step.Result, error) { return s.workload.Kept.Keep(ctx, cluster, holdsData) },
		)
	})
}

// operator returns the PostgreSQL operator that already runs the Synapse's cluster, or else the first installed.
func (s server) operator(ctx context.Context) (postgres.Operator, error) {
	installed, err := s.installedOperators()
	if err != nil {
		return postgres.Operator{}, err
	}
	if len(installed) == 0 {
		// Installing an operator triggers no run, so this is retried.
		return postgres.Operator{}, step.Transient("NoPostgreSQLOperator", "neither Crunchy's operator nor "+
			"CloudNativePG is installed: install one, or name an existing PostgreSQL in spec.database.secretRef")
	}
	for _, operator := range installed {
		cluster := operator.Cluster(s.names, nil)
		if found, err := s.Kube.Get(ctx, object.RefOf(cluster), cluster); found || err != nil {
			return operator, err
		}
	}
	return installed[0], nil
}

func (s server) installedOperators() (installed []postgres.Operator, _ error) {
	for _, operator := range postgres.Operators {
		if served, err := s.Kube.Serves(operator.Kind); err != nil {
			return nil, err
		} else if served {
			installed = append(installed, operator)
		}
	}
	return installed, nil
}

// AwaitSynapseDatabase waits until the operator has the cluster running, and has written its Secret.
func (a *Activities) AwaitSynapseDatabase(ctx context.Context, in step.Input) (step.Result, error) {
	return a.with(ctx, in, func(s server) (step.Result, error) {
		operator, err := s.operator(ctx)
		if err != nil || in.DryRun {
			return step.Result{}, err
		}
		cluster := operator.Cluster(s.names, nil)
		var result step.Result
		if result.Watched, err = s.workload.Kept.Get(ctx, cluster); err != nil {
			return result, err
		}
		secret, err := s.Kube.ReadSource(ctx, operator.Secret(s.names))
		var message string
		if !readiness.Of(cluster).Ready {
			message = object.RefOf(cluster).String() +
				" is not ready: if that lasts, look at its status and its operator's log"
		} else if secret == nil {
			message = "the operator has not written " + operator.Secret(s.names).String() + " yet"
		}
		if message != "" {
			result.Waiting = &step.Wait{Reason: "WaitingForDatabase", Message: message}
		}
		return result, err
	})
}

// connect gives the config the PostgreSQL that the spec names, if any.
func (s server) connect(ctx context.Context, config *synapse.Config) error {
	input, database := synapse.InputsOf(s.Synapse).Database, synapse.DatabaseSpec(s.Synapse).Name
	if s.Spec.CreateNewPostgreSQL {
		operator, err := s.operator(ctx)
		if err != nil {
			return err
		}
		// Crunchy's Secret names another database, which has the wrong locale.
		input.Reference, database = &v1alpha1.LocalReference{Name: operator.Secret(s.names).Name}, postgres.Database
	}
	secret, err := s.workload.ReadInput(ctx, input)
	if s.in.DryRun && s.Spec.CreateNewPostgreSQL && step.HasReason(err, "SecretNotFound") {
		plan.Note(ctx, "the database's address and password are only known once its operator has created it")
		config.UsePostgreSQL(postgres.Connection{Host: plan.Unknown, Port: postgres.DefaultPort, Database: database})
		return nil
	}
	if err != nil || !secret.Named() {
		return err
	}
	connection, err := postgres.ConnectionIn(secret, database)
	config.UsePostgreSQL(connection)
	return err
}

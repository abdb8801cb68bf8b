package main

import (
	"cmp"
	"errors"
	"io"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"k8s.io/client-go/tools/clientcmd"

	"pawl.dev/pawl/internal/core/object"
)

// globals are the streams and flags that every command has.
type globals struct {
	stdin          *os.File
	stdout, stderr io.Writer
	// started is set once the command line has been accepted.
	started bool

	kubeconfig    string
	kubeOverrides clientcmd.ConfigOverrides

	temporalAddress   string
	temporalNamespace string
}

func (g *globals) addFlags(flags *pflag.FlagSet) {
	names := clientcmd.RecommendedConfigOverrideFlags("")
	names.ClusterOverrideFlags.APIServer.ShortName = "s"
	names.ContextOverrideFlags.Namespace.Description = "Namespace of the object, for a namespaced kind"
	clientcmd.BindOverrideFlags(&g.kubeOverrides, flags, names)
	flags.StringVar(&g.kubeconfig, clientcmd.RecommendedConfigPathFlag, "", "Path to the kubeconfig file ($KUBECONFIG)")
	// The rest of kubectl's flags work too, but would bury Pawl's own in the help.
	flags.VisitAll(func(flag *pflag.Flag) {
		flag.Hidden = !slices.Contains([]string{"kubeconfig", "context", "namespace"}, flag.Name)
	})
	flags.StringVar(&g.temporalAddress, "temporal-address", "", "Temporal's host and port ($TEMPORAL_ADDRESS)")
	flags.StringVar(&g.temporalNamespace, "temporal-namespace", "", "Temporal's namespace ($TEMPORAL_NAMESPACE)")
}

// oneObject accepts KIND/NAME or, as kubectl does, KIND NAME.
func oneObject(_ *cobra.Command, args []string) error {
	if len(args) == 0 || len(args) > 2 || (len(args) == 2 && strings.Contains(args[0], "/")) {
		return errors.New("name one object as KIND/NAME, as in cluster/c-prod")
	}
	return nil
}

// parseRef reads the arguments that oneObject has accepted.
func (g *globals) parseRef(args []string) (object.Ref, error) {
	namespace, _, _ := g.clientConfig().Namespace() // With no kubeconfig, connecting says so.
	ref, err := object.ParseRef(strings.Join(args, "/"), cmp.Or(namespace, "default"))
	if err != nil {
		return ref, misused(err)
	}
	return ref, nil
}

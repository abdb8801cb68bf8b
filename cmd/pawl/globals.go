package main

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"golang.org/x/term"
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

// namespace returns the value of -n, or else the namespace of the kubeconfig's context.
func (g *globals) namespace() string {
	namespace, _, _ := g.clientConfig().Namespace() // A missing kubeconfig is reported on connecting.
	return cmp.Or(namespace, "default")
}

// parseRef reads the arguments that oneObject has accepted.
func (g *globals) parseRef(args []string) (object.Ref, error) {
	ref, err := object.ParseRef(strings.Join(args, "/"), g.namespace())
	return ref, usageError(err)
}

// ask returns nil if the answer is yes. Without a terminal, the error names the flag that skips the question.
func (g *globals) ask(ctx context.Context, question, flag string) error {
	if !term.IsTerminal(int(g.stdin.Fd())) {
		return fail(exitUsage, "there is no terminal to ask on: add %s to go ahead", flag)
	}
	fmt.Fprint(g.stderr, question, " [y/N] ")
	typed := make(chan string, 1)
	go func() {
		line, _ := bufio.NewReader(g.stdin).ReadString('\n') // With no line, the answer is no.
		typed <- strings.ToLower(strings.TrimSpace(line))
	}()
	select {
	case <-ctx.Done():
		return ctx.Err()
	case line := <-typed:
		if line != "y" && line != "yes" {
			return fail(exitNo, "nothing was changed")
		}
		return nil
	}
}

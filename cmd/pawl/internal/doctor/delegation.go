package doctor

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strings"

	"k8s.io/client-go/util/workqueue"

	"pawl.dev/pawl/api/v1alpha1"
	"pawl.dev/pawl/cmd/pawl/internal/fleet"
	"pawl.dev/pawl/internal/core/object"
	"pawl.dev/pawl/internal/core/step"
)

// maxWellKnown is as much as Synapse reads of another server's file.
const maxWellKnown = 50 << 10

// checkDelegation fetches each file that a Synapse's status lists, as a client or another homeserver would.
func (d Doctor) checkDelegation(ctx context.Context, c *cluster, r *report) {
	const check = "delegation"
	if !d.Delegation {
		return
	}
	if c == nil {
		r.add(check, Skipped, "the Synapses are in Kubernetes, which has not answered")
		return
	}
	type server struct {
		Metadata struct{ Namespace, Name string }
		Status   struct{ Delegation []v1alpha1.WellKnownFile }
	}
	var owners []string
	var files []v1alpha1.WellKnownFile
	_, err := fleet.ForEach(ctx, c.fleet, fleet.Path(object.Synapse.Plural, ""), "", func(s *server) {
		for _, file := range s.Status.Delegation {
			owners, files = append(owners, s.Metadata.Namespace+"/"+s.Metadata.Name), append(files, file)
		}
	})
	if !r.failed(check, err) && len(files) == 0 {
		r.add(check, Skipped, "no Synapse has its public.url on another host than its server name")
	}
	faults := make([]error, len(files))
	workqueue.ParallelizeUntil(ctx, parallelChecks, len(files), func(i int) { faults[i] = fetchFile(ctx, files[i]) })
	for i, file := range files {
		if faults[i] == nil {
			r.add(owners[i], OK, "%s leads to it", file.URL)
		} else {
			r.add(owners[i], Failed, "%s %v. It must serve %s", file.URL, faults[i], file.Body)
		}
	}
}

// fetchFile returns what is wrong with the file, as the end of a sentence. Like Matrix, it follows redirects.
func fetchFile(ctx context.Context, file v1alpha1.WellKnownFile) error {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, file.URL, nil)
	if err != nil {
		return fmt.Errorf("is no URL: %w", err)
	}
	// Some servers send the header for browsers only to a request that has an origin.
	request.Header.Set("Origin", "https://client.invalid")
	response, err := (&http.Client{Timeout: callTimeout}).Do(request)
	if err != nil {
		return fmt.Errorf("cannot be reached (%s)", step.NetworkCause(err))
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return fmt.Errorf("answers with the status %d", response.StatusCode)
	}
	body, err := io.ReadAll(io.LimitReader(response.Body, maxWellKnown))
	if err != nil {
		return fmt.Errorf("breaks off (%s)", step.NetworkCause(err))
	}
	got, err := targetIn(body)
	if err != nil {
		return fmt.Errorf("is not the JSON that Matrix expects: %w", err)
	}
	wanted, _ := targetIn([]byte(file.Body)) // Pawl wrote it.
	if address, isRight := got.compare(wanted); !isRight {
		return fmt.Errorf("leads to %.200q", address)
	}
	name, value, _ := strings.Cut(file.Header, ": ")
	if sent := response.Header.Get(name); sent != value && sent != request.Header.Get("Origin") {
		return fmt.Errorf("lacks the header %q, without which no client in a browser can read it", file.Header)
	}
	return nil
}

// target is where either file leads. A file may say more, such as where calls are hosted.
type target struct {
	Client struct {
		BaseURL string `json:"base_url"`
	} `json:"m.homeserver"`
	Server string `json:"m.server"`
}

func targetIn(body []byte) (t target, _ error) {
	err := json.Unmarshal(body, &t)
	return t, err
}

// compare returns the address of the sort that is wanted, and whether the two are the same.
func (t target) compare(wanted target) (string, bool) {
	if wanted.Server != "" {
		return t.Server, strings.EqualFold(t.Server, wanted.Server)
	}
	plain := func(url string) string { return strings.TrimSuffix(strings.TrimSuffix(url, "/"), ":443") }
	return t.Client.BaseURL, strings.EqualFold(plain(t.Client.BaseURL), plain(wanted.Client.BaseURL))
}

package git

import (
	"bytes"
	"context"
	"io"
	"net/http"
	"time"

	"k8s.io/apimachinery/pkg/util/cache"
)

const (
	keptAnswers   = 1024
	maxKeptAnswer = 128 << 10
	keptFor       = 15 * time.Minute
)

type pollingKey struct{}

// Polling returns the context for reads that are made again and again while a pull request waits.
func Polling(ctx context.Context) context.Context { return context.WithValue(ctx, pollingKey{}, true) }

// answers holds a keptAnswer for each credential and URL.
var answers = cache.NewLRUExpireCache(keptAnswers)

type keptAnswer struct {
	header http.Header
	body   []byte
}

// revalidator asks GitHub whether an answer has changed. If it has not, the request uses none of the hourly quota.
type revalidator struct {
	http.RoundTripper
	quota string
}

func (r revalidator) RoundTrip(request *http.Request) (*http.Response, error) {
	if request.Method != http.MethodGet || request.Context().Value(pollingKey{}) == nil {
		return r.RoundTripper.RoundTrip(request)
	}
	key := r.quota + " " + request.URL.String()
	stored, _ := answers.Get(key)
	kept, isKept := stored.(keptAnswer)
	if isKept {
		request = request.Clone(request.Context())
		request.Header.Set("If-None-Match", kept.header.Get("ETag"))
	}
	response, err := r.RoundTripper.RoundTrip(request)
	switch {
	case err != nil:
		return nil, err
	case response.StatusCode == http.StatusNotModified && isKept:
		response.StatusCode, response.Header = http.StatusOK, kept.header.Clone()
	case response.StatusCode == http.StatusOK && response.Header.Get("ETag") != "":
		kept.header = response.Header.Clone()
		kept.body, err = io.ReadAll(io.LimitReader(response.Body, maxAnswer))
	default:
		return response, nil
	}
	_ = response.Body.Close() // All of it is read.
	if err != nil {
		return nil, err
	}
	if len(kept.body) <= maxKeptAnswer {
		answers.Add(key, kept, keptFor)
	}
	response.Body = io.NopCloser(bytes.NewReader(kept.body))
	return response, nil
}

package git

import (
	"context"
	"net/http"
	"strings"

	"pawl.dev/pawl/internal/core/step"
)

// OwnerRequests create a repo on a host that has one call for organisations, and another for the token's own user.
type OwnerRequests struct {
	InOrganisation, ForUser Request
	// ReadUser returns the request that finds out whose token it is.
	ReadUser func(login *string) Request
}

// CreateUnderOwner creates the repo with the call that fits its path.
func (a API) CreateUnderOwner(ctx context.Context, location Location, requests OwnerRequests) (Answer, error) {
	// The intent allows for one WriteTimeout, so no request may begin after it.
	ctx, cancel := step.Uninterruptible(ctx, WriteTimeout)
	defer cancel()
	purpose := "create repo " + location.String()
	answer, err := a.confirmed(ctx, purpose, requests.InOrganisation, nil)
	if answer.Code != http.StatusNotFound {
		return answer, err
	}
	var login string
	if answer, err = a.Read(ctx, "read its own user", requests.ReadUser(&login)); err != nil && !step.HasReason(err, "GitHostDenied") {
		return answer, err
	}
	if !strings.EqualFold(login, location.Path) {
		return Answer{}, a.NoOwner("organisation", location)
	}
	return a.confirmed(ctx, purpose, requests.ForUser, nil)
}

package git

import (
	"crypto/rsa"
	"crypto/x509"
	"encoding/pem"
	"regexp"
	"strconv"

	"pawl.dev/pawl/activities/clients/httpclient"
)

var appIDPattern = regexp.MustCompile(`^[A-Za-z0-9.]{1,40}$`)

// App is a GitHub App that Pawl signs in as.
type App struct {
	// ID is the App's id or its client id.
	ID  string
	Key *rsa.PrivateKey
	// Installation is 0 if it is to be found by each repo's owner.
	Installation int64

	pem string
}

func readApp(secret httpclient.Secret) (*App, error) {
	app := &App{ID: secret.Value("appID"), pem: secret.Value("privateKey")}
	if !appIDPattern.MatchString(app.ID) {
		return nil, secret.Invalid("appID", "is missing or is not an id: copy the App ID from the App's settings")
	}
	if app.Key = parseRSAKey(app.pem); app.Key == nil {
		return nil, secret.Invalid("privateKey", "is missing or is not an RSA key: store the PEM file that GitHub generated for the App")
	}
	if typed := secret.Value("installationID"); typed != "" {
		var err error
		if app.Installation, err = strconv.ParseInt(typed, 10, 64); err != nil || app.Installation <= 0 {
			return nil, secret.Invalid("installationID", "is not a number: correct it, or leave it out")
		}
	}
	return app, nil
}

func parseRSAKey(encoded string) *rsa.PrivateKey {
	block, _ := pem.Decode([]byte(encoded))
	if block == nil {
		return nil
	}
	if key, err := x509.ParsePKCS1PrivateKey(block.Bytes); err == nil {
		return key
	}
	parsed, _ := x509.ParsePKCS8PrivateKey(block.Bytes) // An error leaves it nil.
	key, _ := parsed.(*rsa.PrivateKey)
	return key
}

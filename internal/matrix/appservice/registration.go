// Package appservice checks registrations by Synapse's own rules, because an invalid one keeps Synapse from starting.
package appservice

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"pawl.dev/pawl/internal/core/yamldoc"
)

const (
	// MaxSize is the size in bytes of the largest registration.
	MaxSize = 16 << 10
	// ServerName is a placeholder in a regex, so that a registration can be prepared before the server name is known.
	ServerName = "${serverName}"
)

var (
	namespaceKinds = []string{"users", "aliases", "rooms"}
	needsNoEscape  = regexp.MustCompile(`^[\w.~/-]+$`)
)

// Registration is a file that Synapse can load.
type Registration struct {
	ID, ASToken, HSToken string
	// Sender is the user ID as which the appservice acts.
	Sender string
	// File is what Synapse is given.
	File string

	exclusive map[string][]pattern
}

// Parse reads a registration for a homeserver. An error repeats no token.
func Parse(file []byte, serverName string) (Registration, error) {
	doc, err := yamldoc.Parse(file)
	if err != nil {
		return Registration{}, err
	}
	if err := Check(doc); err != nil {
		return Registration{}, err
	}
	r := Registration{
		ID: doc.Get("id").Text(), ASToken: doc.Get("as_token").Text(), HSToken: doc.Get("hs_token").Text(),
		Sender: "@" + doc.Get("sender_localpart").Text() + ":" + serverName, exclusive: map[string][]pattern{},
	}
	for _, kind := range namespaceKinds {
		for _, namespace := range doc.Get("namespaces", kind).Items() {
			regex := namespace.Get("regex")
			regex.SetText(strings.ReplaceAll(regex.Text(), ServerName, regexp.QuoteMeta(serverName)))
			if namespace.Get("exclusive").Truthy() {
				r.exclusive[kind] = append(r.exclusive[kind], newPattern(regex.Text()))
			}
		}
	}
	r.File = doc.String()
	return r, nil
}

// Check returns the first reason for which Synapse would not load a registration.
func Check(doc *yamldoc.Node) error {
	if len(doc.String()) > MaxSize {
		return fmt.Errorf("the registration is larger than the limit of %d KiB", MaxSize>>10)
	}
	for _, field := range []string{"id", "as_token", "hs_token", "sender_localpart"} {
		if value := doc.Get(field); !value.IsString() || value.Text() == "" {
			return value.Errorf("%s must be set to text; put a number in quotes", field)
		}
	}
	if url := doc.Get("url"); url == nil || (!url.IsString() && !url.IsNull()) {
		return url.Errorf("url must be set, to an address or to null")
	}
	if sender := doc.Get("sender_localpart"); !needsNoEscape.MatchString(sender.Text()) {
		return sender.Errorf("sender_localpart may hold only letters, digits and _ . ~ / -")
	}
	for _, field := range []string{"org.matrix.msc3202", "io.element.msc4190"} {
		if value := doc.Get(field); value != nil && !value.IsBool() {
			return value.Errorf("%s must be true or false", field)
		}
	}
	for _, field := range []string{"protocols", "ip_range_whitelist"} {
		if value := doc.Get(field); value.Truthy() && !isListOfStrings(value) {
			return value.Errorf("%s must be a list of text", field)
		}
	}
	return checkNamespaces(doc.Get("namespaces"))
}

func isListOfStrings(list *yamldoc.Node) bool {
	return list.IsList() && !slices.ContainsFunc(list.Items(), func(n *yamldoc.Node) bool { return !n.IsString() })
}

func checkNamespaces(namespaces *yamldoc.Node) error {
	if !namespaces.IsMap() {
		return namespaces.Errorf("namespaces must be a map of users, aliases and rooms")
	}
	for _, kind := range namespaceKinds {
		list := namespaces.Get(kind)
		if list != nil && !list.IsList() {
			return list.Errorf("namespaces.%s must be a list: write [] for an empty one", kind)
		}
		for i, namespace := range list.Items() {
			regex := namespace.Get("regex")
			if !regex.IsString() || !namespace.Get("exclusive").IsBool() {
				return namespace.Errorf("namespaces.%s[%d] needs a regex, and exclusive set to true or false", kind, i)
			}
			if problem := refusedByPython(strings.ReplaceAll(regex.Text(), ServerName, "example")); problem != "" {
				return regex.Errorf("namespaces.%s[%d].regex is not a Python regular expression: %s", kind, i, problem)
			}
		}
	}
	return nil
}

// Conflict says why r cannot be loaded beside other, or returns "". The caller appends other's name to the sentence.
func (r Registration) Conflict(other Registration) string {
	switch {
	case r.ID == other.ID:
		return fmt.Sprintf("its id %q is already that of", r.ID)
	case r.ASToken == other.ASToken:
		return "its as_token is already that of"
	case r.Sender == other.Sender:
		return fmt.Sprintf("its user %s is already that of", r.Sender)
	}
	for _, theirs := range other.exclusive["users"] {
		if theirs.matches(r.Sender) {
			return fmt.Sprintf("its user %s is in the exclusive namespace `%s` of", r.Sender, theirs.text)
		}
	}
	for _, kind := range namespaceKinds {
		for _, ours := range r.exclusive[kind] {
			if kind == "users" && ours.matches(other.Sender) {
				return fmt.Sprintf("its exclusive namespace `%s` takes in %s, the user of", ours.text, other.Sender)
			}
			for _, theirs := range other.exclusive[kind] {
				if ours.overlaps(theirs) {
					return fmt.Sprintf("its exclusive namespace `%s` overlaps `%s` of", ours.text, theirs.text)
				}
			}
		}
	}
	return ""
}

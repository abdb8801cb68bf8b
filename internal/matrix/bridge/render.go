package bridge

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"pawl.dev/pawl/internal/core/keyring"
	"pawl.dev/pawl/internal/core/text"
	"pawl.dev/pawl/internal/core/yamldoc"
	"pawl.dev/pawl/internal/matrix/appservice"
	"pawl.dev/pawl/internal/matrix/workload"
)

// Sources are what a bridge is rendered from, beside its spec.
type Sources struct {
	Config, Secret workload.Files
	// Keys are the stored keys. Render adds the missing ones.
	Keys keyring.Keys
	// PinnedImage runs if the spec names none.
	PinnedImage string
	Homeserver
}

// Rendered is all that a bridge runs with.
type Rendered struct {
	// Offer is the registration before the homeserver's name is filled in.
	Offer        []byte
	Registration appservice.Registration
	BotUserID    string
	Files        map[string][]byte
	Process      workload.Process
	// Secrets are the values to redact from the bridge's log.
	Secrets []string
}

// rendering is what each kind fills in.
type rendering struct {
	Bridge
	Sources
	Rendered
	asToken, hsToken string

	registration *yamldoc.Node
	// origin names the user's file that the registration comes from, if any.
	origin  string
	botName string
}

// Render returns the bridge's registration, files and process. The same sources give the same result.
func (b Bridge) Render(sources Sources) (Rendered, error) {
	sources.ServerName = cmp.Or(sources.ServerName, "unknown.invalid")
	r := &rendering{Bridge: b, Sources: sources, Rendered: Rendered{Files: map[string][]byte{}}}
	r.asToken = text.Trim(sources.Keys.Once(keyASToken, keyring.Token))
	r.hsToken = text.Trim(sources.Keys.Once(keyHSToken, keyring.Token))
	if err := b.render(r); err != nil {
		return Rendered{}, err
	}
	r.registration.Set(b.URL(), "url")
	r.registration.Set(r.asToken, keyASToken)
	r.registration.Set(r.hsToken, keyHSToken)
	r.Offer = []byte(r.registration.String())
	// Check comes first because it still knows the lines of the user's file.
	err := appservice.Check(r.registration)
	registration, parseErr := appservice.Parse(r.Offer, sources.ServerName)
	if err = cmp.Or(err, parseErr); err != nil {
		if r.origin == "" {
			return Rendered{}, workload.Files{}.Invalid("", err)
		}
		return Rendered{}, sources.Config.Invalid(r.origin, err)
	}
	r.Registration, r.BotUserID = registration, "@"+r.botName+":"+sources.ServerName
	r.Files[RegistrationFile] = []byte(registration.File)

	process := &r.Process
	process.Settings = workload.Settings{WorkloadSpec: b.Spec.WorkloadSpec, Port: b.Port, Platform: sources.Platform}
	process.Image = cmp.Or(b.Spec.Image, sources.PinnedImage, b.DefaultImage)
	process.Secrets, process.HasVolume = map[string]string{configDir: b.ConfigSecret(nil).Name}, b.HasVolume
	process.Revision = text.Hash(fmt.Sprintf("%q", r.Files))
	r.Secrets = append(slices.AppendSeq(r.Secrets, maps.Values(sources.Keys)), r.registration.Secrets()...)
	return r.Rendered, nil
}

// identity returns the id and the bot's name: from the spec, else from the user's file, else from the bridge's name.
func (r *rendering) identity(fileID, fileBot *yamldoc.Node) (id, botName string) {
	return cmp.Or(r.Spec.ID, fileID.Text(), r.stem), cmp.Or(r.Spec.BotName, fileBot.Text(), r.stem+"-bot")
}

// ownFile returns the user's file, or an empty one if the spec names none.
func (r *rendering) ownFile(key string) (*yamldoc.Node, error) {
	if !r.Sources.Config.Named() {
		return yamldoc.From(yamldoc.Map{}), nil
	}
	doc, err := r.Sources.Config.Parse(key)
	r.Secrets = append(r.Secrets, doc.Values()...)
	return doc, err
}

func exclusive(regex string) yamldoc.Map { return yamldoc.Map{"regex": regex, "exclusive": true} }

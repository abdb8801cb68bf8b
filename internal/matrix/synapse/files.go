package synapse

import (
	"maps"
	"path"
	"slices"
	"strings"

	"pawl.dev/pawl/api/v1alpha1"
	"pawl.dev/pawl/internal/core/yamldoc"
	"pawl.dev/pawl/internal/matrix/appservice"
	"pawl.dev/pawl/internal/matrix/workload"
)

const (
	registrationList = "app_service_config_files"
	// suppliedPrefix keeps a user's files apart from Pawl's own in a revision's Secret.
	suppliedPrefix = "file-"
)

const defaultLogConfig = `version: 1
formatters:
  precise:
    format: "%(asctime)s - %(name)s - %(levelname)s - %(request)s - %(message)s"
handlers:
  console:
    class: logging.StreamHandler
    formatter: precise
root:
  level: INFO
  handlers: [console]
disable_existing_loggers: false
`

// find looks up a supplied file by its base name, because the folders of another machine mean nothing in a pod.
func (c *Config) find(file string) (source workload.Files, key string, found bool) {
	key = path.Base(file)
	for _, source := range c.sources {
		if _, found := source.Data[key]; found && key != homeserverFile {
			return source, key, true
		}
	}
	return source, key, false
}

// fitFormerPaths reads a path such as data/signing.key as synapse-operator's pod did, which ran in / and not in /data.
// A new server has always had its data in /data/data under such a path, so for data the user must say which is meant.
func (c *Config) fitFormerPaths() (err error) {
	if !c.spec.Homeserver.KeysOnVolume && c.spec.CreationPolicy != v1alpha1.CreationPolicyAdopt {
		return nil
	}
	c.doc.Walk(func(keys []string, file *yamldoc.Node) {
		former := path.Join("/", file.Text())
		if path.IsAbs(file.Text()) || !workload.IsOnVolume(former) {
			return
		}
		switch setting := strings.Join(keys, "."); {
		case slices.Contains([]string{"media_store_path", "database_path", "database.args.database"}, setting):
			if setting == "database.args.database" && c.doc.Get("database", "name").Text() == postgresDriver {
				return
			}
			err = file.Errorf("%s is relative: write %s if the data is where synapse-operator kept it, "+
				"or %s if Pawl has run the server with this path", setting, former, workload.OnVolume(file.Text()))
		case fileSetting.MatchString(setting), useOf(setting) != maybeFile:
			file.SetText(former)
		}
	})
	return err
}

// supply adds a file to the revision, and returns its path in the pod.
func (c *Config) supply(key string, content []byte) string {
	c.files[suppliedPrefix+key] = content
	return path.Join(secretsDir, suppliedPrefix+key)
}

// takeRegistrations moves the user's registrations from the config to c.own, and checks those that it can read.
func (c *Config) takeRegistrations() error {
	list := c.doc.Delete(registrationList)
	if !list.IsNull() && !list.IsList() {
		return list.Errorf("%s must be a list of files", registrationList)
	}
	checked := map[string]appservice.Registration{}
	for _, item := range list.Items() {
		source, key, found := c.find(item.Text())
		switch {
		case !item.IsString():
			return item.Errorf("%s must be a list of files", registrationList)
		case !found && c.spec.Image == "" && !workload.IsOnVolume(item.Text()):
			return item.Errorf("Synapse would not start without the registration %s: "+
				"add that key to spec.homeserver.secret, or remove the line", key)
		case !found:
			c.own = append(c.own, item.Text()) // It may be on the volume, or in the user's image.
			continue
		}
		registration, err := appservice.Parse(source.Data[key], c.Summary.ServerName)
		if err != nil {
			return source.Invalid(key, err)
		}
		for _, other := range slices.Sorted(maps.Keys(checked)) {
			// Synapse itself allows namespaces to overlap, so a file that has worked goes on working.
			if registration.ID == checked[other].ID || registration.ASToken == checked[other].ASToken {
				return item.Errorf("Synapse would not start with the registration %s: %s %s",
					key, registration.Conflict(checked[other]), other)
			}
		}
		checked[key] = registration
		c.own = append(c.own, c.supply(key, []byte(registration.File)))
	}
	return nil
}

// takeLogConfig uses the user's log config if it was supplied, and otherwise one that logs to the console.
func (c *Config) takeLogConfig() error {
	source, key, found := c.find(c.doc.Get("log_config").Text())
	if !found {
		c.doc.Set(path.Join(configDir, logFile), "log_config")
		return nil
	}
	log, err := source.Parse(key)
	if err != nil {
		return err
	}
	log.Get("handlers").Walk(func(keys []string, file *yamldoc.Node) {
		if len(keys) == 2 && keys[1] == "filename" && path.Dir(file.Text()) != "/dev" {
			file.SetText(workload.OnVolume(file.Text()))
		}
	})
	c.doc.Set(c.supply(key, []byte(log.String())), "log_config")
	return nil
}

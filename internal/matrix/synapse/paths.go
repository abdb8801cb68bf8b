package synapse

import (
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"

	"pawl.dev/pawl/internal/core/yamldoc"
	"pawl.dev/pawl/internal/matrix/workload"
)

// pathUse says what Synapse does with the path in a setting.
type pathUse int

const (
	// maybeFile is for the settings of modules and later versions, of which only the name is known.
	maybeFile pathUse = iota
	readsFile
	readsFolder
	readsTemplates
	writesFolder
	// fitted is for a value that needs nothing more, or is no path.
	fitted
)

// paths lists Synapse's settings that name a file or a folder, by the keys that lead to them.
var paths = map[pathUse][]string{
	readsFile: {
		"tls_certificate_path", "tls_private_key_path", "federation_custom_ca_list", "key_server_signing_keys_path",
		"recaptcha_private_key_path", "recaptcha_public_key_path", "turn_shared_secret_path",
		"worker_replication_secret_path", "matrix_authentication_service.secret_path", "oembed.additional_providers",
		"manhole_settings.ssh_priv_key_path", "manhole_settings.ssh_pub_key_path",
		"oidc_config.client_secret_path", "oidc_config.client_secret_jwt_key.key_file",
		"oidc_providers.client_secret_path", "oidc_providers.client_secret_jwt_key.key_file",
		"saml2_config.config_path", "saml2_config.sp_config.key_file", "saml2_config.sp_config.cert_file",
		"saml2_config.sp_config.metadata.local",
		"saml2_config.sp_config.encryption_keypairs.key_file", "saml2_config.sp_config.encryption_keypairs.cert_file",
		"database.args.sslrootcert", "database.args.sslcert", "database.args.sslkey", "database.args.sslcrl",
		"database.args.passfile",
	},
	readsFolder: {"user_consent.template_dir", "saml2_config.sp_config.attribute_map_dir"},
	readsTemplates: {
		"templates.custom_template_directory", "email.template_dir", "sso.template_dir",
		"account_validity.template_dir",
	},
	writesFolder: {"backup_media_store_path"},
	fitted: {
		"media_store_path", "pid_file",
		"account_validity.account_renewed_html_path", "account_validity.invalid_token_html_path",
	},
}

func useOf(setting string) pathUse {
	for use, settings := range paths {
		if slices.Contains(settings, setting) {
			return use
		}
	}
	return maybeFile
}

// fileSetting matches the names that, as a rule, mean the path of a file.
var fileSetting = regexp.MustCompile(`_(path|file|files)$`)

// fitPaths gives each file and folder a place in the pod, or refuses the setting.
func (c *Config) fitPaths() (err error) {
	if file := c.doc.Get("log_file"); file.Truthy() {
		return file.Errorf("log_file is no longer read by Synapse: remove it, and use log_config")
	}
	usesTLS := func(listener *yamldoc.Node) bool { return listener.Get("tls").Truthy() }
	if !slices.ContainsFunc(c.doc.Get("listeners").Items(), usesTLS) {
		c.doc.Delete("tls_certificate_path") // Only a listener reads these.
		c.doc.Delete("tls_private_key_path")
	}
	for name, section := range c.doc.Entries() {
		if enabled := section.Get("enabled"); enabled != nil && isOff(enabled) {
			continue
		}
		section.Walk(func(keys []string, file *yamldoc.Node) {
			if err == nil && file.IsString() && file.Text() != "" {
				err = c.fitPath(strings.Join(keys, "."), file)
			}
		}, name)
	}
	for _, provider := range c.doc.Get("media_storage_providers").Items() {
		folder := provider.Get("config", "directory")
		if err == nil && folder.IsString() && fileProvider.MatchString(provider.Get("module").Text()) {
			err = c.fitMediaCopy("media_storage_providers.config.directory", folder)
		}
	}
	return err
}

var fileProvider = regexp.MustCompile(`^(file_system$|synapse\..*storage_provider)`)

// fitPath repeats no path in its errors, because any value may come from a Secret.
func (c *Config) fitPath(setting string, file *yamldoc.Node) error {
	use := useOf(setting)
	source, key, found := c.find(file.Text())
	switch {
	case use == writesFolder:
		return c.fitMediaCopy(setting, file)
	case found && (use == readsFile || use == maybeFile && fileSetting.MatchString(setting)):
		file.SetText(c.supply(key, source.Data[key]))
	case use == readsTemplates && c.supplyTemplates(file.Text()):
		file.SetText(secretsDir)
	case use == maybeFile, use == fitted, c.mayExist(file.Text()):
	case use == readsFile:
		return file.Errorf("%s names a file that the pod does not have: "+
			"add a key with the file's base name to spec.homeserver.secret, or put the file under /data", setting)
	case use == readsTemplates:
		return file.Errorf("%s names a folder that the pod does not have: "+
			"add the templates as keys to spec.homeserver.secret, or put the folder under /data", setting)
	default:
		return file.Errorf("%s names a folder that the pod does not have: "+
			"put it under /data, or in an image of your own", setting)
	}
	return nil
}

// mayExist reports whether a path that was not supplied can be on the volume or in the image.
func (c *Config) mayExist(file string) bool {
	return c.spec.Image != "" || workload.IsOnVolume(file) ||
		strings.HasPrefix(file, "/etc/ssl/certs/ca-certificates.") || strings.HasPrefix(file, "/usr/")
}

// supplyTemplates adds the supplied templates under their own names, by which Synapse looks for them.
// A folder that may exist gives way only to a page, since a text file is as often something else.
func (c *Config) supplyTemplates(folder string) (found bool) {
	hasPage := slices.ContainsFunc(c.sources, func(source workload.Files) bool {
		return slices.ContainsFunc(slices.Collect(maps.Keys(source.Data)), func(key string) bool {
			return path.Ext(key) == ".html"
		})
	})
	if strings.HasPrefix(folder, "/data/") || c.mayExist(folder) && !hasPage {
		return false
	}
	for _, source := range slices.Backward(c.sources) {
		for _, key := range slices.Sorted(maps.Keys(source.Data)) {
			if slices.Contains([]string{".html", ".txt", ".css"}, path.Ext(key)) {
				c.files[key], found = source.Data[key], true
			}
		}
	}
	return found
}

// fitMediaCopy moves a second store of media onto the volume.
func (c *Config) fitMediaCopy(setting string, folder *yamldoc.Node) error {
	onVolume := workload.OnVolume(folder.Text())
	if onVolume == c.doc.Get("media_store_path").Text() {
		return folder.Errorf("%s would be the same folder on the volume as media_store_path, "+
			"and each file would be copied onto itself: give it another base name", setting)
	}
	folder.SetText(onVolume)
	return nil
}

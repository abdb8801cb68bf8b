package gitlab

import (
	"cmp"
	"encoding/json"
	"net/http"
	"regexp"
	"slices"

	"pawl.dev/pawl/test/fakes/forge"
)

var (
	variableKey = regexp.MustCompile(`^\w{1,255}$`)
	maskable    = regexp.MustCompile(`^[\w+=/@:.~-]{8,}$`)
	maskableRaw = regexp.MustCompile(`^\S{8,}$`)
)

// variableBody is decoded over a variable, so that what a request leaves out stays as it is.
type variableBody struct {
	Key, Value, Description *string
	Protected, Masked, Raw  *bool
	Scope                   *string `json:"environment_scope"`
	Type                    *string `json:"variable_type"`
	Filter                  struct {
		Scope string `json:"environment_scope"`
	}
}

func bodyOver(v *forge.Variable) *variableBody {
	return &variableBody{
		Key:         &v.Name,
		Value:       &v.Value,
		Description: &v.Description,
		Protected:   &v.Protected,
		Masked:      &v.Masked,
		Raw:         &v.Raw,
		Scope:       &v.Scope,
	}
}

func showVariable(v forge.Variable) forge.Object {
	shown := forge.Object{
		"key":               v.Name,
		"value":             v.Value,
		"description":       orNull(v.Description),
		"variable_type":     "env_var",
		"protected":         v.Protected,
		"masked":            v.Masked,
		"hidden":            v.Hidden,
		"raw":               v.Raw,
		"environment_scope": cmp.Or(v.Scope, "*"),
	}
	if v.File {
		shown["variable_type"] = "file"
	}
	if v.Hidden {
		shown["value"] = nil
	}
	return shown
}

// withCI guards the routes that a project without CI/CD does not have. Older versions close them in an archive too.
func withCI(handler func(*forge.Call, *forge.Repo)) func(*forge.Call, *forge.Repo) {
	return func(c *forge.Call, repo *forge.Repo) {
		if repo.CIDisabled || repo.Archived {
			c.Refuse(http.StatusForbidden, "403 Forbidden")
			return
		}
		handler(c, repo)
	}
}

func listVariables(c *forge.Call, repo *forge.Repo) {
	c.Reply(http.StatusOK, forge.Page(c, paging, repo.Variables, showVariable))
}

func createVariable(c *forge.Call, repo *forge.Repo) {
	var v forge.Variable
	if !c.Decode(bodyOver(&v)) || !admit(c, &v) {
		return
	}
	if slices.ContainsFunc(repo.Variables,
		func(other forge.Variable) bool { return other.Name == v.Name && other.Scope == v.Scope }) {
		c.Refuse(http.StatusBadRequest, forge.Object{"key": []string{"(" + v.Name + ") has already been taken"}})
		return
	}
	repo.Variables = append(repo.Variables, v)
	c.Reply(http.StatusCreated, showVariable(v))
}

func updateVariable(c *forge.Call, repo *forge.Repo) {
	var raw json.RawMessage
	var body variableBody
	if !c.Decode(&raw) || json.Unmarshal(raw, &body) != nil {
		return
	}
	i := findVariable(c, repo, body.Filter.Scope)
	if i < 0 {
		return
	}
	if v := repo.Variables[i]; json.Unmarshal(raw, bodyOver(&v)) == nil && admit(c, &v) {
		if body.Type != nil {
			v.File = *body.Type == "file"
		}
		repo.Variables[i] = v
		c.Reply(http.StatusOK, showVariable(v))
	}
}

func deleteVariable(c *forge.Call, repo *forge.Repo) {
	if i := findVariable(c, repo, c.Request.URL.Query().Get("filter[environment_scope]")); i >= 0 {
		repo.Variables = slices.Delete(repo.Variables, i, i+1)
		c.Reply(http.StatusNoContent, nil)
	}
}

// admit answers and returns false if the variable is not valid.
func admit(c *forge.Call, v *forge.Variable) bool {
	if v.Scope == "*" {
		v.Scope = ""
	}
	switch {
	case !variableKey.MatchString(v.Name):
		c.Refuse(http.StatusBadRequest, forge.Object{"key": []string{"can contain only letters, digits and '_'."}})
	case v.Hidden && !v.Masked:
		c.Refuse(http.StatusBadRequest,
			forge.Object{"base": []string{"Updating masked attribute is not allowed on updates for hidden variables."}})
	case v.Masked && !maskable.MatchString(v.Value) && (!v.Raw || !maskableRaw.MatchString(v.Value)):
		c.Refuse(http.StatusBadRequest, forge.Object{"value": []string{"is invalid"}})
	default:
		return true
	}
	return false
}

// findVariable answers and returns -1 unless the key and the scope pick exactly one.
func findVariable(c *forge.Call, repo *forge.Repo, scope string) int {
	var found []int
	for i, v := range repo.Variables {
		if v.Name == c.Request.PathValue("key") && (scope == "" || scope == cmp.Or(v.Scope, "*")) {
			found = append(found, i)
		}
	}
	switch len(found) {
	case 0:
		c.Refuse(http.StatusNotFound, "404 Variable Not Found")
	case 1:
		return found[0]
	default:
		c.Refuse(http.StatusConflict,
			"There are multiple variables with provided parameters. Please use 'filter[environment_scope]'")
	}
	return -1
}

package web

import (
	"encoding/json"
	"fmt"
	"mime"
	"net/url"
	"strings"

	"pawl.dev/pawl/internal/core/step"
)

// header returns a header of the request, in whichever case it is written.
func (r Request) header(name string) string {
	for written, value := range r.Headers {
		if strings.EqualFold(written, name) {
			return value
		}
	}
	return ""
}

// encodeBody sends a text as it is, unless that is to be JSON.
func (r Request) encodeBody() ([]byte, error) {
	media, _, _ := mime.ParseMediaType(r.header("Content-Type"))
	switch body := r.Body.(type) {
	case nil:
		return nil, nil
	case string:
		if media != "" && !strings.HasSuffix(media, "json") {
			return []byte(body), nil
		}
	case map[string]any:
		if media == "application/x-www-form-urlencoded" {
			return encodeForm(body)
		}
	}
	return json.Marshal(r.Body)
}

// encodeForm repeats a field for each item of a list.
func encodeForm(fields map[string]any) ([]byte, error) {
	form := url.Values{}
	for name, field := range fields {
		values, isList := field.([]any)
		if !isList {
			values = []any{field}
		}
		for _, value := range values {
			switch value.(type) {
			case nil:
			case map[string]any, []any:
				return nil, step.Refusal("InvalidSpec",
					"the field %.60q of a form cannot hold a map or a list of lists: use json.encode", name)
			default:
				form.Add(name, fmt.Sprint(value))
			}
		}
	}
	return []byte(form.Encode()), nil
}

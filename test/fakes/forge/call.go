package forge

import (
	"encoding/json"
	"fmt"
	"net/http"
	"strconv"
	"strings"
)

const maxPageSize = 100

// Object is a JSON object.
type Object = map[string]any

// Call is one request, with the state that it may change.
type Call struct {
	*State
	Request *http.Request
	Writer  http.ResponseWriter

	base string
}

// Reply answers with JSON, or for a nil body with none.
func (c *Call) Reply(code int, body any) {
	c.Writer.Header().Set("Content-Type", "application/json")
	c.Writer.WriteHeader(code)
	if body != nil {
		_ = json.NewEncoder(c.Writer).Encode(body) // The client may be gone.
	}
}

// Refuse answers with a message, as both hosts do.
func (c *Call) Refuse(code int, message any) { c.Reply(code, Object{"message": message}) }

// Redirect points to another path on this host.
func (c *Call) Redirect(code int, path string) {
	c.Writer.Header().Set("Location", c.base+path)
	c.Refuse(code, "Moved Permanently")
}

// Decode reads the request's body. If it cannot, it answers and returns false.
func (c *Call) Decode(into any) bool {
	err := json.NewDecoder(c.Request.Body).Decode(into)
	if err != nil {
		c.Refuse(http.StatusBadRequest, "Problems parsing JSON")
	}
	return err == nil
}

// Number returns a wildcard of the route as a number, or 0.
func (c *Call) Number(wildcard string) int64 {
	number, _ := strconv.ParseInt(c.Request.PathValue(wildcard), 10, 64)
	return number
}

// Paging is how a list is cut into pages.
type Paging struct {
	// Default is the size of a page if none is asked for, and Max the largest. That is 100 if it is not set.
	Default, Max int
	// Headers adds GitLab's X-Page and its like to the Link header.
	Headers bool
}

// Page returns the page that the call asks for, as JSON, and sets the headers that lead to the next.
func Page[T any](c *Call, paging Paging, items []T, show func(T) Object) []Object {
	query, header := c.Request.URL.Query(), c.Writer.Header()
	page, _ := strconv.Atoi(query.Get("page"))
	size, _ := strconv.Atoi(query.Get("per_page"))
	if size <= 0 {
		size = paging.Default
	}
	if paging.Max == 0 {
		paging.Max = maxPageSize
	}
	page, size = max(page, 1), min(size, paging.Max)
	last := max((len(items)+size-1)/size, 1)
	var links []string
	link := func(relation string, to int) {
		query.Set("page", strconv.Itoa(to))
		links = append(links,
			fmt.Sprintf("<%s%s?%s>; rel=%q", c.base, c.Request.URL.EscapedPath(), query.Encode(), relation))
	}
	next := ""
	if page < last {
		next = strconv.Itoa(page + 1)
		link("next", page+1)
		link("last", last)
	}
	if page > 1 {
		link("prev", page-1)
		link("first", 1)
	}
	if len(links) > 0 {
		header.Set("Link", strings.Join(links, ", "))
	}
	if paging.Headers {
		header.Set("X-Next-Page", next)
		for name, value := range map[string]int{"X-Page": page, "X-Per-Page": size, "X-Total": len(items), "X-Total-Pages": last} {
			header.Set(name, strconv.Itoa(value))
		}
	}
	shown := []Object{}
	for _, item := range items[min((page-1)*size, len(items)):min(page*size, len(items))] {
		shown = append(shown, show(item))
	}
	return shown
}

// ServeBlob answers with the content of the file whose id is in the path.
func ServeBlob(c *Call, repo *Repo) {
	for _, content := range repo.Files {
		if SHA(content) == c.Request.PathValue("sha") {
			c.Reply(http.StatusOK, Object{"sha": SHA(content), "encoding": "base64", "content": []byte(content)})
			return
		}
	}
	c.Refuse(http.StatusNotFound, "404 Blob Not Found")
}

package httpapi

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"mime"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/google/jsonschema-go/jsonschema"
	"go.yaml.in/yaml/v3"

	"github.com/fsmount/fsmount/docs"
)

type object = map[string]any

// spec is the OpenAPI file, with each $ref replaced by what it names.
var spec = sync.OnceValue(func() object {
	var root object
	if err := yaml.Unmarshal(docs.OpenAPI, &root); err != nil {
		panic(err)
	}
	var inline func(any) any
	inline = func(node any) any {
		switch node := node.(type) {
		case object:
			if ref, ok := node["$ref"].(string); ok {
				return inline(must(dig(root, strings.Split(ref, "/")[1:]...)))
			}
			for key := range node {
				node[key] = inline(node[key])
			}
		case []any:
			for i := range node {
				node[i] = inline(node[i])
			}
		}
		return node
	}
	return inline(root).(object)
})

func dig(node object, keys ...string) (object, error) {
	for _, key := range keys {
		if node, _ = node[key].(object); node == nil {
			return nil, fmt.Errorf("the OpenAPI file has no %s", strings.Join(keys, " "))
		}
	}
	return node, nil
}

func fits(schema object, text string) error {
	var parsed jsonschema.Schema
	var value any
	if err := cmp.Or(json.Unmarshal(must(json.Marshal(schema)), &parsed), json.Unmarshal([]byte(text), &value)); err != nil {
		return err
	}
	return must(parsed.Resolve(nil)).Validate(value)
}

func schemaNamed(name string) object { return must(dig(spec(), "components", "schemas", name)) }

// conforms holds a reply's status, type and shape to the file.
func conforms(a *answer) error {
	method, uri, _ := strings.Cut(a.request, " ")
	responses, err := dig(spec(), "paths", targetOf(must(url.ParseRequestURI(uri))).pattern, strings.ToLower(method), "responses")
	switch {
	case method == http.MethodOptions && a.StatusCode == http.StatusNoContent, method == http.MethodHead && err != nil:
		return nil
	case err != nil && (a.StatusCode == http.StatusNotFound || a.StatusCode == http.StatusMethodNotAllowed):
		return fits(schemaNamed("Error"), a.text)
	case err != nil:
		return err
	}
	status := fmt.Sprint(a.StatusCode)
	if responses[status] == nil {
		status = status[:1] + "XX"
	}
	response, err := dig(responses, status)
	if err != nil || response["content"] == nil && a.text == "" {
		return err
	}
	mediaType, _, _ := mime.ParseMediaType(a.Header.Get("Content-Type"))
	schema, err := dig(response, "content", mediaType, "schema")
	if err != nil || mediaType != "application/json" || method == http.MethodHead {
		return err
	}
	return fits(schema, a.text)
}

func TestTheOpenAPIFileHasExactlyTheRoutes(t *testing.T) {
	described, served := map[string]string{}, map[string]string{}
	for pattern, methods := range spec()["paths"].(object) {
		for method, operation := range methods.(object) {
			operation, ok := operation.(object)
			if !ok {
				continue // the path's own parameters
			}
			words := []any{operation["operationId"], operation["x-access"]}
			parameters, _ := operation["parameters"].([]any)
			for _, p := range parameters {
				if p := p.(object); p["in"] == "query" {
					words = append(words, p["name"], p["schema"].(object)["type"], p["required"] == true)
				}
			}
			described[strings.ToUpper(method)+" "+pattern] = fmt.Sprintln(words...)
		}
	}
	for _, r := range routes() {
		words := []any{r.operation, r.access}
		for _, p := range r.params {
			words = append(words, p.name, p.kind, p.required)
		}
		served[r.method+" "+r.pattern] = fmt.Sprintln(words...)
	}
	for _, key := range slices.Concat(slices.Collect(maps.Keys(described)), slices.Collect(maps.Keys(served))) {
		if described[key] != served[key] {
			t.Errorf("%s is described as %q, and served as %q", key, described[key], served[key])
		}
	}
}

func TestTheOpenAPIFileHasEveryCode(t *testing.T) {
	for _, k := range kinds {
		if err := fits(schemaNamed("Error"), fmt.Sprintf(`{"code":%q,"message":""}`, k.code)); err != nil {
			t.Error(err)
		}
	}
	if fits(schemaNamed("Error"), `{"code":"new","message":""}`) == nil {
		t.Error("any code would do")
	}
}

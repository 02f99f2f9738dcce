package tools

import (
	"encoding/json"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/fsmount/fsmount/namespace"
)

// kind is the type of a parameter.
type kind int

const (
	text kind = iota
	content
	filePath
	folderPath
	integer
	boolean
	lines
)

func (k kind) jsonType() string {
	switch k {
	case integer:
		return "integer"
	case boolean:
		return "boolean"
	case lines:
		return "array"
	}
	return "string"
}

// param is the one definition from which both the schema and the checks come.
type param struct {
	name     string
	kind     kind
	required bool
	fallback any
	about    string
}

func required(name string, k kind, about string) param { return param{name, k, true, nil, about} }

func optional(name string, k kind, fallback any, about string) param {
	return param{name, k, false, fallback, about}
}

func schema(params []param) map[string]any {
	properties, needed := map[string]any{}, []string{}
	for _, p := range params {
		property := map[string]any{"type": p.kind.jsonType(), "description": p.about}
		if p.kind == lines {
			property["items"], property["maxItems"] = map[string]any{"type": "string"}, namespace.MaxRecords
		}
		if p.fallback != nil {
			property["default"] = p.fallback
		}
		if p.required {
			needed = append(needed, p.name)
		}
		properties[p.name] = property
	}
	return map[string]any{"type": "object", "properties": properties, "required": needed, "additionalProperties": false}
}

// args has a value of the right type for each parameter, or nil for one that was left out and has no default.
type args map[string]any

func (a args) text(name string) string { s, _ := a[name].(string); return s }
func (a args) flag(name string) bool   { return a[name].(bool) }
func (a args) number(name string) int  { return a[name].(int) }

func (a args) numberOr(name string, otherwise int) int {
	if a[name] == nil {
		return otherwise
	}
	return a.number(name)
}

// parseArguments stands in for the SDK's validation, whose errors are not worded
// for a model, and which encodes and decodes each call's content a second time.
func parseArguments(params []param, raw json.RawMessage) (args, error) {
	var given args
	if len(raw) > 0 && json.Unmarshal(raw, &given) != nil {
		return nil, refuse("the arguments must be a JSON object")
	}
	// To ignore a misspelt "overwrite" or "content" would lose text.
	for name := range given {
		if !slices.ContainsFunc(params, func(p param) bool { return p.name == name }) {
			return nil, refuse("there is no parameter %.100q: this tool takes %s", name, paramNames(params))
		}
	}
	parsed := make(args, len(params))
	for _, p := range params {
		value, ok := p.kind.convert(given[p.name])
		switch {
		case given[p.name] == nil && p.required:
			return nil, refuse("%s is missing: this tool takes %s", p.name, paramNames(params))
		case given[p.name] == nil:
			value = p.fallback
		case !ok && p.kind == lines:
			return nil, refuse("%s must be an array of strings", p.name)
		case !ok:
			return nil, refuse("%s must be of type %s", p.name, p.kind.jsonType())
		case p.kind == content && strings.Contains(value.(string), "\x00"):
			return nil, refuse("%s has a NUL character, which would make the file binary: leave it out", p.name)
		}
		parsed[p.name] = value
	}
	return parsed, nil
}

func paramNames(params []param) string {
	var names []string
	for _, p := range params {
		names = append(names, p.name)
	}
	return strings.Join(names, ", ")
}

// convert also takes a number or a boolean in quotes, as some models write them.
func (k kind) convert(value any) (_ any, ok bool) {
	quoted, isString := value.(string)
	switch k {
	case integer:
		n, ok := value.(float64)
		if isString {
			whole, err := strconv.Atoi(quoted)
			n, ok = float64(whole), err == nil
		}
		return int(max(math.MinInt32, min(n, math.MaxInt32-1))), ok && n == math.Trunc(n)
	case boolean:
		if isString {
			b, err := strconv.ParseBool(quoted)
			return b, err == nil
		}
		b, ok := value.(bool)
		return b, ok
	case lines:
		items, ok := value.([]any)
		list := make([]string, len(items))
		for i := 0; ok && i < len(items); i++ {
			list[i], ok = items[i].(string)
		}
		return list, ok
	}
	return quoted, isString
}

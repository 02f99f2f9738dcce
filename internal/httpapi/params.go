package httpapi

import (
	"errors"
	"fmt"
	"math"
	"net/url"
	"slices"
	"strconv"
	"time"

	"github.com/fsmount/fsmount/quota"
)

// param is a query parameter.
type param struct {
	name string
	// kind is its type, as OpenAPI names it.
	kind     string
	required bool
	// check, if set, says what is wrong with a value.
	check func(string) error
}

func (p param) needed() param {
	p.required = true
	return p
}

func text(name string) param { return param{name: name, kind: "string"} }

// A ref or one of several paths may not be empty: an unset variable must not come to mean the present, or everything.
func ref(name string) param   { return param{name: name, kind: "string", check: notEmpty} }
func paths(name string) param { return param{name: name, kind: "array", check: notEmpty} }

func notEmpty(value string) error {
	if value == "" {
		return errors.New("may not be empty")
	}
	return nil
}

func flag(name string) param {
	return param{name: name, kind: "boolean", check: func(value string) error {
		if _, err := strconv.ParseBool(value); err != nil {
			return errors.New("must be true or false")
		}
		return nil
	}}
}

func number(name string) param  { return integer(name, math.MinInt64, math.MaxInt64) }
func count(name string) param   { return integer(name, 0, math.MaxInt64) }
func limit(name string) param   { return integer(name, 1, quota.Ceiling) }
func seconds(name string) param { return integer(name, 0, int64(100*365*24*time.Hour/time.Second)) }

func integer(name string, least, most int64) param {
	return param{name: name, kind: "integer", check: func(value string) error {
		n, err := strconv.ParseInt(value, 10, 64)
		if err != nil {
			return errors.New("must be a whole number")
		}
		if n < least || n > most {
			return fmt.Errorf("must be between %d and %d", least, most)
		}
		return nil
	}}
}

// arguments are a query that has been checked against its route's params.
type arguments struct{ url.Values }

// parseArguments refuses what it does not know, since a misspelt condition would otherwise be dropped.
func parseArguments(query string, params []param) (arguments, error) {
	values, err := url.ParseQuery(query)
	if err != nil {
		return arguments{}, refuse(badRequest, "the query is malformed: %v", err)
	}
	for name := range values {
		if !slices.ContainsFunc(params, func(p param) bool { return p.name == name }) {
			return arguments{}, refuse(badRequest, "this route has no parameter %.40q: see /openapi.yaml", name)
		}
	}
	for _, p := range params {
		if err := p.admit(values[p.name]); err != nil {
			return arguments{}, refuse(badRequest, "the parameter %s %v", p.name, err)
		}
	}
	return arguments{values}, nil
}

func (p param) admit(values []string) (err error) {
	switch {
	case len(values) == 0 && p.required:
		return errors.New("is missing")
	case len(values) > 1 && p.kind != "array":
		return errors.New("may be given only once")
	}
	for i := 0; i < len(values) && err == nil && p.check != nil; i++ {
		err = p.check(values[i])
	}
	return err
}

func (a arguments) flag(name string) bool {
	set, _ := strconv.ParseBool(a.Get(name)) // false if it was left out
	return set
}

func (a arguments) number(name string, usual int64) int64 {
	n, err := strconv.ParseInt(a.Get(name), 10, 64)
	if err != nil {
		return usual
	}
	return n
}

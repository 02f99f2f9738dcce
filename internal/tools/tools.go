// Package tools gives an agent that has no shell the nine file tools of Agno's
// FileSystem, over the Model Context Protocol.
//
// A tool checks its arguments, makes one call of package namespace, and words the
// reply for a model. The namespace always comes from the caller of this package:
// no argument chooses it, and no reply names it or its database.
package tools

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"go.uber.org/zap"

	"github.com/fsmount/fsmount/namespace"
)

// Options choose the tools. The zero value gives the seven usual ones.
type Options struct {
	ReadOnly, AllowDelete bool
	// Include replaces the usual tools, and Exclude takes some away. Both name them without Prefix.
	Include, Exclude []string
	// Prefix goes before each name, with "_" between unless it ends in a separator.
	Prefix string
	// Log gets the failures whose cause is not for a model to see.
	Log *zap.Logger
}

// Set is the tools on offer. It is safe for concurrent use, on any number of namespaces.
type Set struct {
	tools  []tool
	prefix string
	log    *zap.Logger
}

// Names lists all nine tools.
func Names() (names []string) {
	for _, t := range catalog() {
		names = append(names, t.name)
	}
	return names
}

// New chooses the tools, or says which flags contradict each other.
func New(o Options) (*Set, error) {
	if o.ReadOnly && o.AllowDelete {
		return nil, errors.New("--read-only and --allow-delete contradict each other: give one")
	}
	for _, name := range slices.Concat(o.Include, o.Exclude) {
		if !slices.Contains(Names(), name) {
			return nil, fmt.Errorf("no tool is called %q: choose from %s", name, strings.Join(Names(), ", "))
		}
	}
	prefix, err := checkPrefix(o.Prefix)
	if err != nil {
		return nil, err
	}
	s := &Set{prefix: prefix, log: cmp.Or(o.Log, zap.NewNop())}
	for _, t := range catalog() {
		named, refusal := slices.Contains(o.Include, t.name), o.refusal(t)
		usual := len(o.Include) == 0 && refusal == nil && t.name != checkLines
		switch {
		case slices.Contains(o.Exclude, t.name):
		case named && refusal != nil:
			return nil, refusal
		case named || usual:
			s.tools = append(s.tools, t)
		}
	}
	if len(s.tools) == 0 {
		return nil, errors.New("no tool is left: exclude fewer")
	}
	return s, nil
}

func (o Options) refusal(t tool) error {
	switch {
	case o.ReadOnly && t.effect != reads:
		return fmt.Errorf("%s changes files: leave it out, or leave out --read-only", t.name)
	case t.name == deleteFile && !o.AllowDelete:
		return fmt.Errorf("%s is offered only with --allow-delete", t.name)
	}
	return nil
}

func checkPrefix(prefix string) (string, error) {
	// Models' APIs take names of up to 64 of these characters.
	const longest, allowed = 48, "_-0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"
	if len(prefix) > longest || strings.Trim(prefix, allowed) != "" {
		return "", fmt.Errorf(`--tool-prefix may have up to %d ASCII letters, digits, "_" and "-"`, longest)
	}
	if prefix != "" && strings.TrimRight(prefix, "_-") == prefix {
		prefix += "_"
	}
	return prefix, nil
}

// ReadOnly returns those of the tools that change nothing.
func (s *Set) ReadOnly() *Set {
	fewer := *s
	fewer.tools = slices.DeleteFunc(slices.Clone(s.tools), func(t tool) bool { return t.effect != reads })
	return &fewer
}

func (s *Set) index(name string) int {
	return slices.IndexFunc(s.tools, func(t tool) bool { return t.name == name })
}

func (s *Set) offers(name string) bool { return s.index(name) >= 0 }

// Reply is what a tool tells the model. The text of a failure starts with "Error: ".
type Reply struct {
	Text   string
	Failed bool
}

// Call runs the tool with this name, given without the prefix, on a JSON object of arguments.
func (s *Set) Call(ctx context.Context, ns *namespace.Namespace, name string, arguments json.RawMessage) Reply {
	c := &call{ctx: ctx, ns: ns}
	text, err := s.run(c, name, arguments)
	if err != nil {
		return Reply{Text: "Error: " + s.explain(c, err), Failed: true}
	}
	return Reply{Text: text}
}

func (s *Set) run(c *call, name string, arguments json.RawMessage) (_ string, err error) {
	i := s.index(name)
	if i < 0 {
		return "", refuse("there is no tool %q", name)
	}
	t := s.tools[i]
	if c.args, err = parseArguments(t.params, arguments); err != nil {
		return "", err
	}
	if err := c.resolvePaths(t.params); err != nil {
		return "", err
	}
	return t.run(c)
}

// call is one use of a tool.
type call struct {
	ctx context.Context
	ns  *namespace.Namespace
	args
	// paths has, by parameter, the path that the argument stands for.
	paths map[string]string
}

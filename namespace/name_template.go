package namespace

import (
	"errors"
	"fmt"
	"strings"
)

// Values fill a template's placeholders. An empty one is absent.
type Values struct{ UserID, AgentID, TeamID string }

var placeholders = [...]string{"{user_id}", "{agent_id}", "{team_id}"}

func (v Values) inOrder() [len(placeholders)]string {
	return [...]string{v.UserID, v.AgentID, v.TeamID}
}

// Template is a name that may still hold {user_id}, {agent_id} or {team_id}.
type Template struct{ text string }

// ParseTemplate checks a template. A plain name is a template with nothing to fill.
func ParseTemplate(text string) (Template, error) {
	// Each placeholder counts as one letter towards the limits.
	sample := text
	for _, p := range placeholders {
		sample = strings.ReplaceAll(sample, p, "x")
	}
	if strings.ContainsAny(sample, "{}") {
		return Template{}, badName(text, errors.New("braces may only spell {user_id}, {agent_id} or {team_id}"))
	}
	if strings.Contains(text, "}{") {
		return Template{}, badName(text, errors.New("two placeholders may not touch: put a slash between them"))
	}
	if _, err := cleanName(sample); err != nil {
		return Template{}, badName(text, err)
	}
	return Template{text}, nil
}

// Bind fills the placeholders for which v has a value and leaves the rest.
// Each value that is used must be exactly one segment.
func (t Template) Bind(v Values) (Template, error) {
	text := t.text
	for i, value := range v.inOrder() {
		if value == "" || !strings.Contains(text, placeholders[i]) {
			continue
		}
		clean, err := cleanName(value)
		if strings.ContainsAny(value, "/{}") {
			err = errors.New("it may not hold a slash or a brace")
		}
		if err != nil {
			return Template{}, badName(t.text, fmt.Errorf("the value %.80q for %s: %w", value, placeholders[i], err))
		}
		text = strings.ReplaceAll(text, placeholders[i], clean)
	}
	return Template{text}, nil
}

// Unbound lists the placeholders that are left, such as "{user_id}".
func (t Template) Unbound() []string {
	var left []string
	for _, p := range placeholders {
		if strings.Contains(t.text, p) {
			left = append(left, p)
		}
	}
	return left
}

// Name normalises a template that has no placeholder left.
func (t Template) Name() (Name, error) {
	if left := t.Unbound(); len(left) > 0 {
		return Name{}, badName(t.text, &UnboundError{left})
	}
	clean, err := cleanName(t.text)
	if err != nil {
		return Name{}, badName(t.text, err)
	}
	return Name{encodeName(clean)}, nil
}

func (t Template) String() string { return t.text }

// UnboundError lists the placeholders for which no value was given.
type UnboundError struct{ Placeholders []string }

func (e *UnboundError) Error() string {
	return "no value for " + strings.Join(e.Placeholders, " or ")
}

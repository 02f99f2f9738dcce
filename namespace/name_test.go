package namespace

import (
	"encoding/json"
	"errors"
	"os"
	"strings"
	"testing"
)

func TestNamesMatchAgno(t *testing.T) {
	table, err := os.ReadFile("testdata/namespaces.tsv")
	if err != nil {
		t.Fatal(err)
	}
	for _, row := range strings.Split(strings.TrimSpace(string(table)), "\n")[1:] {
		cells := strings.Split(strings.TrimSpace(row), "\t")
		var text string
		var given map[string]string
		if err := errors.Join(json.Unmarshal([]byte(cells[0]), &text), json.Unmarshal([]byte(cells[1]), &given)); err != nil {
			t.Fatal(err)
		}
		name, err := ParseName(text, Values{given["user_id"], given["agent_id"], given["team_id"]})
		_, templateErr := ParseTemplate(text)
		switch outcome := cells[2]; {
		case outcome == "ok" && (err != nil || name.Stored() != cells[3]):
			t.Errorf("%s: got %q, %v", row, name.Stored(), err)
		case outcome != "ok" && !errors.Is(err, ErrBadName):
			t.Errorf("%s: got %q, %v", row, name.Stored(), err)
		case (outcome == "refused_template") != (templateErr != nil):
			t.Errorf("%s: the template gave %v", row, templateErr)
		}
	}
}

func TestPrintedNamesCanBeTypedBackIn(t *testing.T) {
	for _, text := range []string{
		"a%20b~c:d*", "Équipe/研究 Notes", "a+b", "İSTANBUL/ΟΔΟΣ", "J\u030c", strings.Repeat("İ", 128),
	} {
		name, err := ParseName(text, Values{})
		if err != nil {
			t.Fatal(err)
		}
		if again, err := ParseName(StoredName(name.Stored()).String(), Values{}); again != name {
			t.Errorf("%q prints as %q, which parses as %q, %v", text, name, again.Stored(), err)
		}
	}
}

func TestBadNames(t *testing.T) {
	for _, text := range []string{
		"/", ".", "a\\b", "a\x00", "a\u0085", "\xff", "a}", "{{user_id}}",
		strings.Repeat("a/", 16) + "a", strings.Repeat(strings.Repeat("a", 128)+"/", 4) + "a",
	} {
		if _, err := ParseName(text, Values{UserID: "u"}); !errors.Is(err, ErrBadName) {
			t.Errorf("%q: got %v", text, err)
		}
	}
}

func TestTemplateBindsInSteps(t *testing.T) {
	template, err := ParseTemplate("{team_id}/{user_id}")
	if err != nil {
		t.Fatal(err)
	}
	if template, err = template.Bind(Values{TeamID: "50%", AgentID: "un/used"}); err != nil {
		t.Fatal(err)
	}
	var unbound *UnboundError
	if _, err := template.Name(); !errors.As(err, &unbound) || unbound.Error() != "no value for {user_id}" {
		t.Fatalf("got %v", err)
	}
	if template, err = template.Bind(Values{UserID: "U", TeamID: "other"}); err != nil {
		t.Fatal(err)
	}
	if name, err := template.Name(); name.Stored() != "50%25/u" {
		t.Fatalf("got %q, %v", name.Stored(), err)
	}
}

func TestPrefixCoversWholeSegments(t *testing.T) {
	for _, c := range []struct {
		prefix, stored string
		want           bool
	}{
		{"Team", "team", true},
		{"team", "team/a/b", true},
		{"team", "teammate", false},
		{"team/", "team", false},
		{"É/", "%c3%a9/a", true},
	} {
		p, err := ParsePrefix(c.prefix, Values{})
		if err != nil || p.Covers(StoredName(c.stored)) != c.want || c.want && !strings.HasPrefix(c.stored, p.Stored()) {
			t.Errorf("%+v: got %q, %v", c, p.Stored(), err)
		}
	}
	for _, text := range []string{"", "/", "{user_id}/"} {
		if _, err := ParsePrefix(text, Values{}); !errors.Is(err, ErrBadName) {
			t.Errorf("%q: got %v", text, err)
		}
	}
}

package history

import (
	"errors"
	"strings"
	"testing"
	"time"
	_ "time/tzdata"
)

func TestParseTime(t *testing.T) {
	berlin, err := time.LoadLocation("Europe/Berlin")
	if err != nil {
		t.Fatal(err)
	}
	now := time.Date(2026, 11, 5, 23, 30, 0, 0, time.UTC)
	for text, want := range map[string]string{
		"10m":                           "2026-11-05T23:20:00Z",
		"1h30m ago":                     "2026-11-05T22:00:00Z",
		"1d12h":                         "2026-11-04T11:30:00Z",
		"2026-03-01T14:30:00Z":          "2026-03-01T14:30:00Z",
		"2026-03-01t14:30:00.25z":       "2026-03-01T14:30:00.25Z",
		"2026-03-01T14:30:00,5-05:00":   "2026-03-01T19:30:00.5Z",
		"2026-03-01 14:30:00 +0200":     "2026-03-01T12:30:00Z",
		"2026-03-01 14:30":              "2026-03-01T13:30:00Z",
		"2026-07-01T14:30:05":           "2026-07-01T12:30:05Z",
		"0:15":                          "2026-11-05T23:15:00Z",
		"2026-10-25 03:00":              "2026-10-25T02:00:00Z",
		"2026-10-25 02:30":              "ambiguous",
		"2026-03-29 02:30":              "skipped",
		"2026-02-30 10:00":              "not a valid time",
		"99999999999999999999h":         "not a REF",
		"turn-7":                        errNoTime.Error(),
		"7":                             errNoTime.Error(),
		"2026-03-01":                    errNoTime.Error(),
		"2026-03-01T14:30:00Z-and-more": errNoTime.Error(),
	} {
		parsed, err := parseTime(text, now, berlin)
		got := parsed.UTC().Format(time.RFC3339Nano)
		if err != nil {
			got = err.Error()
		}
		if !strings.Contains(got, want) {
			t.Errorf("%q gives %s, want %s", text, got, want)
		}
		if isName := CheckName(text) == nil; isName != errors.Is(err, errNoTime) {
			t.Errorf("%q can name a snapshot: %t", text, isName)
		}
	}
}

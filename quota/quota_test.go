package quota

import (
	"errors"
	"reflect"
	"testing"
)

var small = Limits{MaxBytes: 100, MaxFileBytes: 10, MaxFiles: 3}

func TestAdmit(t *testing.T) {
	over := Usage{Bytes: 200, Files: 9, Dirs: 9}
	for name, c := range map[string]struct {
		used, growth Usage
		want         error
	}{
		"reaching every limit":    {Usage{99, 2, 2}, Usage{1, 1, 1}, nil},
		"a byte too many":         {Usage{Bytes: 99}, Usage{Bytes: 2}, &Error{MaxBytes, 101, 100}},
		"a file too many":         {Usage{Files: 3}, Usage{Files: 1}, &Error{MaxFiles, 4, 3}},
		"a directory too many":    {Usage{Dirs: 3}, Usage{Dirs: 1}, &Error{MaxFiles, 4, 3}},
		"no change when over":     {over, Usage{}, nil},
		"shrinking when over":     {over, Usage{-1, -1, -1}, nil},
		"growing what has room":   {Usage{Bytes: 200}, Usage{Files: 1}, nil},
		"growing while shrinking": {over, Usage{Bytes: -150, Files: 1}, &Error{MaxFiles, 10, 3}},
		"twice the ceiling":       {Usage{Bytes: Ceiling}, Usage{Bytes: Ceiling}, &Error{MaxBytes, 2 * Ceiling, 100}},
	} {
		if got := small.Admit(c.used, c.growth); !reflect.DeepEqual(got, c.want) {
			t.Errorf("%s: got %v, want %v", name, got, c.want)
		}
	}
}

func TestAdmitFile(t *testing.T) {
	for sizes, want := range map[[2]int64]error{
		{0, 10}: nil, {0, 11}: &Error{MaxFileBytes, 11, 10},
		{20, 20}: nil, {20, 15}: nil, {20, 21}: &Error{MaxFileBytes, 21, 10},
	} {
		if got := small.AdmitFile(sizes[0], sizes[1]); !reflect.DeepEqual(got, want) {
			t.Errorf("from %d to %d: got %v, want %v", sizes[0], sizes[1], got, want)
		}
	}
}

func TestErrorNamesTheLimit(t *testing.T) {
	err := small.AdmitFile(0, 11)
	if !errors.Is(err, ErrExceeded) || err.Error() != "quota exceeded: this needs 11, and max-file-bytes is 10" {
		t.Errorf("got %v", err)
	}
}

func TestWith(t *testing.T) {
	for other, want := range map[Limits]Limits{{}: small, {MaxFileBytes: 7}: {100, 7, 3}, Dev: Dev} {
		if got := small.With(other); got != want {
			t.Errorf("with %+v: got %+v", other, got)
		}
	}
}

func TestValidate(t *testing.T) {
	for limits, valid := range map[Limits]bool{
		Default: true, Agno: true, Dev: true, {1, 1, Ceiling}: true,
		{0, 1, 1}: false, {1, -1, 1}: false, {1, 1, Ceiling + 1}: false,
	} {
		if err := limits.Validate(); (err == nil) != valid {
			t.Errorf("%+v: got %v", limits, err)
		}
	}
}

func TestUsageArithmetic(t *testing.T) {
	if got := (Usage{10, 20, 30}).Plus(Usage{1, 2, 3}).Minus(Usage{100, 200, 300}); got != (Usage{-89, -178, -267}) {
		t.Errorf("got %+v", got)
	}
}

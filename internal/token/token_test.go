package token

import (
	"errors"
	"maps"
	"strings"
	"testing"
	"time"

	"github.com/golang-jwt/jwt/v5"

	"github.com/fsmount/fsmount/namespace"
)

const secret = "0123456789abcdef0123456789abcdef"

func TestShortSecretsAreRefused(t *testing.T) {
	if _, err := NewKey(secret[1:]); err == nil || strings.Contains(err.Error(), secret[1:]) {
		t.Errorf("a secret of 31 bytes gave %v", err)
	}
}

// made returns a token as an application would make it: the usual claims, with changes, of which nil removes one.
func made(t *testing.T, method jwt.SigningMethod, key any, changes jwt.MapClaims) string {
	claims := jwt.MapClaims{"namespace": "Team//Mira", "access": "write", "exp": time.Now().Add(time.Hour).Unix()}
	maps.Copy(claims, changes)
	maps.DeleteFunc(claims, func(_ string, value any) bool { return value == nil })
	text, err := jwt.NewWithClaims(method, claims).SignedString(key)
	if err != nil {
		t.Fatal(err)
	}
	return text
}

func TestRefusals(t *testing.T) {
	key, _ := NewKey(secret)
	with := func(changes jwt.MapClaims) string { return made(t, jwt.SigningMethodHS256, []byte(secret), changes) }
	past := jwt.MapClaims{"exp": time.Now().Add(-time.Second).Unix()}
	if _, err := key.Verify(with(past)); !errors.Is(err, ErrExpired) {
		t.Errorf("an expired token gave %v", err)
	}
	for name, text := range map[string]string{
		"empty":                 "",
		"no JWT":                "hello.there.you",
		"unsigned":              made(t, jwt.SigningMethodNone, jwt.UnsafeAllowNoneSignatureType, nil),
		"HS512":                 made(t, jwt.SigningMethodHS512, []byte(secret), nil),
		"another secret":        made(t, jwt.SigningMethodHS256, []byte(secret+"!"), nil),
		"both that and expired": made(t, jwt.SigningMethodHS256, []byte(secret+"!"), past),
		"no exp":                with(jwt.MapClaims{"exp": nil}),
		"exp in milliseconds":   with(jwt.MapClaims{"exp": time.Now().UnixMilli()}),
		"exp in words":          with(jwt.MapClaims{"exp": "tomorrow"}),
		"exp in capitals":       with(jwt.MapClaims{"exp": nil, "EXP": time.Now().Add(time.Hour).Unix()}),
		"a number as audience":  with(jwt.MapClaims{"aud": 7}),
		"a number as namespace": with(jwt.MapClaims{"namespace": 7, "prefix": "team"}),
		"access in capitals":    with(jwt.MapClaims{"access": nil, "ACCESS": "admin"}),
		"not yet":               with(jwt.MapClaims{"nbf": time.Now().Add(time.Minute).Unix()}),
		"another audience":      with(jwt.MapClaims{"aud": "billing"}),
		"no access":             with(jwt.MapClaims{"access": nil}),
		"unknown access":        with(jwt.MapClaims{"access": "none"}),
		"no scope":              with(jwt.MapClaims{"namespace": nil}),
		"two scopes":            with(jwt.MapClaims{"prefix": "team"}),
		"empty prefix":          with(jwt.MapClaims{"namespace": nil, "prefix": ""}),
		"a slash as prefix":     with(jwt.MapClaims{"namespace": nil, "prefix": "/"}),
		"template":              with(jwt.MapClaims{"namespace": "team/{user_id}"}),
		"dots":                  with(jwt.MapClaims{"namespace": "team/../x"}),
	} {
		if _, err := key.Verify(text); !errors.Is(err, ErrInvalid) || text != "" && strings.Contains(err.Error(), text) {
			t.Errorf("%s: %v", name, err)
		}
	}
}

func TestScopes(t *testing.T) {
	key, _ := NewKey(secret)
	for want, changes := range map[string]jwt.MapClaims{
		"team/mira":                  {"aud": "fsmount", "sub": 42, "iat": "today", "Prefix": "team"},
		"team team/mira team/mira/x": {"namespace": nil, "prefix": "TEAM"},
		"team/mira team/mira/x":      {"namespace": nil, "prefix": "team/"},
	} {
		grant, err := key.Verify(made(t, jwt.SigningMethodHS256, []byte(secret), changes))
		if err != nil {
			t.Fatal(err)
		}
		signed, _ := key.Sign(grant)
		if grant, err = key.Verify(signed); err != nil {
			t.Fatal(err)
		}
		var covered []string
		for _, name := range []string{"team", "team/mira", "team/mira/x", "teammate"} {
			if grant.Covers(namespace.StoredName(name)) {
				covered = append(covered, name)
			}
		}
		if got := strings.Join(covered, " "); got != want {
			t.Errorf("%v covers %q, want %q", changes, got, want)
		}
	}
}

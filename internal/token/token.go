// Package token makes and checks the bearer tokens of the HTTP API: JWTs signed
// with HS256, whose claims docs/http.md lists.
package token

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/golang-jwt/jwt/v5"

	"github.com/fsmount/fsmount/namespace"
)

// ShortestSecret is the length in bytes that RFC 7518 asks of a key for HS256.
const ShortestSecret = 32

// audience is what a token's aud claim must hold, if it has one.
const audience = "fsmount"

// The ways in which a token is refused. No error repeats the token.
var (
	ErrInvalid = errors.New("the token is not valid")
	ErrExpired = errors.New("the token has expired: get a new one")
)

// Access is what a token may do. Each level includes those before it.
type Access string

// The levels of Access.
const (
	Read  Access = "read"
	Write Access = "write"
	Admin Access = "admin"
)

var levels = []Access{Read, Write, Admin}

// Includes reports whether a is at least the needed level.
func (a Access) Includes(needed Access) bool {
	return slices.Index(levels, a) >= slices.Index(levels, needed)
}

// Grant is what a token stands for. It has either a Namespace or a Prefix.
type Grant struct {
	Namespace namespace.Name
	Prefix    *namespace.Prefix
	Access    Access
	Expires   time.Time
}

// Covers reports whether a namespace is within the grant's scope.
func (g Grant) Covers(name namespace.Name) bool {
	if g.Prefix != nil {
		return g.Prefix.Covers(name)
	}
	return !name.IsZero() && name == g.Namespace
}

// Claims are a Grant's scope and access, as a token spells them.
type Claims struct {
	Namespace *string `json:"namespace,omitempty"`
	Prefix    *string `json:"prefix,omitempty"`
	// Access has no default, so that a misspelt claim grants nothing.
	Access Access `json:"access"`
}

// Claims spells the grant.
func (g Grant) Claims() Claims {
	if g.Prefix != nil {
		return Claims{Prefix: new(g.Prefix.String()), Access: g.Access}
	}
	return Claims{Namespace: new(g.Namespace.String()), Access: g.Access}
}

// Key signs and verifies tokens. It is safe for concurrent use.
type Key struct {
	secret []byte
	parser *jwt.Parser
}

// NewKey refuses a secret that is too short.
func NewKey(secret string) (*Key, error) {
	if len(secret) < ShortestSecret {
		return nil, fmt.Errorf("the secret has %d bytes, and needs at least %d", len(secret), ShortestSecret)
	}
	parser := jwt.NewParser(jwt.WithValidMethods([]string{jwt.SigningMethodHS256.Name}), jwt.WithExpirationRequired(), jwt.WithStrictDecoding())
	return &Key{[]byte(secret), parser}, nil
}

// Sign returns a token for g.
func (k *Key) Sign(g Grant) (string, error) {
	claims := struct {
		Claims
		jwt.RegisteredClaims
	}{g.Claims(), jwt.RegisteredClaims{ExpiresAt: jwt.NewNumericDate(g.Expires)}}
	return jwt.NewWithClaims(jwt.SigningMethodHS256, claims).SignedString(k.secret)
}

// Verify returns what a token grants, or ErrInvalid or ErrExpired.
func (k *Key) Verify(text string) (Grant, error) {
	// A struct would take "Access" for "access", and refuse an application's own claims for their types.
	claims := jwt.MapClaims{}
	_, err := k.parser.ParseWithClaims(text, claims, func(*jwt.Token) (any, error) { return k.secret, nil })
	switch {
	case errors.Is(err, jwt.ErrTokenExpired):
		return Grant{}, ErrExpired
	case errors.Is(err, jwt.ErrTokenRequiredClaimMissing):
		return Grant{}, invalid("it needs an exp claim")
	case errors.Is(err, jwt.ErrTokenNotValidYet):
		return Grant{}, invalid("its nbf claim is in the future")
	case errors.Is(err, jwt.ErrTokenMalformed) || errors.Is(err, jwt.ErrInvalidType):
		return Grant{}, invalid("it is no JWT, or a claim is of the wrong type")
	case err != nil:
		return Grant{}, invalid("it must be signed with HS256 and this server's secret")
	}
	return grantOf(claims)
}

// grantOf reads claims whose signature and times have been checked.
func grantOf(claims jwt.MapClaims) (g Grant, err error) {
	const lastYear = 9999
	expires, _ := claims.GetExpirationTime()
	audiences, _ := claims.GetAudience()
	access, _ := claims["access"].(string)
	name, isName := claims["namespace"].(string)
	prefix, isPrefix := claims["prefix"].(string)
	g.Access, g.Expires = Access(access), expires.Time
	switch {
	case g.Expires.UTC().Year() > lastYear:
		// Milliseconds, as JavaScript gives them, would make a token that never ends.
		return Grant{}, invalid("its exp claim must be in seconds since 1970, not milliseconds")
	case claims["aud"] != nil && !slices.Contains(audiences, audience):
		return Grant{}, invalid("its aud claim does not name " + audience)
	case !slices.Contains(levels, g.Access):
		return Grant{}, invalid("its access claim must be read, write or admin")
	case isName && claims["prefix"] == nil:
		g.Namespace, err = namespace.ParseName(name, namespace.Values{})
	case isPrefix && claims["namespace"] == nil:
		g.Prefix = new(namespace.Prefix)
		*g.Prefix, err = namespace.ParsePrefix(prefix, namespace.Values{})
	default:
		return Grant{}, invalid("it needs either a namespace claim or a prefix claim, as a string")
	}
	if err != nil {
		return Grant{}, invalid(err.Error())
	}
	return g, nil
}

func invalid(why string) error { return fmt.Errorf("%w: %s", ErrInvalid, why) }

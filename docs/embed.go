// Package docs holds the part of the manual that the program itself serves.
package docs

import _ "embed"

// OpenAPI describes the routes of `fsmount serve`.
//
//go:embed openapi.yaml
var OpenAPI []byte

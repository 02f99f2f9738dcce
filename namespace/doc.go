// Package namespace is fsmount's Go API: it opens a database, and reaches the
// namespaces in it.
//
// Every call sees all that a live mount of the namespace has acknowledged, on
// whatever host, and a mount sees a call's change by the time that call returns.
// Errors work with errors.Is and errors.As.
package namespace
